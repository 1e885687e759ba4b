//! Decides what the status says. No I/O.

mod generation;
mod health;
mod notices;

use std::time::Duration;

use generation::{Answer, follow};
pub use generation::{Wait, recovered};
pub use health::{NO_LEADER, Statement, UNSCHEDULABLE, health};
use jiff::{SignedDuration, Timestamp};

use crate::reconcile::cluster::Cluster;
use crate::reconcile::observe::{Failure, Workload};
use crate::reconcile::{Patience, switchover};
use crate::rules::Policy;
use crate::status::condition;
use crate::status::condition::{Condition, Readiness, STALLED, Truth, readiness};
use crate::status::legacy::Phase;
use crate::status::record::Record;

pub const SWITCHOVER_PENDING: &str = "SwitchoverPending";

pub struct Facts<'a> {
    pub cluster: &'a Cluster,
    pub workload: &'a Workload,
    pub failures: Vec<&'a Failure>,
    pub service: Option<Condition>,
    pub policy: &'a Policy,
    pub patience: Patience,
    pub now: Timestamp,
}

#[derive(Debug, PartialEq)]
pub struct Outcome {
    /// False while the operator is writing the status, or is about to.
    pub is_at_rest: bool,
    pub wake: Option<Duration>,
}

/// Brings `record` up to date. `wait` remembers, outside the record, since when a generation has waited.
pub fn assess(record: &mut Record, wait: &mut Option<Wait>, facts: &Facts<'_>) -> Outcome {
    let legacy = facts.cluster.legacy();
    if legacy.phase() == Phase::InProgress {
        return Outcome {
            is_at_rest: false,
            wake: None,
        };
    }
    let mut core = legacy.conditions();
    let wake = match follow(record, wait, facts) {
        Answer::Due(wake) => {
            return Outcome {
                is_at_rest: false,
                wake: Some(wake),
            };
        }
        Answer::Overdue(wake) => {
            let message = format!(
                "the operator has written no status for generation {}; check that it is running",
                facts.cluster.generation
            );
            core[..3].clone_from_slice(&readiness(
                Readiness::Underway,
                "WaitingForOperator",
                &message,
            ));
            wake
        }
        Answer::Given => {
            if legacy.phase() == Phase::Running {
                core[..3].clone_from_slice(&when_running(record, facts));
            } else if let Some(text) =
                failure_text(record, facts).filter(|_| legacy.phase() == Phase::Failed)
            {
                core.iter_mut()
                    .for_each(|condition| condition.message.clone_from(&text));
            }
            None
        }
    };
    complete(record, core, facts);
    Outcome {
        is_at_rest: true,
        wake,
    }
}

/// Puts the four core conditions, and everything observed, on the record.
pub fn complete(record: &mut Record, core: [Condition; 4], facts: &Facts<'_>) {
    let (cluster, workload) = (facts.cluster, facts.workload);
    for condition in core {
        record.conditions.set(
            condition,
            record.observed_generation.unwrap_or(0),
            facts.now,
        );
    }
    let verdict = cluster.verdict(
        facts.policy,
        record
            .patroni
            .as_ref()
            .and_then(|patroni| patroni.switchover.as_deref()),
    );
    let others = [
        (condition::SERVICE, facts.service.clone()),
        (
            condition::RESTART_PENDING,
            Some(notices::restart_pending(workload)),
        ),
        (
            condition::MANIFEST_VALID,
            Some(notices::manifest_valid(&verdict)),
        ),
        (
            condition::SWITCHOVER,
            record.conditions.get(condition::SWITCHOVER).cloned(),
        ),
    ];
    for (kind, condition) in others {
        match condition {
            Some(condition) => record
                .conditions
                .set(condition, cluster.generation, facts.now),
            None => record.conditions.remove(kind),
        }
    }
    record.primary.clone_from(&workload.leader);
    record.ready_instances = Some(workload.ready_instances());
    record.progress.watched = true;
    let patroni = record.patroni.get_or_insert_default();
    if workload.state.system_identifier.is_some()
        && workload.state.system_identifier != patroni.system_identifier
    {
        patroni
            .system_identifier
            .clone_from(&workload.state.system_identifier);
        patroni.timeline = None;
    }
    // Annotations trail a promotion by a second or so.
    patroni.timeline = patroni.timeline.max(workload.timeline());
}

pub fn when_running(record: &Record, facts: &Facts<'_>) -> [Condition; 3] {
    if let Some(service) = facts
        .service
        .as_ref()
        .filter(|service| service.status != Truth::True)
    {
        let state = if service.status == Truth::False {
            Readiness::Stuck
        } else {
            Readiness::Underway
        };
        return readiness(state, &service.reason, &service.message);
    }
    match health(facts.cluster, facts.workload, &facts.policy.operator) {
        Err((reason, message)) => readiness(Readiness::Underway, reason, &message),
        Ok(_) if switchover::is_pending(facts.cluster, record) => {
            let progress = record
                .conditions
                .get(condition::SWITCHOVER)
                .map_or("", |condition| &condition.message);
            readiness(Readiness::Underway, SWITCHOVER_PENDING, progress)
        }
        Ok(_) if record.progress.inferred => {
            let message = "the operator wrote no status for this generation; its resync period has passed, and the workload matches the spec";
            readiness(Readiness::Ready, "InferredFromWorkload", message)
        }
        Ok((reason, message)) => readiness(Readiness::Ready, reason, &message),
    }
}

/// The operator's own words from its latest Event about this attempt. Events expire, so words once found stay.
fn failure_text(record: &Record, facts: &Facts<'_>) -> Option<String> {
    let clock_slack = SignedDuration::from_secs(2);
    let is_current = |failure: &&&Failure| {
        failure
            .cluster_uid
            .as_ref()
            .is_none_or(|uid| *uid == facts.cluster.uid)
            && record
                .progress
                .started_at
                .is_none_or(|start| start.duration_since(failure.time) <= clock_slack)
    };
    let latest = facts
        .failures
        .iter()
        .filter(is_current)
        .max_by_key(|failure| failure.time);
    let is_same_failure = |stalled: &&Condition| stalled.reason == facts.cluster.legacy().0;
    latest.map(|failure| failure.text.clone()).or_else(|| {
        Some(
            record
                .conditions
                .get(STALLED)
                .filter(is_same_failure)?
                .message
                .clone(),
        )
    })
}

#[cfg(test)]
mod tests;
