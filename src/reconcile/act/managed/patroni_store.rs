//! Writes to the ConfigMaps in which Patroni keeps its state. That needs no running member, so even
//! a setting that has stopped them all can be taken back.

use anyhow::{Context as _, Result, ensure};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;

use super::claims;
use crate::kubernetes::{annotate, create, get_metadata};
use crate::model::cluster::Cluster;
use crate::model::names::PatroniStore;
use crate::model::reason::{Reason, Statement};
use crate::reconcile::act::children::NameTaken;
use crate::reconcile::act::context::Context;
use crate::reconcile::facts::Facts;
use crate::reconcile::managed::patroni_config::{self, Step};
use crate::reconcile::managed::startup;

/// Before the first Pod: makes sure that Patroni's names are free, and tells Patroni of data that
/// is already there. Returns the last primary of that data.
pub async fn prepare(
    context: &Context,
    cluster: &Cluster,
    known_primary: Option<String>,
) -> Result<Option<String>> {
    let (api, settings) = (
        context.beside::<ConfigMap>(cluster),
        context.operator_settings(),
    );
    let cluster_name = &cluster.key.name;
    let mut existing = Vec::new();
    for part in PatroniStore::ALL {
        let name = part.name(cluster_name);
        if let Some(live) = get_metadata(&api, &name).await? {
            let is_ours = startup::belongs_to(&live, cluster_name, settings);
            ensure!(is_ours, NameTaken::by::<ConfigMap>(&name));
            existing.push(part);
        }
    }
    let claims = claims::list(context, cluster).await?;
    let Some(comeback) = startup::comeback(&claims, known_primary, Timestamp::now()) else {
        return Ok(None);
    };
    for (part, annotations) in comeback.seeds {
        if !existing.contains(&part) {
            create(
                &api,
                &startup::store_object(part, annotations, cluster_name, settings),
            )
            .await?;
        }
    }
    Ok(comeback.last_primary)
}

/// Gives the last primary of a stopped cluster a head start, before its Pods start again.
pub async fn reserve_lock(context: &Context, cluster: &Cluster, last_primary: &str) -> Result<()> {
    let (api, settings) = (
        context.beside::<ConfigMap>(cluster),
        context.operator_settings(),
    );
    let (cluster_name, now) = (&cluster.key.name, Timestamp::now());
    let live = get_metadata(&api, &PatroniStore::Leader.name(cluster_name)).await?;
    let current = live.as_ref().and_then(|live| live.annotations.clone());
    match (
        startup::head_start(last_primary, &current.unwrap_or_default(), now),
        live,
    ) {
        (None, _) => Ok(()),
        (Some(lock), Some(live)) => annotate(&api, &live, lock).await,
        (Some(lock), None) => {
            let object = startup::store_object(PatroniStore::Leader, lock, cluster_name, settings);
            create(&api, &object).await.map(drop)
        }
    }
}

/// Keeps the dynamic configuration. Says so while the members may not have read it.
pub async fn configure(context: &Context, facts: Facts<'_>) -> Result<Option<Statement>> {
    let Facts {
        cluster,
        workload,
        policy,
        ..
    } = facts;
    // Until the first member has bootstrapped, it takes the configuration from its file.
    if workload.state.system_identifier.is_none() {
        return Ok(None);
    }
    patroni_config::check_writable(&cluster.spec)?;
    let api = context.beside::<ConfigMap>(cluster);
    let live = get_metadata(&api, &PatroniStore::Config.name(&cluster.key.name)).await?;
    let live = live.context("Patroni's configuration has gone")?;
    let stored = live.annotations.clone().unwrap_or_default();
    match patroni_config::next_step(&cluster.spec, &stored, &policy.operator, Timestamp::now()) {
        Step::Nothing => return Ok(None),
        Step::Write(annotations) => annotate(&api, &live, annotations).await?,
        Step::AwaitMembers => {}
    }
    let message = "waiting for every member to read the new configuration";
    Ok(Some(Reason::ApplyingConfiguration.with(message)))
}
