//! Starts watches, and turns what they bring into the names of the resources to reconcile.

use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{Stream, StreamExt};
use kube::api::{ObjectMeta, PartialObjectMeta};
use kube::runtime::reflector::{self, Store};
use kube::runtime::watcher::{self, Config, Event};
use kube::{Api, Client};

use super::index::{Digest, Index};
use super::retry::retrying;
use super::stored::Stored;
use crate::kubernetes::{Guarded, Object};
use crate::model::key::Key;

/// Small pages keep the peak of memory low when thousands of objects are listed.
pub(super) const PAGE_SIZE: u32 = 200;

pub(super) fn watch_all<K: Object>(
    client: &Client,
    config: Config,
) -> BoxStream<'static, Event<K>> {
    let api = Api::all(client.clone());
    retrying(watcher::watcher(api, config.page_size(PAGE_SIZE)))
}

/// One object without a namespace, each time it changes. It is `None` while it does not exist.
pub fn watch_one<K: Object>(client: &Client, name: &str) -> BoxStream<'static, Option<K>> {
    let named = Config::default().fields(&format!("metadata.name={name}"));
    let mut listed = None;
    let changes = watch_all::<K>(client, named).filter_map(move |event| {
        std::future::ready(match event {
            Event::Apply(object) => Some(Some(object)),
            Event::Delete(_) => Some(None),
            Event::InitDone => Some(listed.take()),
            Event::InitApply(object) => {
                listed = Some(object);
                None
            }
            Event::Init => {
                listed = None;
                None
            }
        })
    });
    changes.boxed()
}

/// A store of all resources of a kind, and the stream that fills it and names each one that changed
/// or went.
pub fn watch_resources<K: Object>(
    client: &Client,
) -> (Store<Stored<K>>, impl Stream<Item = Key> + Send + use<K>) {
    let (store, mut writer) = reflector::store::<Stored<K>>();
    let reader = store.clone();
    let changes = watch_all::<Stored<K>>(client, Config::default()).flat_map(move |event| {
        let all = || {
            reader
                .state()
                .iter()
                .map(|object| Key::of(&object.metadata))
                .collect::<Vec<_>>()
        };
        let mut changed = match &event {
            Event::Apply(object) | Event::Delete(object) => vec![Key::of(&object.metadata)],
            Event::InitDone => all(),
            Event::Init | Event::InitApply(_) => Vec::new(),
        };
        writer.apply_watcher_event(&event);
        // The store shows a list only once it has ended.
        if matches!(event, Event::InitDone) {
            changed.extend(all());
        }
        futures::stream::iter(changed)
    });
    (store, changes)
}

/// The digest of an object whose every change matters.
#[derive(Clone, Debug, PartialEq)]
pub struct ResourceVersion(pub String);

impl Digest for ResourceVersion {}

/// Gathers the watches that fill indexes. They run only while the stream from `changes` is polled.
pub struct Watches {
    client: Client,
    streams: Vec<BoxStream<'static, Key>>,
}

impl Watches {
    pub fn new(client: &Client) -> Self {
        Self {
            client: client.clone(),
            streams: Vec::new(),
        }
    }

    /// Names each resource for which one of the watches has brought news.
    pub fn changes(self) -> impl Stream<Item = Key> + Send + 'static {
        futures::stream::select_all(self.streams)
    }

    /// Watches the objects that `config` selects. `digest` gives the name of the resource that an
    /// object belongs to and what to keep of it, or `None` for an object of no interest.
    pub(super) fn index<K: Object, T: Digest>(
        &mut self,
        config: Config,
        digest: impl Fn(&K) -> Option<(String, T)> + Send + 'static,
    ) -> Arc<Index<T>> {
        let events = watch_all::<Guarded<K>>(&self.client, config);
        let (index, changes) = Index::fed_by(events, move |item| digest(item.object.as_ref()?));
        self.streams.push(changes.boxed());
        index
    }

    /// Watches only the metadata of the selected objects. `owner` names the resource that each
    /// belongs to.
    pub fn versions<K: Object>(
        &mut self,
        selector: &str,
        owner: impl Fn(&ObjectMeta) -> Option<String> + Send + 'static,
    ) -> Arc<Index<ResourceVersion>> {
        self.index(
            Config::default().labels(selector),
            move |object: &PartialObjectMeta<K>| {
                let version = object.metadata.resource_version.clone()?;
                Some((owner(&object.metadata)?, ResourceVersion(version)))
            },
        )
    }
}
