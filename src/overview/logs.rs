//! Reads the logs that may name the cause of a cluster's trouble, with the user's own rights. What
//! is shown of them has had its secrets taken out.

use anyhow::{Context, Result};
use futures::future::join_all;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::api::LogParams;
use kube::core::Selector;
use kube::{Api, Client, ResourceExt};

use super::fatal_lines;
use super::summary::Summary;
use crate::kubernetes::{call, get, list_all, within};
use crate::model::key::Key;
use crate::render::managed::secrets::USERNAME_KEY;
use crate::secrecy::{Redactor, without_logins};
use crate::syntax::names::is_dns_subdomain;
use crate::text::printable;

const MAX_BYTES: i64 = 32 << 20;
const CONTAINER_LINES: i64 = 2000;
/// The operator writes about all clusters into one log.
const OPERATOR_LINES: i64 = 50_000;
const MAX_SECRETS: usize = 50;

pub struct Excerpt {
    pub title: String,
    pub lines: Vec<String>,
}

async fn read(pods: &Api<Pod>, pod: &str, params: LogParams) -> Result<String> {
    use futures::AsyncReadExt;
    let params = LogParams {
        limit_bytes: Some(MAX_BYTES),
        ..params
    };
    let mut bytes = Vec::new();
    let reading = async {
        let mut stream = std::pin::pin!(pods.log_stream(pod, &params).await?);
        stream
            .read_to_end(&mut bytes)
            .await
            .map_err(kube::Error::ReadEvents)
    };
    call(format!("read the log of {pod}"), reading).await?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

async fn of_container(client: &Client, cluster: &Summary) -> Result<Option<Excerpt>> {
    let Some((pod, container)) = cluster.suspect_log() else {
        return Ok(None);
    };
    let pods = within(client, Some(&cluster.namespace));
    let params = |previous| LogParams {
        container: Some(container.to_owned()),
        tail_lines: Some(CONTAINER_LINES),
        previous,
        ..LogParams::default()
    };
    let has_ended = cluster.cause.as_ref().is_some_and(|it| it.log.is_some());
    // The run that has ended says why. Between two runs, the kubelet gives that one for both.
    let earlier = match has_ended {
        true => read(&pods, pod, params(true)).await.ok(),
        false => None,
    };
    let log = match earlier.filter(|log| !log.starts_with("unable to retrieve")) {
        Some(log) => log,
        None => read(&pods, pod, params(false)).await?,
    };
    Ok(Some(Excerpt {
        title: format!("Log of {pod}, container {container}"),
        lines: fatal_lines::of_container(&log, has_ended),
    }))
}

async fn of_operator(client: &Client, cluster: &Summary) -> Result<Option<Excerpt>> {
    let Some(key) = cluster
        .operator
        .as_ref()
        .filter(|_| cluster.ready != Some(true))
    else {
        return Ok(None);
    };
    let deployment = get(
        &within::<Deployment>(client, Some(&key.namespace)),
        &key.name,
    )
    .await?;
    let deployment = deployment.context("the operator's Deployment is gone")?;
    let containers = deployment
        .spec
        .template
        .spec
        .iter()
        .flat_map(|it| &it.containers);
    let container = containers
        .min_by_key(|it| !it.name.contains("operator"))
        .map(|it| it.name.clone());
    let selector = Selector::try_from(deployment.spec.selector.clone())?.to_string();
    let pods = within::<Pod>(client, Some(&key.namespace));
    let newest = list_all(&pods, &selector)
        .await?
        .into_iter()
        .max_by_key(ResourceExt::creation_timestamp);
    let params = LogParams {
        container,
        tail_lines: Some(OPERATOR_LINES),
        ..LogParams::default()
    };
    let log = read(
        &pods,
        &newest.context("the operator has no Pod")?.name_any(),
        params,
    )
    .await?;
    let (namespace, name) = (cluster.namespace.clone(), cluster.name.clone());
    Ok(Some(Excerpt {
        title: "Log of the operator".to_owned(),
        lines: fatal_lines::of_operator(&log, &Key { namespace, name }),
    }))
}

/// The values in those of the cluster's Secrets that the user may read.
async fn known_secrets(client: &Client, cluster: &Summary) -> Vec<String> {
    let api = within::<Secret>(client, Some(&cluster.namespace));
    let names = cluster.secrets.iter().filter(|name| is_dns_subdomain(name));
    let found = join_all(names.take(MAX_SECRETS).map(|name| get(&api, name))).await;
    let entries = found.into_iter().filter_map(|it| it.ok()??.data).flatten();
    let values = entries.filter(|(key, _)| key != USERNAME_KEY);
    values
        .filter_map(|(_, value)| String::from_utf8(value.0).ok())
        .collect()
}

/// What cannot be read goes into `notes`.
pub async fn excerpts(client: &Client, cluster: &Summary, notes: &mut Vec<String>) -> Vec<Excerpt> {
    let (of_container, of_operator) =
        tokio::join!(of_container(client, cluster), of_operator(client, cluster));
    let mut excerpts = Vec::new();
    for outcome in [of_container, of_operator] {
        match outcome {
            Ok(excerpt) => excerpts.extend(excerpt.filter(|it| !it.lines.is_empty())),
            Err(error) => notes.push(format!("a log is not shown: {error:#}")),
        }
    }
    if excerpts.is_empty() {
        return excerpts;
    }
    let known = known_secrets(client, cluster).await;
    for line in excerpts.iter_mut().flat_map(|it| &mut it.lines) {
        let redacted = Redactor::redact_for(&cluster.spec, &without_logins(line, &known));
        *line = printable(redacted.replace('\t', " ").trim(), 500);
    }
    excerpts
}
