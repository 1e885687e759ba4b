//! Keeps the CRD of bindings current. Helm does not upgrade a chart's `crds/`, and under an earlier
//! release's CRD a binding loses its `target`, and so points at the primary.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::StreamExt;
use kube::{Api, Client, CustomResourceExt};
use serde_json::{Value, json};

use super::crd_guard::{SETTLING_TIME, TIME_TO_NOTICE};
use crate::kubernetes::{Crd, get, is_conflict, merge};
use crate::model::binding::PostgresqlBinding;
use crate::observe::watch_one;
use crate::reconcile::backoff::backoff;
use crate::text::printable;

const SPEC_FIELDS: &str = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties";

pub struct BindingCrd {
    crds: Api<Crd>,
    current_since: Mutex<Option<Instant>>,
}

impl BindingCrd {
    pub fn new(client: &Client) -> Self {
        Self {
            crds: Api::all(client.clone()),
            current_since: Mutex::default(),
        }
    }

    fn current_since(&self) -> MutexGuard<'_, Option<Instant>> {
        self.current_since
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// A CRD that has every field is left alone, since it may be a later release's. One that is
    /// absent is not made: its watch then says so.
    pub async fn bring_up_to_date(&self) -> Result<()> {
        let (name, ours) = (
            PostgresqlBinding::crd_name(),
            json!(PostgresqlBinding::crd()),
        );
        let Some(live) = get(&self.crds, name).await?.as_ref().map(Crd::to_json) else {
            return Ok(());
        };
        let fields = ours.pointer(SPEC_FIELDS).and_then(Value::as_object);
        let is_served = |field: &String| live.pointer(&format!("{SPEC_FIELDS}/{field}")).is_some();
        if !fields
            .into_iter()
            .flat_map(|fields| fields.keys())
            .all(is_served)
        {
            *self.current_since() = None;
            let patch = json!({
                "metadata": {"resourceVersion": live["metadata"]["resourceVersion"]},
                "spec": {"versions": ours["spec"]["versions"]},
            });
            merge(&self.crds, name, &patch).await?;
            tracing::info!("brought the CRD {name} up to date");
            tokio::time::sleep(TIME_TO_NOTICE).await;
        }
        self.current_since().get_or_insert_with(Instant::now);
        Ok(())
    }

    /// Whether the API server is sure to show and keep every field of a binding.
    pub async fn is_settled(&self) -> Result<bool> {
        self.bring_up_to_date().await?;
        let since = *self.current_since();
        Ok(since.is_some_and(|since| since.elapsed() > SETTLING_TIME))
    }

    /// Mends the CRD whenever it changes, and never returns.
    pub async fn keep_current(&self, client: &Client) {
        let mut changes = watch_one::<Crd>(client, PostgresqlBinding::crd_name());
        while changes.next().await.is_some() {
            for failures in 1.. {
                let Err(error) = self.bring_up_to_date().await else {
                    break;
                };
                if !is_conflict(&error) {
                    let cause = printable(&format!("{error:#}"), 500);
                    tracing::warn!("bindings lose their newer fields: {cause}");
                }
                tokio::time::sleep(backoff(failures, Duration::from_secs(60))).await;
            }
        }
    }
}
