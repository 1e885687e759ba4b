//! Wires the watches to the passes, on kube's controller runtime. Dropping `run` stops all work at once.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::{Stream, StreamExt};
use kube::runtime::controller::{Action, Controller};
use kube::runtime::reflector;
use kube::runtime::reflector::{ObjectRef, Store};
use kube::runtime::watcher::{Config, Event};
use kube::{Api, ResourceExt};
use serde_json::Value;
use tokio::sync::watch;
use tracing::Instrument;

use super::crd_guard::CrdGuard;
use super::memory::{Memory, Remembered};
use super::observe::{
    Cached, Child, Index, Key, KindOf, Observations, Postgresql, Triggers, watch_all, watch_one,
};
use super::{Settings, binding, managed, pass};
use crate::kubernetes::{CRD, Kind, Kubernetes, POSTGRESQL, SERVICE, has_code};
use crate::metrics::METRICS;
use crate::model::resource::CRD_NAME;
use crate::text::printable;

/// Bounds the memory of passes under way. It takes this many hanging Patronis at once to hold up another cluster.
const MAX_PASSES: u16 = 256;

pub struct Context {
    pub kubernetes: Kubernetes,
    pub settings: Arc<Settings>,
    pub crd: Arc<CrdGuard>,
    pub observations: Observations,
    pub children: HashMap<Kind, Arc<Index<Child>>>,
}

/// One resource's pass, which says when to look again if nothing happens before.
pub trait Reconciler<K>: Send + Sync + 'static {
    fn reconcile(
        &self,
        object: &Cached<K>,
        memory: &mut Remembered,
    ) -> impl Future<Output = Result<Option<Duration>>> + Send;
}

impl Reconciler<Postgresql> for Context {
    async fn reconcile(
        &self,
        object: &Cached<Postgresql>,
        memory: &mut Remembered,
    ) -> Result<Option<Duration>> {
        pass::run(self, object, memory).await
    }
}

/// 1 s, doubling with each failure up to `most`.
pub fn backoff(failures: u32, most: Duration) -> Duration {
    Duration::from_secs(1 << failures.saturating_sub(1).min(16)).min(most)
}

pub async fn run(
    kubernetes: Kubernetes,
    settings: Arc<Settings>,
    registration: watch::Receiver<Option<Value>>,
) {
    // Before anything is read: through a CRD without our fields, every resource looks as if it had none.
    let crd = Arc::new(CrdGuard::new(kubernetes.own_lane()));
    repair_until_whole(&crd).await;

    let mut triggers = Triggers::new(&kubernetes);
    let context = Context {
        kubernetes: kubernetes.clone(),
        settings: Arc::clone(&settings),
        crd: Arc::clone(&crd),
        observations: Observations::start(&mut triggers, &settings.policy.operator),
        children: triggers.children(
            POSTGRESQL,
            if settings.managed_mode {
                &managed::CHILD_KINDS
            } else {
                &[SERVICE]
            },
        ),
    };
    let (clusters, events) = watch_resources::<Postgresql>(&kubernetes);
    let (tell_bindings, changed_clusters) = futures::channel::mpsc::unbounded();
    let events = events.inspect(move |key| drop(tell_bindings.unbounded_send(key.clone())));
    let bindings = settings.bindings.then(|| {
        binding::run(
            kubernetes.clone(),
            Arc::clone(&settings),
            clusters.clone(),
            changed_clusters,
        )
    });
    let bindings = futures::future::OptionFuture::from(bindings);

    let registration_changes = futures::stream::unfold(registration, async |mut receiver| {
        receiver.changed().await.ok().map(|()| ((), receiver))
    });
    let crd_changes = futures::stream::select(
        watch_one(&kubernetes, CRD, CRD_NAME).map(drop),
        registration_changes,
    );
    let keeping_crd = crd_changes.for_each(|()| repair_until_whole(&crd));
    tokio::join!(
        keeping_crd,
        control(
            context,
            clusters,
            futures::stream::select(events, triggers.merged())
        ),
        bindings
    );
}

