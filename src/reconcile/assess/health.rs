//! Whether the instances are up, whatever the operator says.

use crate::model::settings::OperatorSettings;
use crate::reconcile::cluster::Cluster;
use crate::reconcile::observe::{Instance, Workload};
use crate::text::printable;

pub const NO_LEADER: &str = "NoLeader";
pub const UNSCHEDULABLE: &str = "PodUnschedulable";

/// A reason and a message.
pub type Statement = (&'static str, String);

pub fn health(
    cluster: &Cluster,
    workload: &Workload,
    settings: &OperatorSettings,
) -> Result<Statement, Statement> {
    let name = &cluster.key.name;
    let (wanted, ready) = (cluster.instances(settings), workload.ready_instances());
    if wanted == 0 {
        return match workload.instances.keys().next() {
            None => Ok((
                "ScaledToZero",
                "numberOfInstances is 0, so nothing runs and no connection is accepted".to_owned(),
            )),
            Some(pod) => Err((
                "ScalingDown",
                format!("numberOfInstances is 0, and the Pod {pod} is still there"),
            )),
        };
    }
    let wanted = wanted.max(workload.pod_set.as_ref().map_or(0, |set| set.replicas));
    if let Some((pod, cause)) = workload
        .instances
        .iter()
        .find_map(|(pod, instance)| Some((pod, instance.unschedulable.as_ref()?)))
    {
        return Err((
            UNSCHEDULABLE,
            format!("the Pod {pod} cannot be scheduled: {cause}"),
        ));
    }
    let count = format!("{ready} of {wanted} instances are ready");
    let laggard = workload
        .instances
        .iter()
        .find(|(_, instance)| !instance.is_ready())
        .map(|(pod, instance)| format!("the Pod {pod} {}", trouble(instance)));
    let is_anything_up = workload
        .instances
        .values()
        .any(|instance| instance.address.is_some() || instance.is_pod_ready);
    match (&workload.leader, laggard) {
        (None, _) if is_anything_up => Err((
            NO_LEADER,
            format!("no instance holds Patroni's leader lock ({count}); see the logs of the Pods"),
        )),
        (_, Some(laggard))
            if ready < wanted || !workload.leading_instance().is_some_and(Instance::is_ready) =>
        {
            Err(("InstancesNotReady", format!("{count}; {laggard}")))
        }
        (Some(leader), _) if ready >= wanted && cluster.is_standby() => Ok((
            "Standby",
            format!("{count}; this standby cluster is read-only, and {leader} leads it"),
        )),
        (Some(leader), _) if ready >= wanted => {
            Ok(("Running", format!("{count}, and {leader} is the primary")))
        }
        _ if workload.pod_set.is_none() => Err((
            "InstancesMissing",
            format!("{count}; the StatefulSet {name} does not exist"),
        )),
        _ => Err((
            "InstancesMissing",
            format!(
                "{count}, and the other Pods do not exist; see the Events of the StatefulSet {name}"
            ),
        )),
    }
}

fn trouble(instance: &Instance) -> String {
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

/// As far as can be seen from outside: the count, the image, and no Pod on an older template.
pub fn matches_spec(cluster: &Cluster, workload: &Workload, settings: &OperatorSettings) -> bool {
    let Some(set) = &workload.pod_set else {
        return false;
    };
    let image = cluster.spec["dockerImage"]
        .as_str()
        .filter(|image| !image.is_empty());
    set.replicas == cluster.instances(settings)
        && image.is_none_or(|image| set.image.as_deref() == Some(image))
        && workload
            .instances
            .values()
            .all(|instance| set.revision.is_none() || instance.revision == set.revision)
        && health(cluster, workload, settings).is_ok()
}
