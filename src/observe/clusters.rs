//! Watches what the operator, Kubernetes and Patroni make for every cluster, and puts one cluster's
//! part of it together as a `Workload`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ConfigMap, Endpoints, Event, Pod};
use kube::api::{ObjectMeta, PartialObjectMeta};
use kube::runtime::watcher::Config;
use kube::{Api, Client, ResourceExt};

use super::failures::Failure;
use super::index::Index;
use super::patroni_store::{PatroniObject, WatchedLock};
use super::pods::Instance;
use super::stateful_sets::StatefulSetState;
use super::watches::Watches;
use super::workload::Workload;
use crate::kubernetes::{Object, get_metadata};
use crate::model::key::Key;
use crate::model::names::ordinal;
use crate::model::resource::KIND;
use crate::model::settings::OperatorSettings;
use crate::patroni::published::LeaderLock;

/// The kind of object in which Patroni keeps its state. The operator's settings choose it.
#[derive(Clone, Copy, PartialEq)]
enum StoreKind {
    ConfigMaps,
    Endpoints,
}

pub struct Observations {
    instances: Arc<Index<Instance>>,
    stateful_sets: Arc<Index<StatefulSetState>>,
    patroni: [(StoreKind, Arc<Index<PatroniObject>>); 2],
    failures: Arc<Index<Failure>>,
}

fn label(metadata: &ObjectMeta, key: &str) -> Option<String> {
    metadata.labels.as_ref()?.get(key).cloned()
}

fn watch_patroni_store<K: Object>(
    watches: &mut Watches,
    settings: &OperatorSettings,
) -> Arc<Index<PatroniObject>> {
    let name_label = settings.cluster_name_label.clone();
    let labelled = Config::default().labels(&settings.cluster_selector());
    watches.index(labelled, move |object: &PartialObjectMeta<K>| {
        let cluster = label(&object.metadata, &name_label)?;
        PatroniObject::read(&object.metadata, &cluster).map(|digest| (cluster, digest))
    })
}

impl Observations {
    pub fn start(watches: &mut Watches, settings: &OperatorSettings) -> Self {
        let labelled = Config::default().labels(&settings.cluster_selector());
        let warnings =
            Config::default().fields(&format!("involvedObject.kind={KIND},type=Warning"));
        let name_label = settings.cluster_name_label.clone();
        let role_label = settings.pod_role_label.clone();
        Self {
            instances: watches.index(labelled.clone(), move |pod: &Pod| {
                let cluster = label(&pod.metadata, &name_label)?;
                // Poolers and backup jobs can carry the same labels, so the name must fit too.
                ordinal(&cluster, pod.metadata.name.as_ref()?)?;
                Some((cluster, Instance::read(pod, &role_label)))
            }),
            stateful_sets: watches.index(labelled, |set: &StatefulSet| {
                Some((set.name_any(), StatefulSetState::read(set)))
            }),
            patroni: [
                (
                    StoreKind::ConfigMaps,
                    watch_patroni_store::<ConfigMap>(watches, settings),
                ),
                (
                    StoreKind::Endpoints,
                    watch_patroni_store::<Endpoints>(watches, settings),
                ),
            ],
            failures: watches.index(warnings, |event: &Event| {
                Some((event.involved_object.name.clone()?, Failure::read(event)?))
            }),
        }
    }

    /// The operator's recent warnings about a cluster.
    pub async fn failures(&self, cluster: &Key) -> Vec<Failure> {
        self.failures.of(cluster).await.into_values().collect()
    }

    /// With `was_leaderless`, the status says that there is no leader. An old lock that was merely
    /// found in a list, as after a restart of pgwarden, does not overturn that.
    pub async fn workload(
        &self,
        client: &Client,
        cluster: &Key,
        was_leaderless: bool,
    ) -> Result<Workload> {
        let mut workload = Workload {
            stateful_set: self.stateful_sets.of(cluster).await.into_values().next(),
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
        workload.lock_expires_in = watched.time_left();
        let lock = if workload.lock_expires_in == Some(Duration::ZERO) {
            // The watch may be what has stopped, so the API server is asked whether the lock was
            // renewed.
            let current = match kind {
                StoreKind::ConfigMaps => {
                    read_lock::<ConfigMap>(client, &cluster.namespace, &name).await?
                }
                StoreKind::Endpoints => {
                    read_lock::<Endpoints>(client, &cluster.namespace, &name).await?
                }
            };
            let renewed = current.filter(|current| *current != watched.lock);
            workload.lock_expires_in = renewed.as_ref().and_then(|lock| lock.ttl);
            renewed
        } else if was_leaderless && looks_abandoned(&watched) {
            None
        } else {
            Some(watched.lock)
        };
        workload.leader = lock
            .map(|lock| lock.holder)
            .filter(|holder| workload.instances.contains_key(holder));
        syncs.retain(|(place, sync)| *place == kind && workload.is_leader(&sync.leader));
        workload.sync_standbys = syncs
            .pop()
            .map(|(_, sync)| sync.standbys)
            .unwrap_or_default();
        Ok(workload)
    }
}

/// Whether no renewal of the lock was seen, and by its own times it has expired.
fn looks_abandoned(watched: &WatchedLock) -> bool {
    let age = |time| {
        Timestamp::now()
            .duration_since(time)
            .try_into()
            .unwrap_or(Duration::ZERO)
    };
    let age_and_ttl = watched.lock.renewed_at.map(age).zip(watched.lock.ttl);
    !watched.is_witnessed && age_and_ttl.is_some_and(|(age, ttl)| age > ttl)
}

async fn read_lock<K: Object<Scope = NamespaceResourceScope>>(
    client: &Client,
    namespace: &str,
    name: &str,
) -> Result<Option<LeaderLock>> {
    let api = Api::<K>::namespaced(client.clone(), namespace);
    let metadata = get_metadata(&api, name).await?;
    Ok(metadata.and_then(|metadata| LeaderLock::read(&metadata.annotations?)))
}
