//! What is protected from deletion, as watches tell it. A guarded delete is judged by this when a
//! fresh read is too slow or fails, so a watch that has failed tells nothing until it has listed
//! again.

use std::collections::HashMap;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::Namespace;
use kube::api::PartialObjectMeta;
use kube::runtime::watcher::{Config, Event, watcher};
use kube::{Api, Client, CustomResource, Resource, ResourceExt};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::watch;

use super::watches::PAGE_SIZE;
use crate::kubernetes::{Crd, Guarded, Object};
use crate::model::key::Key;
use crate::model::metadata::{ALLOW_ANNOTATION, CONTROLLER_ANNOTATION, PROTECT_ANNOTATION};
use crate::model::neighbour::{Details, Kind, Labels, Neighbour};
use crate::model::resource::Postgresql;
use crate::model::surroundings::{Answer, Lookup, Selection};

const PAUSE: Duration = Duration::from_secs(2);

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

/// The objects of one kind, or `None` while the watch does not work.
type Mirror = watch::Sender<Option<HashMap<Key, Neighbour>>>;

#[derive(Default)]
struct Clusters {
    /// Without it, a kind that does not exist could not be told from one that cannot be watched.
    crd: Mirror,
    all: Mirror,
}

#[derive(Default)]
pub struct Protection {
    namespaces: Mirror,
    zalando: Clusters,
    crunchy: Clusters,
}

impl Protection {
    /// Never returns. Only protected Namespaces are kept, unless `needs_every_namespace`.
    pub async fn follow(&self, client: &Client, needs_every_namespace: bool) {
        let selected = match needs_every_namespace {
            true => Config::default(),
            false => Config::default().labels(&format!("{PROTECT_ANNOTATION}=true")),
        };
        let namespaces = async {
            loop {
                mirror::<Namespace>(client, &selected, namespace_digest, &self.namespaces).await;
            }
        };
        tokio::join!(
            namespaces,
            self.zalando.follow::<Postgresql>(client),
            self.crunchy.follow::<PostgresCluster>(client),
        );
    }

    /// Of a cluster it gives only the metadata.
    pub fn answer(&self, lookup: &Lookup, namespace: &str) -> Answer {
        let select = |mirror: &Mirror| {
            let objects = mirror.borrow();
            let all = objects.as_ref()?.values();
            Some(
                all.filter(|it| lookup.selects(it, namespace))
                    .cloned()
                    .collect::<Vec<_>>(),
            )
        };
        let clusters = match (lookup.kind, &lookup.selection) {
            (Kind::Namespace, Selection::Named(name)) => {
                let found = select(&self.namespaces)?.pop();
                return Some(vec![
                    found.unwrap_or_else(|| Neighbour::namespace(name, Labels::new())),
                ]);
            }
            (Kind::Namespace, _) => return select(&self.namespaces),
            (Kind::Postgresql, _) => &self.zalando,
            (Kind::PostgresCluster, _) => &self.crunchy,
            _ => return None,
        };
        select(&clusters.all).or_else(|| is_empty(&clusters.crd.borrow()).then(Vec::new))
    }
}

fn is_empty(objects: &Option<HashMap<Key, Neighbour>>) -> bool {
    objects.as_ref().is_some_and(HashMap::is_empty)
}

impl Clusters {
    async fn follow<K: Object>(&self, client: &Client) {
        let name = format!("metadata.name={}.{}", K::plural(&()), K::group(&()));
        let named = Config::default().fields(&name);
        let crd = async {
            loop {
                let name_alone =
                    |it: &Outline<Crd>| Neighbour::namespace(&it.name_any(), Labels::new());
                mirror(client, &named, name_alone, &self.crd).await;
            }
        };
        let clusters = async {
            while self
                .crd
                .subscribe()
                .wait_for(|it| !is_empty(it))
                .await
                .is_ok()
            {
                mirror::<K>(client, &Config::default(), cluster_digest, &self.all).await;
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
async fn mirror<K: Object>(
    client: &Client,
    config: &Config,
    digest: fn(&Outline<K>) -> Neighbour,
    into: &Mirror,
) {
    let api = Api::<Outline<K>>::all(client.clone());
    let mut events = watcher(api, config.clone().page_size(PAGE_SIZE)).boxed();
    let mut listing = HashMap::new();
    while let Ok(Some(event)) = events.try_next().await {
        let entry = |it: &Outline<K>| [(Key::of(&it.metadata), digest(it))];
        into.send_modify(|objects| match (event, objects.as_mut()) {
            (Event::Init, _) => *objects = None,
            (Event::InitApply(it), _) => listing.extend(entry(&it)),
            (Event::InitDone, _) => *objects = Some(std::mem::take(&mut listing)),
            (Event::Apply(it), Some(objects)) => objects.extend(entry(&it)),
            (Event::Delete(it), Some(objects)) => drop(objects.remove(&Key::of(&it.metadata))),
            (_, None) => {}
        });
    }
    into.send_replace(None);
    tokio::time::sleep(PAUSE).await;
}
