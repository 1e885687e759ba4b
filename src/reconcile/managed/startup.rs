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
use crate::observe::{Instance, Workload};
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

/// Whether the lock must be kept for `last_primary`, because its Patroni is going or gone and no
/// other member runs. The next one to start would take over without the last writes.
pub fn needs_head_start(workload: &Workload, last_primary: &str) -> bool {
    let is_at_work = |(pod, instance): (&String, &Instance)| {
        let member = instance.live_member();
        member.is_some_and(|member| pod == last_primary || member.is_running())
    };
    workload.replicas() > 1 && !workload.instances.iter().any(is_at_work)
}

/// The annotations that reserve the leader lock, or `None` if it is reserved already: to write it
/// again would make the head start endless. `current` are those that it has now.
pub fn head_start(
    last_primary: &str,
    current: &Annotations,
    now: Timestamp,
) -> Option<Annotations> {
    let lock = LeaderLock::read(current);
    if lock
        .as_ref()
        .is_some_and(|lock| lock.ttl >= Some(HEAD_START))
    {
        return None;
    }
    // A member that never gave up the lock was the last primary, whatever the status says.
    let holder = lock.as_ref().map_or(last_primary, |lock| &lock.holder);
    Some(LeaderLock::annotations(holder, HEAD_START, now))
}

/// How a cluster comes back on the volumes that an earlier resource of its name has left.
pub struct Comeback {
    pub last_primary: Option<String>,
    /// The annotations for those of Patroni's objects that do not exist.
    pub seeds: [(PatroniStore, Annotations); 2],
}

/// `None` if no claim has a note. `known_primary` is what Patroni's objects or the status say. It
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::healthy_workload;

    #[test]
    fn the_head_start_never_holds_up_a_failover_to_a_running_replica() {
        let stops: [fn(&mut Instance); 3] = [
            |instance| instance.address = None,
            |instance| instance.is_stopped = true,
            |instance| instance.member = None,
        ];
        for stop in stops {
            for (stopped, expected) in [
                (&["shop-db-0"][..], false),
                (&["shop-db-1"], false),
                (&["shop-db-0", "shop-db-1"], true),
            ] {
                let mut workload = healthy_workload();
                stopped
                    .iter()
                    .for_each(|pod| stop(workload.instances.get_mut(*pod).unwrap()));
                assert_eq!(
                    needs_head_start(&workload, "shop-db-0"),
                    expected,
                    "{stopped:?}"
                );
            }
        }
    }

    #[test]
    fn a_head_start_is_given_once() {
        let reserved = head_start("db-1", &Annotations::new(), Timestamp::UNIX_EPOCH).unwrap();
        assert_eq!(LeaderLock::read(&reserved).unwrap().holder, "db-1");
        assert_eq!(head_start("db-1", &reserved, Timestamp::now()), None);
    }
}
