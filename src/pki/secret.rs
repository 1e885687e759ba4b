//! Keeps the replicas' shared certificate in a Secret, and every `caBundle` in line with it. Each replica does
//! this, so it never waits on a leader; the resourceVersion settles who wins.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::issue::Pair;
use super::rotation;
use super::rotation::Shared;
use super::serving::ServingCertificate;
use crate::crd::registration;
use crate::kubernetes::{
    CRD, Kind, Kubernetes, MUTATING, SECRET, VALIDATING, has_code, secret_data, secret_text,
};
use crate::model::metadata::{MANAGED_BY_LABEL, MANAGER};
use crate::model::resource::CRD_NAME;

const INTERVAL: Duration = Duration::from_secs(2);

pub struct Settings {
    pub namespace: Option<String>,
    pub name: String,
    pub hosts: Vec<String>,
    /// How long each step of a rotation is given to reach every API server and replica.
    pub overlap: Duration,
}

struct Keeper {
    kubernetes: Kubernetes,
    settings: Settings,
    serving: Arc<ServingCertificate>,
    served: Shared,
    /// Since when every bundle has matched what is served.
    spreading_since: Option<Instant>,
    /// The CRD is large, so it is read again only when its resourceVersion, or the bundle, has changed.
    crd_in_line: Option<(Value, String)>,
}

pub async fn keep(settings: Settings, serving: Arc<ServingCertificate>) {
    let kubernetes = Kubernetes::await_configuration().await;
    let mut keeper = Keeper {
        kubernetes,
        settings,
        serving,
        served: Shared::default(),
        spreading_since: None,
        crd_in_line: None,
    };
    let mut last_fault = String::new();
    loop {
        let error = keeper.round().await.err();
        keeper.spreading_since = keeper.spreading_since.filter(|_| error.is_none());
        let lost_a_race = error.as_ref().is_some_and(|error| has_code(error, 409));
        let fault = error
            .filter(|_| !lost_a_race)
            .map(|error| format!("{error:#}"))
            .unwrap_or_default();
        if !fault.is_empty() && fault != last_fault {
            tracing::warn!(
                "cannot keep the certificate: {}",
                crate::text::printable(&fault, 500)
            );
        }
        last_fault = fault;
        tokio::time::sleep(if lost_a_race { INTERVAL / 10 } else { INTERVAL }).await;
    }
}

/// Where an object holds a `clientConfig`, as JSON pointers.
pub fn client_configs(object: &Value) -> Vec<String> {
    let hooks = (0..object["webhooks"].as_array().map_or(0, Vec::len))
        .map(|index| format!("/webhooks/{index}/clientConfig"));
    hooks
        .chain(["/spec/conversion/webhook/clientConfig".to_owned()])
        .filter(|pointer| object.pointer(pointer).is_some())
        .collect()
}

impl Keeper {
    async fn round(&mut self) -> Result<()> {
        let (kubernetes, now) = (self.kubernetes.clone(), Timestamp::now());
        let secrets = kubernetes.within(
            self.settings
                .namespace
                .as_deref()
                .unwrap_or(kubernetes.client.default_namespace()),
            SECRET,
        );
        let secret: Option<Value> = secrets.get(&self.settings.name).await?;
        let part = |key| {
            secret
                .as_ref()
                .and_then(|secret| secret_text(secret, key))
                .unwrap_or_default()
        };
        let stored = Shared {
            bundle: part("ca.crt"),
            signing_key: part("ca.key"),
            server: Pair {
                certificate: part("tls.crt"),
                key: part("tls.key"),
            },
        };

        // What is being served repairs a deleted or damaged Secret without any client noticing.
        let current = if !stored.can_serve(now) && self.served.can_serve(now) {
            &self.served
        } else {
            &stored
        };
        let has_spread = stored == self.served
            && self
                .spreading_since
                .is_some_and(|since| since.elapsed() >= self.settings.overlap);
        let next = rotation::next(current, &self.settings.hosts, has_spread, now)?;
        if next != stored {
            let data = secret_data(&[
                ("ca.crt", &next.bundle),
                ("ca.key", &next.signing_key),
                ("tls.crt", &next.server.certificate),
                ("tls.key", &next.server.key),
            ]);
            let mut object = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": self.settings.name, "labels": {MANAGED_BY_LABEL: MANAGER}}, "data": data});
            match &secret {
                None => secrets.apply_new(&object).await?,
                Some(secret) => {
                    object["metadata"]["resourceVersion"] =
                        secret["metadata"]["resourceVersion"].clone();
                    secrets.apply(&object).await?
                }
            };
            tracing::info!(secret = self.settings.name, "wrote the shared certificate");
        }
        if next != self.served {
            self.serving
                .replace(&next.server, Some(next.bundle.clone()))?;
            (self.served, self.spreading_since) = (next, None);
        }
        self.align_bundles().await?;
        self.spreading_since.get_or_insert_with(Instant::now);
        Ok(())
    }

    async fn align_bundles(&mut self) -> Result<()> {
        self.align(VALIDATING, registration::NAME).await?;
        // Without the mutating configuration, the CRD is none of our business.
        if self.align(MUTATING, registration::NAME).await? {
            let version = self
                .kubernetes
                .all(CRD)
                .get_metadata(CRD_NAME)
                .await?
                .unwrap_or_default()["metadata"]["resourceVersion"]
                .clone();
            let state = Some((version, self.served.bundle.clone()));
            if state != self.crd_in_line {
                self.align(CRD, CRD_NAME).await?;
                self.crd_in_line = state;
            }
        }
        Ok(())
    }

    /// Patches nothing but `caBundle`. False if the object does not exist.
    async fn align(&mut self, kind: Kind, name: &str) -> Result<bool> {
        let Some(object) = self.kubernetes.all(kind).get::<Value>(name).await? else {
            return Ok(false);
        };
        let bundle = Value::from(BASE64_STANDARD.encode(&self.served.bundle));
        let stale = client_configs(&object)
            .into_iter()
            .map(|pointer| pointer + "/caBundle")
            .filter(|pointer| object.pointer(pointer) != Some(&bundle));
        let changes: Vec<(String, Value)> =
            stale.map(|pointer| (pointer, bundle.clone())).collect();
        if !changes.is_empty() {
            self.spreading_since = None;
            self.kubernetes
                .all(kind)
                .set_fields(&object, changes)
                .await?;
            tracing::info!(kind = kind.name, "updated the caBundle");
        }
        Ok(true)
    }
}
