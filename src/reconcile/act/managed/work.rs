//! One pass over a cluster that pgwarden runs itself.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::secrets::{self, Secrets};
use super::{claims, database, deletion, objects, patroni_store, rollout, stateful_set};
use crate::kubernetes::{is_conflict, is_rejection};
use crate::model::cluster::Cluster;
use crate::model::condition::ConditionType;
use crate::model::metadata::FINALIZER;
use crate::model::phase::Phase;
use crate::model::reason::{Reason, Statement};
use crate::model::status_fields::StatusFields;
use crate::reconcile::act::children::NameTaken;
use crate::reconcile::act::pass::{ModeStatus, POLL_INTERVAL, Pass};
use crate::reconcile::act::service;
use crate::reconcile::act::switchover::carry_out;
use crate::reconcile::managed::rollout::{awaited_sync_standby, holds_trigger};
use crate::reconcile::managed::startup;
use crate::reconcile::managed::status::{Blocked, PassResult, after_failure, check_readable};
use crate::reconcile::notices::judge_stored;
use crate::reconcile::switchover::{Request, deferred};
use crate::secrecy::Redactor;
use crate::text::printable;

/// How soon to look again at a step that is under way.
const STEP_INTERVAL: Duration = Duration::from_secs(1);
/// How soon to try again to reach a database that has not let pgwarden in.
const LOGIN_INTERVAL: Duration = Duration::from_secs(2);

pub async fn run(pass: &mut Pass<'_>) -> Result<()> {
    if pass.status_fields.patroni.is_none() {
        pass.read_afresh().await?;
    }
    if pass.cluster().is_deleting {
        return finalize(pass).await;
    }
    pass.resource.add_finalizer().await?;
    if !pass.begin().await? {
        return Ok(());
    }
    pass.recover_status_fields();
    if pass.cluster().phase == Phase::Pending {
        // From this write on, admission holds the mode and the version fixed.
        let creating =
            PassResult::Underway(Reason::Creating.with("pgwarden is creating the cluster"));
        pass.report(ModeStatus::Managed(&creating)).await?;
    }
    let outcome = match work(pass).await {
        Ok(outcome) => outcome,
        Err(error) => stall(pass, error).await?,
    };
    pass.report(ModeStatus::Managed(&outcome)).await?;
    pass.resource.rewrite_field_managers().await
}

async fn finalize(pass: &mut Pass<'_>) -> Result<()> {
    if !pass.cluster().has_finalizer(FINALIZER) {
        return Ok(());
    }
    pass.observe().await?;
    if deletion::clean_up(pass.context, pass.cluster(), &pass.workload).await? {
        return pass.resource.remove_finalizer().await;
    }
    pass.wake_in(STEP_INTERVAL);
    Ok(())
}

/// The outcome for an error that a person must mend. Any other error is passed on, to be retried.
async fn stall(pass: &mut Pass<'_>, error: anyhow::Error) -> Result<PassResult> {
    if is_conflict(&error) {
        return Err(error);
    }
    let Some(obstacle) = lasting_obstacle(&error, pass.cluster()) else {
        // The status must go on following the instances. If this write fails too, the first error
        // says more.
        let outcome = after_failure(pass.cluster(), pass.earlier_failures(), &error.to_string());
        let _ = pass.report(ModeStatus::Managed(&outcome)).await;
        return Err(error);
    };
    // This is logged here, since the status write that reports it may fail too.
    let stalled = pass.status_fields.conditions.get(ConditionType::Stalled);
    if stalled.is_none_or(|stalled| stalled.message != obstacle.message) {
        tracing::warn!("{}", obstacle.message);
    }
    pass.wake_in(POLL_INTERVAL);
    Ok(PassResult::Failed(obstacle))
}

/// What to say of an error that will not pass by itself.
fn lasting_obstacle(error: &anyhow::Error, cluster: &Cluster) -> Option<Statement> {
    let reason = match error.downcast_ref() {
        Some(Blocked(statement)) => statement.reason.clone(),
        None if error.is::<NameTaken>() => Reason::NameTaken,
        None if is_rejection(error) => Reason::ObjectRefused,
        None => return None,
    };
    // The API server and PostgreSQL quote the values that they refuse.
    let message = Redactor::redact_for(&cluster.stored_spec, &format!("{error:#}"));
    Some(reason.with(printable(&message, 1000)))
}

