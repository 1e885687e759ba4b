//! Keeps the replicas' shared certificate in a Secret, and every `caBundle` in line with it. Each
//! replica does this, so that none waits for a leader. The resourceVersion settles who wins.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
};
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{ObjectMeta, Patch};
use kube::{Api, Client};
use serde_json::{Value, json};

use super::issue::Pair;
use super::rotation::{self, Shared};
use super::serving::ServingCertificate;
use crate::crd::endpoint::bundle_pointers;
use crate::crd::registration;
use crate::kubernetes::{
    Crd, Object, Target, Untyped, apply, apply_new, call, get, get_metadata, is_conflict,
    patch_params,
};
use crate::model::metadata::{MANAGED_BY_LABEL, MANAGER};
use crate::model::resource::CRD_NAME;
use crate::render::managed::secrets::{secret, text_in};
use crate::text::printable;

const INTERVAL: Duration = Duration::from_secs(2);

pub struct Settings {
    pub target: Target,
    pub namespace: Option<String>,
    pub name: String,
    pub hosts: Vec<String>,
    /// How long each step of a rotation is given to reach every API server and replica.
    pub overlap: Duration,
}

struct Keeper {
    client: Client,
    settings: Settings,
    serving: Arc<ServingCertificate>,
    served: Shared,
    /// Since when every bundle has matched what is served.
    aligned_since: Option<Instant>,
    /// The CRD is large, so it is read again only when its resourceVersion or the bundle differs
    /// from these.
    aligned_crd: Option<(Option<String>, String)>,
}

pub async fn keep(settings: Settings, serving: Arc<ServingCertificate>) {
    let mut keeper = Keeper {
        client: settings
            .target
            .await_configuration("the certificate's keeper")
            .await,
        settings,
        serving,
        served: Shared::default(),
        aligned_since: None,
        aligned_crd: None,
    };
    let mut last_fault = None;
    loop {
        let outcome = keeper.round().await;
        if outcome.is_err() {
            keeper.aligned_since = None;
        }
        let (fault, pause) = match outcome {
            Ok(()) => (None, INTERVAL),
            // Another replica was faster, and what it wrote is read in the next round.
            Err(error) if is_conflict(&error) => (None, INTERVAL / 10),
            Err(error) => (Some(printable(&format!("{error:#}"), 500)), INTERVAL),
        };
        if let Some(cause) = fault.as_ref().filter(|_| fault != last_fault) {
            tracing::warn!("cannot keep the certificate: {cause}");
        }
        last_fault = fault;
        tokio::time::sleep(pause).await;
    }
}

fn read_shared(secret: &Secret) -> Shared {
    let part = |key| text_in(secret, key).unwrap_or_default().to_owned();
    Shared {
        bundle: part("ca.crt"),
        signing_key: part("ca.key"),
        server: Pair {
            certificate: part("tls.crt"),
            key: part("tls.key"),
        },
    }
}

fn to_secret(shared: &Shared, name: &str) -> Secret {
    let metadata = ObjectMeta {
        name: Some(name.to_owned()),
        labels: Some([(MANAGED_BY_LABEL.to_owned(), MANAGER.to_owned())].into()),
        ..ObjectMeta::default()
    };
    let entries = [
        ("ca.crt", &*shared.bundle),
        ("ca.key", &shared.signing_key),
        ("tls.crt", &shared.server.certificate),
        ("tls.key", &shared.server.key),
    ];
    secret(metadata, &entries)
}

impl Keeper {
    async fn round(&mut self) -> Result<()> {
        let Settings {
            namespace,
            name,
            hosts,
            overlap,
            ..
        } = &self.settings;
        let namespace = namespace
            .as_deref()
            .unwrap_or(self.client.default_namespace());
        let secrets = Api::<Secret>::namespaced(self.client.clone(), namespace);
        let live = get(&secrets, name).await?;
        let (stored, now) = (
            live.as_ref().map(read_shared).unwrap_or_default(),
            Timestamp::now(),
        );

        // A deleted or damaged Secret is repaired from what is being served, so that no client
        // notices.
        let is_damaged = !stored.can_serve(now) && self.served.can_serve(now);
        let current = if is_damaged { &self.served } else { &stored };
        let has_spread = stored == self.served
            && self
                .aligned_since
                .is_some_and(|since| since.elapsed() >= *overlap);
        let next = rotation::next(current, hosts, has_spread, now)?;
        if next != stored {
            let mut wanted = to_secret(&next, name);
            match live {
                None => apply_new(&secrets, wanted).await?,
                Some(live) => {
                    wanted.metadata.resource_version = live.metadata.resource_version;
                    apply(&secrets, &wanted).await?
                }
            };
            tracing::info!(secret = name, "wrote the shared certificate");
        }
        if next != self.served {
            self.serving
                .replace(&next.server, Some(next.bundle.clone()))?;
            self.served = next;
            self.aligned_since = None;
        }
        self.align_bundles().await?;
        self.aligned_since.get_or_insert_with(Instant::now);
        Ok(())
    }

    async fn align_bundles(&mut self) -> Result<()> {
        self.align::<ValidatingWebhookConfiguration>(registration::NAME)
            .await?;
        // Without the mutating configuration, pgwarden leaves the CRD alone.
        if !self
            .align::<MutatingWebhookConfiguration>(registration::NAME)
            .await?
        {
            return Ok(());
        }
        let crd = get_metadata(&Api::<Crd>::all(self.client.clone()), CRD_NAME).await?;
        let state = Some((
            crd.and_then(|crd| crd.resource_version),
            self.served.bundle.clone(),
        ));
        if state != self.aligned_crd {
            self.align::<CustomResourceDefinition>(CRD_NAME).await?;
            self.aligned_crd = state;
        }
        Ok(())
    }

    /// Patches nothing but `caBundle`. False if the object does not exist.
    async fn align<K: Object>(&mut self, name: &str) -> Result<bool> {
        let (api, kind) = (Api::<Untyped<K>>::all(self.client.clone()), K::kind(&()));
        let Some(live) = get(&api, name).await? else {
            return Ok(false);
        };
        let (object, bundle) = (
            live.to_json(),
            json!(BASE64_STANDARD.encode(&self.served.bundle)),
        );
        let mut stale = bundle_pointers(&object);
        stale.retain(|pointer| object.pointer(pointer) != Some(&bundle));
        if stale.is_empty() {
            return Ok(true);
        }
        self.aligned_since = None;
        let set = |path: &str, value: &Value| json!({"op": "add", "path": path, "value": value});
        let unchanged = set(
            "/metadata/resourceVersion",
            &json!(live.metadata.resource_version),
        );
        let operations = stale
            .iter()
            .map(|pointer| set(pointer, &bundle))
            .chain([unchanged]);
        let patch = Patch::Json::<()>(serde_json::from_value(operations.collect())?);
        call(
            format!("patch {kind} {name}"),
            api.patch(name, &patch_params(), &patch),
        )
        .await?;
        tracing::info!(kind = &*kind, "updated the caBundle");
        Ok(true)
    }
}
