//! One cluster's Pods and Patroni's state at one moment.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::companions::Companions;
use super::patroni_store::Store;
use super::pods::Instance;
use super::report::{Inspection, Report};
use super::stateful_sets::StatefulSetState;
use crate::model::spec::Patroni;
use crate::model::status_fields::{Inspected, StatusFields};
use crate::patroni::client::Address;
use crate::patroni::member::{MemberState, Members};
use crate::patroni::published::{ClusterState, FailoverSettings, HandoverRequest};

#[derive(Clone, Debug, Default)]
pub struct Workload {
    pub stateful_set: Option<StatefulSetState>,
    /// Each Pod by its name.
    pub instances: BTreeMap<String, Instance>,
    /// The holder of an unexpired leader lock, if its Pod exists. The Pods' own labels and
    /// annotations are not used, because they go stale.
    pub leader: Option<String>,
    /// No watch reports that a lock has expired, so this is when to look again.
    pub lock_expires_in: Option<Duration>,
    pub state: ClusterState,
    /// The synchronous standbys that the present leader has named.
    pub sync_standbys: Vec<String>,
    /// A switchover that Patroni is carrying out, or has just ended.
    pub handover: Option<HandoverRequest>,
    /// Patroni keeps its state outside Kubernetes, as in etcd, so only the members can tell it.
    pub has_external_store: bool,
    /// The major version that the leader has just reported.
    pub version: Option<u32>,
    pub companions: Companions,
    pub inspection: Inspection,
    /// The latest that is known of the database. It may be of an earlier spec.
    pub database: Inspected,
}

impl Workload {
    /// `holder` holds the lock in `store`, if the caller finds that it has not expired.
    pub fn new(
        stateful_set: Option<StatefulSetState>,
        instances: BTreeMap<String, Instance>,
        store: Store,
        holder: Option<String>,
    ) -> Self {
        let is_store_empty = store.lock.is_none() && store.state.is_none();
        let has_external_store = instances.values().all(|pod| pod.member.is_none())
            && instances
                .values()
                .any(|pod| pod.uses_etcd || is_store_empty);
        // What is in the store then dates from before a move to etcd.
        let (store, holder) = match has_external_store {
            true => Default::default(),
            false => (store, holder),
        };
        let leader = holder.filter(|holder| instances.contains_key(holder));
        let sync = store
            .sync
            .filter(|sync| Some(&sync.leader) == leader.as_ref());
        Self {
            stateful_set,
            instances,
            leader,
            state: store.state.unwrap_or_default(),
            sync_standbys: sync.map(|sync| sync.standbys).unwrap_or_default(),
            handover: store.handover,
            has_external_store,
            ..Self::default()
        }
    }

    /// The name and address of each Pod that runs.
    pub fn addresses(&self) -> Vec<(String, Address)> {
        let running = self.instances.iter();
        running
            .filter_map(|(pod, instance)| Some((pod.clone(), instance.rest_address()?)))
            .collect()
    }

    /// The Pods whose Patroni knows something that Kubernetes does not.
    pub fn worth_asking(&self) -> Vec<(String, Address)> {
        let mut pods = self.addresses();
        pods.retain(|(pod, _)| self.has_external_store || self.is_leader(pod));
        pods
    }

    /// Adds what the members have said.
    pub fn take_in(&mut self, answers: &Members) {
        if self.has_external_store {
            for (pod, instance) in &mut self.instances {
                instance.member = answers.get(pod).cloned();
            }
            self.leader = self.leader_by_word();
            let synchronous = answers.iter().filter(|(_, member)| member.is_synchronous);
            self.sync_standbys = synchronous.map(|(pod, _)| pod.clone()).collect();
            self.state.system_identifier = self
                .leading_member()
                .and_then(|leader| leader.system_identifier.clone());
        }
        self.version = self
            .leader
            .as_ref()
            .and_then(|leader| answers.get(leader)?.major_version);
    }

    /// The replicas of which only Patroni's REST API tells how far they have replayed.
    pub fn hiding_replay(&self) -> Vec<(String, Address)> {
        let mut pods = self.addresses();
        pods.retain(|(pod, _)| {
            let member = self.instances.get(pod).and_then(Instance::live_member);
            !self.is_leader(pod) && member.is_some_and(|it| it.hides_replay && it.is_running())
        });
        pods
    }

    /// Adds what those have said.
    pub fn take_in_backlogs(&mut self, backlogs: &[(String, u64)]) {
        for (pod, backlog) in backlogs {
            let member = self
                .instances
                .get_mut(pod)
                .and_then(|it| it.member.as_mut());
            if let Some(member) = member.filter(|it| it.hides_replay) {
                member.backlog = Some(*backlog);
            }
        }
    }

    /// Adds the latest `report` on the servers. Where there is none, the record in `status_fields`
    /// stands in, which is `None` if no one looks inside the database.
    pub fn take_in_report(
        &mut self,
        report: Option<Arc<Report>>,
        is_current: bool,
        status_fields: Option<&StatusFields>,
    ) {
        if let Some(report) = report.as_ref().filter(|_| is_current) {
            self.take_in_backlogs(&report.backlogs);
        }
        let Some(status_fields) = status_fields else {
            return;
        };
        let recorded = &status_fields.progress.database;
        self.database
            .clone_from(report.as_ref().map_or(recorded, |it| &it.database));
        self.inspection =
            (report.filter(|_| is_current)).map_or(Inspection::Awaited, Inspection::Done);
    }

    /// Whether the operator is upgrading the cluster, or bootstrapping it.
    pub fn is_in_critical_operation(&self) -> bool {
        self.instances
            .values()
            .any(|it| it.is_in_critical_operation)
    }

