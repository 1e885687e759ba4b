//! Keeps the StatefulSet of a managed cluster.

use anyhow::Result;
use k8s_openapi::api::apps::v1::StatefulSet;
use kube::Api;
use kube::api::{DeleteParams, PostParams};

use super::patroni_store;
use crate::kubernetes::{call, delete, post_params};
use crate::model::cluster::Cluster;
use crate::model::reason::{Reason, Statement};
use crate::reconcile::act::children::Children;
use crate::reconcile::act::context::Context;
use crate::reconcile::facts::Facts;
use crate::reconcile::managed::stateful_set::{
    Step, is_taken_up, next_step, replicas, with_live_claim_template,
};
use crate::render::managed::secrets::Credentials;
use crate::render::managed::stateful_set::{OWN_FIELDS_ANNOTATION, stateful_set, uses_own_fields};

/// Whether the children were made from one of pgwarden's own fields that has been erased since.
pub async fn is_field_erased(children: &Children<'_>, cluster: &Cluster) -> Result<bool> {
    if uses_own_fields(&cluster.spec) {
        return Ok(false);
    }
    let Some(live) = children.read::<StatefulSet>(&cluster.key.name).await? else {
        return Ok(false);
    };
    children
        .is_field_erased(&live, OWN_FIELDS_ANNOTATION, &cluster.generation_mark())
        .await
}

/// Says what the StatefulSet is waiting for, or `None` once it is settled.
pub async fn keep(
    context: &Context,
    children: &mut Children<'_>,
    patroni_login: &Credentials,
    last_primary: Option<&str>,
    facts: Facts<'_>,
) -> Result<Option<Statement>> {
    let Facts {
        cluster,
        workload,
        policy,
        ..
    } = facts;
    let replicas = replicas(
        &cluster.key.name,
        cluster.managed_instances(),
        workload,
        last_primary,
    );
    let live: Option<StatefulSet> = children.read(&cluster.key.name).await?;
    let wanted = stateful_set(cluster, replicas, patroni_login, &policy.operator);
    let being_made_anew = Reason::UpdatingStatefulSet
        .with("the StatefulSet is being made anew for the changed volume; its Pods keep running");
    match next_step(&wanted, live.as_ref(), workload, last_primary) {
        Step::Remove(live) => {
            remove_in_favour_of(wanted, live, &children.api()).await?;
            return Ok(Some(being_made_anew));
        }
        Step::AwaitRemoval => return Ok(Some(being_made_anew)),
        Step::AwaitPod(pod) => {
            let message = format!("waiting for {pod} to go, before the cluster starts again");
            return Ok(Some(Reason::ScalingDown.with(message)));
        }
        Step::ApplyWithHeadStart(primary) => {
            patroni_store::reserve_lock(context, cluster, primary).await?
        }
        Step::Apply => {}
    }
    let wanted = with_live_claim_template(wanted, live.as_ref());
    let applied = children.put(wanted, live).await?;
    let waiting =
        Reason::UpdatingStatefulSet.with("waiting for Kubernetes to take up the StatefulSet");
    Ok((!is_taken_up(&applied, workload)).then_some(waiting))
}

/// Deletes `live` and leaves its Pods, but only if a dry run shows that `wanted` would be accepted.
async fn remove_in_favour_of(
    mut wanted: StatefulSet,
    live: &StatefulSet,
    api: &Api<StatefulSet>,
) -> Result<()> {
    wanted.metadata.name = None;
    wanted.metadata.generate_name = Some("probe-".to_owned());
    let dry_run = PostParams {
        dry_run: true,
        ..post_params()
    };
    call("create StatefulSet", api.create(&dry_run, &wanted)).await?;
    delete(api, &live.metadata, DeleteParams::orphan())
        .await
        .map(drop)
}
