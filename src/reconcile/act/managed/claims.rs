//! Lists and grows the claims of a managed cluster's data volumes.

use anyhow::Result;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::ResourceExt;
use serde_json::json;

use crate::kubernetes::{list_all, merge};
use crate::model::cluster::Cluster;
use crate::model::names::is_data_claim;
use crate::reconcile::act::context::Context;
use crate::reconcile::managed::volumes::must_grow;
use crate::status::legacy::is_reported_ready;

/// The claims that the StatefulSet has made, even those of Pods that were scaled away.
pub async fn list(context: &Context, cluster: &Cluster) -> Result<Vec<PersistentVolumeClaim>> {
    let name = &cluster.key.name;
    let selector = context.operator_settings().selector_of(name);
    let mut claims: Vec<PersistentVolumeClaim> =
        list_all(&context.beside(cluster), &selector).await?;
    claims.retain(|claim| is_data_claim(name, &claim.name_any()));
    Ok(claims)
}

pub async fn grow(context: &Context, cluster: &Cluster) -> Result<()> {
    // This generation's size is in place, so the list is saved.
    if is_reported_ready(cluster) {
        return Ok(());
    }
    let (api, size) = (
        context.beside::<PersistentVolumeClaim>(cluster),
        &cluster.spec.volume.size,
    );
    for claim in list(context, cluster).await? {
        if must_grow(&claim, size) {
            let patch = json!({
                "metadata": {"resourceVersion": claim.resource_version()},
                "spec": {"resources": {"requests": {"storage": size}}},
            });
            merge(&api, &claim.name_any(), &patch).await?;
        }
    }
    Ok(())
}
