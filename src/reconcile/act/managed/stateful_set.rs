//! Keeps the StatefulSet of a managed cluster.

use anyhow::{Result, ensure};
use k8s_openapi::api::apps::v1::StatefulSet;
use kube::Api;
use kube::api::{DeleteParams, PostParams};

use super::patroni_store;
use crate::children::secrets::Credentials;
use crate::children::stateful_set::{
    OWN_FIELDS_ANNOTATION, generation_mark, stateful_set, uses_own_fields,
};
use crate::kubernetes::{call, delete, post_params};
use crate::model::cluster::Cluster;
use crate::model::managed::Edition;
use crate::model::reason::{Reason, Statement};
use crate::reconcile::act::children::Children;
use crate::reconcile::act::context::Context;
use crate::reconcile::facts::Facts;
use crate::reconcile::managed::stateful_set::{
    Step, edition_in_use, is_taken_up, next_step, replaces_pods, replicas, with_live_claim_template,
};
use crate::reconcile::managed::status::Blocked;

/// If an erased field were taken for the user's wish, a load balancer would lose its address, or
/// every Pod would be replaced.
pub async fn check_no_field_is_erased(children: &Children<'_>, cluster: &Cluster) -> Result<()> {
    if uses_own_fields(&cluster.spec) {
        return Ok(());
    }
    let Some(live) = children.read::<StatefulSet>(&cluster.key.name).await? else {
        return Ok(());
    };
    let is_erased = children
        .is_field_erased(&live, OWN_FIELDS_ANNOTATION, &generation_mark(cluster))
        .await?;
    let message = "spec.service or spec.patroni.replicationTLSSecret was erased by a write while \
                   the CRD lacked it, so nothing is changed; apply a manifest that has it";
    ensure!(!is_erased, Blocked(Reason::FieldErased.with(message)));
    Ok(())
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
    let build = |edition| stateful_set(cluster, replicas, patroni_login, &policy.operator, edition);
    let edition = edition_in_use(live.as_ref(), workload);
    let wanted = build(edition);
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
    let mut applied = children.put(wanted, live.clone()).await?;
    if edition < Edition::default()
        && live.is_some_and(|live| replaces_pods(cluster, &live, &applied))
    {
        let newest = with_live_claim_template(build(Edition::default()), Some(&applied));
        applied = children.put(newest, Some(applied)).await?;
    }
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
