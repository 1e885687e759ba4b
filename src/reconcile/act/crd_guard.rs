//! Keeps the CRD extended. While it is not, any write to a resource erases pgwarden's fields from
//! it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use kube::{Api, Client};
use tokio::sync::{Mutex, Notify};

use super::conversion::{TooEarly, add_conversion};
use super::withdrawal::finish_withdrawal;
use crate::crd::base::base_crd;
use crate::crd::endpoint::Endpoint;
use crate::crd::extension::{Form, extend};
use crate::crd::registration::{self, Mode};
use crate::kubernetes::{Crd, ahead_of_queue, apply_new, get, get_metadata, is_conflict, replace};
use crate::model::resource::CRD_NAME;
use crate::reconcile::backoff::backoff;
use crate::text::printable;

/// For this long after a change to the CRD, the API server may still serve its earlier form.
pub const SETTLING_TIME: Duration = Duration::from_secs(10);

/// The API server mostly notices a change to a CRD within milliseconds. A watch that began before
/// that would cache resources without the new fields, so it is given this long.
pub const TIME_TO_NOTICE: Duration = Duration::from_secs(1);

#[derive(Default)]
struct LastCheck {
    /// The resourceVersion at which the CRD was found extended.
    version: Option<String>,
    mode: Option<Mode>,
    changed_at: Option<Instant>,
    asked_at: Option<Instant>,
}

impl LastCheck {
    fn note(&mut self, (version, mode): (Option<String>, Mode)) {
        self.mode = Some(mode);
        if version != self.version {
            self.version = version;
            self.changed_at = Some(Instant::now());
        }
    }
}

#[derive(PartialEq)]
pub enum Extension {
    Settled,
    /// The CRD has only just changed, and the API server may not have noticed.
    Recent,
}

pub struct CrdGuard {
    crds: Api<Crd>,
    registrations: Api<MutatingWebhookConfiguration>,
    last_check: Mutex<LastCheck>,
    /// Once the CRD has existed, its absence is someone's decision, and is not undone.
    has_existed: AtomicBool,
    has_rewritten: AtomicBool,
    migration_is_due: Notify,
}

impl CrdGuard {
    pub fn new(client: &Client) -> Self {
        Self {
            crds: Api::all(client.clone()),
            registrations: Api::all(client.clone()),
            last_check: Mutex::default(),
            has_existed: AtomicBool::new(false),
            has_rewritten: AtomicBool::new(false),
            migration_is_due: Notify::new(),
        }
    }

    /// This comes before every write to a resource. It asks the API server, since a watch may be
    /// behind. Callers that wait together share one answer.
    pub async fn ensure_extended(&self) -> Result<Extension> {
        let called_at = Instant::now();
        let mut last = self.last_check.lock().await;
        if last.asked_at < Some(called_at) {
            let asked_at = Instant::now();
            let current = ahead_of_queue(get_metadata(&self.crds, CRD_NAME)).await?;
            if current.is_none_or(|crd| crd.resource_version != last.version) {
                last.note(ahead_of_queue(self.repair()).await?);
            }
            last.asked_at = Some(asked_at);
        }
        Ok(match last.changed_at {
            Some(time) if time.elapsed() < SETTLING_TIME => Extension::Recent,
            _ => Extension::Settled,
        })
    }

    /// This comes before any watch.
    pub async fn prepare(&self) {
        self.repair_until_extended().await;
        if self.has_rewritten.load(Ordering::Relaxed) {
            tokio::time::sleep(TIME_TO_NOTICE).await;
        }
    }

    pub async fn repair_until_extended(&self) {
        for failures in 1.. {
            let outcome = {
                let mut last = self.last_check.lock().await;
                self.repair().await.map(|found| last.note(found))
            };
            let Err(error) = outcome else { return };
            if failures > 1 && !is_conflict(&error) {
                let cause = printable(&format!("{error:#}"), 500);
                tracing::warn!("the reconciler is waiting for the CRD: {cause}");
            }
            tokio::time::sleep(backoff(failures, Duration::from_secs(30)) / 4).await;
        }
    }

    /// The mode that was registered at the latest repair.
    pub async fn mode(&self) -> Option<Mode> {
        self.last_check.lock().await.mode
    }

    /// Takes out each version that a repair has withdrawn, and adds v2beta1 where it is due. This
    /// can take long, so it runs beside the repairs, and never returns.
    pub async fn migrate_versions(&self, client: &Client) {
        loop {
            self.migration_is_due.notified().await;
            let mut logged = String::new();
            for failures in 1.. {
                let Err(error) = self.migrate(client).await else {
                    break;
                };
                let cause = printable(&format!("{error:#}"), 500);
                if !is_conflict(&error) && cause != logged {
                    tracing::warn!("the CRD's versions cannot be changed yet: {cause}");
                    logged = cause;
                }
                let longest = if error.is::<TooEarly>() { 4 } else { 60 };
                tokio::time::sleep(backoff(failures, Duration::from_secs(longest))).await;
            }
        }
    }

    async fn migrate(&self, client: &Client) -> Result<()> {
        finish_withdrawal(client).await?;
        match self.registration().await? {
            (endpoint, Mode::Conversion) => add_conversion(client, &endpoint).await,
            (_, Mode::NoConversion) => Ok(()),
        }
    }

    async fn registration(&self) -> Result<(Endpoint, Mode)> {
        let configuration = get(&self.registrations, registration::NAME)
            .await?
            .unwrap_or_default();
        let endpoint =
            Endpoint::registered_in(&configuration).context("pgwarden is not installed")?;
        ensure!(
            !endpoint.awaits_bundle(),
            "the webhook configuration has no caBundle yet"
        );
        Ok((endpoint, Mode::registered_in(&configuration)))
    }

    /// Returns the resourceVersion of the extended CRD, and the mode.
    async fn repair(&self) -> Result<(Option<String>, Mode)> {
        // The CRD is read first. `uninstall` removes the registration before it restores the CRD,
        // so in this order a restored CRD is never extended again.
        let current = get(&self.crds, CRD_NAME).await?;
        let (endpoint, mode) = self.registration().await?;
        let before = current.as_ref().map(Crd::to_json);
        let form = Form::next(mode, &endpoint, before.as_ref());
        let crd = match current.zip(before) {
            None if self.has_existed.load(Ordering::Relaxed) => {
                bail!("the CRD {CRD_NAME} was deleted")
            }
            None => apply_new(&self.crds, Crd::from_json(extend(&base_crd(), &form)?)?).await?,
            Some((current, before)) => {
                let extended = extend(&before, &form)
                    .with_context(|| format!("cannot extend the CRD {CRD_NAME}"))?;
                if extended == before {
                    current
                } else {
                    let written = replace(&self.crds, &Crd::from_json(extended)?).await?;
                    self.has_rewritten.store(true, Ordering::Relaxed);
                    tracing::info!("extended the CRD {CRD_NAME}");
                    written
                }
            }
        };
        self.has_existed.store(true, Ordering::Relaxed);
        if !form.is_final_in(mode) {
            self.migration_is_due.notify_one();
        }
        Ok((crd.metadata.resource_version, mode))
    }
}
