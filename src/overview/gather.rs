//! Reads what `pgwarden status` shows. Only the resources themselves must be readable: what else is
//! not becomes a note.

use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::join_all;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Event;
use kube::Client;
use kube::api::ListParams;
use serde_json::Value;

use super::summary::Summary;
use crate::kubernetes::{get, list_all, list_where, within};
use crate::model::cluster::Cluster;
use crate::model::managed::PATRONI_PORT;
use crate::model::resource::{KIND, Postgresql};
use crate::observe::{Snapshot, Stored, Workload, time_and_text};
use crate::patroni::client::{Address, Patroni};
use crate::patroni::member::MemberState;
use crate::rules::Policies;
use crate::secrecy::Redactor;
use crate::text::Quoted;

/// Members that have not answered after this long, all clusters together, stay unknown.
const ASKING_TIME: Duration = Duration::from_secs(5);
const PROXY_TIME: Duration = Duration::from_secs(2);
const ASKED_AT_ONCE: usize = 32;
const MAX_EVENTS: usize = 8;

pub struct Overview {
    /// In the order of namespace and name.
    pub clusters: Vec<Summary>,
    /// What could not be read.
    pub notes: Vec<String>,
}

/// Without a `namespace` it covers all, and without a `name` every cluster there.
pub async fn gather(
    client: &Client,
    namespace: Option<&str>,
    name: Option<&str>,
    policies: &Policies,
) -> Result<Overview> {
    let api = within::<Stored<Postgresql>>(client, namespace);
    let resources = match name {
        None => list_all(&api, "").await?,
        Some(name) => vec![get(&api, name).await?.with_context(|| {
            let (name, namespace) = (Quoted(name), Quoted(namespace.unwrap_or_default()));
            format!("there is no postgresql {name} in the namespace {namespace}")
        })?],
    };
    let mut notes = Vec::new();
    let mut snapshots = Vec::new();
    for labels in policies.label_schemes() {
        match Snapshot::take(client, namespace, name, &labels).await {
            Ok(snapshot) => snapshots.push((labels, snapshot)),
            Err(error) => notes.push(format!("only the stored status is shown: {error:#}")),
        }
    }
    notes.dedup();
    let policy_of =
        |cluster: &Cluster| policies.of_cluster(&cluster.key.namespace, cluster.controller());
    let mut found = Vec::new();
    for resource in resources {
        let cluster = resource.to_cluster()?;
        let settings = &policy_of(&cluster).operator;
        let snapshot = snapshots
            .iter_mut()
            .find(|(labels, _)| labels.has_same_labels(settings));
        let mut workload = snapshot.map(|(_, all)| all.take_workload(&cluster.key));
        let has_instances = cluster.status_fields.ready_instances > Some(0);
        let is_hidden = |it: &mut Workload| it.stateful_set.is_none() && it.instances.is_empty();
        if has_instances && workload.take_if(is_hidden).is_some() {
            notes.push(format!(
                "only the stored status of {} is shown, since no Pod has its labels; if the \
                 operator sets others, give --operator-namespace, or name them with --config",
                cluster.key
            ));
        }
        found.push((cluster, workload));
    }

    let asking =
        stream::iter(&mut found).for_each_concurrent(ASKED_AT_ONCE, async |(cluster, workload)| {
            if let Some(workload) = workload {
                ask_for_the_rest(client, cluster, workload).await;
            }
        });
    let _ = tokio::time::timeout(ASKING_TIME, asking).await;

    let now = Timestamp::now();
    let mut clusters: Vec<Summary> = found
        .iter()
        .map(|(cluster, workload)| Summary::of(cluster, workload.as_ref(), policy_of(cluster), now))
        .collect();
    clusters.sort_by(|a, b| (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)));
    Ok(Overview { clusters, notes })
}

async fn ask_for_the_rest(client: &Client, cluster: &Cluster, workload: &mut Workload) {
    if !workload.has_external_store && workload.running_version(&cluster.status_fields).is_some() {
        return;
    }
    let answers = workload
        .worth_asking()
        .into_iter()
        .map(async |(pod, address)| {
            let member = ask_member(client, &cluster.key.namespace, &pod, address).await?;
            Some((pod, member))
        });
    workload.take_in(&join_all(answers).await.into_iter().flatten().collect());
}

/// Asks through the API server, since a Pod's address is seldom in reach from outside. The right to
/// that is seldom given inside, so the address is tried too.
async fn ask_member(
    client: &Client,
    namespace: &str,
    pod: &str,
    address: Address,
) -> Option<MemberState> {
    let scheme = if address.has_tls { "https:" } else { "" };
    let path =
        format!("/api/v1/namespaces/{namespace}/pods/{scheme}{pod}:{PATRONI_PORT}/proxy/patroni");
    let request = hyper::Request::get(path).body(Vec::new()).ok()?;
    if let Ok(Ok(json)) = tokio::time::timeout(PROXY_TIME, client.request::<Value>(request)).await {
        return Some(MemberState::read(&json));
    }
    // On this machine's network the address may be someone else's.
    let member = Patroni::at(address).state().await.ok();
    member.filter(|member| member.name.as_ref().is_none_or(|name| name == pod))
}

pub struct RecentEvent {
    pub time: Timestamp,
    pub is_warning: bool,
    pub reason: String,
    pub message: String,
}

/// The last few Events about a cluster, by pgwarden and by the operator, oldest first.
pub async fn recent_events(client: &Client, cluster: &Summary) -> Result<Vec<RecentEvent>> {
    let about = format!(
        "involvedObject.kind={KIND},involvedObject.name={}",
        cluster.name
    );
    let api = within::<Event>(client, Some(&cluster.namespace));
    let mut events = list_where(&api, ListParams::default().fields(&about)).await?;
    events.retain(|event| {
        let uid = event.involved_object.uid.as_ref();
        uid.is_none_or(|uid| *uid == cluster.uid)
    });
    // Times have whole seconds, so the order of writing decides within one.
    events.sort_by_key(|event| {
        event
            .metadata
            .resource_version
            .as_ref()?
            .parse::<u64>()
            .ok()
    });
    let read = |event: Event| {
        let (time, message) = time_and_text(&event)?;
        Some(RecentEvent {
            time,
            is_warning: event.type_.as_deref() == Some("Warning"),
            reason: event.reason.unwrap_or_default(),
            message: Redactor::redact_for(&cluster.spec, &message),
        })
    };
    let mut recent: Vec<RecentEvent> = events.into_iter().filter_map(read).collect();
    recent.sort_by_key(|event| event.time);
    Ok(recent.split_off(recent.len().saturating_sub(MAX_EVENTS)))
}
