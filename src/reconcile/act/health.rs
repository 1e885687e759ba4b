//! Keeps what the last pass found of each cluster, for the metrics.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use kube::runtime::reflector::Store;

use crate::metrics::{ClusterHealth, ClusterSource, export_clusters};
use crate::model::condition::{ConditionType, Conditions, Truth};
use crate::model::key::Key;
use crate::model::resource::Postgresql;
use crate::model::status_fields::StatusFields;
use crate::observe::{Inspector, Observations, Stored};
use crate::reconcile::backups::last_backup;
use crate::reconcile::facts::Facts;
use crate::reconcile::notices::{judge_stored, paused};
use crate::reconcile::{availability, upkeep};
use crate::status::legacy::is_reported_ready;

struct LastPass {
    health: ClusterHealth,
    leader: Option<String>,
}

pub struct HealthBoard {
    by_cluster: Mutex<HashMap<Key, LastPass>>,
    clusters: Store<Stored<Postgresql>>,
    observations: Arc<Observations>,
    inspector: Arc<Inspector>,
}

impl HealthBoard {
    /// The board is exported until it is dropped.
    pub fn exported(
        clusters: Store<Stored<Postgresql>>,
        observations: Arc<Observations>,
        inspector: Arc<Inspector>,
    ) -> Arc<Self> {
        let board = Arc::new(Self {
            by_cluster: Mutex::default(),
            clusters,
            observations,
            inspector,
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
        let upkeep = Conditions(upkeep::conditions(status_fields, facts));
        let backup = last_backup(cluster, workload, &facts.policy.operator);
        let found = &workload.database;
        let health = ClusterHealth {
            is_database_checked: (found.spec_hash.as_ref())
                .filter(|_| facts.instances() > 0)
                .map(|_| found.is_checked() && !upkeep::is_out_of_sight(facts)),
            has_drifted: upkeep.holds(ConditionType::Drifted),
            is_archiving: upkeep.holds(ConditionType::ContinuousArchiving),
            has_backup_succeeded: upkeep.holds(ConditionType::LastBackupSucceeded),
            is_storage_healthy: upkeep.holds(ConditionType::StorageHealthy),
            is_certificate_valid: upkeep.holds(ConditionType::CertificateValid),
            last_backup: backup.and_then(|it| it.success),
            namespace: cluster.key.namespace.clone(),
            name: cluster.key.name.clone(),
            is_ready: is_reported_ready(cluster),
            is_available: available.map(|condition| condition.status == Truth::True),
            is_paused: paused(status_fields, workload).is_some_and(|it| it.status == Truth::True),
            instances: facts.instances(),
            ready_instances: workload.ready_instances(),
            lag_bytes: workload.worst_lag(),
            findings: judge_stored(cluster, status_fields, facts.policy).total(),
            ..ClusterHealth::default()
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
        // A change of these figures causes no pass, so they are read now.
        let current = |(key, last): (&Key, &LastPass)| {
            let leader = last.leader.as_deref();
            let report = self.inspector.report(key).unwrap_or_default();
            let lag = leader.and_then(|it| self.observations.worst_lag(key, it, &report.backlogs));
            ClusterHealth {
                volume_bytes: report.space.map(|space| space.size),
                free_bytes: report.space.map(|space| space.free),
                last_archived: report.last_archived,
                certificate_ends: report.certificate_ends,
                lag_bytes: lag.or(last.health.lag_bytes),
                ..last.health.clone()
            }
        };
        all.iter().map(current).collect()
    }
}
