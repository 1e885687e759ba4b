//! The conditions of a cluster for someone who looks once, from outside. No reconciler need have
//! seen the cluster, and the one that has may since have stopped.

use jiff::Timestamp;

use super::cause::Cause;
use super::facts::Facts;
use super::grace_periods::GracePeriods;
use super::{availability, cause, notices, readiness, upkeep};
use crate::model::cluster::Cluster;
use crate::model::condition::{Condition, ConditionType, Conditions, Readiness};
use crate::model::reason::Reason;
use crate::observe::Workload;
use crate::rules::Policy;
use crate::status::legacy::align_with_phase;

/// Why the instances are not all up, if Kubernetes shows it.
pub fn current_cause(
    cluster: &Cluster,
    workload: &Workload,
    policy: &Policy,
    now: Timestamp,
) -> Option<Cause> {
    cause::of_instances(Facts {
        cluster,
        workload,
        grace_periods: &GracePeriods::default(),
        policy,
        now,
    })
}

/// The stored conditions, corrected by the `workload` if that could be seen. A condition that the
/// correction has changed has no time.
pub fn current_conditions(
    cluster: &Cluster,
    workload: Option<&Workload>,
    policy: &Policy,
    now: Timestamp,
) -> Conditions {
    let mut status_fields = cluster.status_fields.clone();
    align_with_phase(
        &mut status_fields,
        &cluster.phase,
        cluster.generation,
        cluster.created,
    );
    let generation = cluster.generation;
    let claims_ready = status_fields.conditions.is_true(ConditionType::Ready);
    let is_behind = status_fields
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
            && status_fields.progress.watched
            && claims_ready
        {
            cluster.spec.number_of_instances = set.replicas;
        }
        let facts = Facts {
            cluster: &cluster,
            workload,
            grace_periods: &GracePeriods::at_a_glance(workload, &status_fields),
            policy,
            now,
        };
        if claims_ready && !is_behind {
            found.extend(readiness::of_finished_cluster(&status_fields, None, facts).conditions());
        }
        found.extend(availability::condition(&status_fields, facts));
        found.push(notices::restart_pending(workload));
        found.extend(notices::paused(&status_fields, workload));
        // A user who may not list the Jobs learns more from the stored condition.
        let is_unlisted = |it: &Condition| {
            it.kind == ConditionType::LastBackupSucceeded && it.reason == Reason::NotChecked
        };
        let current = upkeep::conditions(&status_fields, facts).into_iter();
        found.extend(current.filter(|it| !is_unlisted(it)));
        if !claims_ready {
            cause::with_cause(&mut status_fields.conditions.0, facts);
        }
        cause::with_cause(&mut found, facts);
    }

    let mut conditions = status_fields.conditions;
    for mut condition in found {
        let stored = cluster.status_fields.conditions.get(condition.kind.clone());
        if let Some(same) = stored.filter(|stored| stored.status == condition.status) {
            condition.last_transition_time = same.last_transition_time.clone();
        }
        conditions.remove(condition.kind.clone());
        conditions.0.push(condition);
    }
    conditions
}

#[cfg(test)]
#[test]
fn in_an_outage_what_was_well_is_unknown_though_no_reconciler_has_said_so() {
    use crate::model::condition::Truth;

    let (mut cluster, now) = (crate::testing::example_cluster(""), Timestamp::UNIX_EPOCH);
    let (well, ill) = (
        ConditionType::StorageHealthy,
        ConditionType::ContinuousArchiving,
    );
    for (kind, truth, reason) in [
        (&well, Truth::True, Reason::EnoughSpace),
        (&ill, Truth::False, Reason::ArchivingFailed),
    ] {
        let condition = Condition::new(kind.clone(), truth, reason.with(""));
        cluster.status_fields.conditions.set(condition, 2, now);
    }
    let mut no_pods = Workload::default();
    no_pods.take_in_report(None, false, Some(&cluster.status_fields));
    let current = current_conditions(&cluster, Some(&no_pods), &Policy::default(), now);
    assert!(current.has_reason(well, Reason::NotChecked));
    assert!(current.has_reason(ill, Reason::ArchivingFailed));
}
