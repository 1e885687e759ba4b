//! Brings the status of a cluster that the operator runs up to date.

use std::time::Duration;

use jiff::SignedDuration;

use super::evidence::Evidence;
use super::generation::{self, Answer, Wait};
use crate::crd::spec_hash::spec_hash;
use crate::model::cluster::Cluster;
use crate::model::condition::{Condition, ConditionType, Readiness, to_seconds};
use crate::model::phase::Phase;
use crate::model::reason::Reason;
use crate::model::status_fields::{StatusFields, Unanswered};
use crate::observe::Failure;
use crate::reconcile::binding::users_to_record;
use crate::reconcile::cause;
use crate::reconcile::facts::Facts;
use crate::reconcile::readiness;
use crate::reconcile::settings::Patience;
use crate::reconcile::status_fields::{completed, with_availability};
use crate::status::legacy::{core_conditions, refined_conditions};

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
    /// What the children and the database show of an unanswered generation.
    pub evidence: Evidence,
}

pub struct Assessment {
    pub status_fields: StatusFields,
    pub wait: Option<Wait>,
    /// False while the operator is writing the status, or is about to.
    pub is_operator_at_rest: bool,
    /// Available has changed, which is written whatever the operator is doing.
    pub is_urgent: bool,
    pub look_again_in: Option<Duration>,
}

/// While the operator is at work, the status changes only when Available does. If the status hook
/// is skipped, any write of ours costs the operator its final status.
fn while_operator_works(
    status_fields: StatusFields,
    wait: Option<Wait>,
    look_again_in: Option<Duration>,
    facts: Facts<'_>,
) -> Assessment {
    let current = with_availability(status_fields.clone(), facts);
    let is_urgent =
        match [&status_fields, &current].map(|it| it.conditions.holds(ConditionType::Available)) {
            // A status without a record is a sign of a skipped hook, so good news can wait.
            [None, Some(true)] => facts.cluster.status_fields.observed_generation.is_some(),
            [before, after] => before != after,
        };
    Assessment {
        status_fields: if is_urgent { current } else { status_fields },
        wait,
        is_operator_at_rest: false,
        is_urgent,
        look_again_in,
    }
}

pub fn assess(
    mut status_fields: StatusFields,
    operator: &OperatorFacts<'_>,
    facts: Facts<'_>,
) -> Assessment {
    let cluster = facts.cluster;
    if cluster.phase.is_in_progress() {
        return while_operator_works(status_fields, operator.wait, None, facts);
    }
    let (core, wait, look_again_in) = match generation::answer(
        &status_fields,
        operator.wait,
        (operator.patience, operator.evidence),
        facts,
    ) {
        Answer::Due { wait, time_left } => {
            return while_operator_works(status_fields, Some(wait), Some(time_left), facts);
        }
        Answer::Overdue { wait, until_resync } => {
            let Unanswered { generation, since } = wait.unanswered;
            status_fields.progress.unanswered = Some(Unanswered {
                generation,
                since: to_seconds(since),
            });
            let waiting = Readiness::Underway(Reason::WaitingForOperator.with(format!(
                "the operator has written no status for generation {generation}; check that \
                     it is running"
            )));
            (
                refined_conditions(&cluster.phase, &waiting),
                Some(wait),
                until_resync,
            )
        }
        answer @ (Answer::Given | Answer::Inferred) => {
            if matches!(answer, Answer::Inferred) {
                status_fields.progress.inferred = true;
                status_fields.progress.spec_hash = Some(spec_hash(&cluster.stored_spec));
            }
            status_fields.observed_generation = Some(cluster.generation);
            status_fields.progress.unanswered = None;
            if cluster.phase == Phase::Running && facts.instances() > 0 {
                status_fields.progress.users = users_to_record(cluster, &facts.policy.operator);
            }
            (
                conditions_of_answer(&status_fields, operator, facts),
                None,
                None,
            )
        }
    };
    let status_fields = completed(status_fields, core, operator.service.cloned(), facts);
    Assessment {
        status_fields,
        wait,
        is_operator_at_rest: true,
        is_urgent: false,
        look_again_in,
    }
}

/// The four core conditions, where the phase is about the current generation.
fn conditions_of_answer(
    status_fields: &StatusFields,
    operator: &OperatorFacts<'_>,
    facts: Facts<'_>,
) -> [Condition; 4] {
    let cluster = facts.cluster;
    if cluster.phase == Phase::Running {
        let readiness = readiness::of_finished_cluster(status_fields, operator.service, facts);
        return refined_conditions(&cluster.phase, &readiness);
    }
    let mut core = core_conditions(&cluster.phase);
    if cluster.phase.is_failed()
        && let Some(cause) = cause_of_failure(cluster, status_fields, operator.failures)
    {
        let cause = cause::with_field(cause, facts);
        for condition in &mut core {
            condition.message.clone_from(&cause);
        }
    }
    core
}

/// The operator's own words, from its latest Event about this attempt. Events expire, so words that
/// were once found are kept.
fn cause_of_failure<'a>(
    cluster: &Cluster,
    status_fields: &'a StatusFields,
    failures: &'a [Failure],
) -> Option<&'a str> {
    let started_at = status_fields.progress.started_at;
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
    let stalled = status_fields.conditions.get(ConditionType::Stalled)?;
    let own_words = stalled.message.split(cause::SEPARATOR).next();
    own_words.filter(|_| stalled.reason == Reason::from(&cluster.phase))
}
