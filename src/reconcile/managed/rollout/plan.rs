//! Turns the next step of a rollout into what is recorded, said and done.

use std::time::Duration;

use jiff::Timestamp;

use super::handover;
use super::order::{Members, Step, next_step};
use crate::model::reason::{Reason, Statement};
use crate::model::status_fields::{Disruption, FailedHandovers, Progress, StatusFields};
use crate::patroni::client::{Action, Address, CallError};
use crate::reconcile::facts::Facts;
use crate::reconcile::readiness;
use crate::reconcile::switchover::Request;

pub enum Operation {
    DeletePod {
        name: String,
        uid: String,
    },
    /// `address` is that of the member to ask, if its Pod runs.
    Call {
        address: Option<Address>,
        action: Action,
    },
}

pub enum Plan {
    Done,
    Wait(Statement),
    Stalled(Statement),
    /// The primary must move, and the user's pending trigger is to do that.
    RunTrigger,
    Disturb(Operation, Statement),
}

pub struct Rollout {
    /// This must be stored before a member is disturbed, so that after a crash no second member is
    /// touched until the first is back.
    pub progress: Progress,
    pub plan: Plan,
}

/// `member_timeout` is how long a disturbed member has to come back.
pub fn plan(status_fields: &StatusFields, member_timeout: Duration, facts: Facts<'_>) -> Rollout {
    let Facts {
        cluster,
        workload,
        policy,
        now,
        ..
    } = facts;
    let members = Members {
        cluster_name: &cluster.key.name,
        wanted: cluster.managed_instances(),
        patroni: &cluster.spec.patroni,
        workload,
        timeout: member_timeout,
        now,
    };
    let mut progress = status_fields.progress.clone();
    let (step, remaining) = next_step(members, progress.disruption.take());
    progress.disruption = remaining;
    let leader = workload.leader.clone().unwrap_or_default();
    progress.failed_handovers.take_if(|failed| {
        failed.generation != cluster.generation
            || (workload.leader.is_some() && failed.from != leader)
    });
    let given_up = progress
        .failed_handovers
        .as_ref()
        .and_then(handover::given_up);

    let instance = |pod: &str| workload.instances.get(pod).cloned().unwrap_or_default();
    let mut disturb = |pod: &str, operation: Operation, statement| {
        let replaced_uid = match &operation {
            Operation::DeletePod { uid, .. } => Some(uid.clone()),
            Operation::Call { .. } => None,
        };
        progress.disruption = Some(Disruption {
            pod: pod.to_owned(),
            since: now,
            replaced_uid,
            ..Disruption::default()
        });
        Plan::Disturb(operation, statement)
    };
    let plan = match (step, given_up) {
        (Step::Nothing, _) => match workload
            .instances
            .keys()
            .find(|pod| members.is_surplus(pod))
        {
            Some(pod) if workload.leader.is_some() => {
                Plan::Wait(Reason::ScalingDown.with(format!("waiting for {pod} to go")))
            }
            _ => Plan::Done,
        },
        (Step::Wait(statement), _) => {
            // Why a Pod cannot be scheduled says more than that pgwarden is waiting for it.
            let readiness = readiness::of_instances(cluster, workload, &policy.operator);
            match readiness.statement() {
                cause if cause.reason == Reason::PodUnschedulable => Plan::Wait(cause.clone()),
                _ => Plan::Wait(statement),
            }
        }
        (Step::Stalled(statement), _) => Plan::Stalled(statement),
        (Step::Replace(pod), _) => {
            let operation = Operation::DeletePod {
                name: pod.clone(),
                uid: instance(&pod).uid,
            };
            let message = format!("replacing {pod}, whose template has changed");
            disturb(&pod, operation, Reason::ReplacingPod.with(message))
        }
        (Step::Restart(pod), _) => {
            let operation = Operation::Call {
                address: instance(&pod).rest_address(),
                action: Action::Restart {
                    restart_pending: true,
                },
            };
            let message = format!("restarting {pod} to apply changed settings");
            disturb(&pod, operation, Reason::Restarting.with(message))
        }
        (Step::Switchover { .. }, _)
            if Request::of(cluster).is_pending(status_fields)
                && handover::is_left_to_trigger(status_fields) =>
        {
            Plan::RunTrigger
        }
        (Step::Switchover { .. }, Some(given_up)) => Plan::Stalled(given_up),
        (Step::Switchover { via, candidate }, None) => {
            let operation = Operation::Call {
                address: instance(&via).rest_address(),
                action: Action::Switchover {
                    leader: leader.clone(),
                    candidate,
                },
            };
            let message = format!("moving the primary away from {leader}, whose Pod has to go");
            disturb(&leader, operation, Reason::MovingPrimary.with(message))
        }
    };
    Rollout { progress, plan }
}

/// The progress once Patroni has answered `action`, which the status calls `description`.
pub fn after_answer(
    mut progress: Progress,
    action: &Action,
    description: &str,
    answer: &Result<(), CallError>,
    generation: i64,
    now: Timestamp,
) -> Progress {
    let error = answer.as_ref().err();
    let was_not_begun = matches!(
        error,
        Some(CallError::Refused { code: 400..500, .. } | CallError::Unreachable(_))
    );
    let mut is_failed_handover = false;
    if let Action::Switchover { leader, .. } = action
        && let Some(CallError::Refused { code: 500.., .. } | CallError::NoResult(_)) = error
    {
        is_failed_handover = true;
        let failed = progress.failed_handovers.get_or_insert(FailedHandovers {
            from: leader.clone(),
            generation,
            count: 0,
        });
        failed.count += 1;
    }
    if let Some(disruption) = &mut progress.disruption {
        disruption.since = now;
        disruption.has_failed = error.is_some_and(CallError::is_failed_restart);
        disruption.refusal = error
            .filter(|_| was_not_begun || is_failed_handover)
            .map(|error| format!("{description}: {error}"));
    }
    progress
}
