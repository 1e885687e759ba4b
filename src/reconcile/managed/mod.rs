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
pub use finalize::remove_finalizer;
use secrets::Secrets;
use status::Outcome;

use crate::kubernetes;
use crate::kubernetes::{Kind, has_code, refusal};
use crate::reconcile::children::NameTaken;
use crate::reconcile::pass::Pass;
use crate::reconcile::{assess, switchover};
use crate::status::condition::STALLED;
use crate::text::printable;

/// Failed passes in a row that a Ready cluster sits out.
const HICCUPS: u32 = 2;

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
        pass.outcome =
            Outcome::Underway(("Creating", "pgwarden is creating the cluster".to_owned()));
        pass.report(true).await?;
    }
    pass.outcome = match work(pass).await {
        Ok(outcome) => outcome,
        Err(error) if has_code(&error, 409) => return Err(error),
        Err(error) => {
            let Some(statement) = obstacle(&error) else {
                // The status must go on following the instances. One hiccup does not make a finished cluster unready.
                let is_hiccup = pass.cluster.is_ready() && pass.memory.failures < HICCUPS;
                let retrying = (
                    "Retrying",
                    printable(&format!("{error}; pgwarden's log has the cause"), 1000),
                );
                pass.outcome = if is_hiccup {
                    Outcome::Done
                } else {
                    Outcome::Underway(retrying)
                };
                let _ = pass.report(true).await;
                return Err(error);
            };
            // Logged here, since the status write that reports it may fail too.
            if pass
                .record
                .conditions
                .get(STALLED)
                .is_none_or(|stalled| stalled.message != statement.1)
            {
                tracing::warn!("{}", statement.1);
            }
            pass.retry_later();
            Outcome::Failed(statement)
        }
    };
    pass.report(true).await?;
    pass.rewrite_field_managers().await
}

/// What to say of an error that will not pass by itself.
fn obstacle(error: &anyhow::Error) -> Option<assess::Statement> {
    let reason = match (
        error.downcast_ref::<Blocked>(),
        refusal(error).map(|status| status.code),
    ) {
        (Some(Blocked(reason, _)), _) => reason,
        _ if error.is::<NameTaken>() => "NameTaken",
        (_, Some(400 | 403 | 422)) => "ObjectRefused",
        _ => return None,
    };
    Some((reason, printable(&format!("{error:#}"), 1000)))
}

/// Also gives an outcome while the StatefulSet is unsettled.
async fn keep_children(pass: &mut Pass<'_>) -> Result<(Secrets, Option<Outcome>)> {
    tend::ensure_no_field_is_erased(pass).await?;
    let secrets = secrets::keep(pass).await?;
    for (kind, object) in objects::all(&pass.cluster, &pass.workload, pass.settings()) {
        pass.children().ensure(kind, object).await?;
    }
    tend::grow_volumes(pass).await?;
    let pod_set = tend::keep_stateful_set(pass, &secrets).await?;
    Ok((secrets, pod_set))
}

async fn work(pass: &mut Pass<'_>) -> Result<Outcome> {
    let is_new = pass.workload.pod_set.is_none() && !status::has_run(&pass.cluster.legacy());
    if let Some(finding) = pass
        .cluster
        .verdict(&pass.context.settings.policy, None)
        .refusals
        .first()
        .filter(|_| is_new)
    {
        return Err(Blocked(status::INVALID, finding.to_string()).into());
    }
    if is_new {
        finalize::prepare_store(pass).await?;
    }
    let is_asked_or_begun = switchover::is_pending(&pass.cluster, &pass.record)
        || pass.record.switchover_attempt().is_some();
    let (secrets, pod_set) = match keep_children(pass).await {
        Ok(kept) => kept,
        // A child that cannot be written must not stand in the way of a failover, or of its withdrawal.
        Err(error) if is_asked_or_begun && !has_code(&error, 409) => {
            let credentials = secrets::keep_patroni_credentials(pass).await?;
            pass.outcome = obstacle(&error).map_or_else(tend::switching, Outcome::Failed);
            switchover::carry_out(pass, Some(&credentials)).await?;
            return Err(error);
        }
        Err(error) => return Err(error),
    };

    pass.outcome = tend::switching();
    if switchover::is_pending(&pass.cluster, &pass.record)
        && maintenance::holds_trigger(
            &pass.cluster,
            &pass.workload,
            &pass.record,
            pod_set.is_some(),
        )
    {
        switchover::defer(&pass.cluster, &mut pass.record, jiff::Timestamp::now());
    } else {
        switchover::carry_out(pass, Some(&secrets.patroni)).await?;
    }
    let is_switching = pass
        .record
        .switchover_attempt()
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
    Ok(
        maintenance::awaited_sync_standby(&pass.cluster, &pass.workload)
            .map_or(Outcome::Done, Outcome::Underway),
    )
}