async fn repair_until_whole(crd: &CrdGuard) {
    let mut failures = 0;
    while let Err(error) = crd.repair().await {
        failures += 1;
        if failures > 1 && !has_code(&error, 409) {
            tracing::warn!(
                "the reconciler is waiting for the CRD: {}",
                printable(&format!("{error:#}"), 500)
            );
        }
        tokio::time::sleep(backoff(failures, Duration::from_secs(30)) / 4).await;
    }
}

/// A store of all resources of a kind, and the stream that fills it and names each one that changed or went.
pub fn watch_resources<K: KindOf>(
    kubernetes: &Kubernetes,
) -> (Store<Cached<K>>, impl Stream<Item = Key> + Send + use<K>) {
    let (store, mut writer) = reflector::store();
    let reader = store.clone();
    let key = |object: &Cached<K>| Key {
        namespace: object.namespace().unwrap_or_default(),
        name: object.name_any(),
    };
    let changes = watch_all(
        Api::<Cached<K>>::all(kubernetes.client.clone()),
        K::KIND.name,
        Config::default(),
    )
    .flat_map(move |event| {
        let all = || {
            reader
                .state()
                .iter()
                .map(|object| key(object))
                .collect::<Vec<_>>()
        };
        let mut changed = match &event {
            Event::Apply(object) | Event::Delete(object) => vec![key(object)],
            Event::InitDone => all(),
            Event::Init | Event::InitApply(_) => Vec::new(),
        };
        writer.apply_watcher_event(&event);
        // The store shows a list only once it has ended.
        if matches!(event, Event::InitDone) {
            changed.extend(all());
        }
        futures::stream::iter(changed)
    });
    (store, changes)
}

/// Reconciles each resource that `triggers` names. Passes run side by side, so a slow one holds up no other.
pub async fn control<K: KindOf, R: Reconciler<K>>(
    reconciler: R,
    store: Store<Cached<K>>,
    triggers: impl Stream<Item = Key> + Send + 'static,
) {
    let shared = Arc::new((reconciler, Memory::default()));
    let pass = |object: Arc<Cached<K>>, shared: Arc<(R, Memory)>| {
        let span = tracing::info_span!(
            "reconcile",
            kind = K::KIND.name,
            namespace = object.namespace(),
            name = object.name_any()
        );
        // Boxed, or every waiting resource would hold the memory of a whole pass.
        Box::pin(
            async move { Ok::<_, Infallible>(one_pass(&shared.0, &shared.1, &object).await) }
                .instrument(span),
        )
    };
    let controller = Controller::for_stream(futures::stream::pending(), store.clone())
        .with_config(kube::runtime::Config::default().concurrency(MAX_PASSES))
        .reconcile_on(triggers.map(|key| ObjectRef::new(&key.name).within(&key.namespace)))
        .run(pass, |_, _, _| Action::await_change(), Arc::clone(&shared))
        .for_each(|_| std::future::ready(()));
    let forgetting = async {
        loop {
            tokio::time::sleep(Duration::from_secs(300)).await;
            let uids: HashSet<String> = store
                .state()
                .iter()
                .filter_map(|object| object.uid())
                .collect();
            shared.1.retain(|uid| uids.contains(uid));
        }
    };
    tokio::join!(controller, forgetting);
}

async fn one_pass<K: KindOf>(
    reconciler: &impl Reconciler<K>,
    memory: &Memory,
    object: &Cached<K>,
) -> Action {
    let uid = object.uid().unwrap_or_default();
    let mut remembered = memory.take(&uid);
    let (result, wake) = if remembered.is_ahead_of(
        object
            .metadata
            .resource_version
            .as_deref()
            .unwrap_or_default(),
    ) {
        ("skipped", Some(Duration::from_secs(1)))
    } else {
        match Box::pin(reconciler.reconcile(object, &mut remembered)).await {
            Ok(wake) => {
                remembered.failures = 0;
                ("ok", wake)
            }
            Err(error) => {
                remembered.failures += 1;
                let pause = backoff(remembered.failures, Duration::from_secs(60));
                if has_code(&error, 409) {
                    ("conflict", Some(pause / 10))
                } else {
                    tracing::warn!("{}", printable(&format!("{error:#}"), 1000));
                    ("error", Some(pause))
                }
            }
        }
    };
    METRICS.count_reconcile(K::KIND.name, result);
    memory.keep(uid, remembered);
    wake.map_or_else(Action::await_change, Action::requeue)
}
