//! Chooses the member to disturb next, or the reason to wait.

use std::cmp::Ordering;
use std::time::Duration;

use jiff::Timestamp;

use super::members::{awaited_sync_standby, is_outdated, is_well};
use crate::model::names;
use crate::model::reason::{Reason, Statement};
use crate::model::spec::Patroni;
use crate::model::status_fields::Disruption;
use crate::observe::{Instance, Workload};

/// A standby refuses to run with a lower value of one of these than its primary has.
const SHARED_MEMORY_PARAMETERS: [&str; 5] = [
    "max_connections",
    "max_prepared_transactions",
    "max_locks_per_transaction",
    "max_worker_processes",
    "max_wal_senders",
];
/// Annotations and labels trail an action by about this long.
const SETTLING_TIME: Duration = Duration::from_secs(3);
/// The pause after Patroni has refused a step.
const RETRY_INTERVAL: Duration = Duration::from_secs(15);

#[derive(Debug, PartialEq)]
pub enum Step {
    Nothing,
    Wait(Statement),
    Stalled(Statement),
    Replace(String),
    Restart(String),
    /// Moves the primary, through the API of the Pod `via`. Without a `candidate`, Patroni
    /// chooses.
    Switchover {
        via: String,
        candidate: Option<String>,
    },
}

/// The facts on which the order depends.
#[derive(Clone, Copy)]
pub struct Members<'a> {
    pub cluster_name: &'a str,
    /// How many instances the manifest asks for.
    pub wanted: i64,
    pub patroni: &'a Patroni,
    pub workload: &'a Workload,
    /// How long a disturbed member has to come back.
    pub timeout: Duration,
    pub now: Timestamp,
}

/// The next step, and what remains of the `last` disruption: nothing, once its member is back.
pub fn next_step(members: Members<'_>, last: Option<Disruption>) -> (Step, Option<Disruption>) {
    let (step, last) = if let Some(pod) = members.broken_pod(last.as_ref()) {
        (Step::Replace(pod.to_owned()), last)
    } else if let Some(step) = last.as_ref().and_then(|last| members.wait_for(last)) {
        (step, last)
    } else {
        let step = members.replace_or_move().or_else(|| members.restart());
        (step.unwrap_or(Step::Nothing), None)
    };
    match step {
        // A paused Patroni does not start PostgreSQL in a new Pod.
        Step::Replace(_) | Step::Restart(_) | Step::Switchover { .. }
            if members.workload.is_paused() =>
        {
            let message = "Patroni is paused, so no member is touched; run patronictl resume";
            (Step::Wait(Reason::Paused.with(message)), last)
        }
        step => (step, last),
    }
}

impl<'a> Members<'a> {
    /// Whether the Pod goes when the cluster has been scaled down.
    pub fn is_surplus(self, pod: &str) -> bool {
        names::ordinal(self.cluster_name, pod).unwrap_or(0) >= self.wanted
    }

    /// The replicas that stay, from the last name to the first.
    fn replicas(self) -> impl DoubleEndedIterator<Item = (&'a String, &'a Instance)> {
        let instances = self.workload.instances.iter().rev();
        instances.filter(move |(pod, _)| !self.workload.is_leader(pod) && !self.is_surplus(pod))
    }

    /// The leader of a cluster that is meant to run.
    fn leader(self) -> Option<(&'a str, &'a Instance)> {
        let leader = self.workload.leader.as_deref().filter(|_| self.wanted > 0);
        leader.zip(self.workload.leading_instance())
    }

    fn time_since(self, last: &Disruption) -> Duration {
        self.now
            .duration_since(last.since)
            .try_into()
            .unwrap_or_default()
    }

