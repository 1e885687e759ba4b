//! Adds v2beta1 to a CRD that pgwarden has extended without it. That waits until no replica of an
//! earlier release is left: one cannot convert to v2beta1, and drops it from the CRD.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use kube::api::PostParams;
use kube::{Api, Client, ResourceExt};
use serde_json::Value;

use crate::crd::endpoint::Endpoint;
use crate::crd::extension::{Form, added_versions, extend, is_touched, restore};
use crate::kubernetes::{Crd, call, get, list_all, replace};
use crate::model::resource::CRD_NAME;

const REPLICAS: &str = "app.kubernetes.io/name=pgwarden";
/// The CRD hook is called this often. It closes the connection each time, so that the calls are
/// spread over the replicas.
const TRIALS: usize = 12;
const TRIAL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
pub enum TooEarly {
    #[error("pgwarden's Pods are still being replaced")]
    RolloutUnfinished,
    #[error("a replica of an earlier release still answers")]
    EarlierReplica,
    #[error("the API server does not reach the webhook for the CRD")]
    NoAnswer,
}

/// Does nothing unless the CRD has the form `V1Alone`. It conflicts if the CRD changes meanwhile.
pub async fn add_conversion(client: &Client, endpoint: &Endpoint) -> Result<()> {
    let crds = Api::<Crd>::all(client.clone());
    let Some(crd) = get(&crds, CRD_NAME).await?.as_ref().map(Crd::to_json) else {
        return Ok(());
    };
    if extend(&crd, &Form::V1Alone)? != crd {
        return Ok(());
    }
    if let Some(namespace) = endpoint.namespace() {
        let pods = list_all(&Api::<Pod>::namespaced(client.clone(), namespace), REPLICAS).await?;
        anyhow::ensure!(are_of_one_template(&pods), TooEarly::RolloutUnfinished);
    }
    for _ in 0..TRIALS {
        try_hook(&crds, &crd).await?;
        tokio::time::sleep(TRIAL_INTERVAL).await;
    }
    let converted = extend(&crd, &Form::Converted(endpoint.for_conversion()))?;
    replace(&crds, &Crd::from_json(converted)?).await?;
    tracing::info!("added v2beta1 to the CRD {CRD_NAME}");
    Ok(())
}

/// A Pod that is terminating counts, since it may still answer, or hold the Lease.
fn are_of_one_template(pods: &[Pod]) -> bool {
    let has_ended = |pod: &Pod| {
        let phase = pod.status.as_ref().and_then(|it| it.phase.as_deref());
        matches!(phase, Some("Failed" | "Succeeded"))
    };
    let running = pods.iter().filter(|pod| !has_ended(pod));
    let templates: HashSet<_> = running
        .filter_map(|pod| pod.labels().get("pod-template-hash"))
        .collect();
    templates.len() <= 1
}

/// Overwrites the CRD in a dry run, as the operator would. This release's hook leaves it without a
/// second version, and an earlier one's adds v2.
async fn try_hook(crds: &Api<Crd>, crd: &Value) -> Result<()> {
    let params = PostParams {
        dry_run: true,
        field_manager: Some("pgwarden-trial".to_owned()),
    };
    let overwritten = Crd::from_json(restore(crd))?;
    let trial = crds.replace(CRD_NAME, &params, &overwritten);
    let echo = call(format!("try the CRD {CRD_NAME}"), trial)
        .await?
        .to_json();
    anyhow::ensure!(is_touched(&echo), TooEarly::NoAnswer);
    anyhow::ensure!(added_versions(&echo).is_empty(), TooEarly::EarlierReplica);
    Ok(())
}
