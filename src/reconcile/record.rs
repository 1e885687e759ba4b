//! The first and the last step of every pass over the record, in both modes.

use jiff::Timestamp;

use super::facts::Facts;
use super::{availability, notices, switchover};
use crate::crd::spec_hash::spec_hash;
use crate::model::cluster::Cluster;
use crate::model::condition::{Condition, ConditionType};
use crate::model::record::{PatroniRecord, Record};
use crate::observe::Workload;
use crate::status::legacy::align_with_phase;

/// The record from which a pass starts: the stored one, with what was erased put back from
/// `last_seen`. A cluster that is seen for the first time gets a baseline.
pub fn recovered(cluster: &Cluster, last_seen: Option<&Record>, now: Timestamp) -> Record {
    let mut record = cluster.record.clone();
    match last_seen {
        Some(last_seen) if record.observed_generation.is_none() => record = last_seen.clone(),
        // The status hook has begun a new record over the erased one.
        Some(last_seen) if record.patroni.is_none() => {
            record.patroni.clone_from(&last_seen.patroni);
            record.postgres_version = last_seen.postgres_version;
            record.progress.users.clone_from(&last_seen.progress.users);
            for kind in ConditionType::INFORMATIVE {
                if record.conditions.get(kind.clone()).is_none() {
                    record
                        .conditions
                        .0
                        .extend(last_seen.conditions.get(kind).cloned());
                }
            }
        }
        _ => {}
    }
    if matches!(record.generation_up_to(cluster.generation), None | Some(0)) {
        record.observed_generation = Some(cluster.generation);
        record.progress.spec_hash = None;
    }
    if record.progress.spec_hash.is_none() && record.observed_generation == Some(cluster.generation)
    {
        record.progress.spec_hash = Some(spec_hash(&cluster.stored_spec));
    }
    align_with_phase(
        &mut record,
        &cluster.phase,
        cluster.generation,
        cluster.created,
    );
    switchover::with_baseline(&switchover::Request::of(cluster), record, now)
}

/// The record with the four `core` conditions, the informative ones, and what was observed.
/// `service` is the condition `ServiceReady`, if there is to be one.
pub fn completed(
    mut record: Record,
    core: [Condition; 4],
    service: Option<Condition>,
    facts: Facts<'_>,
) -> Record {
    let Facts {
        cluster,
        workload,
        policy,
        now,
        ..
    } = facts;
    let observed_generation = record.observed_generation.unwrap_or(0);
    for condition in core {
        record.conditions.set(condition, observed_generation, now);
    }

    record.postgres_version = workload.running_version(&record);
    follow_timeline(record.patroni.get_or_insert_default(), workload);
    let verdict = notices::judge_stored(cluster, &record, policy);
    if service.is_none() {
        record.conditions.remove(ConditionType::ServiceReady);
    }
    let informative = [
        service,
        Some(notices::restart_pending(workload)),
        Some(notices::manifest_valid(&verdict)),
        notices::paused(&record, workload),
        record
            .conditions
            .get(ConditionType::SwitchoverSuccessful)
            .cloned(),
    ];
    for condition in informative.into_iter().flatten() {
        record.conditions.set(condition, cluster.generation, now);
    }
    with_availability(record, facts)
}

/// The record with the condition Available, the primary and the count of ready instances as they
/// are now.
pub fn with_availability(mut record: Record, facts: Facts<'_>) -> Record {
    if let Some(available) = availability::condition(&record, facts) {
        let generation = facts.cluster.generation;
        record.conditions.set(available, generation, facts.now);
    }
    record.primary.clone_from(&facts.workload.leader);
    record.ready_instances = Some(facts.workload.ready_instances());
    record.progress.watched = true;
    record
}

fn follow_timeline(patroni: &mut PatroniRecord, workload: &Workload) {
    let published = &workload.state.system_identifier;
    if published.is_some() && *published != patroni.system_identifier {
        patroni.system_identifier.clone_from(published);
        patroni.timeline = None;
    }
    // The timeline never goes down, because annotations trail a promotion by a second or so.
    patroni.timeline = patroni.timeline.max(workload.timeline());
}
