//! The labels of every Namespace, for the levels that depend on them.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures::StreamExt;
use k8s_openapi::api::core::v1::Namespace;
use kube::api::PartialObjectMeta;
use kube::runtime::watcher::{Config, Event};
use kube::{Client, ResourceExt};
use tokio_util::sync::CancellationToken;

use super::watches::watch_all;
use crate::model::neighbour::{Labels, Neighbour};

#[derive(Default)]
pub struct Namespaces {
    labels: Mutex<HashMap<String, Labels>>,
    listed: CancellationToken,
}

impl Namespaces {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, Labels>> {
        self.labels.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` also for one that the watch has yet to bring.
    pub fn get(&self, name: &str) -> Option<Neighbour> {
        Some(Neighbour::namespace(name, self.lock().get(name)?.clone()))
    }

    pub async fn listed(&self) {
        self.listed.cancelled().await;
    }

    /// Calls `relabelled` when a Namespace that may hold clusters has other labels than were known.
    pub async fn follow(&self, client: &Client, relabelled: impl Fn()) {
        let mut events = watch_all::<PartialObjectMeta<Namespace>>(client, Config::default());
        let mut listing = HashMap::new();
        while let Some(event) = events.next().await {
            match event {
                Event::Init => listing.clear(),
                Event::InitApply(it) => drop(listing.insert(it.name_any(), it.labels().clone())),
                Event::InitDone => {
                    *self.lock() = std::mem::take(&mut listing);
                    relabelled();
                    self.listed.cancel();
                }
                Event::Apply(it) => {
                    let earlier = self.lock().insert(it.name_any(), it.labels().clone());
                    if earlier.is_some_and(|labels| labels != *it.labels()) {
                        relabelled();
                    }
                }
                Event::Delete(it) => drop(self.lock().remove(&it.name_any())),
            }
        }
    }
}
