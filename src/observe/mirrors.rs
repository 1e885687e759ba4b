//! What watches tell of the objects that nearly every review asks about. That spares a sound
//! manifest most of its reads, and a guarded delete is judged by it when a fresh read is too slow
//! or fails. A watch that has failed tells nothing until it has listed again.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::time::Duration;

use futures::future::join_all;
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, PartialObjectMeta};
use kube::runtime::watcher::{Config, Error, Event, watcher};
use kube::{Api, Client, CustomResource, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::watch;

use super::watches::PAGE_SIZE;
use crate::document::Document;
use crate::kubernetes::{Crd, Guarded, Object};
use crate::model::key::Key;
use crate::model::metadata::{ALLOW_ANNOTATION, CONTROLLER_ANNOTATION, PROTECT_ANNOTATION};
use crate::model::neighbour::{Details, Kind, Labels, Neighbour};
use crate::model::resource::Postgresql;
use crate::model::surroundings::{Answer, Lookup, Selection};
use crate::text::printable;

const PAUSE: Duration = Duration::from_secs(2);
/// A watch is renewed so often, which ends one whose connection has died in silence.
const WATCH_SECONDS: u32 = 30;
/// Beside Namespaces and clusters. They are few, or little is kept of them.
const KINDS: [Kind; 4] = [
    Kind::StorageClass,
    Kind::ResourceQuota,
    Kind::LimitRange,
    Kind::Service,
];

/// Names Crunchy's kind, of which only the metadata is watched.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize)]
#[kube(
    group = "postgres-operator.crunchydata.com",
    version = "v1beta1",
    kind = "PostgresCluster",
    namespaced,
    schema = "disabled"
)]
struct CrunchySpec {}

/// The objects of one kind, as they were last seen.
#[derive(Default)]
struct Seen {
    objects: BTreeMap<Key, Neighbour>,
    was_listed: bool,
    /// Whether the watch works.
    is_current: bool,
}

impl Seen {
    fn is_surely_empty(&self) -> bool {
        self.is_current && self.objects.is_empty()
    }
}

type Mirror = watch::Sender<Seen>;

#[derive(Default)]
struct Clusters {
    /// Without it, a kind that does not exist could not be told from one that cannot be watched.
    crd: Mirror,
    all: Mirror,
}

#[derive(Default)]
pub struct Mirrors {
    namespaces: Mirror,
    zalando: Clusters,
    crunchy: Clusters,
    others: [Mirror; KINDS.len()],
}

impl Mirrors {
    /// Never returns. It calls `relabelled` when a Namespace may have other labels than were known.
    pub async fn follow(&self, client: &Client, relabelled: impl Fn()) {
        let namespaces = async {
            loop {
                let api = Api::all(client.clone());
                mirror(
                    api,
                    Config::default(),
                    namespace_digest,
                    &self.namespaces,
                    &relabelled,
                )
                .await;
            }
        };
        let other = async |(kind, into): (Kind, &Mirror)| {
            let (group, version, plural) = kind.resource();
            let named = GroupVersionKind::gvk(group, version, kind.as_ref());
            let resource = ApiResource::from_gvk_with_plural(&named, plural);
            // A Service's labels only ever clear a manifest, which a fresh read then does.
            let digest = |object: &DynamicObject| Neighbour {
                labels: Labels::new(),
                ..Neighbour::read(kind, Document::of_value(&json!(object)).root())
            };
            loop {
                let api = Api::all_with(client.clone(), &resource);
                mirror(api, Config::default(), digest, into, || ()).await;
            }
        };
        tokio::join!(
            namespaces,
            self.zalando.follow::<Postgresql>(client),
            self.crunchy.follow::<PostgresCluster>(client),
            join_all(KINDS.into_iter().zip(&self.others).map(other)),
        );
    }

    /// As it was last seen, even if the watch has failed since.
    pub fn namespace(&self, name: &str) -> Option<Neighbour> {
        let (namespace, name) = (String::new(), name.to_owned());
        let seen = self.namespaces.borrow();
        seen.objects.get(&Key { namespace, name }).cloned()
    }

    pub async fn namespaces_are_listed(&self) {
        _ = self
            .namespaces
            .subscribe()
            .wait_for(|it| it.was_listed)
            .await;
    }

