//! Watches what the operator, Kubernetes and Patroni make for every cluster, and puts one cluster's
//! part of it together as a `Workload`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ConfigMap, Endpoints, Event, Pod};
use kube::api::PartialObjectMeta;
use kube::runtime::watcher::Config;
use kube::{Api, Client, Resource, ResourceExt};

use super::companions::{Backup, Claim, Companion, CompanionPod, Companions, Job, Pooler, Seen};
use super::failures::Failure;
use super::index::Index;
use super::patroni_store::{PatroniObject, Store, StoreKind};
use super::pods::Instance;
use super::stateful_sets::StatefulSetState;
use super::warnings::{self, Warning};
use super::watches::Watches;
use super::workload::Workload;
use crate::kubernetes::{Object, get_metadata};
use crate::model::key::Key;
use crate::model::resource::KIND;
use crate::model::settings::OperatorSettings;
use crate::patroni::published::LeaderLock;

pub struct Observations {
    /// Operators can differ in their labels, and managed mode has those of the config file.
    schemes: Vec<Labelled>,
    failures: Arc<Index<Failure>>,
    warnings: Arc<Index<Warning>>,
}

/// What is found by one set of labels.
struct Labelled {
    settings: OperatorSettings,
    instances: Arc<Index<Instance>>,
    stateful_sets: Arc<Index<StatefulSetState>>,
    patroni: [(StoreKind, Arc<Index<PatroniObject>>); 2],
    claims: Arc<Index<Claim>>,
    poolers: Arc<Index<Pooler>>,
    backups: Arc<Index<Backup>>,
    jobs: Arc<Index<Job>>,
    other_pods: Arc<Index<CompanionPod>>,
}

fn watch_companions<T: Companion>(
    watches: &mut Watches,
    settings: &OperatorSettings,
) -> Arc<Index<T>> {
    let labelled = Config::default().labels(&T::selector(settings, None));
    let name_label = settings.cluster_name_label.clone();
    watches.index(labelled, move |object| T::with_cluster(object, &name_label))
}

async fn seen<T: Companion>(index: &Index<T>, cluster: &Key) -> Seen<T> {
    index.unless_broken(&T::Object::kind(&()), cluster).await
}

fn watch_patroni_store<K: Object>(
    watches: &mut Watches,
    settings: &OperatorSettings,
) -> Arc<Index<PatroniObject>> {
    let labelled = Config::default().labels(&settings.cluster_selector());
    let settings = settings.clone();
    watches.index(labelled, move |object: &PartialObjectMeta<K>| {
        PatroniObject::with_cluster(&object.metadata, &settings)
    })
}

impl Labelled {
    fn start(watches: &mut Watches, settings: &OperatorSettings) -> Self {
        let labelled = Config::default().labels(&settings.cluster_selector());
        let of_pods = settings.clone();
        Self {
            settings: settings.clone(),
            instances: watches.index(labelled.clone(), move |pod: &Pod| {
                Instance::with_cluster(pod, &of_pods)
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
            claims: watch_companions(watches, settings),
            poolers: watch_companions(watches, settings),
            backups: watch_companions(watches, settings),
            jobs: watch_companions(watches, settings),
            other_pods: watch_companions(watches, settings),
        }
    }
}

impl Observations {
    pub fn start(watches: &mut Watches, schemes: &[OperatorSettings]) -> Self {
        let warnings =
            Config::default().fields(&format!("involvedObject.kind={KIND},type=Warning"));
        Self {
            schemes: schemes
                .iter()
                .map(|it| Labelled::start(watches, it))
                .collect(),
            failures: watches.index(warnings, |event: &Event| {
                Some((event.involved_object.name.clone()?, Failure::read(event)?))
            }),
            warnings: watches.index(
                Config::default().fields(warnings::SELECTOR),
                Warning::with_cluster,
            ),
        }
    }

    /// The operator's recent warnings about a cluster.
    pub async fn failures(&self, cluster: &Key) -> Vec<Failure> {
        self.failures.of(cluster).await.into_values().collect()
    }

    /// The lag of the replica that is furthest behind `leader`, by the Pods' annotations as they
    /// are just now.
    pub fn worst_lag(
        &self,
        cluster: &Key,
        leader: &str,
        backlogs: &[(String, u64)],
    ) -> Option<u64> {
        let mut found = self.schemes.iter().map(|it| it.instances.so_far(cluster));
        let mut workload = Workload {
            instances: found.find(|instances| instances.contains_key(leader))?,
            leader: Some(leader.to_owned()),
            ..Workload::default()
        };
        workload.take_in_backlogs(backlogs);
        workload.worst_lag()
    }

    /// With `was_leaderless`, the status says that there is no leader. An old lock that was merely
    /// found in a list, as after a restart of pgwarden, does not overturn that.
    pub async fn workload(
        &self,
        client: &Client,
        cluster: &Key,
        settings: &OperatorSettings,
        was_leaderless: bool,
    ) -> Result<Workload> {
        let labelled = self
            .schemes
            .iter()
            .find(|it| it.settings.has_same_labels(settings));
        let labelled = labelled.context("the operator's new labels are not watched yet")?;
        let companions = Companions {
            claims: seen(&labelled.claims, cluster).await,
            poolers: seen(&labelled.poolers, cluster).await,
            backups: seen(&labelled.backups, cluster).await,
            jobs: seen(&labelled.jobs, cluster).await,
            pods: seen(&labelled.other_pods, cluster).await,
            warnings: self.warnings.of(cluster).await.into_values().collect(),
        };
        let stateful_set = labelled
            .stateful_sets
            .of(cluster)
            .await
            .into_values()
            .next();
        let instances = labelled.instances.of(cluster).await;
        let mut objects = Vec::new();
        for (kind, index) in &labelled.patroni {
            let found = index.of(cluster).await.into_iter();
            objects.extend(found.map(|(name, object)| (*kind, name, object)));
        }
        let store = Store::of(objects);

        let (lock, lock_expires_in) = match &store.lock {
            None => (None, None),
            // The watch may be what has stopped, so the API server is asked whether the lock was
            // renewed.
            Some((kind, name, watched)) if watched.time_left() == Some(Duration::ZERO) => {
                let current = match kind {
                    StoreKind::ConfigMaps => {
                        read_lock::<ConfigMap>(client, &cluster.namespace, name).await?
                    }
                    StoreKind::Endpoints => {
                        read_lock::<Endpoints>(client, &cluster.namespace, name).await?
                    }
                };
                let renewed = current.filter(|current| *current != watched.lock);
                let lifetime = renewed.as_ref().and_then(|lock| lock.ttl);
                (renewed, lifetime)
            }
            Some((.., watched)) => {
                let is_believed = !(was_leaderless && watched.looks_abandoned(Timestamp::now()));
                (
                    is_believed.then(|| watched.lock.clone()),
                    watched.time_left(),
                )
            }
        };
        let holder = lock.map(|lock| lock.holder);
        Ok(Workload {
            lock_expires_in,
            companions,
            ..Workload::new(stateful_set, instances, store, holder)
        })
    }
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
