//! Runs a pass for each resource that a watch names, on kube's controller runtime, and tries a
//! failed one again.

use std::collections::HashSet;
use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures::{FutureExt, Stream, StreamExt};
use kube::ResourceExt;
use kube::runtime::controller::{Action, Config, Controller};
use kube::runtime::reflector::Store;
use tokio::sync::{Mutex, Semaphore};
use tracing::Instrument;

use super::backoff::backoff;
use super::memory::{Memory, Remembered};
use crate::kubernetes::{Object, is_conflict, queued};
use crate::metrics::METRICS;
use crate::model::key::Key;
use crate::observe::Stored;
use crate::text::printable;

/// This bounds the memory of the passes that are under way. It takes this many hanging Patronis at
/// once to hold up another cluster.
const MAX_PASSES: u16 = 128;
const MAX_BACKOFF: Duration = Duration::from_secs(60);
/// A time to wake can come from a tenant's annotation, and timers panic at one that is too far off.
const MAX_SLEEP: Duration = Duration::from_secs(24 * 3600);
/// How often the memory of deleted resources is dropped.
const FORGETTING_INTERVAL: Duration = Duration::from_secs(300);

/// A resource of more bytes than this, twenty times a big real one, can take much time and memory.
/// Such resources take turns, with a rest after each, so that they cannot starve the others.
const LARGE: usize = 256 << 10;
const REST_AFTER_LARGE: Duration = Duration::from_secs(2);
static LARGE_TURN: Semaphore = Semaphore::const_new(1);

pub trait Reconciler: Send + Sync + 'static {
    type Resource: Object;
    /// The name of the resource's kind, for logs and metrics.
    const KIND: &'static str;

    /// One pass over one resource. It says when to look again if no watch brings news before then.
    fn reconcile(
        &self,
        object: &Stored<Self::Resource>,
        memory: &mut Remembered,
    ) -> impl Future<Output = Result<Option<Duration>>> + Send;
}

/// Lets one pass begin in each round of the thread's tasks. Hundreds at once would hold up every
/// step of a call. With little CPU the Lease would then lapse, and the work begin anew, for ever.
#[derive(Default)]
struct Gate(Mutex<()>);

impl Gate {
    async fn enter(&self) {
        let _turn = self.0.lock().await;
        tokio::task::yield_now().await;
    }
}

/// Reconciles each resource that `changes` names. Passes run side by side, so a slow one holds up
/// no other. Dropping the future stops them all at once.
pub async fn control<R: Reconciler>(
    reconciler: R,
    store: Store<Stored<R::Resource>>,
    changes: impl Stream<Item = Key> + Send + 'static,
) {
    let shared = Arc::new((reconciler, Memory::default()));
    let gate = Arc::new(Gate::default());
    let pass = |object: Arc<Stored<R::Resource>>, shared: Arc<(R, Memory)>| {
        let (namespace, name) = (object.namespace(), object.name_any());
        let span = tracing::info_span!("reconcile", kind = R::KIND, namespace, name);
        let gate = Arc::clone(&gate);
        let pass = async move {
            gate.enter().await;
            Ok::<_, Infallible>(run_pass(&shared.0, &shared.1, &object).await)
        };
        // Without the box, every waiting resource would hold the memory of a whole pass.
        Box::pin(pass.instrument(span))
    };
    let passes = Controller::for_stream(futures::stream::pending(), store.clone())
        .with_config(Config::default().concurrency(MAX_PASSES))
        .reconcile_on(changes.map(|key| key.object_ref()))
        .run(pass, |_, _, _| Action::await_change(), Arc::clone(&shared))
        .for_each(|_| std::future::ready(()));
    let forgetting = async {
        loop {
            tokio::time::sleep(FORGETTING_INTERVAL).await;
            let uids: HashSet<String> = store
                .state()
                .iter()
                .filter_map(|object| object.uid())
                .collect();
            shared.1.retain(|uid| uids.contains(uid));
        }
    };
    tokio::join!(passes, forgetting);
}

