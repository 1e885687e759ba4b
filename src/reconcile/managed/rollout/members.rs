//! What a rollout needs to know about the members.

use crate::model::reason::{Reason, Statement};
use crate::model::spec::Patroni;
use crate::observe::{Instance, Workload};

/// Whether the member is ready, and either leads or streams from the leader.
pub fn is_well(workload: &Workload, pod: &str) -> bool {
    workload.instances.get(pod).is_some_and(|instance| {
        let is_streaming = instance
            .member
            .as_ref()
            .is_some_and(|member| member.is_streaming);
        instance.is_ready() && (workload.is_leader(pod) || is_streaming)
    })
}

/// Whether the Pod was made from an earlier template, and is not yet being deleted.
pub fn is_outdated(workload: &Workload, instance: &Instance) -> bool {
    let revision = workload
        .stateful_set
        .as_ref()
        .and_then(|set| set.revision.as_ref());
    revision.is_some() && instance.revision.as_ref() != revision && !instance.is_terminating
}

/// Patroni names a synchronous standby a loop or two after a replica is up. Until then a commit is
/// on one instance only, and no replica can be promoted.
pub fn awaited_sync_standby(patroni: &Patroni, workload: &Workload) -> Option<Statement> {
    let leader = workload.leader.as_ref()?;
    let mut ready_replicas = workload
        .instances
        .iter()
        .filter(|(pod, instance)| *pod != leader && instance.is_ready())
        .peekable();
    let is_awaited = patroni.is_synchronous()
        && ready_replicas.peek().is_some()
        && !ready_replicas.any(|(pod, _)| workload.sync_standbys.contains(pod));
    is_awaited.then(|| {
        Reason::NoSynchronousStandby.with("waiting for Patroni to make a replica synchronous")
    })
}
