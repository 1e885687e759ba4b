//! The next disruptive step: a Pod to replace, a member to restart, or a primary to move. One at a time. No I/O.

use std::cmp::Ordering;
use std::time::Duration;

use jiff::Timestamp;

use crate::model::names::ordinal;
use crate::reconcile::assess::Statement;
use crate::reconcile::cluster::Cluster;
use crate::reconcile::observe::{Instance, Workload};
use crate::status::condition::STALLED;
use crate::status::record::{Disruption, FailedHandovers, Record};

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

const RETRY_INTERVAL: Duration = Duration::from_secs(15);
const MAX_FAILED_HANDOVERS: u32 = 3;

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

/// How many Pods to run now. That of the primary, or of the last one, is among them until it has handed over.
pub fn replicas(
    cluster: &Cluster,
    workload: &Workload,
    last_primary: Option<&str>,
    wanted: i64,
) -> i64 {
    let through = |pod: &str| ordinal(&cluster.key.name, pod).map_or(0, |ordinal| ordinal + 1);
    match (&workload.leader, last_primary) {
        _ if wanted == 0 => 0,
        (Some(leader), _) => wanted.max(through(leader)),
        // Any of those that run may be about to take over.
        (None, Some(last)) => workload
            .instances
            .keys()
            .map(|pod| through(pod))
            .fold(wanted.max(through(last)), i64::max),
        (None, None) => wanted,
    }
}

fn is_well(workload: &Workload, pod: &str) -> bool {
    let follows = |instance: &Instance| {
        workload.leader.as_deref() == Some(pod)
            || instance
                .member
                .as_ref()
                .is_some_and(|member| member.is_streaming)
    };
    workload
        .instances
        .get(pod)
        .is_some_and(|instance| instance.is_ready() && follows(instance))
}

/// Patroni names a synchronous standby a loop or two after a replica is up. Until then a commit is on one
/// instance only, and no replica can be promoted.
pub fn awaited_sync_standby(cluster: &Cluster, workload: &Workload) -> Option<Statement> {
    let (patroni, leader) = (&cluster.spec["patroni"], workload.leader.as_ref()?);
    let is_asked_for = patroni["synchronous_mode"] == true;
    let mut replicas = workload
        .instances
        .iter()
        .filter(|(pod, instance)| *pod != leader && instance.is_ready())
        .peekable();
    (is_asked_for
        && replicas.peek().is_some()
        && !replicas.any(|(pod, _)| workload.sync_standbys.contains(pod)))
    .then(|| {
        (
            "NoSynchronousStandby",
            "waiting for Patroni to make a replica synchronous".to_owned(),
        )
    })
}

fn is_paused(workload: &Workload) -> bool {
    workload.instances.values().any(|instance| {
        instance
            .member
            .as_ref()
            .is_some_and(|member| member.is_paused)
    })
}

fn is_outdated(workload: &Workload, instance: &Instance) -> bool {
    let revision = workload
        .pod_set
        .as_ref()
        .and_then(|set| set.revision.as_ref());
    revision.is_some() && instance.revision.as_ref() != revision && !instance.is_terminating
}

/// Whether a new trigger waits to serve as the handover of a roll. Run before the replicas are replaced, it
/// would promote one that the roll must then demote again.
pub fn holds_trigger(
    cluster: &Cluster,
    workload: &Workload,
    record: &Record,
    is_set_unsettled: bool,
) -> bool {
    let will_roll = is_set_unsettled
        || workload
            .leading_instance()
            .is_some_and(|leader| is_outdated(workload, leader));
    // A roll that waits for a member which it has not disturbed may wait for ever.
    let can_go_on = record.progress.disruption.is_some()
        || (workload.ready_instances() >= workload.pod_set.as_ref().map_or(0, |set| set.replicas)
            && workload.instances.keys().all(|pod| is_well(workload, pod)));
    will_roll
        && can_go_on
        && !is_paused(workload)
        && record.switchover_attempt().is_none()
        && cluster.spec["patroni"]["switchover"]["type"] != "Failover"
        && !record.conditions.is_true(STALLED)
}

/// A pending trigger that has no timeline on record would not notice the roll's own handover, and would follow it
/// with a second. So the trigger gets a few attempts first.
pub fn leaves_handover_to_trigger(record: &Record) -> bool {
    record
        .patroni
        .as_ref()
        .is_some_and(|patroni| patroni.switchover_timeline.is_none())
        && record
            .switchover_attempt()
            .is_none_or(|attempt| attempt.failures <= MAX_FAILED_HANDOVERS)
}

/// Each failed handover interrupts the primary's clients, so only a few are tried.
pub fn handover_given_up(failed: &FailedHandovers) -> Option<Statement> {
    let FailedHandovers { from, count, .. } = failed;
    let message = format!(
        "Patroni has failed {count} times to move the primary away from {from}; see the replicas' logs, then run pgwarden switchover"
    );
    (*count >= MAX_FAILED_HANDOVERS).then_some(("HandoverFailed", message))
}

