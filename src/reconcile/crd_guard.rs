//! Keeps the CRD extended. While it is not, any write to a resource erases our fields from it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::Value;
use tokio::sync::Mutex;

use crate::crd::base::base_crd;
use crate::crd::extension::extend;
use crate::crd::registration;
use crate::crd::registration::{CONVERT_PATH, Endpoint};
use crate::kubernetes::{CRD, Kubernetes, MUTATING};
use crate::model::resource::CRD_NAME;

const SETTLING_TIME: Duration = Duration::from_secs(10);

#[derive(Default)]
struct Verified {
    /// The resourceVersion at which the CRD was last found whole.
    version: Value,
    changed_at: Option<Instant>,
    asked_at: Option<Instant>,
}

impl Verified {
    fn note(&mut self, version: Value) {
        if version != self.version {
            (self.version, self.changed_at) = (version, Some(Instant::now()));
        }
    }
}

pub struct CrdGuard {
    kubernetes: Kubernetes,
    verified: Mutex<Verified>,
    /// Once it has existed, a missing CRD is someone's decision, and is not undone.
    has_existed: AtomicBool,
}

impl CrdGuard {
    pub fn new(kubernetes: Kubernetes) -> Self {
        Self {
            kubernetes,
            verified: Mutex::default(),
            has_existed: AtomicBool::new(false),
        }
    }

    /// Comes before every write to a resource. It asks the API server, since a watch may be behind; callers
    /// that wait together share one answer. True if the CRD has only just changed, so that the API server
    /// may still serve its earlier form.
    pub async fn ensure(&self) -> Result<bool> {
        let called_at = Instant::now();
        let mut verified = self.verified.lock().await;
        if verified.asked_at < Some(called_at) {
            let asked_at = Instant::now();
            let current = self.kubernetes.all(CRD).get_metadata(CRD_NAME).await?;
            if current.is_none_or(|crd| crd["metadata"]["resourceVersion"] != verified.version) {
                verified.note(self.repaired().await?);
            }
            verified.asked_at = Some(asked_at);
        }
        Ok(verified
            .changed_at
            .is_some_and(|since| since.elapsed() < SETTLING_TIME))
    }

    pub async fn repair(&self) -> Result<()> {
        self.verified.lock().await.note(self.repaired().await?);
        Ok(())
    }

    async fn repaired(&self) -> Result<Value> {
        // In this order: `uninstall` removes the registration first, so a CRD that it restored is never extended again.
        let crds = self.kubernetes.all(CRD);
        let current: Option<Value> = crds.get(CRD_NAME).await?;
        let configuration: Option<Value> = self
            .kubernetes
            .all(MUTATING)
            .get(registration::NAME)
            .await?;
        let endpoint = configuration
            .as_ref()
            .and_then(Endpoint::registered_in)
            .context("pgwarden is not installed")?;
        let client_config = endpoint.client_config(CONVERT_PATH);
        let lacks_bundle =
            client_config["service"].is_object() && client_config["caBundle"].is_null();
        anyhow::ensure!(
            !lacks_bundle,
            "the webhook configuration has no caBundle yet"
        );

        let mut whole = match current {
            None if self.has_existed.load(Ordering::Relaxed) => {
                anyhow::bail!("the CRD {CRD_NAME} was deleted")
            }
            None => {
                crds.apply_new(&extend(&base_crd(), &client_config)?)
                    .await?
            }
            Some(current) => {
                let extended = extend(&current, &client_config)
                    .with_context(|| format!("cannot extend the CRD {CRD_NAME}"))?;
                if extended == current {
                    current
                } else {
                    let written = crds.replace(&extended).await?;
                    tracing::info!("extended the CRD {CRD_NAME}");
                    written
                }
            }
        };
        self.has_existed.store(true, Ordering::Relaxed);
        Ok(whole["metadata"]["resourceVersion"].take())
    }
}