    /// Whether the Pod is one of the StatefulSet's, and does not only have its labels.
    pub fn owns(&self, instance: &Instance) -> bool {
        let set = self.stateful_set.as_ref();
        set.is_some_and(|set| instance.controller == Some(set.uid))
    }

    /// The member that claims the lock. Where none that answers does, and none says that the lock
    /// is free, the role label stands in for a silent one.
    fn leader_by_word(&self) -> Option<String> {
        let members = || {
            let instances = self.instances.iter();
            instances.filter_map(|(pod, instance)| Some((pod, instance.member.as_ref()?)))
        };
        let claimant = members()
            .filter(|(_, member)| member.has_leading_role() && !member.sees_no_leader)
            .max_by_key(|(_, member)| member.timeline);
        if claimant.is_some() || members().any(|(_, member)| member.sees_no_leader) {
            return claimant.map(|(pod, _)| pod.clone());
        }
        let silent = self.instances.iter();
        let labelled = silent.filter(|(_, pod)| pod.member.is_none() && pod.has_leader_label());
        let (pod, _) = labelled.max_by_key(|(_, pod)| pod.is_pod_ready)?;
        Some(pod.clone())
    }

    /// The Pods of which nothing is known but what Kubernetes says, because the store is external
    /// and their Patroni does not answer.
    pub fn unheard(&self) -> Vec<&str> {
        let silent = self.instances.iter().filter(|(_, instance)| {
            self.has_external_store && instance.address.is_some() && instance.member.is_none()
        });
        silent.map(|(pod, _)| pod.as_str()).collect()
    }

    /// How many Pods the StatefulSet asks for, or 0 if there is none.
    pub fn replicas(&self) -> i64 {
        self.stateful_set.as_ref().map_or(0, |set| set.replicas)
    }

    pub fn ready_instances(&self) -> i64 {
        self.instances
            .values()
            .filter(|instance| instance.is_ready())
            .count() as i64
    }

    pub fn is_leader(&self, pod: &str) -> bool {
        self.leader.as_deref() == Some(pod)
    }

    pub fn leading_instance(&self) -> Option<&Instance> {
        self.instances.get(self.leader.as_ref()?)
    }

    pub fn leading_member(&self) -> Option<&MemberState> {
        self.leading_instance()?.member.as_ref()
    }

    /// How many bytes of WAL the replica in `pod` has yet to replay.
    pub fn lag_of(&self, pod: &str) -> Option<u64> {
        let replica = self.instances.get(pod).filter(|_| !self.is_leader(pod))?;
        replica.member.as_ref()?.lag_behind(self.leading_member()?)
    }

    pub fn worst_lag(&self) -> Option<u64> {
        self.instances
            .keys()
            .filter_map(|pod| self.lag_of(pod))
            .max()
    }

    /// Patroni's own settings, or the manifest's where those cannot be seen.
    pub fn failover_settings(&self, asked: &Patroni) -> FailoverSettings {
        self.state.settings.unwrap_or_else(|| {
            FailoverSettings::read(&json!({
                "synchronous_mode": asked.synchronous_mode,
                "synchronous_mode_strict": asked.synchronous_mode_strict,
                "maximum_lag_on_failover": asked.maximum_lag_on_failover,
            }))
        })
    }

    /// A dead replica's annotation says `pause` for ever, so it counts only where there is no
    /// better source.
    pub fn is_paused(&self) -> bool {
        let says_so = |instance: &Instance| instance.live_member().is_some_and(|own| own.is_paused);
        match self.state.settings {
            Some(settings) => settings.is_paused || self.leading_instance().is_some_and(says_so),
            None => self.instances.values().any(says_so),
        }
    }

    /// The major version that runs. An upgrade gives the data a new identifier, so until then the
    /// version on record stays true, even while Patroni does not answer.
    pub fn running_version(&self, status_fields: &StatusFields) -> Option<u32> {
        let recorded = status_fields.patroni.as_ref();
        let recorded = recorded.and_then(|patroni| patroni.system_identifier.as_ref());
        let published = self.state.system_identifier.as_ref();
        let is_same_data = published.is_none() || published == recorded;
        self.version
            .or(status_fields.postgres_version.filter(|_| is_same_data))
    }

    pub fn timeline(&self) -> Option<i64> {
        self.leading_member()
            .and_then(|leader| leader.timeline)
            .max(self.state.timeline)
    }

    /// The Pod with the latest data, even while no Pod runs. Patroni's history is preferred to the
    /// record where it shows a failover that pgwarden did not see.
    pub fn last_primary(&self, status_fields: &StatusFields) -> Option<String> {
        let recorded_timeline = status_fields
            .patroni
            .as_ref()
            .and_then(|patroni| patroni.timeline);
        let promoted = self
            .state
            .promoted
            .as_ref()
            .filter(|_| self.state.timeline > recorded_timeline);
        self.leader
            .as_ref()
            .or(promoted)
            .or(status_fields.progress.last_primary.as_ref())
            .cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patronis_history_tells_of_a_failover_that_the_record_has_missed() {
        let status_fields = StatusFields::read(&json!({
            "progress": {"lastPrimary": "shop-db-0"},
            "patroni": {"timeline": 3},
        }));
        for (ended, expected) in [(2, "shop-db-0"), (3, "shop-db-1")] {
            let cause = "no recovery target specified";
            let history = json!([[ended, 1, cause, "2026-06-01T00:00:00Z", "shop-db-1"]]);
            let state = ClusterState::read(&[("history".into(), history.to_string())].into());
            let workload = Workload {
                state,
                ..Workload::default()
            };
            assert_eq!(workload.last_primary(&status_fields).unwrap(), expected);
        }
    }
}
