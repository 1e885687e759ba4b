//! The next step of a switchover, from the request, the record and what the members say. No I/O.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::patroni::client::CallError;
use crate::patroni::published::MemberState;
use crate::reconcile::cluster::Cluster;
use crate::reconcile::controller::backoff;
use crate::reconcile::observe::Workload;
use crate::status::condition::{Condition, SWITCHOVER, Truth};
use crate::status::record::{Attempt, PatroniRecord, Record};
use crate::text::Quoted;

/// The reasons of the condition `SwitchoverSuccessful`.
pub mod reason {
    pub const DEFERRED: &str = "WaitingForRoll";
    pub const STARTED: &str = "SwitchoverStarted";
    pub const COMPLETED: &str = "SwitchoverCompleted";
    pub const ALREADY_PRIMARY: &str = "TargetAlreadyPrimary";
    pub const OTHER_PRIMARY: &str = "OtherInstancePromoted";
    pub const NOT_RUN: &str = "TriggerNotRun";
    pub const ABANDONED: &str = "SwitchoverAbandoned";
    pub const INVALID: &str = "InvalidRequest";
    pub const UNKNOWN_TARGET: &str = "UnknownTarget";
    pub const NO_RUNNING_POD: &str = "NoRunningPod";
    pub const NO_PRIMARY: &str = "NoPrimary";
    pub const UNREACHABLE: &str = "PatroniUnreachable";
    pub const REFUSED: &str = "PatroniRefused";
    pub const OUTCOME_UNKNOWN: &str = "OutcomeUnknown";
}

/// Patroni's 412 says that no member can take over just now. It also says so for a loop or two after one has started.
pub fn may_pass(condition: &Condition, trigger: &str) -> bool {
    let answer = CallError::Refused {
        code: 412,
        text: String::new(),
    };
    condition
        .message
        .starts_with(&format!("{}{answer}", message_prefix(trigger)))
}

const MAX_BACKOFF: Duration = Duration::from_secs(300);
/// After a call, how long its effect is awaited before the call is made again.
const SETTLING_TIME: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_secs(1);

pub type Live = BTreeMap<String, MemberState>;

#[derive(Debug, PartialEq)]
pub enum Step {
    Rest,
    Wait(Duration),
    Call {
        address: IpAddr,
        path: &'static str,
        body: Value,
    },
    Finished {
        primary: Option<String>,
    },
}

fn section(cluster: &Cluster) -> &Value {
    &cluster.spec["patroni"]["switchover"]
}

fn pending<'a>(cluster: &'a Cluster, record: &Record) -> Option<&'a str> {
    let is_new = |trigger: &&str| {
        record
            .patroni
            .as_ref()
            .is_some_and(|patroni| !patroni.has_handled(trigger))
    };
    cluster
        .trigger()
        .filter(is_new)
        .filter(|_| section(cluster)["enabled"] == true)
}

pub fn is_pending(cluster: &Cluster, record: &Record) -> bool {
    pending(cluster, record).is_some()
}

fn say(
    cluster: &Cluster,
    record: &mut Record,
    trigger: &str,
    (truth, reason, text): (Truth, &str, String),
    now: Timestamp,
) {
    record.conditions.set(
        Condition::new(SWITCHOVER, truth, reason, message_prefix(trigger) + &text),
        cluster.generation,
        now,
    );
}

/// How every message about `trigger` begins.
pub fn message_prefix(trigger: &str) -> String {
    format!("trigger {}: ", Quoted(trigger))
}

/// Where nothing is on record, a trigger may be from before a restore or a loss of status, so it is not run.
pub fn begin_record(cluster: &Cluster, record: &mut Record, now: Timestamp) {
    if record.patroni.is_none() {
        record.patroni = Some(PatroniRecord {
            switchover: cluster.trigger().map(str::to_owned),
            ..PatroniRecord::default()
        });
        if let Some(trigger) = cluster.trigger() {
            let text = "it was there before pgwarden had a record of this cluster, so it was not run; set a new value to switch over";
            say(
                cluster,
                record,
                trigger,
                (Truth::False, reason::NOT_RUN, text.to_owned()),
                now,
            );
        }
    }
}

