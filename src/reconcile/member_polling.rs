//! Decides what to ask a cluster's members, and how often.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use crate::model::cluster::Cluster;
use crate::observe::{MemberQuery, Workload};

/// No watch shows an external store, so it is asked as often as Patroni loops by default.
const WITH_EXTERNAL_STORE: Duration = Duration::from_secs(10);
const WHILE_UPGRADE_IS_AWAITED: Duration = Duration::from_secs(15);
const OTHERWISE: Duration = Duration::from_secs(300);

/// The query is new whenever the generation, the phase, the data, the leader or a Pod is.
pub fn query(cluster: &Cluster, workload: &Workload) -> MemberQuery {
    let mut hasher = DefaultHasher::new();
    (&cluster.uid, cluster.generation, cluster.phase.as_ref()).hash(&mut hasher);
    (&workload.state.system_identifier, &workload.leader).hash(&mut hasher);
    for instance in workload.instances.values() {
        (&instance.uid, &instance.role_label, instance.is_ready()).hash(&mut hasher);
    }
    MemberQuery {
        pods: workload.worth_asking(),
        occasion: hasher.finish(),
        is_only_source: workload.has_external_store,
    }
}

/// How long an answer to the same query is good for.
pub fn interval(cluster: &Cluster, workload: &Workload) -> Duration {
    let running = cluster.status_fields.postgres_version;
    if workload.has_external_store {
        WITH_EXTERNAL_STORE
    } else if running.is_some_and(|running| running < cluster.spec.postgresql.major()) {
        WHILE_UPGRADE_IS_AWAITED
    } else {
        OTHERWISE
    }
}
