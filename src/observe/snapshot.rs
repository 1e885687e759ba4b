//! The workloads of clusters from one round of lists, for a command that looks only once.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ConfigMap, Endpoints, Event, Pod};
use kube::api::{ListParams, ObjectMeta};
use kube::{Client, Resource, ResourceExt};

use super::companions::{Backup, Claim, Companion, CompanionPod, Companions, Job, Pooler, Seen};
use super::patroni_store::{PatroniObject, Store, StoreKind};
use super::pods::Instance;
use super::stateful_sets::StatefulSetState;
use super::warnings::{self, Warning};
use super::workload::Workload;
use crate::kubernetes::{list_all, list_where, server_time, within};
use crate::model::key::Key;
use crate::model::settings::OperatorSettings;
use crate::patroni::member::Members;

#[derive(Default)]
struct Parts {
    stateful_set: Option<StatefulSetState>,
    instances: BTreeMap<String, Instance>,
    store: Vec<(StoreKind, String, PatroniObject)>,
    warnings: Vec<Warning>,
}

/// The companions of one kind, by cluster. It holds `None` if they cannot be listed.
struct Listed<T>(Option<HashMap<Key, BTreeMap<String, T>>>);

impl<T: Companion<Object: Resource<Scope = NamespaceResourceScope>>> Listed<T> {
    async fn list(client: &Client, (namespace, cluster, settings): Scope<'_>) -> Self {
        let api = within::<T::Object>(client, namespace);
        let Ok(objects) = list_all(&api, &T::selector(settings, cluster)).await else {
            return Self(None);
        };
        let mut all: HashMap<Key, BTreeMap<String, T>> = HashMap::new();
        for object in objects {
            if let Some((name, digest)) = T::with_cluster(&object, &settings.cluster_name_label) {
                let mut key = Key::of(object.meta());
                let own_name = std::mem::replace(&mut key.name, name);
                all.entry(key).or_default().insert(own_name, digest);
            }
        }
        Self(Some(all))
    }

    fn take(&mut self, cluster: &Key) -> Seen<T> {
        Some(self.0.as_mut()?.remove(cluster).unwrap_or_default())
    }
}

/// The namespace and the cluster to which a list is limited, and the labels that it goes by.
type Scope<'a> = (Option<&'a str>, Option<&'a str>, &'a OperatorSettings);

pub struct Snapshot {
    /// With one look, only a clock can tell whether a lock has expired. This is the API server's,
    /// from before the lists, so that neither a laptop's clock nor a long list makes one look old.
    taken_at: Timestamp,
    by_cluster: HashMap<Key, Parts>,
    claims: Listed<Claim>,
    poolers: Listed<Pooler>,
    backups: Listed<Backup>,
    jobs: Listed<Job>,
    other_pods: Listed<CompanionPod>,
}

impl Snapshot {
    /// Without a `namespace` or a `cluster`, it covers all.
    pub async fn take(
        client: &Client,
        namespace: Option<&str>,
        cluster: Option<&str>,
        settings: &OperatorSettings,
    ) -> Result<Self> {
        let selector = match cluster {
            Some(name) => settings.selector_of(name),
            None => settings.cluster_selector(),
        };
        let scope = (namespace, cluster, settings);
        let mut snapshot = Self {
            taken_at: server_time(client).await?,
            by_cluster: HashMap::new(),
            claims: Listed::list(client, scope).await,
            poolers: Listed::list(client, scope).await,
            backups: Listed::list(client, scope).await,
            jobs: Listed::list(client, scope).await,
            other_pods: Listed::list(client, scope).await,
        };
        let of_warnings = ListParams::default().fields(warnings::SELECTOR);
        let events = list_where(&within::<Event>(client, namespace), of_warnings).await;
        for event in events.unwrap_or_default() {
            if let Some((cluster, warning)) = Warning::with_cluster(&event) {
                snapshot
                    .parts_of(cluster, &event.metadata)
                    .warnings
                    .push(warning);
            }
        }
        for object in list_all(&within::<ConfigMap>(client, namespace), &selector).await? {
            snapshot.add_to_store(StoreKind::ConfigMaps, &object.metadata, settings);
        }
        for object in list_all(&within::<Endpoints>(client, namespace), &selector).await? {
            snapshot.add_to_store(StoreKind::Endpoints, &object.metadata, settings);
        }
        for pod in list_all(&within::<Pod>(client, namespace), &selector).await? {
            if let Some((cluster, instance)) = Instance::with_cluster(&pod, settings) {
                let parts = snapshot.parts_of(cluster, &pod.metadata);
                parts.instances.insert(pod.name_any(), instance);
            }
        }
        for set in list_all(&within::<StatefulSet>(client, namespace), &selector).await? {
            let parts = snapshot.parts_of(set.name_any(), &set.metadata);
            parts.stateful_set = Some(StatefulSetState::read(&set));
        }
        Ok(snapshot)
    }

    fn parts_of(&mut self, cluster: String, child: &ObjectMeta) -> &mut Parts {
        let key = Key {
            name: cluster,
            ..Key::of(child)
        };
        self.by_cluster.entry(key).or_default()
    }

    fn add_to_store(&mut self, kind: StoreKind, object: &ObjectMeta, settings: &OperatorSettings) {
        if let Some((cluster, part)) = PatroniObject::with_cluster(object, settings) {
            let name = Key::of(object).name;
            self.parts_of(cluster, object)
                .store
                .push((kind, name, part));
        }
    }

    /// No member has been asked, so with an external store the role labels stand in.
    pub fn take_workload(&mut self, cluster: &Key) -> Workload {
        let parts = self.by_cluster.remove(cluster).unwrap_or_default();
        let store = Store::of(parts.store);
        let lock = store.lock.as_ref().map(|(.., watched)| watched);
        let held = lock.filter(|watched| !watched.looks_abandoned(self.taken_at));
        let holder = held.map(|watched| watched.lock.holder.clone());
        let mut workload = Workload::new(parts.stateful_set, parts.instances, store, holder);
        workload.take_in(&Members::new());
        workload.companions = Companions {
            claims: self.claims.take(cluster),
            poolers: self.poolers.take(cluster),
            backups: self.backups.take(cluster),
            jobs: self.jobs.take(cluster),
            pods: self.other_pods.take(cluster),
            warnings: parts.warnings,
        };
        workload
    }
}
