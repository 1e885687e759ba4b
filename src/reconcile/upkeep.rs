//! Puts together the conditions that tell of harm to come: drift, archiving, backups, storage and
//! the certificate.

use super::facts::Facts;
use super::{backups, storage};
use crate::model::condition::{Condition, ConditionType, Truth};
use crate::model::reason::Reason;
use crate::model::status_fields::StatusFields;
use crate::observe::Inspection;

/// Whether there has long been no primary to look at.
pub fn is_out_of_sight(facts: Facts<'_>) -> bool {
    let leader = facts.workload.leading_instance();
    !leader.is_some_and(|it| it.is_ready()) && facts.grace_periods.has_outage_lasted(facts.now)
}

/// Those of `ConditionType::UPKEEP` that apply. While a look at the servers is awaited, what the
/// last one has left on `status_fields` stays, but through an outage only an alarm does.
pub fn conditions(status_fields: &StatusFields, facts: Facts<'_>) -> Vec<Condition> {
    let of_servers = match &facts.workload.inspection {
        Inspection::Off => &[][..],
        Inspection::Awaited => &status_fields.conditions.0,
        Inspection::Done(report) => &report.conditions,
    };
    let from_servers = |kind: &ConditionType| {
        let found = of_servers.iter().find(|it| it.kind == *kind);
        let found =
            found.filter(|it| it.reason != Reason::ClaimTerminating && facts.instances() > 0)?;
        Some(match is_out_of_sight(facts) && !found.is_alarming() {
            true => {
                let statement = Reason::NotChecked.with("not checked: no primary is running");
                Condition::new(kind.clone(), Truth::Unknown, statement)
            }
            false => found.clone(),
        })
    };
    let decide = |kind: &ConditionType| match kind {
        ConditionType::LastBackupSucceeded => Some(backups::condition(facts)?.0),
        ConditionType::StorageHealthy => storage::terminating(facts).or_else(|| from_servers(kind)),
        _ => from_servers(kind),
    };
    ConditionType::UPKEEP.iter().filter_map(decide).collect()
}

pub fn with_conditions(mut status_fields: StatusFields, facts: Facts<'_>) -> StatusFields {
    let (current, stored) = (
        conditions(&status_fields, facts),
        &mut status_fields.conditions,
    );
    stored.0.retain(|old| {
        !ConditionType::UPKEEP.contains(&old.kind) || current.iter().any(|it| it.kind == old.kind)
    });
    for condition in current {
        // One that is kept from an earlier look is still about the generation of that look.
        let generation = condition.observed_generation;
        stored.set(
            condition,
            generation.unwrap_or(facts.cluster.generation),
            facts.now,
        );
    }
    status_fields
}
