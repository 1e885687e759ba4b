//! The next step of a switchover, from the request, the status and what the members say.

use std::time::Duration;

use jiff::Timestamp;

use super::attempt::{SETTLING_TIME, count_failure, time_to_retry};
use super::plan::{Plan, highest_timeline, plan};
use super::request::{Request, condition};
use crate::model::condition::{Condition, ConditionType, Truth};
use crate::model::reason::Reason;
use crate::model::status_fields::{Attempt, PatroniStatus, StatusFields};
use crate::observe::Workload;
use crate::patroni::client::{Action, Address};
use crate::patroni::member::{MemberState, Members};

const POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug, PartialEq)]
pub enum Step {
    Nothing,
    Wait(Duration),
    Call {
        address: Address,
        action: Action,
    },
    /// The trigger is handled. `primary` is the Pod that was promoted, if one was.
    Finished {
        primary: Option<String>,
    },
}

pub struct Decision {
    /// This must be stored before the step is taken.
    pub status_fields: StatusFields,
    pub step: Step,
}

/// Whether `next_step` needs to know what the members say just now.
pub fn needs_members(
    request: &Request<'_>,
    status_fields: &StatusFields,
    workload: &Workload,
    now: Timestamp,
) -> bool {
    let is_backing_off = |trigger| {
        status_fields.switchover_attempt().is_some_and(|attempt| {
            let has_moved = workload.leader.is_some() && workload.leader != attempt.from;
            attempt.trigger == trigger
                && !has_moved
                && time_to_retry(attempt, request.generation, now).is_some()
        })
    };
    let has_called = status_fields
        .patroni
        .as_ref()
        .is_some_and(|patroni| patroni.switchover_timeline.is_some());
    has_called
        || request
            .pending_trigger(status_fields)
            .is_some_and(|trigger| !is_backing_off(trigger))
}

pub fn next_step(
    request: &Request<'_>,
    mut status_fields: StatusFields,
    workload: &Workload,
    members: &Members,
    now: Timestamp,
) -> Decision {
    if let Some(patroni) = &mut status_fields.patroni {
        request
            .triggers()
            .for_each(|standing| patroni.keep_remembering(standing));
    }
    let pending = request.pending_trigger(&status_fields);
    let mut patroni = status_fields.patroni.clone().unwrap_or_default();
    let new_attempt = |trigger: &str| Attempt {
        trigger: trigger.to_owned(),
        generation: request.generation,
        ..Attempt::default()
    };
    // A timeline that is on record without an attempt is taken to belong to the pending trigger.
    let begun = patroni
        .switchover_attempt
        .take()
        .or_else(|| patroni.switchover_timeline.and(pending).map(new_attempt));

    let (step, news) = if let Some(attempt) = &begun
        && let Some(primary) = promoted_since(&patroni, attempt, workload, members).or_else(|| {
            promoted_unasked(&patroni, attempt, workload, members)
                .filter(|_| pending == Some(&attempt.trigger))
        }) {
        let highest = members.values().filter_map(|member| member.timeline).max();
        patroni.timeline = patroni.timeline.max(highest);
        patroni.mark_handled(&attempt.trigger);
        let result = result_of(attempt, &primary);
        (
            Step::Finished {
                primary: Some(primary),
            },
            Some(result),
        )
    } else if let Some(trigger) = pending {
        let attempt = match begun {
            Some(attempt) if attempt.trigger == trigger => attempt,
            superseded => {
                if let Some(superseded) = superseded {
                    patroni.remember(&superseded.trigger);
                }
                patroni.switchover_timeline = None;
                Attempt {
                    from: present_primary(&status_fields, workload, members),
                    ..new_attempt(trigger)
                }
            }
        };
        // Two new values at once are one switchover.
        for other in request.triggers() {
            if other != trigger && !patroni.has_handled(other) {
                patroni.remember(other);
            }
        }
        advance(request, &mut patroni, attempt, workload, members, now)
    } else {
        return Decision {
            status_fields: withdrawn(request, status_fields, begun, now),
            step: Step::Nothing,
        };
    };
    status_fields.patroni = Some(patroni);
    if let Some(condition) = news {
        status_fields
            .conditions
            .set(condition, request.generation, now);
    }
    Decision {
        status_fields,
        step,
    }
}