async fn run_pass<R: Reconciler>(
    reconciler: &R,
    memory: &Memory,
    object: &Stored<R::Resource>,
) -> Action {
    let uid = object.uid().unwrap_or_default();
    let mut remembered = memory.take(&uid);
    let is_stale = remembered.is_ahead_of(&object.resource_version().unwrap_or_default());
    let is_large = object.size() > LARGE;
    let large_turn = is_large.then(|| LARGE_TURN.try_acquire().ok()).flatten();
    let (result, wake) = if is_stale || (is_large && large_turn.is_none()) {
        ("skipped", Some(Duration::from_secs(1)))
    } else {
        // A fault of ours that one resource brings out must not stop the passes of the others.
        let pass = queued(Box::pin(reconciler.reconcile(object, &mut remembered)));
        let outcome = AssertUnwindSafe(pass).catch_unwind().await;
        let outcome = outcome.unwrap_or_else(|_| Err(anyhow!("the pass has panicked")));
        remembered.failures = if outcome.is_ok() {
            0
        } else {
            remembered.failures + 1
        };
        let pause = backoff(remembered.failures, MAX_BACKOFF);
        match outcome {
            Ok(wake) => ("ok", wake),
            Err(error) if is_conflict(&error) => ("conflict", Some(pause / 10)),
            Err(error) => {
                tracing::warn!("{}", printable(&format!("{error:#}"), 1000));
                ("error", Some(pause))
            }
        }
    };
    if large_turn.is_some() {
        tokio::time::sleep(REST_AFTER_LARGE).await;
    }
    METRICS.count_reconcile(R::KIND, result);
    memory.keep(uid, remembered);
    wake.map_or_else(Action::await_change, |wake| {
        Action::requeue(wake.min(MAX_SLEEP))
    })
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use kube::runtime::{reflector, watcher};

    use super::*;
    use crate::model::resource::Postgresql;

    struct Faulty;

    impl Reconciler for Faulty {
        type Resource = Postgresql;
        const KIND: &'static str = "faulty";

        async fn reconcile(
            &self,
            object: &Stored<Postgresql>,
            _: &mut Remembered,
        ) -> Result<Option<Duration>> {
            assert_ne!(object.name_any(), "panics");
            Ok(Some(Duration::MAX))
        }
    }

    struct Counting(Arc<AtomicUsize>);

    impl Reconciler for Counting {
        type Resource = Postgresql;
        const KIND: &'static str = "counting";

        async fn reconcile(
            &self,
            _: &Stored<Postgresql>,
            _: &mut Remembered,
        ) -> Result<Option<Duration>> {
            self.0.fetch_add(1, Ordering::Relaxed);
            Ok(None)
        }
    }

    #[tokio::test]
    async fn another_task_on_the_thread_never_waits_for_more_than_a_few_passes() {
        const RESOURCES: usize = 600;
        let (store, mut writer) = reflector::store::<Stored<Postgresql>>();
        let mut keys = Vec::new();
        writer.apply_watcher_event(&watcher::Event::Init);
        for index in 0..RESOURCES {
            let name = format!("db{index}");
            let object = serde_json::json!({"metadata": {"namespace": "default", "name": name}});
            let object: Stored<Postgresql> = serde_json::from_value(object).unwrap();
            keys.push(Key::of(&object.metadata));
            writer.apply_watcher_event(&watcher::Event::InitApply(object));
        }
        writer.apply_watcher_event(&watcher::Event::InitDone);

        let passes = Arc::new(AtomicUsize::new(0));
        let changes = futures::stream::iter(keys).chain(futures::stream::pending());
        tokio::spawn(control(Counting(Arc::clone(&passes)), store, changes));
        let other_task = tokio::spawn(async move {
            let (mut seen, mut longest_wait) = (0, 0);
            while seen < RESOURCES {
                tokio::task::yield_now().await;
                let now = passes.load(Ordering::Relaxed);
                (seen, longest_wait) = (now, longest_wait.max(now - seen));
            }
            longest_wait
        });
        let longest_wait = other_task.await.unwrap();
        assert!(longest_wait <= 2, "it waited for {longest_wait} passes");
    }

    #[tokio::test(start_paused = true)]
    async fn large_resources_take_turns_and_hold_up_no_small_one() {
        let memory = Memory::default();
        let pass = async |size: usize| {
            let object = serde_json::json!({"metadata": {}, "spec": "x".repeat(size)});
            run_pass(&Faulty, &memory, &serde_json::from_value(object).unwrap()).await
        };
        let actions = tokio::join!(biased; pass(LARGE), pass(LARGE), pass(10));
        let [done, put_off] = [MAX_SLEEP, Duration::from_secs(1)].map(Action::requeue);
        assert_eq!(actions, (done.clone(), put_off, done));
    }

    #[tokio::test]
    async fn neither_a_panic_nor_an_endless_wait_gets_out_of_a_pass() {
        for (name, wake) in [("panics", backoff(1, MAX_BACKOFF)), ("waits", MAX_SLEEP)] {
            let object = serde_json::json!({"metadata": {"name": name}});
            let object = serde_json::from_value(object).unwrap();
            let action = run_pass(&Faulty, &Memory::default(), &object).await;
            assert_eq!(action, Action::requeue(wake));
        }
    }
}
