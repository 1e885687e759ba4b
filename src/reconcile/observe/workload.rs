//! One cluster's Pods and Patroni state at one moment.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde::Deserialize;

use super::digests::{Instance, PatroniObject, PodSet};
use super::index::Key;
use super::watches::Observations;
use crate::kubernetes::Kubernetes;
use crate::patroni::published::{ClusterState, LeaderLock};
use crate::status::record::Record;

#[derive(Clone, Debug, Default)]
pub struct Workload {
    pub pod_set: Option<PodSet>,
    pub instances: BTreeMap<String, Instance>,
    /// The holder of an unexpired lock, if its Pod exists. Pod labels and annotations go stale.
    pub leader: Option<String>,
    /// No watch tells of an expiry, so this is when to look again.
    pub lock_expires_in: Option<Duration>,
    pub state: ClusterState,
    /// Those that the present leader has named.
    pub sync_standbys: Vec<String>,
}

impl Workload {
    pub fn ready_instances(&self) -> i64 {
        self.instances
            .values()
            .filter(|instance| instance.is_ready())
            .count() as i64
    }

    pub fn leading_instance(&self) -> Option<&Instance> {
        self.instances.get(self.leader.as_ref()?)
    }

    pub fn timeline(&self) -> Option<i64> {
        self.leading_instance()
            .and_then(|leader| leader.member.as_ref()?.timeline)
            .max(self.state.timeline)
    }

    /// Who has the latest data, even while no Pod runs. The record misses a failover that pgwarden did not see.
    pub fn last_primary(&self, record: &Record) -> Option<String> {
        let is_news =
            self.state.timeline > record.patroni.as_ref().and_then(|patroni| patroni.timeline);
        let promoted = self.state.promoted.as_ref().filter(|_| is_news);
        self.leader
            .as_ref()
            .or(promoted)
            .or(record.progress.last_primary.as_ref())
            .cloned()
    }
}

impl Observations {
    /// `was_leaderless` is what the record says; a lock that merely lies there does not overturn that.
    pub async fn workload(
        &self,
        kubernetes: &Kubernetes,
        cluster: &Key,
        was_leaderless: bool,
    ) -> Result<Workload> {
        let mut workload = Workload {
            pod_set: self.pod_sets.of(cluster).await.into_values().next(),
            instances: self.instances.of(cluster).await,
            ..Workload::default()
        };
        let (mut locks, mut states, mut syncs) = (Vec::new(), Vec::new(), Vec::new());
        for (kind, index) in &self.patroni {
            for (name, object) in index.of(cluster).await {
                match object {
                    PatroniObject::Lock(watched) => locks.push((*kind, name, watched)),
                    PatroniObject::State(state) => states.push((*kind, state)),
                    PatroniObject::Sync(sync) => syncs.push((*kind, sync)),
                }
            }
        }
        // A cluster that moved from Endpoints to ConfigMaps leaves the old objects behind.
        let newest = locks
            .into_iter()
            .max_by_key(|(_, _, watched)| watched.lock.renewed_at);
        let kind_in_use = newest.as_ref().map(|(kind, ..)| *kind);
        let state = states.into_iter().min_by_key(|(kind, state)| {
            (
                Some(*kind) != kind_in_use,
                state.system_identifier.is_none(),
            )
        });
        workload.state = state.map(|(_, state)| state).unwrap_or_default();

        let Some((kind, name, watched)) = newest else {
            return Ok(workload);
        };
        let age = watched.lock.renewed_at.map(|time| {
            Timestamp::now()
                .duration_since(time)
                .try_into()
                .unwrap_or(Duration::ZERO)
        });
        let looks_old = age
            .zip(watched.lock.ttl)
            .is_some_and(|(age, ttl)| age > ttl);
        let mut lock = Some(watched.lock.clone());
        workload.lock_expires_in = watched.time_left().filter(|left| !left.is_zero());
        if watched.time_left() == Some(Duration::ZERO) {
            // Our watch may be what has stopped.
            let object = kubernetes
                .within(&cluster.namespace, kind)
                .get_metadata(&name)
                .await?
                .unwrap_or_default();
            let annotations =
                BTreeMap::deserialize(&object["metadata"]["annotations"]).unwrap_or_default();
            lock = LeaderLock::read(&annotations).filter(|current| *current != watched.lock);
            workload.lock_expires_in = lock.as_ref().and_then(|lock| lock.ttl);
        } else if was_leaderless && looks_old && !watched.is_witnessed {
            lock = None;
        }
        workload.leader = lock
            .map(|lock| lock.holder)
            .filter(|holder| workload.instances.contains_key(holder));
        syncs.retain(|(place, sync)| {
            *place == kind && Some(&sync.leader) == workload.leader.as_ref()
        });
        workload.sync_standbys = syncs
            .pop()
            .map(|(_, sync)| sync.standbys)
            .unwrap_or_default();
        Ok(workload)
    }
}
