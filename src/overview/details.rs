//! Reads what only the page about one cluster shows. What cannot be read becomes a note.

use std::collections::BTreeMap;

use anyhow::Result;
use futures::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::core::{Selector, SelectorExt};
use kube::{Client, ResourceExt};

use super::events::{RecentEvent, recent_events};
use super::gather::by_proxy;
use super::logs::{Excerpt, excerpts};
use super::summary::Summary;
use crate::database::space::Space;
use crate::kubernetes::{list_all, within};
use crate::model::spilo::MONITOR_PORT;
use crate::text::listed;

#[derive(Default)]
pub struct Details {
    pub events: Vec<RecentEvent>,
    /// By Pod.
    pub nodes: BTreeMap<String, String>,
    pub spaces: BTreeMap<String, Space>,
    /// What keeps `kubectl drain` from evicting a Pod.
    pub drain_blockers: Vec<String>,
    pub logs: Vec<Excerpt>,
    pub notes: Vec<String>,
}

impl Details {
    pub async fn gather(client: &Client, cluster: &Summary) -> Self {
        let mut details = Self::default();
        match recent_events(client, cluster).await {
            Ok(events) => details.events = events,
            Err(error) => details
                .notes
                .push(format!("no Events are shown: {error:#}")),
        }
        if cluster.members.is_empty() {
            // Either there is no Pod, or a note says that they cannot be listed.
        } else if let Err(error) = details.read_placement(client, cluster).await {
            details
                .notes
                .push(format!("what blocks a drain is not shown: {error:#}"));
        }
        let monitored = cluster
            .members
            .iter()
            .filter(|it| it.is_well && !cluster.is_managed);
        let spaces = monitored.map(async |member| {
            let target = format!("{}:{MONITOR_PORT}", member.name);
            let report = by_proxy(client, &cluster.namespace, &target, "").await?;
            Some((member.name.clone(), Space::read(&report)?))
        });
        details.spaces = join_all(spaces).await.into_iter().flatten().collect();
        details.logs = excerpts(client, cluster, &mut details.notes).await;
        details
    }

    async fn read_placement(&mut self, client: &Client, cluster: &Summary) -> Result<()> {
        let namespace = Some(&*cluster.namespace);
        let pods = list_all(&within::<Pod>(client, namespace), &cluster.selector).await?;
        let node = |pod: &Pod| Some((pod.name_any(), pod.spec.as_ref()?.node_name.clone()?));
        self.nodes = pods.iter().filter_map(node).collect();
        let budgets = list_all(&within::<PodDisruptionBudget>(client, namespace), "").await?;
        self.drain_blockers = budgets
            .iter()
            .filter_map(|it| blocker(it, &pods, cluster))
            .collect();
        Ok(())
    }
}

fn blocker(budget: &PodDisruptionBudget, pods: &[Pod], cluster: &Summary) -> Option<String> {
    let allowed = budget
        .status
        .as_ref()
        .and_then(|it| it.disruptions_allowed)
        .unwrap_or(0);
    let selector = budget
        .spec
        .as_ref()?
        .selector
        .clone()
        .filter(|_| allowed == 0)?;
    let selector = Selector::try_from(selector).ok()?;
    let covered = pods.iter().filter(|pod| selector.matches(pod.labels()));
    let covered: Vec<String> = covered.map(ResourceExt::name_any).collect();
    let cure = match cluster.instances {
        _ if covered.as_slice() != cluster.primary.as_slice() => "",
        1 => "; it is the only instance, so add a replica or delete the Pod",
        _ => "; pgwarden switchover moves the primary",
    };
    let (name, pods) = (budget.name_any(), listed(covered)?);
    Some(format!(
        "the PodDisruptionBudget {name} blocks the eviction of {pods}{cure}"
    ))
}
