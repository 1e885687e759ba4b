//! What a status write that is not ours becomes: the operator's word, with our record around it.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::condition::{Conditions, Readiness, readiness, to_seconds};
use super::legacy;
use super::legacy::{Legacy, Phase};
use super::record::{CONDITIONS, Record};
use super::spec_hash::spec_hash;
use crate::crd::zalando::OUR_SPEC_FIELDS;
use crate::model::metadata::TRIGGER_ANNOTATION;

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
    /// Replaces the writer's stale one.
    pub resource_version: Option<String>,
}

pub fn amend(stored: &Resource, written: &Resource, now: Timestamp) -> Amended {
    let (before, after) = (
        Legacy::of_status(&stored.status),
        Legacy::of_status(&written.status),
    );
    let current = stored.metadata.generation.unwrap_or(0);
    let requested = written.metadata.generation.unwrap_or(current);
    let mut record = Record::read(&stored.status);
    let resource_version = stored.metadata.resource_version.clone().filter(|version| {
        let is_stale = written
            .metadata
            .resource_version
            .as_ref()
            .is_some_and(|held| held != version);
        // Anyone else who holds a stale status would put an old word back with it.
        let is_the_operator = written
            .status
            .as_object()
            .is_some_and(|status| status.keys().all(|key| key == legacy::KEY));
        is_stale
            && is_the_operator
            && (requested == current || only_our_fields_changed(stored, written, &record))
    });
    let recorded = record
        .generation_up_to(current)
        .filter(|generation| *generation > 0);
    record.align_with(
        &before,
        current,
        stored.metadata.creation_timestamp.unwrap_or(now),
    );
    if let Ok(Conditions(theirs)) = Conditions::deserialize(&written.status[CONDITIONS]) {
        record.conditions.0.retain(|condition| condition.is_ours());
        record
            .conditions
            .0
            .extend(theirs.into_iter().filter(|condition| !condition.is_ours()));
    }

    let begins_work = match after.phase() {
        _ if before == after && sets_more_than_the_word(stored, written) => false,
        Phase::InProgress => true,
        Phase::Failed => before.phase() != Phase::InProgress,
        Phase::Pending | Phase::Running | Phase::Unknown => false,
    };
    let generation = match recorded {
        Some(recorded) if !begins_work => recorded,
        None if after.phase() == Phase::Pending => 0,
        _ => requested,
    };
    if begins_work || recorded.is_none() {
        let has_seen_this_spec = generation == current || resource_version.is_some();
        record.progress.spec_hash = has_seen_this_spec.then(|| spec_hash(&stored.spec));
        record.progress.had_our_fields = has_our_fields(stored);
        record.progress.unanswered = None;
        record.progress.inferred = false;
    }
    // A repeated word about the same generation is no news, and the reconciler's findings stand.
    if before != after || Some(generation) != recorded {
        if begins_work {
            record.progress.started_at = Some(to_seconds(now));
        }
        let mut conditions = after.conditions();
        if after.phase() == Phase::Running && needs_a_look(stored, &record) {
            let message = "the operator has finished; pgwarden's reconciler has yet to confirm the instances and its own duties";
            conditions[..3].clone_from_slice(&readiness(Readiness::Underway, "Verifying", message));
        }
        for condition in conditions {
            record.conditions.set(condition, generation, now);
        }
    }
    record.observed_generation = Some(generation);
    Amended {
        status: record.written_over(&written.status),
        resource_version,
    }
}

/// The operator writes nothing but its word, so such a write comes from someone else and answers no generation.
fn sets_more_than_the_word(stored: &Resource, written: &Resource) -> bool {
    let mut fields = written.status.as_object().into_iter().flatten();
    fields.any(|(key, value)| key != legacy::KEY && stored.status[key] != *value)
}

fn has_our_fields(resource: &Resource) -> bool {
    OUR_SPEC_FIELDS
        .iter()
        .any(|field| resource.spec.pointer(field).is_some())
}

/// The operator cannot see such a change, so after a conflict it would never come back to finish its work.
fn only_our_fields_changed(stored: &Resource, written: &Resource, record: &Record) -> bool {
    let stored_hash = Some(spec_hash(&stored.spec));
    let answers_the_record = record.observed_generation == written.metadata.generation
        && record.progress.spec_hash == stored_hash;
    (has_our_fields(stored) || record.progress.had_our_fields)
        && !has_our_fields(written)
        && (answers_the_record || Some(spec_hash(&written.spec)) == stored_hash)
}

/// Whether `Running` leaves part of the promise open. After a first create it does not: the operator
/// has waited for the Pods.
fn needs_a_look(stored: &Resource, record: &Record) -> bool {
    let wanted = stored.spec["numberOfInstances"].as_i64().unwrap_or(0);
    let trigger = stored.metadata.annotations[TRIGGER_ANNOTATION]
        .as_str()
        .filter(|trigger| !trigger.is_empty());
    let trigger_is_new = trigger
        .zip(record.patroni.as_ref())
        .is_some_and(|(trigger, patroni)| !patroni.has_handled(trigger));
    record.progress.watched
        || record.ready_instances.is_some_and(|ready| ready < wanted)
        || stored.spec["service"].is_object()
        || (trigger_is_new && stored.spec["patroni"]["switchover"]["enabled"] == true)
}

#[cfg(test)]
mod tests;
