//! Keeps the children of a managed cluster that follow from its manifest alone.

use anyhow::Result;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ConfigMap, Secret, ServiceAccount};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::api::rbac::v1::{Role, RoleBinding};

use crate::model::resource::Postgresql;
use crate::observe::{ChildVersions, Watches};
use crate::reconcile::act::children::Children;
use crate::reconcile::act::service;
use crate::reconcile::facts::Facts;
use crate::render::managed::disruption_budget::disruption_budget;
use crate::render::managed::{patroni_config, rbac, services};

/// Watches every kind of child but Services, which are watched in both modes.
pub fn watch_other_children(children: &mut ChildVersions, watches: &mut Watches) {
    children.watch::<Postgresql, Secret>(watches);
    children.watch::<Postgresql, ConfigMap>(watches);
    children.watch::<Postgresql, ServiceAccount>(watches);
    children.watch::<Postgresql, Role>(watches);
    children.watch::<Postgresql, RoleBinding>(watches);
    children.watch::<Postgresql, PodDisruptionBudget>(watches);
    children.watch::<Postgresql, StatefulSet>(watches);
}

/// Says whether the primary's Service is a load balancer that was left open.
pub async fn keep(children: &mut Children<'_>, facts: Facts<'_>) -> Result<bool> {
    let (cluster, settings) = (facts.cluster, &facts.policy.operator);
    let role = rbac::role(cluster, facts.workload.instances.keys(), settings);
    children
        .ensure(rbac::service_account(cluster, settings))
        .await?;
    children.ensure(role).await?;
    children
        .ensure(rbac::role_binding(cluster, settings))
        .await?;
    children
        .ensure(patroni_config::config_map(cluster, settings))
        .await?;
    let [primary, others @ ..] = services::of_managed_cluster(cluster, settings);
    let is_open = service::ensure(children, primary, cluster).await?;
    for other in others {
        children.ensure(other).await?;
    }
    children
        .ensure(disruption_budget(cluster, settings))
        .await?;
    Ok(is_open)
}
