//! Brings the record of a cluster that the operator runs up to date.

use std::time::Duration;

use jiff::SignedDuration;

use super::generation::{self, Answer, Wait};
use crate::model::cluster::Cluster;
use crate::model::condition::{Condition, ConditionType, Readiness, to_seconds};
use crate::model::phase::Phase;
use crate::model::reason::Reason;
use crate::model::record::{Record, Unanswered};
use crate::observe::Failure;
use crate::reconcile::readiness;
use crate::reconcile::record::{Facts, completed};
use crate::reconcile::settings::Patience;
use crate::status::legacy::{core_conditions, refined_conditions};
use crate::status::spec_hash::spec_hash;

/// How far the operator's clock may be behind that of the replica that saw its work begin.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_secs(2);

/// The facts that matter only beside the operator.
pub struct OperatorFacts<'a> {
    pub failures: &'a [Failure],
    /// The condition `ServiceReady`, if there is to be one.
    pub service: Option<&'a Condition>,
    /// The wait that the last assessment gave.
    pub wait: Option<Wait>,
    pub patience: Patience,
}

pub struct Assessment {
    pub record: Record,
    pub wait: Option<Wait>,
    /// False while the operator is writing the status, or is about to.
    pub is_operator_at_rest: bool,
    pub look_again_in: Option<Duration>,
}

pub fn assess(mut record: Record, operator: &OperatorFacts<'_>, facts: Facts<'_>) -> Assessment {
    let cluster = facts.cluster;
    if cluster.phase.is_in_progress() {
        return Assessment {
            record,
            wait: operator.wait,
            is_operator_at_rest: false,
            look_again_in: None,
        };
    }
    let (core, wait, look_again_in) =
        match generation::answer(&record, operator.wait, operator.patience, facts) {
            Answer::Due { wait, time_left } => {
                return Assessment {
                    record,
                    wait: Some(wait),
                    is_operator_at_rest: false,
                    look_again_in: Some(time_left),
                };
            }
            Answer::Overdue { wait, until_resync } => {
                let Unanswered { generation, since } = wait.unanswered;
                record.progress.unanswered = Some(Unanswered {
                    generation,
                    since: to_seconds(since),
                });
                let waiting = Readiness::Underway(Reason::WaitingForOperator.with(format!(
                    "the operator has written no status for generation {generation}; \
                     check that it is running"
                )));
                (
                    refined_conditions(&cluster.phase, &waiting),
                    Some(wait),
                    until_resync,
                )
            }
            answer @ (Answer::Given | Answer::Inferred) => {
                if matches!(answer, Answer::Inferred) {
                    record.progress.inferred = true;
                    record.progress.spec_hash = Some(spec_hash(&cluster.stored_spec));
                }
                record.observed_generation = Some(cluster.generation);
                record.progress.unanswered = None;
                (conditions_of_answer(&record, operator, facts), None, None)
            }
        };
    let record = completed(record, core, operator.service.cloned(), facts);
    Assessment {
        record,
        wait,
        is_operator_at_rest: true,
        look_again_in,
    }
}

/// The four core conditions, where the phase is about the current generation.
fn conditions_of_answer(
    record: &Record,
    operator: &OperatorFacts<'_>,
    facts: Facts<'_>,
) -> [Condition; 4] {
    let Facts {
        cluster,
        workload,
        policy,
        ..
    } = facts;
    if cluster.phase == Phase::Running {
        let readiness = readiness::of_finished_cluster(
            cluster,
            workload,
            record,
            operator.service,
            &policy.operator,
        );
        return refined_conditions(&cluster.phase, &readiness);
    }
    let mut core = core_conditions(&cluster.phase);
    if cluster.phase.is_failed()
        && let Some(cause) = cause_of_failure(cluster, record, operator.failures)
    {
        for condition in &mut core {
            cause.clone_into(&mut condition.message);
        }
    }
    core
}

/// The operator's own words, from its latest Event about this attempt. Events expire, so words that
/// were once found are kept.
fn cause_of_failure<'a>(
    cluster: &Cluster,
    record: &'a Record,
    failures: &'a [Failure],
) -> Option<&'a str> {
    let started_at = record.progress.started_at;
    let is_current = |failure: &&Failure| {
        failure
            .cluster_uid
            .as_ref()
            .is_none_or(|uid| *uid == cluster.uid)
            && started_at.is_none_or(|start| start.duration_since(failure.time) <= CLOCK_SLACK)
    };
    if let Some(latest) = failures
        .iter()
        .filter(is_current)
        .max_by_key(|failure| failure.time)
    {
        return Some(&latest.text);
    }
    let stalled = record.conditions.get(ConditionType::Stalled)?;
    (stalled.reason == Reason::from(&cluster.phase)).then_some(&stalled.message)
}
