//! Digests of watched objects, found by the resource that they belong to.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use kube::Resource;
use kube::runtime::watcher::Event;
use tokio_util::sync::CancellationToken;

use super::retry::is_broken;
use crate::model::key::Key;

/// The little that is kept of a watched object.
pub trait Digest: Clone + PartialEq + Send + 'static {
    /// Takes the place of `old`, and says whether that calls for a reconcile. `is_live` is false
    /// during a list.
    fn take_over_from(&mut self, old: Option<&Self>, _is_live: bool) -> bool {
        old != Some(self)
    }
}

struct State<T> {
    by_owner: HashMap<Key, Vec<(String, T)>>,
    /// For each object: its owner's name, and the last list or watch in which it was seen.
    owners: HashMap<Key, (String, u32)>,
    listing: u32,
    /// A pass has gone ahead without the first list.
    was_missed: bool,
}

pub struct Index<T> {
    state: Mutex<State<T>>,
    listed: CancellationToken,
}

impl<T> State<T> {
    fn remove(&mut self, object: &Key) -> Option<(Key, T)> {
        let owner = Key {
            namespace: object.namespace.clone(),
            name: self.owners.remove(object)?.0,
        };
        let siblings = self.by_owner.get_mut(&owner)?;
        let (_, digest) =
            siblings.swap_remove(siblings.iter().position(|(name, _)| *name == object.name)?);
        if siblings.is_empty() {
            self.by_owner.remove(&owner);
        }
        Some((owner, digest))
    }
}

impl<T: Digest> Index<T> {
    /// The index, and the stream that fills it and yields each owner whose objects changed.
    /// `digest` gives the owner's name and what to keep, or `None` for an object of no interest.
    pub fn fed_by<K: Resource>(
        events: impl Stream<Item = Event<K>>,
        digest: impl Fn(&K) -> Option<(String, T)>,
    ) -> (Arc<Self>, impl Stream<Item = Key>) {
        let state = State {
            by_owner: HashMap::new(),
            owners: HashMap::new(),
            listing: 0,
            was_missed: false,
        };
        let index = Arc::new(Self {
            state: Mutex::new(state),
            listed: CancellationToken::new(),
        });
        let fed = Arc::clone(&index);
        let key = |object: &K| Key::of(object.meta());
        let changes = events.flat_map(move |event| {
            stream::iter(match event {
                Event::Apply(object) => fed.put(key(&object), digest(&object), true),
                Event::InitApply(object) => fed.put(key(&object), digest(&object), false),
                Event::Delete(object) => fed.put(key(&object), None, true),
                Event::Init => {
                    fed.lock().listing += 1;
                    Vec::new()
                }
                Event::InitDone => fed.drop_unlisted(),
            })
        });
        (index, changes)
    }

    fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn put(&self, object: Key, digest: Option<(String, T)>, is_live: bool) -> Vec<Key> {
        let mut state = self.lock();
        let (old_owner, old) = state.remove(&object).unzip();
        let Some((owner_name, mut digest)) = digest else {
            return old_owner.into_iter().collect();
        };
        let owner = Key {
            namespace: object.namespace.clone(),
            name: owner_name.clone(),
        };
        let left_behind = old_owner.filter(|old_owner| *old_owner != owner);
        let matters =
            digest.take_over_from(old.as_ref().filter(|_| left_behind.is_none()), is_live);
        let siblings = state.by_owner.entry(owner.clone()).or_default();
        // Most owners have one or two objects, and a `Vec` would make room for four.
        siblings.reserve_exact(1);
        siblings.push((object.name.clone(), digest));
        let listing = state.listing;
        state.owners.insert(object, (owner_name, listing));
        // Nothing is reconciled before the first list has ended, and then everything is.
        left_behind
            .into_iter()
            .chain((matters && self.listed.is_cancelled()).then_some(owner))
            .collect()
    }

    fn drop_unlisted(&self) -> Vec<Key> {
        let mut state = self.lock();
        let gone: Vec<Key> = state
            .owners
            .iter()
            .filter(|(_, (_, seen))| *seen != state.listing)
            .map(|(object, _)| object.clone())
            .collect();
        self.listed.cancel();
        let gone = gone
            .iter()
            .filter_map(|object| Some(state.remove(object)?.0));
        let mut changed: Vec<Key> = gone.collect();
        if std::mem::take(&mut state.was_missed) {
            changed.extend(state.by_owner.keys().cloned());
        }
        changed
    }

    /// The owner's objects by name, once the first list has ended.
    pub async fn of(&self, owner: &Key) -> BTreeMap<String, T> {
        self.listed.cancelled().await;
        self.so_far(owner)
    }

    /// Like `of`, for objects of a `kind` that a pass can do without. It is `None` if they cannot
    /// be listed, as when the right to that is lacking.
    pub async fn unless_broken(&self, kind: &str, owner: &Key) -> Option<BTreeMap<String, T>> {
        while !self.listed.is_cancelled() {
            if is_broken(kind) {
                self.lock().was_missed = true;
                return None;
            }
            let _ = tokio::time::timeout(Duration::from_secs(1), self.listed.cancelled()).await;
        }
        Some(self.so_far(owner))
    }

    /// Like `of`, without waiting for that list.
    pub fn so_far(&self, owner: &Key) -> BTreeMap<String, T> {
        self.lock()
            .by_owner
            .get(owner)
            .into_iter()
            .flatten()
            .cloned()
            .collect()
    }
}