    /// A Pod that an earlier template has broken will never be ready, and replacing it costs
    /// nothing. But while the current template may be the broken one, it goes to no other Pod that
    /// has ever run.
    fn broken_pod(self, last: Option<&Disruption>) -> Option<&'a str> {
        if last.is_some_and(|last| self.time_since(last) < SETTLING_TIME) {
            return None;
        }
        let not_back = last
            .map(|last| &last.pod)
            .filter(|pod| !is_well(self.workload, pod));
        let is_broken = |(pod, instance): &(&String, &Instance)| match (&instance.member, not_back)
        {
            _ if !is_outdated(self.workload, instance) => false,
            (None, _) => true,
            (Some(_), _) if self.workload.is_leader(pod) => false,
            (Some(_), Some(not_back)) => not_back == *pod,
            (Some(member), None) => !member.is_running() || instance.waiting.is_some(),
        };
        let (pod, _) = self.workload.instances.iter().rev().find(is_broken)?;
        Some(pod)
    }

    /// What to say while the `last` disruption is not over.
    fn wait_for(self, last: &Disruption) -> Option<Step> {
        let (pod, elapsed) = (&last.pod, self.time_since(last));
        if let Some(refusal) = last.refusal.as_ref().filter(|_| elapsed < RETRY_INTERVAL) {
            return Some(Step::Wait(Reason::PatroniRefused.with(refusal)));
        }
        let instance = self.workload.instances.get(pod);
        let is_over =
            match instance.filter(|instance| Some(&instance.uid) == last.replaced_uid.as_ref()) {
                // If the old Pod is not being deleted, pgwarden was cut off before the step.
                Some(old) => !old.is_terminating,
                None => is_well(self.workload, pod),
            };
        let is_scaled_away = self.is_surplus(pod) && !self.workload.is_leader(pod);
        let has_settled = elapsed >= SETTLING_TIME;
        if has_settled && (is_over || is_scaled_away) {
            None
        } else if has_settled && (last.has_failed || elapsed >= self.timeout) {
            Some(Step::Stalled(Reason::MemberNotBack.with(format!(
                "{pod} has not come back, so no other member is touched; see its log, \
                 and fix or undo the change"
            ))))
        } else {
            let message = format!("waiting for {pod} to come back");
            Some(Step::Wait(Reason::WaitingForMember.with(message)))
        }
    }

    /// Replaces outdated replicas, and then moves the primary if its Pod is outdated or surplus.
    fn replace_or_move(self) -> Option<Step> {
        let (leader, leading) = self.leader()?;
        let is_outdated = |instance: &Instance| is_outdated(self.workload, instance);
        if !self.is_surplus(leader) && !self.workload.instances.values().any(is_outdated) {
            return None;
        }
        if let Some(pod) = self.unsettled_pod() {
            let message = format!("waiting for {pod}, before another member is touched");
            return Some(Step::Wait(Reason::WaitingForMember.with(message)));
        }
        if let Some((pod, _)) = self.replicas().find(|(_, instance)| is_outdated(instance)) {
            return Some(Step::Replace(pod.clone()));
        }
        if !self.is_surplus(leader) && !is_outdated(leading) {
            return None;
        }
        if let Some(statement) = awaited_sync_standby(self.patroni, self.workload) {
            return Some(Step::Wait(statement));
        }
        Some(match self.replicas().next_back() {
            Some((pod, _)) => Step::Switchover {
                via: pod.clone(),
                candidate: self.candidate(pod),
            },
            None => Step::Replace(leader.to_owned()),
        })
    }

    /// In synchronous mode Patroni chooses, unless it could choose a Pod that has to go too.
    fn candidate(self, first_replica: &str) -> Option<String> {
        if !self.patroni.is_synchronous() {
            return Some(first_replica.to_owned());
        }
        let standbys = &self.workload.sync_standbys;
        let staying = standbys.iter().find(|pod| !self.is_surplus(pod));
        staying
            .filter(|_| standbys.iter().any(|pod| self.is_surplus(pod)))
            .cloned()
    }

    /// A Pod that is being deleted, or one that stays and is missing or unwell.
    fn unsettled_pod(self) -> Option<String> {
        let mut instances = self.workload.instances.iter();
        if let Some((pod, _)) = instances.find(|(_, instance)| instance.is_terminating) {
            return Some(pod.clone());
        }
        (0..self.workload.replicas().min(self.wanted))
            .map(|ordinal| names::pod(self.cluster_name, ordinal))
            .find(|pod| !is_well(self.workload, pod))
    }

    /// Replicas restart before the primary, unless a shared-memory parameter is being lowered. Then
    /// only those on which another one is being raised go first.
    fn restart(self) -> Option<Step> {
        let (leader, leading) = self.leader()?;
        let pending_replicas = || {
            self.replicas()
                .filter(|(_, instance)| awaits_restart(instance))
        };
        let primary = awaits_restart(leading).then_some(leader);
        let mut first = None;
        if changes_shared_memory(leading, Ordering::Less) {
            let raising = pending_replicas()
                .find(|(_, instance)| changes_shared_memory(instance, Ordering::Greater));
            first = raising.map(|(pod, _)| pod.as_str()).or(primary);
        }
        let replica = pending_replicas().next().map(|(pod, _)| pod.as_str());
        Some(Step::Restart(first.or(replica).or(primary)?.to_owned()))
    }
}

fn awaits_restart(instance: &Instance) -> bool {
    let member = instance.member.as_ref();
    instance.address.is_some()
        && member.is_some_and(|member| member.pending_restart && member.is_running())
}

fn changes_shared_memory(instance: &Instance, direction: Ordering) -> bool {
    let mut changes = instance
        .member
        .iter()
        .flat_map(|member| &member.pending_parameters);
    changes.any(
        |(name, (old, new))| match (old.parse::<i64>(), new.parse::<i64>()) {
            (Ok(old), Ok(new)) => {
                SHARED_MEMORY_PARAMETERS.contains(&name.as_str()) && new.cmp(&old) == direction
            }
            _ => false,
        },
    )
}
