//! The conditions of a cluster for someone who looks once, from outside. No reconciler need have
//! seen the cluster, and the one that has may since have stopped.

use jiff::Timestamp;

use super::facts::Facts;
use super::troubles::Troubles;
use super::{availability, notices, readiness};
use crate::model::cluster::Cluster;
use crate::model::condition::{Condition, ConditionType, Conditions, Readiness};
use crate::model::reason::Reason;
use crate::observe::Workload;
use crate::rules::Policy;
use crate::status::legacy::align_with_phase;

/// The stored conditions, corrected by the `workload` if that could be seen. A condition that the
/// correction has changed has no time.
pub fn conditions_at_a_glance(
    cluster: &Cluster,
    workload: Option<&Workload>,
    policy: &Policy,
    now: Timestamp,
) -> Conditions {
    let mut record = cluster.record.clone();
    align_with_phase(
        &mut record,
        &cluster.phase,
        cluster.generation,
        cluster.created,
    );
    let generation = cluster.generation;
    let claims_ready = record.conditions.is_true(ConditionType::Ready);
    let is_behind = record
        .observed_generation
        .is_some_and(|seen| seen < generation);
    let mut found: Vec<Condition> = Vec::new();
    if claims_ready && is_behind {
        let message = format!("no status has been written for generation {generation} yet");
        found.extend(Readiness::Underway(Reason::Pending.with(message)).conditions());
    }
    if let Some(workload) = workload {
        let mut cluster = cluster.clone();
        // The reconciler knows the operator's limits on instances, and has accepted this number.
        if let Some(set) = &workload.stateful_set
            && record.progress.watched
            && claims_ready
        {
            cluster.spec.number_of_instances = set.replicas;
        }
        let facts = Facts {
            cluster: &cluster,
            workload,
            troubles: &Troubles::at_a_glance(workload, &record),
            policy,
            now,
        };
        if claims_ready && !is_behind {
            found.extend(readiness::of_finished_cluster(&record, None, facts).conditions());
        }
        found.extend(availability::condition(&record, facts));
        found.push(notices::restart_pending(workload));
        found.extend(notices::paused(&record, workload));
    }

    let mut conditions = record.conditions;
    for mut condition in found {
        let stored = cluster.record.conditions.get(condition.kind.clone());
        if let Some(same) = stored.filter(|stored| stored.status == condition.status) {
            condition.last_transition_time = same.last_transition_time.clone();
        }
        conditions.remove(condition.kind.clone());
        conditions.0.push(condition);
    }
    conditions
}
