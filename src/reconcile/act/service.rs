//! Keeps the Service that `spec.service` asks for, which is `NAME-primary` beside the operator, and
//! puts the field back when it has been erased.

use anyhow::Result;
use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;
use kube::api::DeleteParams;

use super::children::{Children, NameTaken};
use super::events::publish;
use super::pass::{POLL_INTERVAL, Pass};
use crate::kubernetes::{delete, get, is_conflict, is_rejection, refusal};
use crate::model::cluster::Cluster;
use crate::model::metadata::GENERATION_ANNOTATION;
use crate::model::names;
use crate::model::reason::Reason;
use crate::reconcile::events::{Event, EventType};
use crate::reconcile::facts::Facts;
use crate::reconcile::service::{ServiceResult, keep_selector, leader_role, unreadable_field};
use crate::render::managed::ownership::Owner;
use crate::render::managed::service_copy;
use crate::render::managed::services::{LEADER_ROLE, extra_primary, leave_open, lists_no_ranges};
use crate::secrecy::Redactor;
use crate::text::printable;

/// `None` if there is no such Service.
pub async fn keep(pass: &mut Pass<'_>) -> Result<Option<ServiceResult>> {
    let name = names::extra_primary_service(&pass.cluster().key.name);
    if pass.cluster().spec.service.is_none() {
        let (children, facts) = pass.children();
        let Some(live) = find(&children, &name).await? else {
            return Ok(None);
        };
        let (generation, services) = (
            facts.cluster.generation.to_string(),
            children.api::<Service>(),
        );
        if children
            .is_field_erased(&live, GENERATION_ANNOTATION, &generation)
            .await?
        {
            if pass.cluster().phase.awaits_creation() || !put_back(pass, &live).await? {
                return Ok(Some(ServiceResult::FieldErased));
            }
        } else {
            pass.read_afresh().await?;
            if pass.cluster().spec.service.is_none() {
                delete(&services, &live.metadata, DeleteParams::background()).await?;
                return Ok(None);
            }
        }
    }
    let (mut children, facts) = pass.children();
    // The box spares the passes that never get here the memory of several whole Services.
    let outcome = Box::pin(apply(&mut children, &name, facts)).await?;
    if !matches!(outcome, ServiceResult::Applied { .. }) {
        pass.wake_in(POLL_INTERVAL);
    }
    Ok(Some(outcome))
}

/// Puts an erased `spec.service` back from the copy on `live`, and says whether it could.
pub async fn put_back(pass: &mut Pass<'_>, live: &Service) -> Result<bool> {
    let Some(service) = service_copy::read(live, pass.cluster()) else {
        return Ok(false);
    };
    let generation = pass.cluster().generation;
    match pass.resource.put_back_service(service).await {
        Err(error) if is_rejection(&error) => return Ok(false),
        outcome => outcome?,
    }
    // The field may only have been hidden, and then the write has changed nothing.
    if pass.cluster().generation != generation {
        let message = "spec.service was erased by a write while the CRD lacked it, and is put back";
        let event = Event {
            kind: EventType::Warning,
            statement: Reason::FieldRestored.with(message),
        };
        publish(
            &pass.context.client,
            &Owner::of_cluster(pass.cluster()),
            event,
        )
        .await;
    }
    Ok(pass.cluster().spec.service.is_some())
}

/// Writes the Service of `spec.service`, and says whether it is a load balancer that stays open.
pub async fn ensure(
    children: &mut Children<'_>,
    mut wanted: Service,
    cluster: &Cluster,
) -> Result<bool> {
    if !lists_no_ranges(cluster) {
        return children.ensure(wanted).await.map(|()| false);
    }
    let live = children.read(&wanted.name_any()).await?;
    let is_open = live
        .as_ref()
        .is_some_and(|live| leave_open(&mut wanted, live));
    children.put(wanted, live).await.map(|_| is_open)
}

/// The Service, if it exists and is this cluster's. For most clusters this makes no call.
async fn find(children: &Children<'_>, name: &str) -> Result<Option<Service>> {
    if !children.is_known::<Service>(name).await {
        return Ok(None);
    }
    let live = get(&children.api::<Service>(), name).await?;
    Ok(live.filter(|live| children.owner.owns(&live.metadata)))
}

async fn apply(children: &mut Children<'_>, name: &str, facts: Facts<'_>) -> Result<ServiceResult> {
    let settings = &facts.policy.operator;
    if let Some(outcome) = unreadable_field(facts.cluster) {
        return Ok(outcome);
    }
    let role = leader_role(facts.workload);
    let mut wanted = extra_primary(facts.cluster, role.unwrap_or(LEADER_ROLE), settings);
    let written = async {
        if role.is_none()
            && let Some(live) = children.read(name).await?
        {
            keep_selector(&mut wanted, live);
        }
        ensure(children, wanted, facts.cluster).await
    };
    let error = match written.await {
        Ok(is_open) => return Ok(ServiceResult::Applied { is_open }),
        Err(error) if is_conflict(&error) => return Err(error),
        Err(error) => error,
    };
    // This is logged here, since the status write that reports it may fail too.
    let redacted = |message: &str| Redactor::redact_for(&facts.cluster.stored_spec, message);
    tracing::warn!("{}", printable(&redacted(&format!("{error:#}")), 500));
    Ok(match refusal(&error) {
        _ if error.is::<NameTaken>() => ServiceResult::NameTaken(error.to_string()),
        Some(status) if is_rejection(&error) => ServiceResult::Refused(redacted(&status.message)),
        _ => ServiceResult::Pending,
    })
}
