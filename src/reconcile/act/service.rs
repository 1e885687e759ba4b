//! Makes or removes `NAME-primary`, the Service that `spec.service` asks for beside the operator.

use anyhow::Result;
use k8s_openapi::api::core::v1::Service;
use kube::api::DeleteParams;

use super::children::{Children, NameTaken};
use super::pass::{POLL_INTERVAL, Pass};
use crate::children::services::extra_primary;
use crate::kubernetes::{delete, get, is_conflict, is_rejection, refusal};
use crate::model::condition::Condition;
use crate::model::metadata::GENERATION_ANNOTATION;
use crate::model::names;
use crate::reconcile::facts::Facts;
use crate::reconcile::service::{Outcome, leader_role, selected_role, unreadable_field};
use crate::text::printable;

/// Returns the condition `ServiceReady`, or `None` if there is no such Service.
pub async fn keep(pass: &mut Pass<'_>) -> Result<Option<Condition>> {
    let name = names::extra_primary_service(&pass.cluster().key.name);
    if pass.cluster().spec.service.is_none() {
        let (children, facts) = pass.children();
        let Some(live) = find(&children, &name).await? else {
            return Ok(None);
        };
        let generation = facts.cluster.generation.to_string();
        if children
            .is_field_erased(&live, GENERATION_ANNOTATION, &generation)
            .await?
        {
            return Ok(Some(Outcome::FieldErased.condition(&name)));
        }
        let services = children.api::<Service>();
        pass.read_afresh().await?;
        if pass.cluster().spec.service.is_none() {
            delete(&services, &live.metadata, DeleteParams::background()).await?;
            return Ok(None);
        }
    }
    let (mut children, facts) = pass.children();
    // The box spares the passes that never get here the memory of several whole Services.
    let outcome = Box::pin(apply(&mut children, &name, facts)).await?;
    if !matches!(outcome, Outcome::Applied) {
        pass.wake_in(POLL_INTERVAL);
    }
    Ok(Some(outcome.condition(&name)))
}

/// The Service, if it exists and is this cluster's. For most clusters this makes no call.
async fn find(children: &Children<'_>, name: &str) -> Result<Option<Service>> {
    if !children.is_known::<Service>(name).await {
        return Ok(None);
    }
    let live = get(&children.api::<Service>(), name).await?;
    Ok(live.filter(|live| children.owner.owns(&live.metadata)))
}

async fn apply(children: &mut Children<'_>, name: &str, facts: Facts<'_>) -> Result<Outcome> {
    let settings = &facts.policy.operator;
    if let Some(outcome) = unreadable_field(facts.cluster) {
        return Ok(outcome);
    }
    let role = match leader_role(facts.workload) {
        Some(role) => role.to_owned(),
        None => selected_role(
            children.read(name).await.unwrap_or_default().as_ref(),
            settings,
        ),
    };
    let error = match children
        .ensure(extra_primary(facts.cluster, &role, settings))
        .await
    {
        Ok(()) => return Ok(Outcome::Applied),
        Err(error) if is_conflict(&error) => return Err(error),
        Err(error) => error,
    };
    // This is logged here, since the status write that reports it may fail too.
    tracing::warn!("{}", printable(&format!("{error:#}"), 500));
    Ok(match refusal(&error) {
        _ if error.is::<NameTaken>() => Outcome::NameTaken(error.to_string()),
        Some(status) if is_rejection(&error) => Outcome::Refused(status.message.clone()),
        _ => Outcome::Pending,
    })
}
