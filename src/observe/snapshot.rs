//! The workloads of clusters from one round of lists, for a command that looks only once.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ConfigMap, Endpoints, Pod};
use kube::api::ObjectMeta;
use kube::{Client, ResourceExt};

use super::patroni_store::{PatroniObject, Store, StoreKind};
use super::pods::Instance;
use super::stateful_sets::StatefulSetState;
use super::workload::Workload;
use crate::kubernetes::{list_all, within};
use crate::model::key::Key;
use crate::model::settings::OperatorSettings;

#[derive(Default)]
struct Parts {
    stateful_set: Option<StatefulSetState>,
    instances: BTreeMap<String, Instance>,
    store: Vec<(StoreKind, String, PatroniObject)>,
}

#[derive(Default)]
pub struct Snapshot(HashMap<Key, Parts>);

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
        let mut snapshot = Self::default();
        // The locks come first, and are judged at once, so that long lists make none look old.
        let config_maps = list_all(&within::<ConfigMap>(client, namespace), &selector).await?;
        for object in config_maps {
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
        self.0.entry(key).or_default()
    }

    fn add_to_store(&mut self, kind: StoreKind, object: &ObjectMeta, settings: &OperatorSettings) {
        if let Some((cluster, mut part)) = PatroniObject::with_cluster(object, settings) {
            if let PatroniObject::Lock(watched) = &mut part
                && watched.looks_abandoned()
            {
                watched.lock.holder.clear();
            }
            let name = Key::of(object).name;
            self.parts_of(cluster, object)
                .store
                .push((kind, name, part));
        }
    }

    /// With one look, only this machine's clock can tell whether a lock has expired.
    pub fn take_workload(&mut self, cluster: &Key) -> Workload {
        let parts = self.0.remove(cluster).unwrap_or_default();
        let store = Store::of(parts.store);
        let holder = store.lock.as_ref().map(|(.., it)| it.lock.holder.clone());
        Workload::new(parts.stateful_set, parts.instances, store, holder)
    }
}