pub fn defer(cluster: &Cluster, record: &mut Record, now: Timestamp) {
    if let Some(trigger) = pending(cluster, record) {
        let text = "it will run once the replicas have their new Pods".to_owned();
        say(
            cluster,
            record,
            trigger,
            (Truth::Unknown, reason::DEFERRED, text),
            now,
        );
    }
}

fn time_to_retry(cluster: &Cluster, attempt: &Attempt, now: Timestamp) -> Option<Duration> {
    // A changed spec may have mended what failed, but a call that is still settling is not repeated.
    let is_mended = attempt.failures > 0 && attempt.generation != cluster.generation;
    Duration::try_from(attempt.retry_at?.duration_since(now))
        .ok()
        .filter(|left| !left.is_zero() && !is_mended)
}

/// Whether `decide` needs the members' own word.
pub fn needs_a_look(cluster: &Cluster, record: &Record, now: Timestamp) -> bool {
    let Some(patroni) = &record.patroni else {
        return false;
    };
    let is_backing_off = |trigger| {
        patroni.switchover_attempt.as_ref().is_some_and(|attempt| {
            attempt.trigger == trigger && time_to_retry(cluster, attempt, now).is_some()
        })
    };
    patroni.switchover_timeline.is_some()
        || pending(cluster, record).is_some_and(|trigger| !is_backing_off(trigger))
}

/// Updates `record`, which must be written before a `Call` is made.
pub fn decide(
    cluster: &Cluster,
    record: &mut Record,
    workload: &Workload,
    live: &Live,
    now: Timestamp,
) -> Step {
    let wanted = pending(cluster, record);
    let mut patroni = record.patroni.clone().unwrap_or_default();
    let blank = |trigger: &str| Attempt {
        trigger: trigger.to_owned(),
        generation: cluster.generation,
        ..Attempt::default()
    };
    let begun = patroni
        .switchover_attempt
        .take()
        .or_else(|| patroni.switchover_timeline.and(wanted).map(blank));

    if let Some((attempt, primary)) = begun
        .as_ref()
        .and_then(|attempt| Some((attempt, moved_to(&patroni, attempt, workload, live)?)))
    {
        let outcome = match &attempt.target {
            Some(target) if *target != primary => (
                Truth::False,
                reason::OTHER_PRIMARY,
                format!("{primary} was promoted, and not {target}; set a new value to try again"),
            ),
            None if attempt.from.as_ref() == Some(&primary) => (
                Truth::False,
                reason::OTHER_PRIMARY,
                format!(
                    "{primary} was promoted anew, and is still the primary; set a new value to try again"
                ),
            ),
            _ => (
                Truth::True,
                reason::COMPLETED,
                format!("{primary} is now the primary"),
            ),
        };
        say(cluster, record, &attempt.trigger, outcome, now);
        patroni.timeline = patroni.timeline.max(highest_timeline(live));
        patroni.mark_handled(&attempt.trigger);
        record.patroni = Some(patroni);
        return Step::Finished {
            primary: Some(primary),
        };
    }
    let Some(trigger) = wanted else {
        abandon(cluster, record, begun, now);
        return Step::Rest;
    };
    let mut attempt = match begun {
        Some(attempt) if attempt.trigger == trigger => attempt,
        superseded => {
            if let Some(superseded) = superseded {
                patroni.remember(&superseded.trigger);
            }
            patroni.switchover_timeline = None;
            blank(trigger)
        }
    };
    let wait = time_to_retry(cluster, &attempt, now);
    attempt.generation = cluster.generation;

    let has_moved_on = patroni
        .switchover_timeline
        .is_some_and(|recorded| highest_timeline(live).max(workload.timeline()) > Some(recorded));

    let step = match (wait, plan(cluster, workload, live)) {
        // Done, but it is not yet clear who leads.
        _ if has_moved_on => Step::Wait(POLL_INTERVAL),
        // Patroni may yet finish a call of ours, and no watch is sure to tell of that.
        (Some(left), _) => Step::Wait(if attempt.failures == 0 {
            left.min(POLL_INTERVAL)
        } else {
            left
        }),
        (
            None,
            Ok(Plan {
                step,
                timeline,
                target,
            }),
        ) => {
            if patroni.switchover_timeline.is_none() {
                patroni.switchover_timeline = Some(timeline);
                attempt.from.clone_from(&workload.leader);
                let text = format!(
                    "asking Patroni to promote {}",
                    target.as_deref().unwrap_or("a replica")
                );
                say(
                    cluster,
                    record,
                    trigger,
                    (Truth::Unknown, reason::STARTED, text),
                    now,
                );
            }
            attempt.target = target;
            attempt.retry_at = now.checked_add(SETTLING_TIME).ok();
            step
        }
        (None, Err((reason::ALREADY_PRIMARY, text))) => {
            say(
                cluster,
                record,
                trigger,
                (Truth::True, reason::ALREADY_PRIMARY, text),
                now,
            );
            patroni.mark_handled(trigger);
            record.patroni = Some(patroni);
            return Step::Finished { primary: None };
        }
        (None, Err((reason, text))) => {
            say(cluster, record, trigger, (Truth::False, reason, text), now);
            Step::Wait(back_off(&mut attempt, now))
        }
    };
    record.patroni = Some(PatroniRecord {
        switchover_attempt: Some(attempt),
        ..patroni
    });
    step
}

