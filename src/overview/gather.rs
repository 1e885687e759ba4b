//! Reads what `pgwarden status` shows. Only the resources themselves must be readable: what else is
//! not becomes a note.

use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::join_all;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use kube::Client;

use super::summary::Summary;
use crate::kubernetes::{get, list_all, within};
use crate::model::cluster::Cluster;
use crate::model::managed::PATRONI_PORT;
use crate::model::resource::Postgresql;
use crate::observe::{Snapshot, Stored, Workload};
use crate::patroni::client::{Address, Patroni};
use crate::patroni::member::{MemberState, Members};
use crate::rules::Policies;
use crate::text::Quoted;

/// Members that have not answered after this long, all clusters together, stay unknown.
const ASKING_TIME: Duration = Duration::from_secs(5);
const PROXY_TIME: Duration = Duration::from_secs(2);
const ASKED_AT_ONCE: usize = 32;

pub struct Overview {
    /// In the order of namespace and name.
    pub clusters: Vec<Summary>,
    /// What could not be read.
    pub notes: Vec<String>,
}

/// Without a `namespace` it covers all, and without a `name` every cluster there that has the
/// labels of `selector`.
pub async fn gather(
    client: &Client,
    namespace: Option<&str>,
    (name, selector): (Option<&str>, &str),
    policies: &Policies,
) -> Result<Overview> {
    let api = within::<Stored<Postgresql>>(client, namespace);
    let resources = match name {
        None => list_all(&api, selector).await?,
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
        if let Some(workload) = &mut workload {
            workload.take_in_report(None, false, Some(&cluster.status_fields));
        }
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
    let ask = async |pods: Vec<(String, Address)>| -> Members {
        let answers = pods.into_iter().map(async |(pod, address)| {
            let member = ask_member(client, &cluster.key.namespace, &pod, address).await?;
            Some((pod, member))
        });
        join_all(answers).await.into_iter().flatten().collect()
    };
    if workload.has_external_store || workload.running_version(&cluster.status_fields).is_none() {
        workload.take_in(&ask(workload.worth_asking()).await);
    }
    let replicas = ask(workload.hiding_replay()).await.into_iter();
    let backlogs: Vec<_> = replicas
        .filter_map(|(pod, it)| Some((pod, it.backlog?)))
        .collect();
    workload.take_in_backlogs(&backlogs);
}

/// The answer to `GET` of `path` at `target`, which is `POD:PORT`, through the API server.
pub async fn by_proxy(
    client: &Client,
    namespace: &str,
    target: &str,
    path: &str,
) -> Option<String> {
    let path = format!("/api/v1/namespaces/{namespace}/pods/{target}/proxy/{path}");
    let request = hyper::Request::get(path).body(Vec::new()).ok()?;
    tokio::time::timeout(PROXY_TIME, client.request_text(request))
        .await
        .ok()?
        .ok()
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
    let target = format!("{scheme}{pod}:{PATRONI_PORT}");
    let answer = by_proxy(client, namespace, &target, "patroni").await;
    if let Some(json) = answer.and_then(|text| serde_json::from_str(&text).ok()) {
        return Some(MemberState::read(&json));
    }
    // On this machine's network the address may be someone else's.
    let member = Patroni::at(address).state().await.ok();
    member.filter(|member| member.name.as_ref().is_none_or(|name| name == pod))
}
