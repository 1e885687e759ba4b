//! Leader election by a Lease. Every write carries the resourceVersion, and expiry is judged by
//! this process's own clock.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::{Api, Client, ResourceExt};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::kubernetes::{apply_new, get, is_conflict, replace};
use crate::model::metadata::BROKEN_WATCHES_ANNOTATION;
use crate::observe::broken_watches;

const NAME: &str = "pgwarden";
const RELEASE_TIME: Duration = Duration::from_secs(2);

pub struct Election {
    leases: Api<Lease>,
    identity: String,
    duration: Duration,
    /// Another holder's Lease, and since when it has not changed.
    seen: Option<(LeaseSpec, Instant)>,
    /// When the last successful claim was sent.
    claimed_at: Option<Instant>,
}

impl Election {
    pub fn new(client: &Client, namespace: &str, duration: Duration) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "pgwarden".to_owned());
        let (process, started) = (std::process::id(), Timestamp::now().as_microsecond());
        Self {
            leases: Api::namespaced(client.clone(), namespace),
            identity: format!("{host}_{process}_{started}"),
            duration,
            seen: None,
            claimed_at: None,
        }
    }

    /// This is shorter than the duration, so that one holder's work has ended before another's
    /// begins.
    fn renew_deadline(&self) -> Duration {
        self.duration * 2 / 3
    }

    fn renew_interval(&self) -> Duration {
        self.duration / 8
    }

    /// Takes or renews the Lease. False if it is someone else's.
    async fn claim(&mut self) -> Result<bool> {
        let (started, now) = (Instant::now(), MicroTime(Timestamp::now()));
        let live = get(&self.leases, NAME).await?;
        let mut lease = live.clone().unwrap_or_default();
        lease.metadata.name = Some(NAME.to_owned());
        let spec = lease.spec.get_or_insert_default();
        if live.is_none() {
            // A deleted Lease may still have a holder at work, who needs a moment to notice.
            let was_held = self
                .seen
                .as_ref()
                .is_some_and(|(_, since)| since.elapsed() < self.duration);
            if was_held && self.claimed_at.is_none() {
                return Ok(false);
            }
            spec.acquire_time = Some(now.clone());
        } else if spec.holder_identity.as_ref() != Some(&self.identity) {
            if self.is_still_held(spec) {
                return Ok(false);
            }
            spec.acquire_time = Some(now.clone());
            spec.lease_transitions = Some(spec.lease_transitions.unwrap_or(0).saturating_add(1));
        }
        spec.holder_identity = Some(self.identity.clone());
        spec.lease_duration_seconds = Some(self.duration.as_secs_f64().ceil() as i32);
        spec.renew_time = Some(now);
        note_broken_watches(&mut lease);
        match live {
            None => apply_new(&self.leases, lease).await?,
            Some(_) => replace(&self.leases, &lease).await?,
        };
        self.claimed_at = Some(started);
        Ok(true)
    }

    /// Whether another replica holds the Lease, and has renewed it in time.
    fn is_still_held(&mut self, spec: &LeaseSpec) -> bool {
        let unchanged = self.seen.take().filter(|(seen, _)| seen == spec);
        let since = unchanged.map_or_else(Instant::now, |(_, since)| since);
        let seconds = spec
            .lease_duration_seconds
            .and_then(|seconds| u64::try_from(seconds).ok());
        let duration = seconds.map_or(self.duration, Duration::from_secs);
        let has_holder = spec
            .holder_identity
            .as_ref()
            .is_some_and(|holder| !holder.is_empty());
        // An eighth is taken off because the last renewal was seen a little late. The holder has
        // stopped working long before this.
        let is_held = has_holder && since.elapsed() < duration - duration / 8;
        self.seen = is_held.then(|| (spec.clone(), since));
        is_held
    }

    pub async fn acquire(&mut self) {
        self.claimed_at = None;
        let mut has_logged = false;
        loop {
            match timeout(self.renew_deadline(), self.claim()).await {
                Ok(Ok(true)) => return,
                Ok(Err(error)) if !is_conflict(&error) && !has_logged => {
                    tracing::warn!("the reconciler is waiting for the Lease: {error:#}");
                    has_logged = true;
                }
                _ => {}
            }
            sleep(self.renew_interval() / 4).await;
        }
    }

    /// Returns as soon as the Lease is lost, or has gone unrenewed for so long that it might be.
    pub async fn hold(&mut self) {
        while let Some(deadline) = self.claimed_at.map(|at| at + self.renew_deadline()) {
            let renewal = async {
                sleep(self.renew_interval()).await;
                self.claim().await
            };
            match timeout_at(deadline, renewal).await {
                Ok(Ok(true)) => {}
                Ok(Err(error)) => tracing::warn!("{error:#}"),
                Ok(Ok(false)) | Err(_) => self.claimed_at = None,
            }
        }
    }

    /// Lets another replica take over at once.
    pub async fn release(&mut self) {
        if self.claimed_at.take().is_none() {
            return;
        }
        let release = async {
            let mut lease = get(&self.leases, NAME).await?.unwrap_or_default();
            let holder = &mut lease.spec.get_or_insert_default().holder_identity;
            if holder.as_ref() == Some(&self.identity) {
                *holder = Some(String::new());
                replace(&self.leases, &lease).await?;
            }
            anyhow::Ok(())
        };
        if !matches!(timeout(RELEASE_TIME, release).await, Ok(Ok(()))) {
            tracing::warn!("the Lease could not be released, and will expire");
        }
    }
}

/// `doctor` cannot reach a replica's metrics, so the holder tells it here.
fn note_broken_watches(lease: &mut Lease) {
    let (annotations, broken) = (lease.annotations_mut(), broken_watches());
    if broken.is_empty() {
        annotations.remove(BROKEN_WATCHES_ANNOTATION);
    } else {
        annotations.insert(BROKEN_WATCHES_ANNOTATION.to_owned(), broken.join("; "));
    }
}
