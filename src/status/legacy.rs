//! The conditions that say the same as the operator's one-word phase, and the way back from them.

use jiff::Timestamp;

use crate::model::cluster::Cluster;
use crate::model::condition::Truth::{False, True, Unknown};
use crate::model::condition::{Condition, ConditionType, Conditions, Readiness};
use crate::model::phase::Phase;
use crate::model::reason::Reason;
use crate::model::status_fields::StatusFields;

/// An unknown phase is stored behind this text and read back from there, so it cannot change.
const UNKNOWN_PREFIX: &str = "the operator reports a status that pgwarden does not know: ";

/// How many bytes of an unknown phase go into a message. Four conditions repeat it.
const MAX_QUOTED_PHASE: usize = 256;

fn quoted_part(word: &str) -> &str {
    &word[..word.floor_char_boundary(MAX_QUOTED_PHASE)]
}

fn meaning(phase: &Phase) -> String {
    match phase {
        Phase::Pending => "the operator has not picked up this cluster yet",
        Phase::Creating => "the operator is creating the cluster",
        Phase::Updating => "the operator is updating the cluster",
        Phase::Running => "the operator finished without reporting a failure",
        Phase::CreateFailed => "the operator could not create the cluster; its log has the cause",
        Phase::UpdateFailed => "the operator could not update the cluster; its log has the cause",
        Phase::SyncFailed => {
            "the operator could not bring the cluster in line with its manifest; \
            its log has the cause"
        }
        Phase::Invalid => "the operator cannot use this manifest; its log has the cause",
        Phase::Unknown(word) => return format!("{UNKNOWN_PREFIX}{}", quoted_part(word)),
    }
    .to_owned()
}

/// The four core conditions for a phase, without time or generation.
pub fn core_conditions(phase: &Phase) -> [Condition; 4] {
    let truths = match phase {
        Phase::Pending => [Unknown, True, False, Unknown],
        Phase::Creating | Phase::Updating => [False, True, False, Unknown],
        Phase::Running => [True, False, False, True],
        Phase::CreateFailed | Phase::UpdateFailed | Phase::SyncFailed | Phase::Invalid => {
            [False, False, True, False]
        }
        Phase::Unknown(_) => [Unknown, False, False, Unknown],
    };
    let statement = Reason::from(phase).with(meaning(phase));
    std::array::from_fn(|index| {
        Condition::new(
            ConditionType::CORE[index].clone(),
            truths[index],
            statement.clone(),
        )
    })
}

/// The four core conditions where more is known than the phase. Only `ReconciliationSuccessful`
/// still follows the phase, and `readiness` decides the other three.
pub fn refined_conditions(phase: &Phase, readiness: &Readiness) -> [Condition; 4] {
    let [ready, reconciling, stalled] = readiness.conditions();
    let [.., successful] = core_conditions(phase);
    [ready, reconciling, stalled, successful]
}

/// The phase that the reason of `ReconciliationSuccessful` names, if it names one.
fn named_phase(conditions: &Conditions) -> Option<Phase> {
    let condition = conditions.get(ConditionType::ReconciliationSuccessful)?;
    match &condition.reason {
        Reason::Pending => Some(Phase::Pending),
        Reason::UnknownStatus => Some(condition.message.strip_prefix(UNKNOWN_PREFIX)?.into()),
        reason => match Phase::from(reason.as_ref()) {
            Phase::Pending | Phase::Unknown(_) => None,
            phase => Some(phase),
        },
    }
}

/// The phase for conditions that were written without one.
pub fn implied_phase(conditions: &Conditions) -> Phase {
    if let Some(phase) = named_phase(conditions) {
        phase
    } else if conditions.is_true(ConditionType::Stalled) {
        Phase::SyncFailed
    } else if conditions.is_true(ConditionType::Reconciling) {
        Phase::Updating
    } else if conditions.is_true(ConditionType::Ready) {
        Phase::Running
    } else {
        Phase::Pending
    }
}

/// Whether `conditions` can stand beside `phase` without contradicting it.
pub fn agree(conditions: &Conditions, phase: &Phase) -> bool {
    if let Some(named) = named_phase(conditions) {
        return named == *phase || named.as_ref() == quoted_part(phase.as_ref());
    }
    // Conditions from another writer name no phase. They stand unless they claim too much or too
    // little.
    let claims_unknown = conditions
        .get(ConditionType::ReconciliationSuccessful)
        .is_some_and(|condition| condition.reason == Reason::UnknownStatus);
    conditions.get(ConditionType::Ready).is_some()
        && (!conditions.is_true(ConditionType::Ready) || *phase == Phase::Running)
        && (!claims_unknown || matches!(phase, Phase::Unknown(_)))
}

/// Sets the core conditions to what a reader of v2beta1 sees, so that their times carry on from
/// there.
pub fn align_with_phase(
    status_fields: &mut StatusFields,
    phase: &Phase,
    generation: i64,
    created: Timestamp,
) {
    if !agree(&status_fields.conditions, phase) {
        let generation = status_fields.observed_generation.unwrap_or(generation);
        for condition in core_conditions(phase) {
            status_fields.conditions.set(condition, generation, created);
        }
    }
}

/// Whether the stored status says `Ready=True` of the cluster's current generation.
pub fn is_reported_ready(cluster: &Cluster) -> bool {
    let status_fields = &cluster.status_fields;
    status_fields.observed_generation == Some(cluster.generation)
        && agree(&status_fields.conditions, &cluster.phase)
        && status_fields.conditions.is_true(ConditionType::Ready)
}
