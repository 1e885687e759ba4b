//! The phase and the conditions of a managed cluster, from the outcome of a pass.

use crate::model::cluster::Cluster;
use crate::model::condition::Readiness;
use crate::model::phase::Phase;
use crate::model::reason::{Reason, Statement};
use crate::model::status_fields::StatusFields;
use crate::reconcile::facts::Facts;
use crate::reconcile::readiness;
use crate::reconcile::status_fields::completed;
use crate::status::legacy::{is_reported_ready, refined_conditions};
use crate::text::printable;

const MAX_PATHS_SHOWN: usize = 5;
const FAILURES_SAT_OUT: u32 = 2;

#[derive(Clone, Debug, PartialEq)]
pub enum PassResult {
    /// Nothing is left to do, though instances may still be on their way.
    Done,
    Underway(Statement),
    Failed(Statement),
}

impl PassResult {
    pub fn switching_over() -> Self {
        Self::Underway(Reason::SwitchoverPending.with("a switchover is under way"))
    }
}

/// An error that a person must mend, with the reason that the status gives for it.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Blocked(pub Statement);

/// Children that were built without the unreadable values would not be what the user asked for.
pub fn check_readable(cluster: &Cluster) -> Result<(), Blocked> {
    let paths = &cluster.unreadable_fields;
    if paths.is_empty() {
        return Ok(());
    }
    let shown = paths[..paths.len().min(MAX_PATHS_SHOWN)].join(", ");
    Err(Blocked(Reason::SpecUnreadable.with(format!(
        "nothing is changed, because these fields are unknown or have the wrong type: {shown}"
    ))))
}

/// The outcome of a pass that has failed with an error that may pass. A ready cluster sits out a
/// few of those, so that one lost call does not make it unready.
pub fn after_failure(cluster: &Cluster, earlier_failures: u32, error: &str) -> PassResult {
    if is_reported_ready(cluster) && earlier_failures < FAILURES_SAT_OUT {
        return PassResult::Done;
    }
    let message = format!("{error}; pgwarden's log has the cause");
    PassResult::Underway(Reason::Retrying.with(printable(&message, 1000)))
}

/// The status with the result in it, and the phase to write with it.
pub fn conclude(
    mut status_fields: StatusFields,
    outcome: &PassResult,
    facts: Facts<'_>,
) -> (StatusFields, Phase) {
    let (cluster, workload) = (facts.cluster, facts.workload);
    let readiness = match outcome {
        PassResult::Done => readiness::of_finished_cluster(&status_fields, None, facts),
        PassResult::Underway(statement) => Readiness::Underway(statement.clone()),
        PassResult::Failed(statement) => Readiness::Stalled(statement.clone()),
    };
    let phase = next_phase(cluster, &status_fields, &readiness);
    let mut core = refined_conditions(&phase, &readiness);
    let [.., successful] = &mut core;
    successful.message = match phase {
        Phase::Running => "pgwarden has carried out this generation".to_owned(),
        _ => readiness.statement().message.clone(),
    };
    status_fields.observed_generation = Some(cluster.generation);
    status_fields.progress.last_primary = workload.last_primary(&status_fields);
    (completed(status_fields, core, None, facts), phase)
}

/// The word that the operator would use in the same state.
fn next_phase(cluster: &Cluster, status_fields: &StatusFields, readiness: &Readiness) -> Phase {
    let is_updating = status_fields.observed_generation != Some(cluster.generation)
        || matches!(cluster.phase, Phase::Updating | Phase::UpdateFailed);
    let (underway, failed) = if !cluster.phase.has_run() {
        (Phase::Creating, Phase::CreateFailed)
    } else if is_updating {
        (Phase::Updating, Phase::UpdateFailed)
    } else {
        (Phase::Running, Phase::SyncFailed)
    };
    match readiness {
        Readiness::Ready(_) => Phase::Running,
        Readiness::Underway(_) => underway,
        Readiness::Stalled(statement) if statement.reason == Reason::Invalid => Phase::Invalid,
        Readiness::Stalled(_) => failed,
    }
}