    /// Of a cluster it gives only the metadata.
    pub fn answer(&self, lookup: &Lookup, namespace: &str) -> Answer {
        let select = |mirror: &Mirror| {
            let is_local = lookup.kind.is_namespaced() && !lookup.is_about_other_namespaces();
            let first = Key {
                namespace: if is_local { namespace } else { "" }.to_owned(),
                name: match &lookup.selection {
                    Selection::Named(name) => name.clone(),
                    _ => String::new(),
                },
            };
            let is_near = |(key, _): &(&Key, &Neighbour)| match lookup.is_for_one() {
                true => **key == first,
                false => first.namespace.is_empty() || key.namespace == first.namespace,
            };
            let seen = Some(mirror.borrow()).filter(|it| it.is_current)?;
            let near = seen.objects.range(&first..).take_while(is_near);
            let selected = near.filter(|(_, it)| lookup.selects(it, namespace));
            Some(selected.map(|(_, it)| it.clone()).collect::<Vec<_>>())
        };
        let clusters = match lookup.kind {
            Kind::Namespace => return select(&self.namespaces),
            Kind::Postgresql => &self.zalando,
            Kind::PostgresCluster => &self.crunchy,
            kind => return select(&self.others[KINDS.iter().position(|it| *it == kind)?]),
        };
        select(&clusters.all).or_else(|| clusters.crd.borrow().is_surely_empty().then(Vec::new))
    }
}

impl Clusters {
    async fn follow<K: Object>(&self, client: &Client) {
        let name = format!("metadata.name={}.{}", K::plural(&()), K::group(&()));
        let named = Config::default().fields(&name);
        let crd = async {
            loop {
                let name_alone =
                    |it: &Outline<Crd>| Neighbour::namespace(&it.name_any(), Labels::new());
                mirror(
                    Api::all(client.clone()),
                    named.clone(),
                    name_alone,
                    &self.crd,
                    || (),
                )
                .await;
            }
        };
        let clusters = async {
            while self
                .crd
                .subscribe()
                .wait_for(|it| !it.is_surely_empty())
                .await
                .is_ok()
            {
                mirror(
                    Api::all(client.clone()),
                    Config::default(),
                    cluster_digest::<K>,
                    &self.all,
                    || (),
                )
                .await;
            }
        };
        tokio::join!(crd, clusters);
    }
}

type Outline<K> = Guarded<PartialObjectMeta<K>>;

/// What an object counts as carrying if its metadata cannot be read.
fn protecting() -> Labels {
    [(PROTECT_ANNOTATION.to_owned(), "true".to_owned())].into()
}

fn namespace_digest(namespace: &Outline<Namespace>) -> Neighbour {
    let labels = namespace.object.as_ref().map(|it| it.labels().clone());
    Neighbour::namespace(&namespace.name_any(), labels.unwrap_or_else(protecting))
}

fn cluster_digest<K: Object>(cluster: &Outline<K>) -> Neighbour {
    let metadata = cluster.object.as_ref().map(Resource::meta);
    let mut annotations =
        metadata.map_or_else(protecting, |it| it.annotations.clone().unwrap_or_default());
    annotations.retain(|key, _| {
        [PROTECT_ANNOTATION, ALLOW_ANNOTATION, CONTROLLER_ANNOTATION].contains(&&**key)
    });
    let deleted = metadata.and_then(|it| it.deletion_timestamp.as_ref());
    let manifest = json!({"metadata": {"annotations": annotations, "deletionTimestamp": deleted}});
    let Key { namespace, name } = Key::of(&cluster.metadata);
    Neighbour {
        namespace,
        name,
        labels: Labels::new(),
        details: Details::Manifest(manifest.to_string()),
        is_coming: false,
        is_terminating: deleted.is_some(),
    }
}

/// Fills `into` until the watch fails, and then pauses.
async fn mirror<K: Resource + Clone + Debug + DeserializeOwned + Send + 'static>(
    api: Api<K>,
    config: Config,
    digest: impl Fn(&K) -> Neighbour,
    into: &Mirror,
    relabelled: impl Fn(),
) {
    let mut events = watcher(api, config.page_size(PAGE_SIZE).timeout(WATCH_SECONDS)).boxed();
    let mut listing = BTreeMap::new();
    let pause = loop {
        let event = match events.try_next().await {
            Ok(Some(event)) => event,
            // Each attempt would list them all again.
            Err(Error::WatchStartFailed(kube::Error::Api(status))) if status.code == 403 => {
                tracing::warn!("lookups are slower: {}", printable(&status.message, 300));
                break PAUSE * 30;
            }
            _ => break PAUSE,
        };
        let mut is_relabelled = matches!(event, Event::InitDone);
        into.send_modify(|seen| match event {
            Event::Init => seen.is_current = false,
            Event::InitApply(it) => _ = listing.insert(Key::of(it.meta()), digest(&it)),
            Event::InitDone => {
                seen.objects = std::mem::take(&mut listing);
                (seen.was_listed, seen.is_current) = (true, true);
            }
            Event::Apply(it) => {
                let earlier = seen.objects.insert(Key::of(it.meta()), digest(&it));
                is_relabelled = earlier.is_some_and(|earlier| earlier.labels != *it.labels());
            }
            Event::Delete(it) => _ = seen.objects.remove(&Key::of(it.meta())),
        });
        if is_relabelled {
            relabelled();
        }
    };
    into.send_modify(|seen| seen.is_current = false);
    tokio::time::sleep(pause).await;
}