fn back_off(attempt: &mut Attempt, now: Timestamp) -> Duration {
    attempt.failures = attempt.failures.saturating_add(1);
    let pause = backoff(attempt.failures.saturating_add(1), MAX_BACKOFF);
    attempt.retry_at = now.checked_add(pause).ok();
    pause
}

fn abandon(cluster: &Cluster, record: &mut Record, begun: Option<Attempt>, now: Timestamp) {
    // With no new generation, the section was erased by an overwritten CRD and not by the user.
    let is_erased =
        |attempt: &Attempt| section(cluster).is_null() && attempt.generation == cluster.generation;
    if begun.as_ref().is_some_and(is_erased) {
        return;
    }
    if let Some(patroni) = &mut record.patroni {
        patroni.abandon_attempt();
    }
    record
        .conditions
        .0
        .retain(|condition| condition.reason != reason::DEFERRED);
    let has_a_result = record
        .conditions
        .get(SWITCHOVER)
        .is_some_and(|condition| condition.status == Truth::False);
    if let Some(attempt) = begun.filter(|_| !has_a_result) {
        say(
            cluster,
            record,
            &attempt.trigger,
            (
                Truth::False,
                reason::ABANDONED,
                "it was withdrawn before it had a result".to_owned(),
            ),
            now,
        );
    }
}

fn highest_timeline(live: &Live) -> Option<i64> {
    live.values().filter_map(|member| member.timeline).max()
}

/// The new primary, if the cluster has moved on since the attempt's timeline was recorded.
fn moved_to(
    patroni: &PatroniRecord,
    attempt: &Attempt,
    workload: &Workload,
    live: &Live,
) -> Option<String> {
    let recorded = patroni.switchover_timeline?;
    let leading = live
        .iter()
        .filter(|(_, member)| member.leads())
        .max_by_key(|(_, member)| member.timeline);
    match leading {
        Some((pod, member)) if member.timeline > Some(recorded) => Some(pod.clone()),
        // A standby cluster keeps its timeline, and a diverged replica can have made the recorded one too high.
        Some((pod, member))
            if attempt
                .from
                .as_ref()
                .map_or(member.leads_a_standby(), |from| from != pod) =>
        {
            Some(pod.clone())
        }
        _ if highest_timeline(live).max(workload.timeline()) > Some(recorded) => workload
            .leader
            .clone()
            .filter(|leader| !live.contains_key(leader)),
        _ => None,
    }
}

struct Plan {
    step: Step,
    timeline: i64,
    target: Option<String>,
}

