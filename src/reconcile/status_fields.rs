//! The first and the last step of every pass over the status, in both modes.

use jiff::Timestamp;

use super::facts::Facts;
use super::{availability, cause, notices, poolers, switchover, upkeep};
use crate::crd::spec_hash::spec_hash;
use crate::model::cluster::Cluster;
use crate::model::condition::{Condition, ConditionType};
use crate::model::status_fields::{PatroniStatus, StatusFields};
use crate::observe::Workload;
use crate::status::legacy::align_with_phase;

/// The status from which a pass starts: the stored one, with what was erased put back from
/// `last_seen`. A cluster that is seen for the first time gets a baseline.
pub fn recovered(
    cluster: &Cluster,
    last_seen: Option<&StatusFields>,
    now: Timestamp,
) -> StatusFields {
    let mut status_fields = cluster.status_fields.clone();
    match last_seen {
        Some(last_seen) if status_fields.observed_generation.is_none() => {
            status_fields = last_seen.clone()
        }
        // The status hook has begun a new status over the erased one.
        Some(last_seen) if status_fields.patroni.is_none() => {
            status_fields.patroni.clone_from(&last_seen.patroni);
            status_fields.postgres_version = last_seen.postgres_version;
            status_fields
                .progress
                .users
                .clone_from(&last_seen.progress.users);
            let found = &last_seen.progress.database;
            status_fields.progress.database.clone_from(found);
            for kind in ConditionType::INFORMATIVE {
                if status_fields.conditions.get(kind.clone()).is_none() {
                    status_fields
                        .conditions
                        .0
                        .extend(last_seen.conditions.get(kind).cloned());
                }
            }
        }
        _ => {}
    }
    if matches!(
        status_fields.generation_up_to(cluster.generation),
        None | Some(0)
    ) {
        status_fields.observed_generation = Some(cluster.generation);
        status_fields.progress.spec_hash = None;
    }
    if status_fields.progress.spec_hash.is_none()
        && status_fields.observed_generation == Some(cluster.generation)
    {
        status_fields.progress.spec_hash = Some(spec_hash(&cluster.stored_spec));
    }
    align_with_phase(
        &mut status_fields,
        &cluster.phase,
        cluster.generation,
        cluster.created,
    );
    switchover::with_baseline(&switchover::Request::of(cluster), status_fields, now)
}

/// The status with the four `core` conditions, the informative ones, and what was observed.
/// `service` is the condition `ServiceReady`, if there is to be one.
pub fn completed(
    mut status_fields: StatusFields,
    mut core: [Condition; 4],
    service: Option<Condition>,
    facts: Facts<'_>,
) -> StatusFields {
    let Facts {
        cluster,
        workload,
        policy,
        now,
        ..
    } = facts;
    let observed_generation = status_fields.observed_generation.unwrap_or(0);
    cause::with_cause(&mut core, facts);
    for condition in core {
        status_fields
            .conditions
            .set(condition, observed_generation, now);
    }

    status_fields.postgres_version = workload.running_version(&status_fields);
    follow_timeline(status_fields.patroni.get_or_insert_default(), workload);
    let verdict = notices::judge_stored(cluster, &status_fields, policy);
    if service.is_none() {
        status_fields.conditions.remove(ConditionType::ServiceReady);
    }
    let informative = [
        service,
        Some(notices::restart_pending(workload)),
        Some(notices::manifest_valid(&verdict)),
        notices::paused(&status_fields, workload),
        status_fields
            .conditions
            .get(ConditionType::SwitchoverSuccessful)
            .cloned(),
    ];
    for condition in informative.into_iter().flatten() {
        status_fields
            .conditions
            .set(condition, cluster.generation, now);
    }
    status_fields
        .progress
        .database
        .clone_from(&workload.database);
    status_fields.progress.poolers = poolers::out_of_service(facts);
    upkeep::with_conditions(with_availability(status_fields, facts), facts)
}

/// The status with the condition Available, the primary and the count of ready instances as they
/// are now.
pub fn with_availability(mut status_fields: StatusFields, facts: Facts<'_>) -> StatusFields {
    if let Some(available) = availability::condition(&status_fields, facts) {
        let generation = facts.cluster.generation;
        status_fields
            .conditions
            .set(available, generation, facts.now);
    }
    status_fields.primary.clone_from(&facts.workload.leader);
    status_fields.ready_instances = Some(facts.workload.ready_instances());
    status_fields.progress.watched = true;
    status_fields
}

fn follow_timeline(patroni: &mut PatroniStatus, workload: &Workload) {
    let published = &workload.state.system_identifier;
    if published.is_some() && *published != patroni.system_identifier {
        patroni.system_identifier.clone_from(published);
        patroni.timeline = None;
    }
    // The timeline never goes down, because annotations trail a promotion by a second or so.
    patroni.timeline = patroni.timeline.max(workload.timeline());
}