/// Takes an attempt that has no result yet one step further, and gives any news of it.
fn advance(
    request: &Request<'_>,
    patroni: &mut PatroniStatus,
    mut attempt: Attempt,
    workload: &Workload,
    members: &Members,
    now: Timestamp,
) -> (Step, Option<Condition>) {
    let trigger = attempt.trigger.clone();
    let pause = time_to_retry(&attempt, request.generation, now);
    attempt.generation = request.generation;
    if patroni.switchover_timeline.is_none() {
        attempt.target = request.target().map(str::to_owned);
    }
    let has_moved_on = patroni
        .switchover_timeline
        .is_some_and(|recorded| highest_timeline(workload, members) > Some(recorded));

    let (step, news) = match (pause, plan(request, workload, members)) {
        _ if let Some(pod) = being_promoted(patroni, &attempt, workload, members) => {
            let statement = Reason::Promoting.with(format!(
                "{pod} has taken over as the leader, and takes no write until it has replayed \
                 its WAL"
            ));
            (
                Step::Wait(POLL_INTERVAL),
                Some(condition(&trigger, Truth::Unknown, statement)),
            )
        }
        // A member has been promoted, but it is not yet clear which.
        _ if has_moved_on => (Step::Wait(POLL_INTERVAL), None),
        // Patroni may still be carrying out the last call, and no watch is sure to report its end.
        (Some(pause), _) if attempt.failures == 0 => (Step::Wait(pause.min(POLL_INTERVAL)), None),
        (Some(pause), _) => (Step::Wait(pause), None),
        (
            None,
            Ok(Plan::Call {
                address,
                action,
                timeline,
            }),
        ) => {
            let mut news = None;
            if patroni.switchover_timeline.is_none() {
                patroni.switchover_timeline = Some(timeline);
                attempt.from.clone_from(&workload.leader);
                let target = request.target().unwrap_or("a replica");
                let statement =
                    Reason::SwitchoverStarted.with(format!("asking Patroni to promote {target}"));
                news = Some(condition(&trigger, Truth::Unknown, statement));
            }
            attempt.target = request.target().map(str::to_owned);
            attempt.retry_at = now.checked_add(SETTLING_TIME).ok();
            (Step::Call { address, action }, news)
        }
        (None, Ok(Plan::Wait(statement))) => (
            Step::Wait(POLL_INTERVAL),
            Some(condition(&trigger, Truth::Unknown, statement)),
        ),
        (None, Ok(Plan::AlreadyPrimary(pod))) => {
            patroni.mark_handled(&trigger);
            let statement = Reason::TargetAlreadyPrimary.with(format!(
                "{pod} is the primary already, so nothing was moved"
            ));
            let news = condition(&trigger, Truth::True, statement);
            return (Step::Finished { primary: None }, Some(news));
        }
        (None, Err(obstacle)) => (
            Step::Wait(count_failure(&mut attempt, now)),
            Some(condition(&trigger, Truth::False, obstacle)),
        ),
    };
    patroni.switchover_attempt = Some(attempt);
    (step, news)
}

/// The member that has taken the lock since the call, and is still in recovery.
fn being_promoted<'a>(
    patroni: &PatroniStatus,
    attempt: &Attempt,
    workload: &'a Workload,
    members: &Members,
) -> Option<&'a String> {
    let holder = workload
        .leader
        .as_ref()
        .filter(|_| patroni.switchover_timeline.is_some())?;
    let member = members
        .get(holder)
        .filter(|_| attempt.from.as_ref() != Some(holder))?;
    (member.is_running() && leading_member(members).is_none()).then_some(holder)
}

fn leading_member(members: &Members) -> Option<(&String, &MemberState)> {
    let leading = members.iter().filter(|(_, member)| member.leads());
    leading.max_by_key(|(_, member)| member.timeline)
}

