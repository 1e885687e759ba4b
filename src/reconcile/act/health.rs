//! Keeps what the last pass found of each cluster, for the metrics.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use kube::runtime::reflector::Store;

use crate::metrics::{ClusterHealth, ClusterSource, export_clusters};
use crate::model::condition::Truth;
use crate::model::key::Key;
use crate::model::resource::Postgresql;
use crate::model::status_fields::StatusFields;
use crate::observe::{Observations, Stored};
use crate::reconcile::availability;
use crate::reconcile::facts::Facts;
use crate::reconcile::notices::{judge_stored, paused};
use crate::status::legacy::is_reported_ready;

struct LastPass {
    health: ClusterHealth,
    leader: Option<String>,
}

pub struct HealthBoard {
    by_cluster: Mutex<HashMap<Key, LastPass>>,
    clusters: Store<Stored<Postgresql>>,
    observations: Arc<Observations>,
}

impl HealthBoard {
    /// The board is exported until it is dropped.
    pub fn exported(
        clusters: Store<Stored<Postgresql>>,
        observations: Arc<Observations>,
    ) -> Arc<Self> {
        let board = Arc::new(Self {
            by_cluster: Mutex::default(),
            clusters,
            observations,
        });
        export_clusters(Arc::<Self>::downgrade(&board));
        board
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Key, LastPass>> {
        self.by_cluster
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// This goes by the facts, since the status is not written while the operator is at work.
    pub fn note(&self, status_fields: &StatusFields, facts: Facts<'_>) {
        let (cluster, workload) = (facts.cluster, facts.workload);
        let available = availability::condition(status_fields, facts);
        let health = ClusterHealth {
            namespace: cluster.key.namespace.clone(),
            name: cluster.key.name.clone(),
            is_ready: is_reported_ready(cluster),
            is_available: available.map(|condition| condition.status == Truth::True),
            is_paused: paused(status_fields, workload).is_some_and(|it| it.status == Truth::True),
            instances: facts.instances(),
            ready_instances: workload.ready_instances(),
            lag_bytes: workload.worst_lag(),
            findings: judge_stored(cluster, status_fields, facts.policy).total(),
        };
        let leader = workload.leader.clone();
        self.lock()
            .insert(cluster.key.clone(), LastPass { health, leader });
    }

    pub fn forget(&self, cluster: &Key) {
        self.lock().remove(cluster);
    }
}

impl ClusterSource for HealthBoard {
    fn clusters(&self) -> Vec<ClusterHealth> {
        let mut all = self.lock();
        // A pass can end after its cluster has gone.
        all.retain(|key, _| self.clusters.get(&key.object_ref()).is_some());
        // A change of lag causes no pass, so it is read now.
        let current = |(key, last): (&Key, &LastPass)| {
            let leader = last.leader.as_deref();
            let lag = leader.and_then(|leader| self.observations.worst_lag(key, leader));
            ClusterHealth {
                lag_bytes: lag.or(last.health.lag_bytes),
                ..last.health.clone()
            }
        };
        all.iter().map(current).collect()
    }
}
