//! Removes what the garbage collector would leave of a deleted managed cluster, apart from its
//! volumes.

use anyhow::Result;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Pod};
use kube::ResourceExt;
use kube::api::DeleteParams;

use super::claims;
use crate::kubernetes::{annotate, delete, get, list_all};
use crate::model::cluster::Cluster;
use crate::model::names::PatroniStore;
use crate::observe::Workload;
use crate::reconcile::act::context::Context;
use crate::reconcile::managed::deletion::{Note, is_left_behind, is_member, leaves_pods_running};

/// Says whether the work is finished. It is not while Pods are still shutting down.
pub async fn clean_up(context: &Context, cluster: &Cluster, workload: &Workload) -> Result<bool> {
    let name = &cluster.key.name;
    let sets = context.beside::<StatefulSet>(cluster);
    let set = get(&sets, name).await?;
    if leaves_pods_running(cluster, set.as_ref()) {
        return Ok(true);
    }
    leave_notes(context, cluster, workload).await?;
    if let Some(set) = set
        .as_ref()
        .filter(|set| set.metadata.deletion_timestamp.is_none())
    {
        delete(&sets, &set.metadata, DeleteParams::background()).await?;
    }

    let selector = context.operator_settings().selector_of(name);
    let pods = context.beside::<Pod>(cluster);
    let mut members = list_all(&pods, &selector).await?;
    members.retain(|pod| is_member(pod, name));
    for pod in members
        .iter()
        .filter(|pod| is_left_behind(pod, set.as_ref()))
    {
        delete(&pods, &pod.metadata, DeleteParams::background()).await?;
    }
    // A Patroni that still runs would write its objects again.
    if set.is_some() || !members.is_empty() {
        return Ok(false);
    }

    let config_maps = context.beside::<ConfigMap>(cluster);
    for object in list_all(&config_maps, &selector).await? {
        if PatroniStore::named(name, &object.name_any()).is_some() {
            delete(&config_maps, &object.metadata, DeleteParams::background()).await?;
        }
    }
    Ok(true)
}

async fn leave_notes(context: &Context, cluster: &Cluster, workload: &Workload) -> Result<()> {
    let Some(note) = Note::about(cluster, workload) else {
        return Ok(());
    };
    let api = context.beside::<PersistentVolumeClaim>(cluster);
    for claim in claims::list(context, cluster).await? {
        if let Some(annotations) = note.update_for(&claim, cluster, workload) {
            annotate(&api, &claim.metadata, annotations).await?;
        }
    }
    Ok(())
}
