//! Amends a status write by the operator, so that it keeps pgwarden's fields and says which
//! generation it is about.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::legacy::{align_with_phase, core_conditions, refined_conditions};
use crate::crd::spec_hash::spec_hash;
use crate::crd::zalando::OUR_SPEC_FIELDS;
use crate::model::condition::{Conditions, Readiness, to_seconds};
use crate::model::metadata::TRIGGER_ANNOTATION;
use crate::model::phase::{PHASE_KEY, Phase};
use crate::model::reason::Reason;
use crate::model::spec::Spec;
use crate::model::status_fields::{CONDITIONS, OBSERVED_GENERATION, StatusFields};

/// The parts of a v1 object that matter here.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Resource {
    pub metadata: Metadata,
    pub spec: Value,
    pub status: Value,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub generation: Option<i64>,
    pub resource_version: Option<String>,
    pub creation_timestamp: Option<Timestamp>,
    pub annotations: Value,
}

#[derive(Debug)]
pub struct Amended {
    pub status: Value,
    /// If set, this replaces the writer's stale resourceVersion, so that its write does not
    /// conflict.
    pub resource_version: Option<String>,
}

pub fn amend(
    stored: &Resource,
    written: &Resource,
    has_reconciler: bool,
    now: Timestamp,
) -> Amended {
    let (before, after) = (
        Phase::of_status(&stored.status),
        Phase::of_status(&written.status),
    );
    let current = stored.metadata.generation.unwrap_or(0);
    let requested = written.metadata.generation.unwrap_or(current);
    let mut status_fields = StatusFields::read(&stored.status);
    let resource_version = stored.metadata.resource_version.clone().filter(|version| {
        let is_stale = written
            .metadata
            .resource_version
            .as_ref()
            .is_some_and(|held| held != version);
        // Only the operator is helped. Any other writer with a stale status would put an old phase
        // back.
        let is_the_operator = written.status.is_object() && beside_the_phase(written).count() == 0;
        is_stale
            && is_the_operator
            && (requested == current || only_our_fields_changed(stored, written, &status_fields))
    });
    let recorded = status_fields
        .generation_up_to(current)
        .filter(|generation| *generation > 0);
    align_with_phase(
        &mut status_fields,
        &before,
        current,
        stored.metadata.creation_timestamp.unwrap_or(now),
    );
    if let Ok(Conditions(theirs)) = Conditions::deserialize(&written.status[CONDITIONS]) {
        status_fields
            .conditions
            .0
            .retain(|condition| condition.is_ours());
        status_fields
            .conditions
            .0
            .extend(theirs.into_iter().filter(|condition| !condition.is_ours()));
    }

    let is_another_writer = before == after && sets_more_than_the_phase(stored, written);
    let begins_work = !is_another_writer
        && (after.is_in_progress() || (after.is_failed() && !before.is_in_progress()));
    let generation = match recorded {
        Some(recorded) if !begins_work => recorded,
        None if after == Phase::Pending => 0,
        _ => requested,
    };
    if begins_work || recorded.is_none() {
        let has_seen_this_spec = generation == current || resource_version.is_some();
        let hash = has_seen_this_spec.then(|| spec_hash(&stored.spec));
        let earlier = std::mem::replace(&mut status_fields.progress.spec_hash, hash);
        if before == Phase::Running
            && earlier.is_some()
            && earlier != status_fields.progress.spec_hash
        {
            status_fields.progress.earlier_spec_hash = earlier;
        }
        status_fields.progress.had_our_fields = has_our_fields(stored);
        status_fields.progress.unanswered = None;
        status_fields.progress.inferred = false;
    }
    // If the same phase is repeated for the same generation, the reconciler's conditions stay.
    if before != after || Some(generation) != recorded {
        if begins_work {
            status_fields.progress.started_at = Some(to_seconds(now));
        }
        let is_to_be_verified = || {
            needs_verifying(stored, &status_fields) || (has_reconciler && may_fail_quietly(stored))
        };
        let conditions = if after == Phase::Running && is_to_be_verified() {
            let message = "the operator has finished; pgwarden's reconciler has yet to confirm \
                           the instances, the database, spec.service and any switchover";
            refined_conditions(
                &after,
                &Readiness::Underway(Reason::Verifying.with(message)),
            )
        } else {
            core_conditions(&after)
        };
        for condition in conditions {
            status_fields.conditions.set(condition, generation, now);
        }
    }
    status_fields.observed_generation = Some(generation);
    Amended {
        status: status_fields.written_over(&written.status),
        resource_version,
    }
}

/// The other fields of a status, without the default that the API server has put in.
fn beside_the_phase(resource: &Resource) -> impl Iterator<Item = (&String, &Value)> {
    let fields = resource.status.as_object().into_iter().flatten();
    fields.filter(|(key, value)| *key != PHASE_KEY && (*key != OBSERVED_GENERATION || **value != 0))
}

/// The operator writes nothing but the phase, so a write that sets more comes from someone else,
/// and says nothing of a generation.
fn sets_more_than_the_phase(stored: &Resource, written: &Resource) -> bool {
    beside_the_phase(written).any(|(key, value)| stored.status[key] != *value)
}

fn has_our_fields(resource: &Resource) -> bool {
    OUR_SPEC_FIELDS
        .iter()
        .any(|field| resource.spec.pointer(field).is_some())
}

/// Whether the writer has missed only changes to pgwarden's own fields. The operator cannot see
/// those, so after a conflict it would never come back to finish its work.
fn only_our_fields_changed(
    stored: &Resource,
    written: &Resource,
    status_fields: &StatusFields,
) -> bool {
    let stored_hash = Some(spec_hash(&stored.spec));
    let answers_the_record = status_fields.observed_generation == written.metadata.generation
        && status_fields.progress.spec_hash == stored_hash;
    (has_our_fields(stored) || status_fields.progress.had_our_fields)
        && !has_our_fields(written)
        && (answers_the_record || Some(spec_hash(&written.spec)) == stored_hash)
}

/// Whether the reconciler must confirm the phase `Running` before the cluster is Ready. After a
/// first create it need not, since the operator has waited for the Pods.
fn needs_verifying(stored: &Resource, status_fields: &StatusFields) -> bool {
    let (spec, _) = Spec::read(&stored.spec);
    let section = spec.patroni.switchover.unwrap_or_default();
    let annotated = stored.metadata.annotations[TRIGGER_ANNOTATION].as_str();
    let mut triggers = section.trigger.as_deref().into_iter().chain(annotated);
    let has_new_trigger = status_fields.patroni.as_ref().is_some_and(|patroni| {
        triggers.any(|trigger| !trigger.is_empty() && !patroni.has_handled(trigger))
    });
    status_fields.progress.watched
        || status_fields
            .ready_instances
            .is_some_and(|ready| ready < spec.number_of_instances)
        || spec.service.is_some()
        || (has_new_trigger && section.enabled)
}

/// Whether the manifest declares something that the operator can fail to make, and still say
/// `Running` after a create.
fn may_fail_quietly(stored: &Resource) -> bool {
    const FIELDS: [&str; 9] = [
        "/users",
        "/databases",
        "/preparedDatabases",
        "/streams",
        "/patroni/slots",
        "/postgresql/parameters",
        "/connectionPooler",
        "/enableConnectionPooler",
        "/enableReplicaConnectionPooler",
    ];
    let mut values = FIELDS.iter().filter_map(|field| stored.spec.pointer(field));
    values.any(|value| !value.is_null() && *value != false)
}

#[cfg(test)]
mod tests;
