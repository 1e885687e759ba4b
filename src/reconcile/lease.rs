//! Leader election. Every write carries the resourceVersion, and expiry is judged by this process's own clock.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::kubernetes::{Kubernetes, LEASE, Objects, has_code};

pub const NAME: &str = "pgwarden";

pub struct Lease {
    kubernetes: Kubernetes,
    namespace: String,
    identity: String,
    duration: Duration,
    /// The Lease's spec, and since when it has been so.
    seen: Option<(Value, Instant)>,
    /// When the last successful claim was sent.
    claimed_at: Option<Instant>,
}

impl Lease {
    pub fn new(kubernetes: Kubernetes, namespace: String, duration: Duration) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "pgwarden".to_owned());
        let identity = format!(
            "{host}_{}_{}",
            std::process::id(),
            Timestamp::now().as_microsecond()
        );
        Self {
            kubernetes,
            namespace,
            identity,
            duration,
            seen: None,
            claimed_at: None,
        }
    }

    fn leases(&self) -> Objects<'_> {
        self.kubernetes.within(&self.namespace, LEASE)
    }

    /// Shorter than the duration, so that one holder's work has ended before another's begins.
    fn renew_deadline(&self) -> Duration {
        self.duration * 2 / 3
    }

    fn interval(&self) -> Duration {
        self.duration / 8
    }

    /// Takes or renews the Lease. False if it is someone else's.
    async fn claim(&mut self) -> Result<bool> {
        let started = Instant::now();
        let now = json!(MicroTime(Timestamp::now()));
        let mut spec = json!({"holderIdentity": self.identity, "leaseDurationSeconds": self.duration.as_secs_f64().ceil() as u64, "renewTime": now});
        let Some(mut lease) = self.leases().get::<Value>(NAME).await? else {
            // A deleted Lease may still have a holder at work, who needs a moment to notice.
            if self.claimed_at.is_none()
                && self
                    .seen
                    .as_ref()
                    .is_some_and(|(_, since)| since.elapsed() < self.duration)
            {
                return Ok(false);
            }
            spec["acquireTime"] = now;
            self.leases().apply_new(&json!({"apiVersion": LEASE.api_version, "kind": LEASE.name, "metadata": {"name": NAME}, "spec": spec})).await?;
            self.claimed_at = Some(started);
            return Ok(true);
        };
        let holder = lease["spec"]["holderIdentity"].as_str().unwrap_or_default();
        if holder != self.identity {
            let since = self
                .seen
                .take()
                .filter(|(spec, _)| *spec == lease["spec"])
                .map_or_else(Instant::now, |(_, since)| since);
            let duration = lease["spec"]["leaseDurationSeconds"]
                .as_u64()
                .map_or(self.duration, Duration::from_secs);
            // Its last renewal was seen a little late, and it stopped working long before this.
            if !holder.is_empty() && since.elapsed() < duration - duration / 8 {
                self.seen = Some((lease["spec"].take(), since));
                return Ok(false);
            }
            spec["acquireTime"] = now;
            spec["leaseTransitions"] =
                (lease["spec"]["leaseTransitions"].as_i64().unwrap_or(0) + 1).into();
        }
        json_patch::merge(&mut lease, &json!({"spec": spec}));
        self.leases().replace(&lease).await?;
        self.claimed_at = Some(started);
        Ok(true)
    }

    pub async fn acquire(&mut self) {
        self.claimed_at = None;
        let mut has_complained = false;
        loop {
            match timeout(self.renew_deadline(), self.claim()).await {
                Ok(Ok(true)) => return,
                Ok(Err(error))
                    if !has_code(&error, 409) && !std::mem::replace(&mut has_complained, true) =>
                {
                    tracing::warn!("the reconciler is waiting for the Lease: {error:#}");
                }
                _ => {}
            }
            sleep(self.interval() / 4).await;
        }
    }

    /// Returns as soon as the Lease is lost, or has gone unrenewed for so long that it might be.
    pub async fn hold(&mut self) {
        while let Some(deadline) = self.claimed_at.map(|at| at + self.renew_deadline()) {
            let renewal = async {
                sleep(self.interval()).await;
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
            let held = self
                .leases()
                .get::<Value>(NAME)
                .await?
                .filter(|lease| lease["spec"]["holderIdentity"] == *self.identity);
            if let Some(mut lease) = held {
                lease["spec"]["holderIdentity"] = "".into();
                self.leases().replace(&lease).await?;
            }
            anyhow::Ok(())
        };
        if !matches!(timeout(Duration::from_secs(2), release).await, Ok(Ok(()))) {
            tracing::warn!("the Lease could not be released, and will expire");
        }
    }
}
