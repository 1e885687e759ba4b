//! Decides what Patroni must be told before the Pods of a cluster with data start. Otherwise an
//! empty member could begin a new cluster, or a lagging one be promoted, merely by starting first.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim};
use kube::api::ObjectMeta;

use super::deletion::Note;
use crate::model::cluster::Cluster;
use crate::model::names::PatroniStore;
use crate::model::settings::OperatorSettings;
use crate::observe::Workload;
use crate::patroni::published::{Annotations, LeaderLock, SYSTEM_IDENTIFIER};

/// How long the last primary has to come back before another member may take over.
const HEAD_START: Duration = Duration::from_secs(120);

/// Whether pgwarden has yet to make the cluster's first StatefulSet.
pub fn is_new(cluster: &Cluster, workload: &Workload) -> bool {
    workload.stateful_set.is_none() && !cluster.phase.has_run()
}

/// Whether an object with the name of one of Patroni's is really this cluster's.
pub fn belongs_to(object: &ObjectMeta, cluster_name: &str, settings: &OperatorSettings) -> bool {
    let labels = object.labels.clone().unwrap_or_default();
    let wanted = settings.labels_of(cluster_name);
    wanted
        .iter()
        .all(|(key, value)| labels.get(key) == Some(value))
}

/// The annotations that reserve the leader lock. `current` are those that it has now.
pub fn head_start(last_primary: &str, current: &Annotations, now: Timestamp) -> Annotations {
    // A member that never gave up the lock was the last primary, whatever the record says.
    let holder = LeaderLock::read(current).map(|lock| lock.holder);
    LeaderLock::annotations(holder.as_deref().unwrap_or(last_primary), HEAD_START, now)
}

/// How a cluster comes back on the volumes that an earlier resource of its name has left.
pub struct Comeback {
    pub last_primary: Option<String>,
    /// The annotations for those of Patroni's objects that do not exist.
    pub seeds: [(PatroniStore, Annotations); 2],
}

/// `None` if no claim has a note. `known_primary` is what Patroni's objects or the record say. It
/// wins, since where those objects are left, the finalizer did not run and the note may be older.
pub fn comeback(
    claims: &[PersistentVolumeClaim],
    known_primary: Option<String>,
    now: Timestamp,
) -> Option<Comeback> {
    let mut kept = claims
        .iter()
        .filter(|claim| claim.metadata.deletion_timestamp.is_none());
    let note = kept.find_map(Note::read)?;
    let last_primary = known_primary.or(note.last_primary);
    let lock =
        LeaderLock::annotations(last_primary.as_deref().unwrap_or_default(), HEAD_START, now);
    let state = Annotations::from([(SYSTEM_IDENTIFIER.to_owned(), note.system_identifier)]);
    Some(Comeback {
        last_primary,
        seeds: [(PatroniStore::Leader, lock), (PatroniStore::Config, state)],
    })
}

/// One of Patroni's objects, as Patroni would have made it. It is no child, since Patroni changes
/// it.
pub fn store_object(
    part: PatroniStore,
    annotations: Annotations,
    cluster_name: &str,
    settings: &OperatorSettings,
) -> ConfigMap {
    let metadata = ObjectMeta {
        name: Some(part.name(cluster_name)),
        labels: Some(settings.labels_of(cluster_name)),
        annotations: Some(annotations),
        ..ObjectMeta::default()
    };
    ConfigMap {
        metadata,
        ..ConfigMap::default()
    }
}
