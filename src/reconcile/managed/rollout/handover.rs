//! Decides whether the primary of a rollout is moved by the rollout itself or by a user's trigger.

use super::members::{is_outdated, is_well};
use crate::model::condition::ConditionType;
use crate::model::reason::{Reason, Statement};
use crate::model::spec::SwitchoverType;
use crate::model::status_fields::{FailedHandovers, StatusFields};
use crate::observe::Workload;
use crate::reconcile::switchover::Request;

/// Each failed handover interrupts the primary's clients, so only this many are tried.
const MAX_FAILED_HANDOVERS: u32 = 3;

/// Whether a new trigger must wait, to serve as the rollout's handover. If it ran before the
/// replicas were replaced, it would promote one that the rollout must then demote again.
pub fn holds_trigger(
    request: &Request<'_>,
    workload: &Workload,
    status_fields: &StatusFields,
    is_stateful_set_changing: bool,
) -> bool {
    let will_roll = is_stateful_set_changing
        || workload
            .leading_instance()
            .is_some_and(|leader| is_outdated(workload, leader));
    // A rollout that waits for a member which it has not disturbed itself may wait for ever.
    let can_go_on = status_fields.progress.disruption.is_some()
        || (workload.ready_instances() >= workload.replicas()
            && workload.instances.keys().all(|pod| is_well(workload, pod)));
    will_roll
        && can_go_on
        && !workload.is_paused()
        && status_fields.switchover_attempt().is_none()
        && *request.kind() != SwitchoverType::Failover
        && !status_fields.conditions.is_true(ConditionType::Stalled)
}

/// A pending trigger with no timeline on record would not notice the rollout's own handover, and
/// would follow it with a second one. So the trigger gets a few attempts first.
pub fn is_left_to_trigger(status_fields: &StatusFields) -> bool {
    status_fields
        .patroni
        .as_ref()
        .is_some_and(|patroni| patroni.switchover_timeline.is_none())
        && status_fields
            .switchover_attempt()
            .is_none_or(|attempt| attempt.failures <= MAX_FAILED_HANDOVERS)
}

/// What to say once no further handover is tried.
pub fn given_up(failed: &FailedHandovers) -> Option<Statement> {
    let FailedHandovers { from, count, .. } = failed;
    (*count >= MAX_FAILED_HANDOVERS).then(|| {
        Reason::HandoverFailed.with(format!(
            "Patroni has failed {count} times to move the primary away from {from}; \
             see the replicas' logs, then run pgwarden switchover"
        ))
    })
}
