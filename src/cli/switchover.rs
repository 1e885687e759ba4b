//! `pgwarden switchover`: sets the request on the resource and follows the reconciler's answer.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{duration, say};
use crate::kubernetes::{Kubernetes, Objects, POSTGRESQL, retrying_conflicts};
use crate::model::metadata::TRIGGER_ANNOTATION;
use crate::reconcile::switchover::{may_pass, message_prefix, reason};
use crate::status::condition::{Condition, SWITCHOVER, Truth};
use crate::status::record::Record;

/// Three of Patroni's loops by default, and the reconciler's first five calls.
const RETRY_TIME: Duration = Duration::from_secs(35);

#[derive(clap::Args)]
pub struct Arguments {
    /// The postgresql resource
    name: String,
    /// Its namespace, if not that of the kubeconfig
    #[arg(short, long, env = "PGWARDEN_NAMESPACE")]
    namespace: Option<String>,
    /// The Pod to promote; without it, Patroni chooses
    #[arg(long, env = "PGWARDEN_TO", value_name = "POD")]
    to: Option<String>,
    /// Promote even without a healthy primary; writes that the target has not received are lost
    #[arg(long, env = "PGWARDEN_FAILOVER", requires = "to")]
    failover: bool,
    /// How long to wait for the result
    #[arg(long, env = "PGWARDEN_TIMEOUT", default_value = "2m", value_parser = duration)]
    timeout: Duration,
}

fn trigger_of(resource: &Value) -> &Value {
    &resource["metadata"]["annotations"][TRIGGER_ANNOTATION]
}

pub async fn run(arguments: Arguments) -> Result<ExitCode> {
    let kubernetes = Kubernetes::connect().await?;
    let namespace = arguments
        .namespace
        .as_deref()
        .unwrap_or(kubernetes.client.default_namespace());
    let (resources, name) = (kubernetes.within(namespace, POSTGRESQL), &arguments.name);
    let read = async || {
        resources
            .get::<Value>(name)
            .await?
            .with_context(|| format!("there is no postgresql {name} in the namespace {namespace}"))
    };
    let trigger = Timestamp::now().to_string();
    let section = json!({"enabled": true, "type": if arguments.failover { "Failover" } else { "Switchover" }, "targetInstance": arguments.to});

    let before = retrying_conflicts(async || {
        let before = read().await?;
        let has_record = Record::read(&before["status"]).patroni.is_some();
        ensure!(has_record, "pgwarden's reconciler has no record of {name} yet; it must be installed in full and running, and the cluster created");
        request(&resources, &before, &trigger.as_str().into(), &section).await?;
        Ok(before)
    })
    .await?;
    say(format!(
        "asked for a switchover of {name}, whose primary is {}",
        before["status"]["primary"].as_str().unwrap_or("unknown")
    ));

    let prefix = message_prefix(&trigger);
    let last_retry = Timestamp::now().checked_add(RETRY_TIME.min(arguments.timeout / 2))?;
    let mut failures = 0;
    let mut latest: Option<Condition> = None;
    let following = async {
        loop {
            let resource = read().await?;
            let record = Record::read(&resource["status"]);
            let ours = record
                .conditions
                .get(SWITCHOVER)
                .filter(|condition| condition.message.starts_with(&prefix));
            if let Some(condition) = ours.filter(|condition| {
                latest
                    .as_ref()
                    .is_none_or(|latest| latest.message != condition.message)
            }) {
                say(format!(
                    "{}: {}",
                    condition.reason,
                    &condition.message[prefix.len()..]
                ));
                latest = Some(condition.clone());
            }
            // Giving up comes straight after a failure, so that the withdrawal never crosses the next call.
            let attempt = record
                .patroni
                .as_ref()
                .and_then(|patroni| patroni.switchover_attempt.as_ref());
            let is_retried = ours.zip(attempt).is_some_and(|(condition, attempt)| {
                let is_news = std::mem::replace(&mut failures, attempt.failures) < attempt.failures;
                may_pass(condition, &trigger) && (!is_news || attempt.retry_at < Some(last_retry))
            });
            match ours
                .map(|condition| condition.status)
                .filter(|_| !is_retried)
            {
                Some(Truth::True | Truth::False) => return anyhow::Ok(()),
                None if *trigger_of(&resource) != *trigger => {
                    bail!("someone else has set another trigger")
                }
                _ => tokio::time::sleep(Duration::from_millis(200)).await,
            }
        }
    };
    let has_ended = tokio::time::timeout(arguments.timeout, following)
        .await
        .ok()
        .transpose()?
        .is_some();
    let truth = latest.as_ref().map(|condition| condition.status);
    ensure!(
        has_ended || truth.is_none(),
        "there is no result yet, and the request stands; follow the condition {SWITCHOVER}, or set spec.patroni.switchover.enabled to false"
    );
    let is_handled = truth == Some(Truth::True)
        || latest.as_ref().is_some_and(|condition| {
            matches!(&*condition.reason, reason::OTHER_PRIMARY | reason::NOT_RUN)
        });
    // Left in place, a Failover would serve the next trigger too, and a request that failed would be retried
    // until it moved the primary when no one expects it any more.
    retrying_conflicts(async || {
        let current = read().await?;
        if *trigger_of(&current) == *trigger {
            let kept = trigger_of(if is_handled { &current } else { &before });
            request(
                &resources,
                &current,
                kept,
                &before["spec"]["patroni"]["switchover"],
            )
            .await?;
        }
        Ok(())
    })
    .await
    .context("spec.patroni.switchover could not be put back as it was")?;
    match truth {
        Some(Truth::True) => Ok(ExitCode::SUCCESS),
        _ if is_handled => bail!("the switchover did not go as asked"),
        Some(_) => bail!("the switchover failed; the request is withdrawn"),
        None => bail!("the reconciler did not answer; the request is withdrawn"),
    }
}

/// Replaces the trigger and the whole section in one write. Null removes.
async fn request(
    resources: &Objects<'_>,
    current: &Value,
    trigger: &Value,
    section: &Value,
) -> Result<()> {
    let whole = section.is_object().then(
        || json!({"enabled": section["enabled"], "type": section["type"], "targetInstance": section["targetInstance"]}),
    );
    let patch = json!({
        "metadata": {"resourceVersion": current["metadata"]["resourceVersion"], "annotations": {TRIGGER_ANNOTATION: trigger}},
        "spec": {"patroni": {"switchover": whole}},
    });
    resources
        .merge(crate::kubernetes::name_of(current), &patch)
        .await
        .map(drop)
}
