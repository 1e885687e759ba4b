//! One pass over a cluster that the operator runs.

use anyhow::Result;

use super::pass::{ModeStatus, Pass, When};
use super::{service, switchover};
use crate::model::names::extra_primary_service;
use crate::reconcile::service::ServiceResult;

pub async fn run(pass: &mut Pass<'_>) -> Result<()> {
    // A cluster that has left managed mode still has pgwarden's finalizer. While the operator
    // creates a cluster, any write would conflict with the patch that adds the operator's own.
    if pass.cluster().is_deleting || !pass.cluster().phase.awaits_creation() {
        pass.resource.remove_finalizer().await?;
    }
    // The operator removes its finalizer with the resourceVersion that it holds, so nothing more is
    // written.
    if pass.cluster().is_deleting {
        return Ok(());
    }
    // Under the wrong labels a healthy cluster has no Pods. New settings bring another pass.
    if pass.policy.is_guess {
        return Ok(());
    }
    if pass.status_fields.patroni.is_none() && !pass.cluster().phase.awaits_creation() {
        pass.read_afresh().await?;
    }
    if !pass.begin().await? {
        return Ok(());
    }
    let outcome = service::keep(pass).await?;
    let is_open = match outcome {
        None => Some(false),
        Some(ServiceResult::Applied { is_open }) => Some(is_open),
        Some(_) => None,
    };
    let service = outcome.map(|it| it.condition(&extra_primary_service(&pass.cluster().key.name)));
    let service = service.as_ref();
    if pass.cluster().phase.awaits_creation() {
        return Ok(());
    }
    pass.recover_status_fields();
    let progress = &mut pass.status_fields.progress;
    progress.service_is_open = is_open.unwrap_or(progress.service_is_open);
    switchover::carry_out(pass, ModeStatus::BesideOperator { service }, None).await?;
    let is_at_rest = pass
        .report_beside_operator(service, When::OperatorIsAtRest)
        .await?;
    if is_at_rest {
        pass.resource.rewrite_field_managers().await?;
    }
    Ok(())
}
