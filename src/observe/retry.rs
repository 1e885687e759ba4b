//! Tries a failed watch again after a growing pause, and keeps the list of those that stay broken.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{Stream, StreamExt};
use kube::runtime::watcher::{self, Event};
use tokio::time::{Instant, sleep, timeout_at};

use crate::kubernetes::Object;
use crate::metrics::METRICS;
use crate::text::printable;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const MAX_PAUSE: Duration = Duration::from_secs(16);
/// Fewer failures in a row may be a restart of the API server.
const FAILURES_UNTIL_BROKEN: u32 = 4;
/// A watch does not say that it has begun, and may have nothing to tell. It counts as mended once
/// it has not failed for this long, which is more than an attempt to connect takes.
const PROBATION: Duration = Duration::from_secs(8);

static BROKEN: Mutex<Vec<Arc<str>>> = Mutex::new(Vec::new());

fn broken() -> MutexGuard<'static, Vec<Arc<str>>> {
    BROKEN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The kind and the error of each watch of this process that keeps failing.
pub fn broken_watches() -> Vec<Arc<str>> {
    broken().clone()
}

/// Whether a watch of this kind is among them.
pub fn is_broken(kind: &str) -> bool {
    let is_of_kind = |entry: &Arc<str>| entry.split(':').next() == Some(kind);
    broken().iter().any(is_of_kind)
}

/// The failures of one watch since it last worked. Dropping it takes the watch off the list.
struct Outage {
    kind: String,
    failures: u32,
    cause: String,
    listed_as: Option<Arc<str>>,
}

impl Outage {
    fn new(kind: &str) -> Self {
        Self {
            kind: kind.to_owned(),
            failures: 0,
            cause: String::new(),
            listed_as: None,
        }
    }

    /// Returns the pause before the next attempt.
    fn note(&mut self, error: &watcher::Error) -> Duration {
        let cause = printable(&cause_of(error), 300);
        if cause != self.cause {
            let kind = &self.kind;
            tracing::warn!(kind, "the reconciler is waiting for a watch: {cause}");
            self.cause = cause;
        }
        let pause = FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(self.failures));
        self.failures = self.failures.saturating_add(1);
        if self.failures >= FAILURES_UNTIL_BROKEN {
            self.unlist();
            let entry: Arc<str> = format!("{}: {}", self.kind, self.cause).into();
            broken().push(Arc::clone(&entry));
            METRICS.broken_watches(&self.kind).inc();
            self.listed_as = Some(entry);
        }
        pause.min(MAX_PAUSE)
    }

    fn unlist(&mut self) {
        if let Some(entry) = self.listed_as.take() {
            broken().retain(|other| !Arc::ptr_eq(other, &entry));
            METRICS.broken_watches(&self.kind).dec();
        }
    }
}

impl Drop for Outage {
    fn drop(&mut self) {
        self.unlist();
    }
}

/// kube's text for an answer of the API server is a dump of the whole answer.
fn cause_of(error: &watcher::Error) -> String {
    use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
    match error {
        InitialListFailed(kube::Error::Api(status))
        | WatchStartFailed(kube::Error::Api(status))
        | WatchFailed(kube::Error::Api(status))
        | WatchError(status) => status.message.clone(),
        other => other.to_string(),
    }
}

struct Watch<K> {
    results: BoxStream<'static, watcher::Result<Event<K>>>,
    outage: Option<Outage>,
    /// When the outage counts as over. It is not set during a list, which says when it has ended.
    mended_at: Option<Instant>,
}

impl<K: Object> Watch<K> {
    async fn next(&mut self) -> Option<Event<K>> {
        loop {
            if self.mended_at.take_if(|at| *at <= Instant::now()).is_some() {
                self.outage = None;
            }
            let result = match self.mended_at {
                None => self.results.next().await?,
                Some(at) => match timeout_at(at, self.results.next()).await {
                    Ok(result) => result?,
                    Err(_) => continue,
                },
            };
            match result {
                Ok(event) => {
                    match event {
                        Event::Init | Event::InitApply(_) => self.mended_at = None,
                        Event::InitDone => self.mended_at = Some(Instant::now() + PROBATION),
                        Event::Apply(_) | Event::Delete(_) => {}
                    }
                    return Some(event);
                }
                // The watcher lists again, as it must from time to time.
                Err(watcher::Error::WatchError(status)) if status.code == 410 => {}
                Err(error) => {
                    let outage = self
                        .outage
                        .get_or_insert_with(|| Outage::new(&K::kind(&())));
                    sleep(outage.note(&error)).await;
                    self.mended_at = Some(Instant::now() + PROBATION);
                }
            }
        }
    }
}

/// Passes on what succeeds. The watcher starts over by itself when it is asked again.
pub fn retrying<K: Object>(
    results: impl Stream<Item = watcher::Result<Event<K>>> + Send + 'static,
) -> BoxStream<'static, Event<K>> {
    let watch = Watch {
        results: results.boxed(),
        outage: None,
        mended_at: None,
    };
    let events =
        futures::stream::unfold(watch, async |mut watch| Some((watch.next().await?, watch)));
    events.boxed()
}

#[cfg(test)]
mod tests {
    use futures::stream;
    use k8s_openapi::api::core::v1::Pod;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_failing_watch_backs_off_and_is_listed_until_it_works_even_if_it_then_is_silent() {
        let start = Instant::now();
        let attempts = Arc::new(Mutex::new(Vec::new()));
        let noted = Arc::clone(&attempts);
        let failures = stream::iter(0..8).map(move |_| {
            noted.lock().unwrap().push(start.elapsed().as_secs_f32());
            Err(watcher::Error::NoResourceVersion)
        });
        tokio::spawn(retrying::<Pod>(failures.chain(stream::pending())).count());

        let mut listed = Vec::new();
        for second in [3, 4, 71, 72] {
            tokio::time::sleep_until(start + Duration::from_secs(second)).await;
            listed.push((broken_watches().len(), METRICS.broken_watches("Pod").get()));
        }
        assert_eq!(listed, [(0, 0), (1, 1), (1, 1), (0, 0)]);
        assert_eq!(
            *attempts.lock().unwrap(),
            [0.0, 0.5, 1.5, 3.5, 7.5, 15.5, 31.5, 47.5]
        );
    }
}
