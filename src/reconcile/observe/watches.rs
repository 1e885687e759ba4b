//! Starts the watches. Each is narrowed by label or field, and asks for metadata alone where that will do.

use std::collections::HashMap;
use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{Stream, StreamExt};
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1 as core;
use kube::api::{DynamicObject, PartialObjectMeta};
use kube::runtime::watcher;
use kube::runtime::watcher::{Config, Event};
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::digests::{Child, Failure, Instance, PatroniObject, PodSet};
use super::index::{Digest, Index, Key};
use crate::kubernetes::{CONFIG_MAP, ENDPOINTS, Kind, Kubernetes};
use crate::model::metadata::{MANAGED_BY_LABEL, MANAGER, OWNER_ANNOTATION};
use crate::model::resource::KIND;
use crate::model::settings::OperatorSettings;

/// Small pages keep the peak of memory low when thousands of objects are listed.
const PAGE_SIZE: u32 = 200;

/// Passes on what succeeds. After an error it pauses, and the watcher then starts over by itself.
fn patiently<T: Send + 'static>(
    kind: &'static str,
    results: impl Stream<Item = Result<T, watcher::Error>> + Send + 'static,
) -> BoxStream<'static, T> {
    let mut last_error = String::new();
    let kept = results.filter_map(move |result| {
        let error = result.as_ref().err().map(ToString::to_string);
        let is_expired =
            matches!(&result, Err(watcher::Error::WatchError(status)) if status.code == 410);
        if let Some(error) = error.filter(|error| *error != last_error && !is_expired) {
            tracing::warn!(
                kind,
                "the reconciler is waiting for a watch: {}",
                crate::text::printable(&error, 300)
            );
            last_error = error;
        }
        async move {
            if result.is_err() && !is_expired {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            result.ok()
        }
    });
    kept.boxed()
}

pub fn watch_all<K>(api: Api<K>, kind: &'static str, config: Config) -> BoxStream<'static, Event<K>>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    patiently(kind, watcher::watcher(api, config.page_size(PAGE_SIZE)))
}

/// One object without a namespace, each time it changes; `None` while it does not exist.
pub fn watch_one(
    kubernetes: &Kubernetes,
    kind: Kind,
    name: &str,
) -> BoxStream<'static, Option<Value>> {
    let api = Api::<DynamicObject>::all_with(kubernetes.client.clone(), &kind.resource());
    patiently(kind.name, watcher::watch_object(api, name))
        .map(|object| serde_json::to_value(object?).ok())
        .boxed()
}

/// Gathers the streams that fill the indexes. Together they say what needs reconciling, and they must be polled.
pub struct Triggers {
    client: kube::Client,
    streams: Vec<BoxStream<'static, Key>>,
}

impl Triggers {
    pub fn new(kubernetes: &Kubernetes) -> Self {
        Self {
            client: kubernetes.client.clone(),
            streams: Vec::new(),
        }
    }

    pub fn merged(self) -> impl Stream<Item = Key> + Send + 'static {
        futures::stream::select_all(self.streams)
    }

    fn index<K, T: Digest>(
        &mut self,
        events: BoxStream<'static, Event<K>>,
        digest: impl Fn(&K) -> Option<(String, T)> + Send + 'static,
    ) -> Arc<Index<T>>
    where
        K: Resource + Send + 'static,
    {
        let (index, changes) = Index::fed_by(events, digest);
        self.streams.push(changes.boxed());
        index
    }

    fn metadata(
        &self,
        kind: Kind,
        selector: &str,
    ) -> BoxStream<'static, Event<PartialObjectMeta<DynamicObject>>> {
        watch_all(
            Api::all_with(self.client.clone(), &kind.resource()),
            kind.name,
            Config::default().labels(selector),
        )
    }

    /// Tells of every change to the selected objects. `owner` says whom it concerns.
    pub fn versions(
        &mut self,
        kind: Kind,
        selector: &str,
        owner: impl Fn(&PartialObjectMeta<DynamicObject>) -> Option<String> + Send + 'static,
    ) -> Arc<Index<Child>> {
        self.index(self.metadata(kind, selector), move |object| {
            Some((
                owner(object)?,
                Child {
                    resource_version: object.resource_version()?,
                },
            ))
        })
    }

    pub fn children(
        &mut self,
        owner_kind: Kind,
        kinds: &[Kind],
    ) -> HashMap<Kind, Arc<Index<Child>>> {
        let owner = move |object: &PartialObjectMeta<DynamicObject>| {
            Some(
                object
                    .annotations()
                    .get(OWNER_ANNOTATION)?
                    .strip_prefix(owner_kind.name)?
                    .strip_prefix('/')?
                    .to_owned(),
            )
        };
        kinds
            .iter()
            .map(|kind| {
                (
                    *kind,
                    self.versions(*kind, &format!("{MANAGED_BY_LABEL}={MANAGER}"), owner),
                )
            })
            .collect()
    }
}

pub struct Observations {
    pub(super) instances: Arc<Index<Instance>>,
    pub(super) pod_sets: Arc<Index<PodSet>>,
    pub(super) patroni: [(Kind, Arc<Index<PatroniObject>>); 2],
    pub failures: Arc<Index<Failure>>,
}

impl Observations {
    pub fn start(triggers: &mut Triggers, settings: &OperatorSettings) -> Self {
        let selector = settings.cluster_selector();
        let labelled = Config::default().labels(&selector);
        let client = triggers.client.clone();
        let name_label = settings.cluster_name_label.clone();
        let cluster_of = move |metadata: &kube::api::ObjectMeta| {
            metadata.labels.as_ref()?.get(&name_label).cloned()
        };

        let (cluster, role_label) = (cluster_of.clone(), settings.pod_role_label.clone());
        let instances = triggers.index(
            watch_all(
                Api::<core::Pod>::all(client.clone()),
                "Pod",
                labelled.clone(),
            ),
            move |pod| {
                // Poolers and backup jobs can carry the same labels.
                let cluster = cluster(&pod.metadata)?;
                crate::model::names::ordinal(&cluster, pod.metadata.name.as_ref()?)?;
                Some((cluster, Instance::read(pod, &role_label)))
            },
        );
        let pod_sets = triggers.index(
            watch_all(
                Api::<StatefulSet>::all(client.clone()),
                "StatefulSet",
                labelled,
            ),
            |set| Some((set.name_any(), PodSet::read(set))),
        );
        let patroni = [CONFIG_MAP, ENDPOINTS].map(|kind| {
            let cluster = cluster_of.clone();
            let index = triggers.index(triggers.metadata(kind, &selector), move |object| {
                let cluster = cluster(&object.metadata)?;
                PatroniObject::read(&object.metadata, &cluster).map(|digest| (cluster, digest))
            });
            (kind, index)
        });
        let warnings =
            Config::default().fields(&format!("involvedObject.kind={KIND},type=Warning"));
        let failures = triggers.index(
            watch_all(Api::<core::Event>::all(client), "Event", warnings),
            |event| Some((event.involved_object.name.clone()?, Failure::read(event)?)),
        );
        Self {
            instances,
            pod_sets,
            patroni,
            failures,
        }
    }
}