fn changes_shared_memory(instance: &Instance, direction: Ordering) -> bool {
    let mut changes = instance
        .member
        .iter()
        .flat_map(|member| &member.pending_parameters)
        .filter(|(name, _)| SHARED_MEMORY_PARAMETERS.contains(&name.as_str()));
    changes.any(|(_, (old, new))| {
        old.parse::<i64>()
            .ok()
            .zip(new.parse::<i64>().ok())
            .is_some_and(|(old, new)| new.cmp(&old) == direction)
    })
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
    match next_step(cluster, workload, wanted, last, patience, now) {
        // A paused Patroni does not start PostgreSQL in a new Pod.
        Step::Replace(_) | Step::Restart(_) | Step::Switchover { .. } if is_paused(workload) => {
            Step::Wait((
                "Paused",
                "Patroni is paused, so no member is touched; run patronictl resume".to_owned(),
            ))
        }
        step => step,
    }
}

fn next_step(
    cluster: &Cluster,
    workload: &Workload,
    wanted: i64,
    last: &mut Option<Disruption>,
    patience: Duration,
    now: Timestamp,
) -> Step {
    let number = |pod: &str| ordinal(&cluster.key.name, pod).unwrap_or(0);
    let is_outdated = |instance: &Instance| is_outdated(workload, instance);
    let leader = workload.leader.as_deref();
    let replicas = || {
        workload
            .instances
            .iter()
            .rev()
            .filter(|(pod, _)| Some(pod.as_str()) != leader && number(pod) < wanted)
    };
    let elapsed = last.as_ref().map_or(Duration::MAX, |last| {
        now.duration_since(last.since)
            .try_into()
            .unwrap_or_default()
    });

    // A Pod that an earlier template broke will never be ready, and replacing it costs nothing. But while the
    // current template may be the broken one, it goes to no other Pod that has ever run.
    let suspect = last
        .as_ref()
        .map(|last| last.pod.as_str())
        .filter(|pod| !is_well(workload, pod));
    let is_broken = |(pod, instance): &(&String, &Instance)| match &instance.member {
        _ if !is_outdated(instance) => false,
        None => true,
        Some(_) if Some(pod.as_str()) == leader => false,
        Some(member) => suspect.map_or(
            !member.is_running() || instance.waiting.is_some(),
            |suspect| suspect == *pod,
        ),
    };
    if let Some((pod, _)) = workload
        .instances
        .iter()
        .rev()
        .find(is_broken)
        .filter(|_| elapsed >= SETTLING_TIME)
    {
        return Step::Replace(pod.clone());
    }
    if let Some(refusal) = last
        .as_ref()
        .and_then(|last| last.refusal.clone())
        .filter(|_| elapsed < RETRY_INTERVAL)
    {
        return Step::Wait(("PatroniRefused", refusal));
    }
    if let Some(Disruption {
        pod,
        replaced_uid,
        has_failed,
        ..
    }) = last
    {
        let is_new = workload
            .instances
            .get(pod)
            .is_none_or(|instance| Some(&instance.uid) != replaced_uid.as_ref());
        let is_back =
            (is_new && is_well(workload, pod)) || (number(pod) >= wanted && leader != Some(pod));
        // Cut off between the record and the deletion: the step is simply taken again.
        let was_never_taken = !is_new
            && workload
                .instances
                .get(pod)
                .is_some_and(|instance| !instance.is_terminating);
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
            return Step::Wait((
                "WaitingForMember",
                format!("waiting for {pod} to come back"),
            ));
        }
    }
    let Some((leader, leading)) = leader
        .zip(workload.leading_instance())
        .filter(|_| wanted > 0)
    else {
        return Step::Nothing;
    };

    let must_leave = number(leader) >= wanted;
    if must_leave || workload.instances.values().any(is_outdated) {
        let pods = (0..workload.pod_set.as_ref().map_or(0, |set| set.replicas))
            .map(|ordinal| format!("{}-{ordinal}", cluster.key.name));
        let leaving = workload
            .instances
            .iter()
            .find(|(_, instance)| instance.is_terminating)
            .map(|(pod, _)| pod.clone());
        if let Some(pod) = leaving.or(pods
            .filter(|pod| number(pod) < wanted)
            .find(|pod| !is_well(workload, pod)))
        {
            return Step::Wait((
                "WaitingForMember",
                format!("waiting for {pod}, before another member is touched"),
            ));
        } else if let Some((pod, _)) = replicas().find(|(_, instance)| is_outdated(instance)) {
            return Step::Replace(pod.clone());
        } else if must_leave || is_outdated(leading) {
            if let Some(statement) = awaited_sync_standby(cluster, workload) {
                return Step::Wait(statement);
            }
            let is_synchronous = cluster.spec["patroni"]["synchronous_mode"] == true;
            return match replicas().next_back() {
                Some((pod, _)) => Step::Switchover {
                    via: pod.clone(),
                    candidate: (!is_synchronous).then(|| pod.clone()),
                },
                None => Step::Replace(leader.to_owned()),
            };
        }
    }

    let is_pending = |instance: &Instance| {
        instance.address.is_some()
            && instance
                .member
                .as_ref()
                .is_some_and(|member| member.pending_restart && member.is_running())
    };
    let replica = |only_raising: bool| {
        let is_due = |instance: &Instance| {
            is_pending(instance)
                && (!only_raising || changes_shared_memory(instance, Ordering::Greater))
        };
        replicas()
            .find(|(_, instance)| is_due(instance))
            .map(|(pod, _)| pod.as_str())
    };
    let primary = is_pending(leading).then_some(leader);
    let next = if changes_shared_memory(leading, Ordering::Less) {
        replica(true).or(primary)
    } else {
        None
    };
    next.or(replica(false))
        .or(primary)
        .map_or(Step::Nothing, |pod| Step::Restart(pod.to_owned()))
}

#[cfg(test)]
mod tests;
