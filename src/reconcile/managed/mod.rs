//! Managed mode: pgwarden runs the cluster itself. Every step follows from what is there, so a pass may be
//! cut off anywhere.

mod configuration;
mod finalize;
mod maintenance;
mod objects;
mod roles;
mod secrets;
mod statefulset;
pub mod status;
mod tend;

use anyhow::Result;

use super::children::NameTaken;
use super::pass::Pass;
use super::{assess, switchover};
use crate::kubernetes::{self, Kind, refusal};
use crate::text::printable;
use status::Outcome;

pub const CHILD_KINDS: [Kind; 8] = [
    kubernetes::SERVICE,
    kubernetes::SECRET,
    kubernetes::CONFIG_MAP,
    kubernetes::SERVICE_ACCOUNT,
    kubernetes::ROLE,
    kubernetes::ROLE_BINDING,
    kubernetes::DISRUPTION_BUDGET,
    kubernetes::STATEFUL_SET,
];

/// Something that a person must mend, with the reason that the status gives for it.
#[derive(Debug, thiserror::Error)]
#[error("{1}")]
pub struct Blocked(&'static str, String);

pub async fn run(pass: &mut Pass<'_>) -> Result<()> {
    if pass.record.patroni.is_none() {
        pass.read_afresh().await?;
    }
    if pass.cluster.is_deleting {
        return finalize::finalize(pass).await;
    }
    finalize::add_finalizer(pass).await?;
    pass.observe().await?;
    pass.recover_record();
    if pass.cluster.legacy().0.is_empty() {
        // From this write on, admission holds the mode and the version fixed.
        pass.outcome = Outcome::Underway(("Creating", "pgwarden is creating the cluster".to_owned()));
        pass.report(true).await?;
    }
    pass.outcome = match work(pass).await {
        Ok(outcome) => outcome,
        Err(error) => {
            let message = printable(&format!("{error:#}"), 1000);
            let reason = match (error.downcast_ref::<Blocked>(), refusal(&error).map(|status| status.code)) {
                (Some(Blocked(reason, _)), _) => reason,
                _ if error.is::<NameTaken>() => "NameTaken",
                (_, Some(400 | 403 | 422)) => "ObjectRefused",
                _ => return Err(error),
            };
            // Logged here, since the status write that reports it may fail too.
            if pass
                .record
                .conditions
                .get(crate::status::condition::STALLED)
                .is_none_or(|stalled| stalled.message != message)
            {
                tracing::warn!("{message}");
            }
            pass.retry_later();
            Outcome::Failed((reason, message))
        }
    };
    pass.report(true).await?;
    pass.rewrite_field_managers().await
}

async fn work(pass: &mut Pass<'_>) -> Result<Outcome> {
    let is_new = pass.workload.pod_set.is_none() && !status::has_run(&pass.cluster.legacy());
    if let Some(finding) = pass.cluster.verdict(&pass.context.settings.policy, None).refusals.first().filter(|_| is_new)
    {
        return Err(Blocked(status::INVALID, finding.to_string()).into());
    }
    if is_new {
        finalize::prepare_store(pass).await?;
    }
    let secrets = secrets::keep(pass).await?;
    for (kind, object) in objects::all(&pass.cluster, &pass.workload, pass.settings()) {
        pass.children().ensure(kind, object).await?;
    }
    tend::grow_volumes(pass).await?;
    let pod_set = tend::keep_stateful_set(pass, &secrets).await?;

    pass.outcome = Outcome::Underway((assess::SWITCHOVER_PENDING, "a switchover is under way".to_owned()));
    switchover::carry_out(pass, Some(&secrets.patroni)).await?;
    let is_switching = pass
        .record
        .patroni
        .as_ref()
        .and_then(|patroni| patroni.switchover_attempt.as_ref())
        .is_some_and(|attempt| attempt.failures == 0);
    if let Some(outcome) = pod_set.or_else(|| is_switching.then(|| pass.outcome.clone())) {
        return Ok(outcome);
    }
    if let Some(outcome) = tend::configure(pass).await? {
        return Ok(outcome);
    }
    if let Some(outcome) = tend::maintain(pass, &secrets).await? {
        return Ok(outcome);
    }
    if let Some(outcome) = roles::keep(pass, &secrets).await? {
        return Ok(outcome);
    }
    Ok(maintenance::awaited_sync_standby(&pass.cluster, &pass.workload).map_or(Outcome::Done, Outcome::Underway))
}
