//! Reads all the clusters that a change of the operator may reach, and the Pods that they run.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, anyhow, ensure};
use kube::Client;
use kube::api::ListParams;
use tokio::time::{Instant, timeout_at};

use super::lookups::{PAGE_SIZE, Read};
use crate::document::{Document, Scope};
use crate::model::key::Key;
use crate::model::neighbour::{Kind, Neighbour};
use crate::model::operator::Operator;
use crate::render::zalando::Wiring;

/// With a deadline, no more of the manifests is kept, which bounds the memory of a review.
const MAX_BYTES: usize = 32 << 20;

/// What was read before a fault stands.
#[derive(Default)]
pub struct Fleet {
    pub clusters: Vec<Neighbour>,
    /// Why there are more clusters.
    pub fault: Option<anyhow::Error>,
    /// How many more, if that is known.
    pub unread: Option<usize>,
    /// By their cluster.
    pods: HashMap<Key, Vec<Wiring>>,
    pub fault_of_pods: Option<anyhow::Error>,
    /// The cluster of the last Pod that was read, which may have more.
    last_with_pods: Option<Key>,
}

async fn until(
    deadline: Option<Instant>,
    read: impl Future<Output = Result<()>>,
) -> Option<anyhow::Error> {
    match deadline {
        None => read.await.err(),
        Some(deadline) => match timeout_at(deadline, read).await {
            Ok(outcome) => outcome.err(),
            Err(_) => Some(anyhow!("the time for it ran out")),
        },
    }
}

impl Fleet {
    /// `operators` are the same one before and after a change. The Pods may have the labels of any.
    pub async fn read(client: &Client, operators: &[&Operator], deadline: Option<Instant>) -> Self {
        let namespaces =
            BTreeSet::from_iter(operators.iter().map(|it| it.scope.namespace.as_deref()));
        let namespace = namespaces
            .first()
            .copied()
            .flatten()
            .filter(|_| namespaces.len() == 1);
        let labels =
            BTreeSet::from_iter(operators.iter().map(|it| &*it.settings.cluster_name_label));
        let (mut fleet, mut bytes) = (Self::default(), 0);
        let paged = ListParams::default().limit(PAGE_SIZE);
        let clusters = async {
            let read = Read::whole(client, Kind::Postgresql, namespace)?;
            read.each_page(paged.clone(), |page| {
                fleet.unread = page.remaining;
                for cluster in page.items.iter().flat_map(|it| read.digest(it)) {
                    bytes += cluster.manifest().len();
                    fleet.clusters.push(cluster);
                }
                let is_last = page.remaining.is_none();
                ensure!(
                    deadline.is_none() || bytes < MAX_BYTES || is_last,
                    "their manifests are too large"
                );
                Ok(())
            })
            .await
        };
        let pods = async {
            let read = Read::whole(client, Kind::Pod, namespace)?;
            let mut selectors = Vec::new();
            for label in labels {
                // A Pod with several of the labels is read once.
                let selector = [&selectors[..], &[label.to_owned()]].concat().join(",");
                selectors.push(format!("!{label}"));
                fleet.last_with_pods = None;
                read.each_page(paged.clone().labels(&selector), |page| {
                    for (key, wiring) in page.items.into_iter().filter_map(instance) {
                        fleet.pods.entry(key.clone()).or_default().push(wiring);
                        fleet.last_with_pods = Some(key);
                    }
                    Ok(())
                })
                .await?;
            }
            Ok(())
        };
        let faults = tokio::join!(until(deadline, clusters), until(deadline, pods));
        (fleet.fault, fleet.fault_of_pods) = faults;
        fleet
    }

    /// `None` where they may not all have been read.
    pub fn pods_of(&self, namespace: &str, name: &str) -> Option<&[Wiring]> {
        let key = Key {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        };
        let pods = self.pods.get(&key).map(Vec::as_slice);
        match self.fault_of_pods {
            None => Some(pods.unwrap_or_default()),
            Some(_) => pods.filter(|_| self.last_with_pods != Some(key)),
        }
    }
}

/// The cluster of a Pod that is named as an instance, and has not ended.
fn instance(json: &str) -> Option<(Key, Wiring)> {
    let document = Document::from_json_in(json, Scope::Object).ok()?;
    let (pod, text) = (document.root(), |path| document.root().at(path).text());
    let (name, ordinal) = text(&["metadata", "name"])?.rsplit_once('-')?;
    let has_ended = matches!(text(&["status", "phase"]), Some("Failed" | "Succeeded"));
    let key = Key {
        namespace: text(&["metadata", "namespace"])?.to_owned(),
        name: name.to_owned(),
    };
    (ordinal.parse::<u32>().is_ok() && !has_ended).then(|| (key, Wiring::of_pod(pod)))
}
