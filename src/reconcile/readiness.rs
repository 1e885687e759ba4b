//! Decides whether a cluster is ready from what runs, whatever its phase says.

use super::availability::{runs_as_standby, unusable_leader};
use super::facts::Facts;
use super::switchover::Request;
use super::{poolers, storage, version};
use crate::crd::spec_hash::spec_hash;
use crate::model::cluster::Cluster;
use crate::model::condition::Readiness::{Ready, Stalled, Underway};
use crate::model::condition::{Condition, ConditionType, Readiness, Truth};
use crate::model::managed::PATRONI_PORT;
use crate::model::reason::{Reason, Statement};
use crate::model::settings::OperatorSettings;
use crate::model::spec::Spec;
use crate::model::status_fields::StatusFields;
use crate::observe::{Inspection, Instance, Workload};
use crate::render::zalando::instances::instances;
use crate::text::{listed, printable};

/// The readiness of a cluster on which the operator, or managed mode, has finished its work.
/// `service` is the condition `ServiceReady`, if there is one.
pub fn of_finished_cluster(
    status_fields: &StatusFields,
    service: Option<&Condition>,
    facts: Facts<'_>,
) -> Readiness {
    let (cluster, workload, settings) = (facts.cluster, facts.workload, &facts.policy.operator);
    match service {
        Some(service) if service.status == Truth::False => return Stalled(service.statement()),
        Some(service) if service.status == Truth::Unknown => return Underway(service.statement()),
        _ => {}
    }
    let mut statement = match of_instances(cluster, workload, settings) {
        Ready(statement) => statement,
        // A recent Patroni fails the probe of a replica that does not stream.
        Underway(statement) if statement.reason == Reason::InstancesNotReady => {
            return replicas_not_streaming(facts).unwrap_or(Underway(statement));
        }
        unready => return unready,
    };
    if Request::of(cluster).is_pending(status_fields) {
        let switchover = status_fields
            .conditions
            .get(ConditionType::SwitchoverSuccessful);
        let progress = switchover.map_or("", |condition| &condition.message);
        return Underway(Reason::SwitchoverPending.with(progress));
    }
    if status_fields.progress.inferred {
        statement = Reason::InferredFromWorkload.with(
            "the operator wrote no status for this generation, and the workload matches the spec",
        );
    }
    if facts.instances() == 0 {
        return Ready(statement);
    }
    let running = workload.running_version(status_fields);
    unusable_leader(&cluster.spec, workload)
        .map(Underway)
        .or_else(|| roll_pending(workload))
        .or_else(|| version::mismatch(cluster, running?, settings, facts.now))
        .or_else(|| restart_pending(&cluster.spec, workload))
        .or_else(|| replicas_not_streaming(facts))
        .or_else(|| of_contents(status_fields, facts).map(Underway))
        .unwrap_or_else(|| {
            let clauses = reservation(&cluster.spec, workload, running);
            statement
                .message
                .extend(clauses.into_iter().chain(unchecked(facts)));
            Ready(statement)
        })
}

/// What is amiss in and around a cluster whose instances are well.
fn of_contents(status_fields: &StatusFields, facts: Facts<'_>) -> Option<Statement> {
    let is_known = is_database_known(status_fields, facts);
    let gaps = facts.workload.database.gaps.as_ref().filter(|_| is_known);
    gaps.map(|gaps| Reason::NotInEffect.with(gaps))
        .or_else(|| poolers::not_ready(facts, is_known))
        .or_else(|| storage::not_grown(facts))
        .or_else(|| {
            let message = "the instances are ready; pgwarden has yet to look inside the database";
            (!is_known).then(|| Reason::Verifying.with(message))
        })
}

/// Whether what was last found in the database may be gone by. While a new look is awaited, no
/// cluster becomes Ready on the strength of an old one, and none stops being Ready for want of it.
fn is_database_known(status_fields: &StatusFields, facts: Facts<'_>) -> bool {
    let (found, conditions) = (&facts.workload.database, &status_fields.conditions);
    if !matches!(facts.workload.inspection, Inspection::Awaited) {
        return true;
    }
    let was_ready = conditions.is_true(ConditionType::Ready);
    let was_told = [Reason::NotInEffect, Reason::PoolerNotReady]
        .into_iter()
        .any(|reason| conditions.has_reason(ConditionType::Ready, reason));
    found.spec_hash.as_ref().map_or(was_ready, |hash| {
        *hash == spec_hash(&facts.cluster.stored_spec) && (was_ready || was_told)
    })
}

/// A clause for each part of `of_contents` that could not be seen.
fn unchecked(facts: Facts<'_>) -> impl Iterator<Item = String> {
    let found = &facts.workload.database;
    let clauses = [
        (found.obstacle.as_ref()).map(|why| format!("; the database was not checked: {why}")),
        (found.unseen.as_ref()).map(|what| format!("; pgwarden cannot read {what}")),
        poolers::are_unseen(facts).then(|| "; the pooler's Deployment cannot be read".to_owned()),
    ];
    clauses.into_iter().flatten()
}