/// The Pod that a new trigger is to move the primary away from, even if it hangs or has died.
fn present_primary(
    status_fields: &StatusFields,
    workload: &Workload,
    members: &Members,
) -> Option<String> {
    let mut instances = workload.instances.iter();
    let claimant =
        instances.find(|(_, instance)| instance.member.as_ref().is_some_and(MemberState::leads));
    leading_member(members)
        .map(|(pod, _)| pod.clone())
        .or_else(|| workload.leader.clone())
        .or_else(|| workload.last_primary(status_fields))
        .or_else(|| claimant.map(|(pod, _)| pod.clone()))
}

/// The new primary, if Patroni has moved it before any call could be made, as it does when the old
/// one hangs. A call now would move it a second time.
fn promoted_unasked(
    patroni: &PatroniStatus,
    attempt: &Attempt,
    workload: &Workload,
    members: &Members,
) -> Option<String> {
    let from = attempt
        .from
        .as_ref()
        .filter(|_| patroni.switchover_timeline.is_none())?;
    let leader = workload.leader.as_ref().filter(|leader| *leader != from)?;
    // The watch may be behind, so a member that answers must agree.
    let agrees = members
        .get(leader)
        .map_or_else(|| leading_member(members).is_none(), MemberState::leads);
    agrees.then(|| leader.clone())
}

/// The new primary, if the cluster has moved on since the attempt's timeline was recorded.
fn promoted_since(
    patroni: &PatroniStatus,
    attempt: &Attempt,
    workload: &Workload,
    members: &Members,
) -> Option<String> {
    let recorded = Some(patroni.switchover_timeline?);
    if let Some((pod, member)) = leading_member(members) {
        // A new leader counts even without a new timeline: a standby cluster keeps its timeline,
        // and a diverged replica can have made the recorded one too high.
        let is_new_leader = match &attempt.from {
            Some(from) => from != pod,
            None => member.leads_a_standby(),
        };
        if member.timeline > recorded || is_new_leader {
            return Some(pod.clone());
        }
    }
    let silent_leader = workload
        .leader
        .clone()
        .filter(|leader| !members.contains_key(leader));
    silent_leader.filter(|_| highest_timeline(workload, members) > recorded)
}

fn result_of(attempt: &Attempt, primary: &str) -> Condition {
    let (truth, statement) = match attempt.target.as_deref() {
        Some(target) if target != primary => (
            Truth::False,
            Reason::OtherInstancePromoted.with(format!(
                "{primary} was promoted, and not {target}; set a new value to try again"
            )),
        ),
        None if attempt.from.as_deref() == Some(primary) => (
            Truth::False,
            Reason::OtherInstancePromoted.with(format!(
                "{primary} was promoted anew, and is still the primary; \
                 set a new value to try again"
            )),
        ),
        _ => (
            Truth::True,
            Reason::SwitchoverCompleted.with(format!("{primary} is now the primary")),
        ),
    };
    condition(&attempt.trigger, truth, statement)
}

/// The status once no trigger is pending. An attempt that was `begun` is given up.
fn withdrawn(
    request: &Request<'_>,
    mut status_fields: StatusFields,
    begun: Option<Attempt>,
    now: Timestamp,
) -> StatusFields {
    // A section that is gone without a new generation was erased by an overwritten CRD, not by the
    // user.
    let is_erased =
        |attempt: &Attempt| request.section.is_none() && attempt.generation == request.generation;
    if begun.as_ref().is_some_and(is_erased) {
        return status_fields;
    }
    if let Some(patroni) = &mut status_fields.patroni {
        patroni.abandon_attempt();
    }
    let conditions = &mut status_fields.conditions;
    conditions
        .0
        .retain(|condition| condition.reason != Reason::WaitingForRoll);
    let has_failed = conditions
        .get(ConditionType::SwitchoverSuccessful)
        .is_some_and(|condition| condition.status == Truth::False);
    if let Some(attempt) = begun.filter(|_| !has_failed) {
        let statement = Reason::SwitchoverAbandoned.with("it was withdrawn before it had a result");
        let abandoned = condition(&attempt.trigger, Truth::False, statement);
        conditions.set(abandoned, request.generation, now);
    }
    status_fields
}