/// The call to make, or why none can be made.
fn plan(
    cluster: &Cluster,
    workload: &Workload,
    live: &Live,
) -> Result<Plan, (&'static str, String)> {
    let target = section(cluster)["targetInstance"]
        .as_str()
        .map(str::trim)
        .filter(|name| !name.is_empty());
    let is_failover = match (
        section(cluster)["type"].as_str().unwrap_or_default(),
        target,
    ) {
        ("" | "Switchover", _) => false,
        ("Failover", Some(_)) => true,
        ("Failover", None) => {
            return Err((
                reason::INVALID,
                "a Failover needs spec.patroni.switchover.targetInstance".to_owned(),
            ));
        }
        (other, _) => {
            return Err((
                reason::INVALID,
                format!(
                    "{} is not a type of switchover; use Switchover or Failover",
                    Quoted(other)
                ),
            ));
        }
    };
    let address = |pod: &str| workload.instances.get(pod)?.address;
    let leader = workload.leader.as_deref();
    match target {
        Some(target)
            if !workload.instances.contains_key(target) && !is_expected(cluster, target) =>
        {
            return Err((
                reason::UNKNOWN_TARGET,
                format!("{} is not a Pod of this cluster", Quoted(target)),
            ));
        }
        Some(target) if address(target).is_none() => {
            return Err((
                reason::NO_RUNNING_POD,
                format!("the Pod {target} is not running"),
            ));
        }
        None if !workload
            .instances
            .keys()
            .any(|pod| Some(&**pod) != leader && address(pod).is_some()) =>
        {
            return Err((
                reason::NO_RUNNING_POD,
                "no replica's Pod is running".to_owned(),
            ));
        }
        _ => {}
    }
    let no_primary = || {
        (
            reason::NO_PRIMARY,
            "the cluster has no running primary to hand over; wait for one, or use type Failover"
                .to_owned(),
        )
    };
    let via = if is_failover { target } else { leader }.ok_or_else(no_primary)?;
    let silent = || {
        (
            reason::UNREACHABLE,
            format!("Patroni in the Pod {via} does not answer on port 8008"),
        )
    };
    let (address, member) = (
        address(via).ok_or_else(no_primary)?,
        live.get(via).ok_or_else(silent)?,
    );
    let is_changing_hands = leader
        .and_then(|leader| live.get(leader))
        .is_some_and(|member| member.is_running() && !member.leads())
        || live
            .iter()
            .any(|(pod, member)| member.leads() && leader.is_some_and(|leader| leader != pod));
    if is_changing_hands {
        return Err((
            reason::NO_PRIMARY,
            "the leader lock is changing hands".to_owned(),
        ));
    } else if target == Some(via) && member.leads() {
        return Err((
            reason::ALREADY_PRIMARY,
            format!("{via} is the primary already, so nothing was moved"),
        ));
    } else if !is_failover && !member.leads() {
        return Err(no_primary());
    }
    let timeline = member
        .timeline
        .and(highest_timeline(live).max(workload.timeline()));
    let timeline = timeline.ok_or_else(|| {
        (
            reason::NO_RUNNING_POD,
            format!("PostgreSQL in the Pod {via} is not running"),
        )
    })?;

    // With the leader named, Patroni refuses a repeated request once the lock has moved.
    let mut body = if is_failover {
        json!({})
    } else {
        json!({"leader": via})
    };
    if let Some(target) = target {
        body["candidate"] = target.into();
    }
    let path = if is_failover {
        "/failover"
    } else {
        "/switchover"
    };
    Ok(Plan {
        step: Step::Call {
            address,
            path,
            body,
        },
        timeline,
        target: target.map(str::to_owned),
    })
}

fn is_expected(cluster: &Cluster, pod: &str) -> bool {
    crate::model::names::ordinal(&cluster.key.name, pod)
        .is_some_and(|ordinal| Some(ordinal) < cluster.spec["numberOfInstances"].as_i64())
}

/// Puts Patroni's answer on the record. Even a success is only believed once the timeline shows it.
pub fn note_answer(
    cluster: &Cluster,
    record: &mut Record,
    answer: Result<(), CallError>,
    now: Timestamp,
) {
    let Some(attempt) = record
        .patroni
        .as_mut()
        .and_then(|patroni| patroni.switchover_attempt.as_mut())
    else {
        return;
    };
    let Err(error) = answer else {
        (attempt.failures, attempt.retry_at) = (0, now.checked_add(SETTLING_TIME).ok());
        return;
    };
    back_off(attempt, now);
    let (truth, reason) = match error {
        CallError::Unreachable(_) => (Truth::False, reason::UNREACHABLE),
        CallError::Refused { .. } => (Truth::False, reason::REFUSED),
        CallError::NoResult(_) => (Truth::Unknown, reason::OUTCOME_UNKNOWN),
    };
    let trigger = attempt.trigger.clone();
    say(
        cluster,
        record,
        &trigger,
        (truth, reason, error.to_string()),
        now,
    );
}

#[cfg(test)]
mod tests;