fn roll_pending(workload: &Workload) -> Option<Readiness> {
    let marked = workload.instances.iter().filter(|(_, pod)| pod.awaits_roll);
    let pods = listed(marked.map(|(pod, _)| pod))?;
    Some(Underway(Reason::RollPending.with(format!(
        "the operator has yet to replace {pods}, so the change has not taken effect there; if it \
         has put that off until its next sync, its log has the cause"
    ))))
}

/// Only the manifest's own parameters count, and only where the manifest's value is not the one in
/// force. The condition RestartPending tells of the others.
fn restart_pending(spec: &Spec, workload: &Workload) -> Option<Readiness> {
    let is_unmet = |name: &str, in_force: &str| {
        let mut parameters = spec.postgresql.parameters.iter();
        parameters.any(|(asked, value)| asked.eq_ignore_ascii_case(name) && value != in_force)
    };
    workload.instances.iter().find_map(|(pod, instance)| {
        let pending = instance.member.as_ref()?.pending_parameters.iter();
        let unmet = pending.filter(|(name, (old, _))| is_unmet(name, old));
        let names = listed(unmet.map(|(name, _)| printable(name, 63)))?;
        Some(Underway(Reason::RestartPending.with(format!(
            "PostgreSQL in {pod} must restart to apply {names}"
        ))))
    })
}

/// The lag is left out of the message, since it changes by itself.
fn replicas_not_streaming(facts: Facts<'_>) -> Option<Readiness> {
    let cut_off = facts.workload.instances.iter().filter(|(pod, instance)| {
        instance.live_member().is_some_and(|own| own.is_cut_off())
            && facts.grace_periods.has_long_not_streamed(pod, facts.now)
    });
    let pods = listed(cut_off.map(|(pod, _)| pod))?;
    Some(Underway(Reason::ReplicaNotStreaming.with(format!(
        "no WAL is streamed to {pods}; the log there has the cause"
    ))))
}

/// What a ready cluster's message must add: what could not be checked, or was let pass.
fn reservation(spec: &Spec, workload: &Workload, running: Option<u32>) -> Option<String> {
    let silent = format!("Patroni has not answered on port {PATRONI_PORT}");
    match (listed(workload.unheard()), running) {
        (Some(pods), _) => Some(format!(
            "; {silent} in {pods}, so the role label stands in, and version, restarts, \
             replication and pause were not checked there"
        )),
        (None, None) => Some(format!("; {silent}, so the version was not checked")),
        (None, Some(running)) => (running != spec.postgresql.major()).then(|| {
            format!(
                "; PostgreSQL {running} runs, to which the operator may have upgraded by itself"
            )
        }),
    }
}

/// Whether every instance is up, and one of them leads.
pub fn of_instances(
    cluster: &Cluster,
    workload: &Workload,
    settings: &OperatorSettings,
) -> Readiness {
    let asked = instances(cluster, settings);
    if asked == 0 {
        return of_stopped_cluster(workload);
    }
    for (pod, instance) in &workload.instances {
        if let Some(cause) = instance.unschedulable() {
            let cause = cause.trim_end_matches(['.', ' ']);
            let message = format!("the Pod {pod} cannot be scheduled: {cause}");
            return Underway(Reason::PodUnschedulable.with(message));
        }
    }
    let (wanted, ready) = (asked.max(workload.replicas()), workload.ready_instances());
    let count = format!("{ready} of {wanted} instances are ready");
    let is_anything_up = workload
        .instances
        .values()
        .any(|instance| instance.address.is_some() || instance.is_pod_ready);
    let is_leader_ready = workload.leading_instance().is_some_and(Instance::is_ready);
    let unready = workload
        .instances
        .iter()
        .find(|(_, instance)| !instance.is_ready());
    let name = &cluster.key.name;
    match (&workload.leader, unready) {
        (None, _) if is_anything_up => Underway(Reason::NoLeader.with(format!(
            "no instance holds Patroni's leader lock ({count}); see the logs of the Pods"
        ))),
        (_, Some((pod, instance))) if ready < wanted || !is_leader_ready => {
            let message = format!("{count}; the Pod {pod} {}", instance.why_unready());
            Underway(Reason::InstancesNotReady.with(message))
        }
        (Some(leader), _) if ready >= wanted && runs_as_standby(&cluster.spec, workload) => {
            Ready(Reason::Standby.with(format!(
                "{count}; this standby cluster is read-only, and {leader} leads it"
            )))
        }
        (Some(leader), _) if ready >= wanted => {
            Ready(Reason::Running.with(format!("{count}, and {leader} is the primary")))
        }
        _ if workload.stateful_set.is_none() => {
            let message = format!("{count}; the StatefulSet {name} does not exist");
            Underway(Reason::InstancesMissing.with(message))
        }
        _ => Underway(Reason::InstancesMissing.with(format!(
            "{count}, and the other Pods do not exist; see the Events of the StatefulSet {name}"
        ))),
    }
}

fn of_stopped_cluster(workload: &Workload) -> Readiness {
    match workload.instances.keys().next() {
        None => Ready(
            Reason::ScaledToZero
                .with("numberOfInstances is 0, so nothing runs and no connection is accepted"),
        ),
        Some(pod) => Underway(Reason::ScalingDown.with(format!(
            "numberOfInstances is 0, and the Pod {pod} is still there"
        ))),
    }
}
