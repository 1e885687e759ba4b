//! Asks the API server to call `/validate`, by a dry run that stores nothing.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::kubernetes::{CRD, Kubernetes, NAMESPACE, POSTGRESQL, name_of, refusal};
use crate::model::resource::{CRD_NAME, KIND, V1};
use crate::webhook::{PROBE_ANNOTATION, PROBE_ANSWER};

/// Fails unless the call arrives within `patience`. False if there is no CRD or selected namespace to try with.
pub async fn probe(
    kubernetes: &Kubernetes,
    namespace_selector: &str,
    patience: Duration,
) -> Result<bool> {
    let Some(crd) = kubernetes.all(CRD).get::<Value>(CRD_NAME).await? else {
        return Ok(false);
    };
    let namespaces = kubernetes.all(NAMESPACE).list(namespace_selector).await?;
    let active = namespaces
        .iter()
        .filter(|namespace| namespace["status"]["phase"] != "Terminating")
        .map(name_of);
    let Some(namespace) = active.min_by_key(|name| *name != kubernetes.client.default_namespace())
    else {
        return Ok(false);
    };

    let versions = crd.pointer(
        "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/postgresql/properties/version/enum",
    );
    let version = versions
        .and_then(|versions| versions.as_array()?.last()?.as_str())
        .unwrap_or("17");
    let manifest = json!({
        "apiVersion": V1,
        "kind": KIND,
        "metadata": {"generateName": "pgwarden-probe-", "annotations": {PROBE_ANNOTATION: "true"}},
        "spec": {"teamId": "pgwarden", "numberOfInstances": 1, "volume": {"size": "1Gi"}, "postgresql": {"version": version}},
    });
    let deadline = Instant::now() + patience;
    loop {
        // A new registration or CRD takes the API server a moment.
        let cause = match kubernetes
            .within(namespace, POSTGRESQL)
            .dry_run(true)
            .create(&manifest)
            .await
        {
            Ok(_) => "the API server did not call it".to_owned(),
            Err(error) => match refusal(&error) {
                Some(status) if status.message.contains(PROBE_ANSWER) => return Ok(true),
                Some(status) => status.message.clone(),
                None => return Err(error),
            },
        };
        anyhow::ensure!(
            Instant::now() < deadline,
            "a dry run in the namespace {namespace} did not reach pgwarden: {cause}"
        );
        sleep(Duration::from_millis(200)).await;
    }
}