/// The steps in their order. Each begins only when the one before it is finished.
async fn work(pass: &mut Pass<'_>) -> Result<PassResult> {
    let context = pass.context;
    if startup::is_new(pass.cluster(), &pass.workload) {
        prepare_first_start(pass).await?;
    }
    if let Some(primary) = pass.workload.last_primary(&pass.status_fields)
        && startup::needs_head_start(&pass.workload, &primary)
    {
        patroni_store::reserve_lock(context, pass.cluster(), &primary).await?;
    }
    let (secrets, unsettled_set) = match keep_children(pass).await {
        Ok(kept) => kept,
        Err(error) => {
            switch_over_despite(pass, &error).await?;
            return Err(error);
        }
    };
    switch_over(pass, &secrets, unsettled_set.is_some()).await?;
    if let Some(statement) = unsettled_set {
        return Ok(underway(pass, statement, STEP_INTERVAL));
    }
    // A change of the configuration may be what lets a replica catch up.
    let (attempt, conditions) = (
        pass.status_fields.switchover_attempt(),
        &pass.status_fields.conditions,
    );
    if attempt.is_some_and(|attempt| attempt.failures == 0)
        && !conditions.has_reason(
            ConditionType::SwitchoverSuccessful,
            Reason::WaitingForReplay,
        )
    {
        return Ok(PassResult::switching_over());
    }
    if let Some(statement) = patroni_store::configure(context, pass.facts()).await? {
        return Ok(underway(pass, statement, STEP_INTERVAL));
    }
    if let Some(outcome) = rollout::advance(pass, &secrets).await? {
        pass.wake_in(STEP_INTERVAL);
        return Ok(outcome);
    }
    if let Some(statement) = database::keep(pass, &secrets).await? {
        return Ok(underway(pass, statement, LOGIN_INTERVAL));
    }
    let awaited = awaited_sync_standby(&pass.cluster().spec.patroni, &pass.workload);
    Ok(awaited.map_or(PassResult::Done, PassResult::Underway))
}

fn underway(pass: &mut Pass<'_>, statement: Statement, look_again_in: Duration) -> PassResult {
    pass.wake_in(look_again_in);
    PassResult::Underway(statement)
}

async fn prepare_first_start(pass: &mut Pass<'_>) -> Result<()> {
    let verdict = judge_stored(pass.cluster(), &StatusFields::default(), &pass.policy);
    if let Some(finding) = verdict.refusals.first() {
        return Err(Blocked(Reason::Invalid.with(finding.to_string())).into());
    }
    let known_primary = pass.workload.last_primary(&pass.status_fields);
    if let Some(primary) =
        patroni_store::prepare(pass.context, pass.cluster(), known_primary).await?
    {
        pass.status_fields.progress.last_primary = Some(primary);
    }
    Ok(())
}

/// If an erased field were taken for the user's wish, a load balancer would lose its address, or
/// every Pod would be replaced.
async fn mend_erasure(pass: &mut Pass<'_>) -> Result<()> {
    // The Service is written first, so its copy is there even if the StatefulSet is not.
    let (children, facts) = pass.children();
    if facts.cluster.spec.service.is_none()
        && let Some(live) = children.read(&facts.cluster.key.name).await?
        && service::put_back(pass, &live).await?
    {
        return Ok(());
    }
    let (children, facts) = pass.children();
    if !stateful_set::is_field_erased(&children, facts.cluster).await? {
        return Ok(());
    }
    let message = "spec.service or spec.patroni.replicationTLSSecret was erased by a write while \
                   the CRD lacked it, so nothing is changed; apply a manifest that has it";
    Err(Blocked(Reason::FieldErased.with(message)).into())
}

/// Also says what the StatefulSet is waiting for, if it is not settled.
async fn keep_children(pass: &mut Pass<'_>) -> Result<(Secrets, Option<Statement>)> {
    let context = pass.context;
    let last_primary = pass.workload.last_primary(&pass.status_fields);
    check_readable(pass.cluster())?;
    mend_erasure(pass).await?;
    let (mut children, facts) = pass.children();
    let secrets = secrets::keep(&mut children, facts).await?;
    pass.status_fields.progress.service_is_open = objects::keep(&mut children, facts).await?;
    let (mut children, facts) = pass.children();
    claims::grow(context, facts.cluster).await?;
    let unsettled = stateful_set::keep(
        context,
        &mut children,
        &secrets.patroni.credentials,
        last_primary.as_deref(),
        facts,
    )
    .await?;
    Ok((secrets, unsettled))
}

async fn switch_over(
    pass: &mut Pass<'_>,
    secrets: &Secrets,
    is_stateful_set_changing: bool,
) -> Result<()> {
    let request = Request::of(pass.cluster());
    if request.is_pending(&pass.status_fields)
        && holds_trigger(
            &request,
            &pass.workload,
            &pass.status_fields,
            is_stateful_set_changing,
        )
    {
        pass.status_fields = deferred(&request, pass.status_fields.clone(), Timestamp::now());
        return Ok(());
    }
    carry_out(
        pass,
        ModeStatus::Managed(&PassResult::switching_over()),
        Some(&secrets.patroni),
    )
    .await
}

/// A child that cannot be written must not stand in the way of a failover, or of its withdrawal.
async fn switch_over_despite(pass: &mut Pass<'_>, error: &anyhow::Error) -> Result<()> {
    let is_asked_for = Request::of(pass.cluster()).is_pending(&pass.status_fields);
    let has_begun = pass.status_fields.switchover_attempt().is_some();
    if is_conflict(error) || !(is_asked_for || has_begun) {
        return Ok(());
    }
    let (mut children, facts) = pass.children();
    let (login, _) = secrets::keep_patroni_login(&mut children, facts).await?;
    let outcome = lasting_obstacle(error, pass.cluster())
        .map_or_else(PassResult::switching_over, PassResult::Failed);
    carry_out(pass, ModeStatus::Managed(&outcome), Some(&login)).await
}
