//! Decides whether a cluster is ready from what runs, whatever its phase says.

use super::switchover::Request;
use crate::model::cluster::Cluster;
use crate::model::condition::Readiness::{Ready, Stalled, Underway};
use crate::model::condition::{Condition, ConditionType, Readiness, Truth};
use crate::model::reason::Reason;
use crate::model::record::Record;
use crate::model::settings::OperatorSettings;
use crate::observe::{Instance, Workload};
use crate::text::printable;

/// The readiness of a cluster on which the operator, or managed mode, has finished its work.
/// `service` is the condition `ServiceReady`, if there is one.
pub fn of_finished_cluster(
    cluster: &Cluster,
    workload: &Workload,
    record: &Record,
    service: Option<&Condition>,
    settings: &OperatorSettings,
) -> Readiness {
    match service {
        Some(service) if service.status == Truth::False => return Stalled(service.statement()),
        Some(service) if service.status == Truth::Unknown => return Underway(service.statement()),
        _ => {}
    }
    match of_instances(cluster, workload, settings) {
        Ready(_) if Request::of(cluster).is_pending(record) => {
            let switchover = record.conditions.get(ConditionType::SwitchoverSuccessful);
            let progress = switchover.map_or("", |condition| &condition.message);
            Underway(Reason::SwitchoverPending.with(progress))
        }
        Ready(_) if record.progress.inferred => Ready(Reason::InferredFromWorkload.with(
            "the operator wrote no status for this generation; \
                    its resync period has passed, and the workload matches the spec",
        )),
        readiness => readiness,
    }
}

/// Whether every instance is up, and one of them leads.
pub fn of_instances(
    cluster: &Cluster,
    workload: &Workload,
    settings: &OperatorSettings,
) -> Readiness {
    let asked = cluster.instances(settings);
    if asked == 0 {
        return of_stopped_cluster(workload);
    }
    for (pod, instance) in &workload.instances {
        if let Some(cause) = &instance.unschedulable {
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
            let message = format!("{count}; the Pod {pod} {}", why_unready(instance));
            Underway(Reason::InstancesNotReady.with(message))
        }
        (Some(leader), _) if ready >= wanted && cluster.spec.is_standby() => {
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

fn why_unready(instance: &Instance) -> String {
    match (&instance.waiting, &instance.member) {
        (Some(reason), _) => format!("is waiting: {reason}"),
        _ if instance.address.is_none() => "is not running".to_owned(),
        (None, Some(member)) if !member.is_running() => {
            format!(
                "has PostgreSQL in the state {:?}",
                printable(&member.state, 40)
            )
        }
        (None, Some(_)) => "fails its readiness probe".to_owned(),
        (None, None) => "has not joined Patroni yet".to_owned(),
    }
}
