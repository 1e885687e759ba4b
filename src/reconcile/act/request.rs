//! Asks the reconciler for a switchover from outside: sets the request on the resource, follows
//! the answer, and puts the manifest back as it was.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use kube::{Api, Client};
use serde_json::{Value, json};

use crate::kubernetes::{get, merge, retrying_conflicts};
use crate::model::cluster::Cluster;
use crate::model::key::Key;
use crate::model::metadata::TRIGGER_ANNOTATION;
use crate::model::resource::Postgresql;
use crate::model::spec::SwitchoverType;
use crate::observe::Stored;
use crate::reconcile::switchover::{Progress, Watcher};

/// How long a refusal that may pass is sat out. By default this covers three of Patroni's loops,
/// and the reconciler's first five calls.
const RETRY_TIME: Duration = Duration::from_secs(35);
const POLL_INTERVAL: Duration = Duration::from_millis(200);

pub struct SwitchoverRequest {
    pub cluster: Key,
    pub kind: SwitchoverType,
    /// The Pod to promote. Without one, Patroni chooses.
    pub target: Option<String>,
    pub timeout: Duration,
}

struct Requester<'a> {
    api: Api<Stored<Postgresql>>,
    cluster: &'a Key,
    trigger: String,
}

/// Succeeds if the primary has moved as asked. `say` is given each line of progress.
pub async fn request_switchover(
    client: Client,
    request: &SwitchoverRequest,
    say: fn(&str),
) -> Result<()> {
    let requester = Requester {
        api: Api::namespaced(client, &request.cluster.namespace),
        cluster: &request.cluster,
        trigger: Timestamp::now().to_string(),
    };
    let before = retrying_conflicts(async || requester.ask(request).await).await?;
    let primary = before.record.primary.as_deref().unwrap_or("unknown");
    say(&format!(
        "asked for a switchover of {}, whose primary is {primary}",
        request.cluster.name
    ));

    let progress = requester.follow(&before, request.timeout, say).await?;
    ensure!(
        progress != Progress::Underway,
        "there is no result yet, and the request stands; follow the condition \
         SwitchoverSuccessful, or set spec.patroni.switchover.enabled to false"
    );
    let is_handled = matches!(progress, Progress::Succeeded | Progress::EndedOtherwise);
    retrying_conflicts(async || requester.withdraw(&before, is_handled).await)
        .await
        .context("spec.patroni.switchover could not be put back as it was")?;
    match progress {
        Progress::Succeeded => Ok(()),
        Progress::EndedOtherwise => bail!("the switchover did not go as asked"),
        Progress::Failed => bail!("the switchover failed; the request is withdrawn"),
        Progress::Unanswered | Progress::Underway => {
            bail!("the reconciler did not answer; the request is withdrawn")
        }
    }
}

impl Requester<'_> {
    async fn read(&self) -> Result<Cluster> {
        let Key { namespace, name } = self.cluster;
        let object = get(&self.api, name).await?;
        object
            .with_context(|| format!("there is no postgresql {name} in the namespace {namespace}"))?
            .to_cluster()
    }

    /// Replaces the trigger and the whole of `spec.patroni.switchover` in one write. Null removes.
    async fn write(&self, read: &Cluster, trigger: Option<&String>, section: &Value) -> Result<()> {
        // A merge patch keeps what it does not name, so each field is named even if it is absent.
        let fields = ["enabled", "type", "targetInstance"].map(|key| (key, section[key].clone()));
        let section = section.is_object().then(|| Value::from_iter(fields));
        let patch = json!({
            "metadata": {
                "resourceVersion": read.resource_version,
                "annotations": {TRIGGER_ANNOTATION: trigger},
            },
            "spec": {"patroni": {"switchover": section}},
        });
        merge(&self.api, &self.cluster.name, &patch).await.map(drop)
    }

    /// Returns the cluster as it was before the request.
    async fn ask(&self, request: &SwitchoverRequest) -> Result<Cluster> {
        let before = self.read().await?;
        ensure!(
            before.record.patroni.is_some(),
            "pgwarden's reconciler has no record of {} yet; it must be installed in full and \
             running, and the cluster created",
            self.cluster.name
        );
        let (kind, target) = (request.kind.as_ref(), &request.target);
        let section = json!({"enabled": true, "type": kind, "targetInstance": target});
        self.write(&before, Some(&self.trigger), &section).await?;
        Ok(before)
    }

    /// How far the trigger has come when it ends, or when `timeout` has passed.
    async fn follow(&self, before: &Cluster, timeout: Duration, say: fn(&str)) -> Result<Progress> {
        let last_retry = Timestamp::now().checked_add(RETRY_TIME.min(timeout / 2))?;
        let mut watcher = Watcher::new(&self.trigger, &before.record, last_retry);
        let mut latest = Progress::Unanswered;
        let following = async {
            loop {
                let cluster = self.read().await?;
                let is_still_set = cluster.trigger() == Some(&self.trigger);
                let (progress, news) = watcher.look(&cluster.record, is_still_set);
                if let Some(line) = news {
                    say(&line);
                }
                match progress {
                    Progress::Unanswered if !is_still_set => {
                        bail!("someone else has set another trigger")
                    }
                    Progress::Unanswered => {}
                    Progress::Underway => latest = progress,
                    _ => return Ok(progress),
                }
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        };
        let ending = tokio::time::timeout(timeout, following).await;
        ending.unwrap_or(Ok(latest))
    }

    /// If the section stayed, a Failover would serve the next trigger too. If a trigger that is not
    /// handled stayed, it would be retried until it moved the primary when no one expects it.
    async fn withdraw(&self, before: &Cluster, is_handled: bool) -> Result<()> {
        let current = self.read().await?;
        if current.trigger() != Some(&self.trigger) {
            return Ok(());
        }
        let trigger = if is_handled {
            Some(&self.trigger)
        } else {
            before.annotations.get(TRIGGER_ANNOTATION)
        };
        self.write(
            &current,
            trigger,
            &before.stored_spec["patroni"]["switchover"],
        )
        .await
    }
}
