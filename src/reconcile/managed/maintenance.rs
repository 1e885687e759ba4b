//! The next disruptive step: a Pod to replace, a member to restart, or a primary to move. One at a time. No I/O.

use std::time::Duration;

use jiff::Timestamp;

use crate::reconcile::assess::Statement;
use crate::reconcile::cluster::Cluster;
use crate::reconcile::observe::{Instance, Workload};
use crate::rules::switchover::ordinal;
use crate::status::record::Disruption;

/// A standby refuses to run with less of these than its primary has.
const SHARED_MEMORY_PARAMETERS: [&str; 5] = [
    "max_connections",
    "max_prepared_transactions",
    "max_locks_per_transaction",
    "max_worker_processes",
    "max_wal_senders",
];
/// Annotations and labels trail an action by about this long.
const SETTLING_TIME: Duration = Duration::from_secs(3);

#[derive(Debug, PartialEq)]
pub enum Step {
    Nothing,
    Wait(Statement),
    Stalled(Statement),
    Replace(String),
    Restart(String),
    /// Away from the leader, through the API of this Pod. In synchronous mode Patroni must choose.
    Switchover {
        via: String,
        candidate: Option<String>,
    },
}

/// How many Pods to run now. The primary's own stays until it has handed over.
pub fn replicas(cluster: &Cluster, workload: &Workload, wanted: i64) -> i64 {
    let current = workload
        .instances
        .keys()
        .filter_map(|pod| ordinal(&cluster.key.name, pod))
        .max()
        .map_or(0, |highest| highest + 1);
    let current = workload.pod_set.as_ref().map_or(current, |set| set.replicas);
    match workload.leader.as_ref().and_then(|leader| ordinal(&cluster.key.name, leader)) {
        _ if wanted == 0 || wanted >= current || workload.state.system_identifier.is_none() => wanted,
        Some(leader) => wanted.max(leader + 1),
        None => current,
    }
}

fn is_well(workload: &Workload, pod: &str) -> bool {
    let follows = |instance: &Instance| {
        workload.leader.as_deref() == Some(pod) || instance.member.as_ref().is_some_and(|member| member.is_streaming)
    };
    workload.instances.get(pod).is_some_and(|instance| instance.is_ready() && follows(instance))
}

fn lowers_shared_memory(instance: &Instance) -> bool {
    let mut changes = instance
        .member
        .iter()
        .flat_map(|member| &member.pending_parameters)
        .filter(|(name, _)| SHARED_MEMORY_PARAMETERS.contains(&name.as_str()));
    changes
        .any(|(_, (old, new))| old.parse::<i64>().ok().zip(new.parse::<i64>().ok()).is_some_and(|(old, new)| new < old))
}

/// `last` is the latest step that was taken; it is cleared once its member is back.
pub fn decide(
    cluster: &Cluster,
    workload: &Workload,
    wanted: i64,
    last: &mut Option<Disruption>,
    patience: Duration,
    now: Timestamp,
) -> Step {
    let number = |pod: &str| ordinal(&cluster.key.name, pod).unwrap_or(0);
    let revision = workload.pod_set.as_ref().and_then(|set| set.revision.as_ref());
    let is_outdated =
        |instance: &Instance| revision.is_some() && instance.revision.as_ref() != revision && !instance.is_terminating;
    let leader = workload.leader.as_deref();
    let replicas =
        || workload.instances.iter().rev().filter(|(pod, _)| Some(pod.as_str()) != leader && number(pod) < wanted);
    let elapsed =
        last.as_ref().map_or(Duration::MAX, |last| now.duration_since(last.since).try_into().unwrap_or_default());

    // A Pod that an earlier template broke will never be ready, and replacing it costs nothing.
    let is_down = |instance: &Instance| {
        !instance.member.as_ref().is_some_and(|member| member.is_running()) || instance.waiting.is_some()
    };
    if let Some((pod, _)) =
        replicas().find(|(_, instance)| is_outdated(instance) && is_down(instance)).filter(|_| elapsed >= SETTLING_TIME)
    {
        return Step::Replace(pod.clone());
    }
    if let Some(Disruption { pod, replaced_uid, has_failed, .. }) = last {
        let is_new = workload.instances.get(pod).is_none_or(|instance| Some(&instance.uid) != replaced_uid.as_ref());
        let is_back = (is_new && is_well(workload, pod)) || (number(pod) >= wanted && leader != Some(pod));
        // Cut off between the record and the deletion: the step is simply taken again.
        let was_never_taken = !is_new && workload.instances.get(pod).is_some_and(|instance| !instance.is_terminating);
        if elapsed >= SETTLING_TIME && (is_back || was_never_taken) {
            *last = None;
        } else if elapsed >= SETTLING_TIME && (*has_failed || elapsed >= patience) {
            return Step::Stalled((
                "MemberNotBack",
                format!(
                    "{pod} has not come back, so no other member is touched; see its log, and mend or undo the change"
                ),
            ));
        } else {
            return Step::Wait(("WaitingForMember", format!("waiting for {pod} to come back")));
        }
    }
    let Some((leader, leading)) = leader.zip(workload.leading_instance()).filter(|_| wanted > 0) else {
        return Step::Nothing;
    };

    let must_leave = number(leader) >= wanted;
    if must_leave || workload.instances.values().any(is_outdated) {
        let pods = (0..workload.pod_set.as_ref().map_or(0, |set| set.replicas))
            .map(|ordinal| format!("{}-{ordinal}", cluster.key.name));
        let leaving =
            workload.instances.iter().find(|(_, instance)| instance.is_terminating).map(|(pod, _)| pod.clone());
        if let Some(pod) = leaving.or(pods.filter(|pod| number(pod) < wanted).find(|pod| !is_well(workload, pod))) {
            return Step::Wait(("WaitingForMember", format!("waiting for {pod}, before another member is touched")));
        } else if let Some((pod, _)) = replicas().find(|(_, instance)| is_outdated(instance)) {
            return Step::Replace(pod.clone());
        } else if must_leave || is_outdated(leading) {
            let is_synchronous = cluster.spec["patroni"]["synchronous_mode"] == true;
            return match replicas().next_back() {
                Some((pod, _)) => {
                    Step::Switchover { via: pod.clone(), candidate: (!is_synchronous).then(|| pod.clone()) }
                }
                None => Step::Replace(leader.to_owned()),
            };
        }
    }

    let is_pending = |instance: &Instance| {
        instance.address.is_some()
            && instance.member.as_ref().is_some_and(|member| member.pending_restart && member.is_running())
    };
    let replica = replicas().find(|(_, instance)| is_pending(instance)).map(|(pod, _)| pod.as_str());
    let primary = is_pending(leading).then_some(leader);
    if lowers_shared_memory(leading) { primary.or(replica) } else { replica.or(primary) }
        .map_or(Step::Nothing, |pod| Step::Restart(pod.to_owned()))
}

#[cfg(test)]
mod tests;
