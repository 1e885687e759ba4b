//! Asks the reconciler for a switchover from outside: sets the request on the resource, follows
//! the answer, and puts the manifest back as it was.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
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
use crate::reconcile::switchover::{Progress, Request, Watcher};

/// How long a refusal that may pass is sat out. By default this covers three of Patroni's loops,
/// and the reconciler's first five calls.
const RETRY_TIME: Duration = Duration::from_secs(35);
const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// How often the withdrawal is tried, a second apart.
const WITHDRAWALS: u32 = 20;
const MAY_STILL_MOVE: &str = "a call that Patroni has received may still move the primary";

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
    /// What it writes to `spec.patroni.switchover`.
    section: Value,
}

/// Succeeds if the primary has moved as asked. `say` is given each line of progress. The request is
/// withdrawn however this ends, also when `interruption` does.
pub async fn request_switchover(
    client: Client,
    request: &SwitchoverRequest,
    interruption: impl Future<Output = ()>,
    say: fn(&str),
) -> Result<()> {
    let (kind, target) = (request.kind.as_ref(), &request.target);
    let requester = Requester {
        api: Api::namespaced(client, &request.cluster.namespace),
        cluster: &request.cluster,
        trigger: Timestamp::now().to_string(),
        section: json!({"enabled": true, "type": kind, "targetInstance": target}),
    };
    // This is set before the write, which may take effect even if its answer is lost.
    let mut before = None;
    let asking = async {
        let before = retrying_conflicts(async || requester.ask(&mut before).await).await?;
        let primary = before.record.primary.as_deref().unwrap_or("unknown");
        say(&format!(
            "asked for a switchover of {}, whose primary is {primary}",
            request.cluster.name
        ));
        requester.follow(&before, request.timeout, say).await
    };
    let outcome = tokio::select! {
        outcome = asking => outcome,
        () = interruption => Err(anyhow!("interrupted; {MAY_STILL_MOVE}")),
    };
    // A Failover never stands, since it could lose writes much later, or for another trigger.
    ensure!(
        !matches!(
            (&outcome, &request.kind),
            (Ok(Progress::Underway), SwitchoverType::Switchover)
        ),
        "there is no result yet, and the request stands; follow the condition \
         SwitchoverSuccessful, or set spec.patroni.switchover.enabled to false"
    );
    if let Some(before) = &before {
        requester.withdraw_insistently(before, say).await?;
    }
    match outcome? {
        Progress::Succeeded => Ok(()),
        Progress::EndedOtherwise => bail!("the switchover did not go as asked"),
        Progress::Failed => bail!("the switchover failed; the request is withdrawn"),
        Progress::Unanswered => bail!("the reconciler did not answer; the request is withdrawn"),
        Progress::Underway => {
            bail!("there is no result yet; the request is withdrawn, but {MAY_STILL_MOVE}")
        }
    }
}

/// `spec.patroni.switchover` with each field named, since a merge patch keeps what it does not
/// name.
fn in_full(section: &Value) -> Option<Value> {
    let fields = ["enabled", "type", "targetInstance"].map(|key| (key, section[key].clone()));
    section.is_object().then(|| Value::from_iter(fields))
}

fn section_of(cluster: &Cluster) -> &Value {
    &cluster.stored_spec["patroni"]["switchover"]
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
        let patch = json!({
            "metadata": {
                "resourceVersion": read.resource_version,
                "annotations": {TRIGGER_ANNOTATION: trigger},
            },
            "spec": {"patroni": {"switchover": in_full(section)}},
        });
        merge(&self.api, &self.cluster.name, &patch).await.map(drop)
    }

    /// Returns the cluster as it was before the request, and first puts that into `noted`.
    async fn ask(&self, noted: &mut Option<Cluster>) -> Result<Cluster> {
        let before = self.read().await?;
        ensure!(
            before.record.patroni.is_some(),
            "pgwarden's reconciler has no record of {} yet; it must be installed in full and \
             running, and the cluster created",
            self.cluster.name
        );
        *noted = Some(before.clone());
        self.write(&before, Some(&self.trigger), &self.section)
            .await?;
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

    async fn withdraw_insistently(&self, before: &Cluster, say: fn(&str)) -> Result<()> {
        let withdraw = async || retrying_conflicts(async || self.withdraw(before).await).await;
        for attempt in 1..WITHDRAWALS {
            match withdraw().await {
                Ok(()) => return Ok(()),
                Err(error) if attempt == 1 => {
                    say(&format!("trying to withdraw the request: {error:#}"))
                }
                Err(_) => {}
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        withdraw().await.context(
            "spec.patroni.switchover could not be put back as it was, and would serve the next \
             trigger; remove it by hand",
        )
    }

    /// If the section stayed, a Failover would serve the next trigger too. If a trigger that is not
    /// handled stayed, it would be retried until it moved the primary when no one expects it.
    async fn withdraw(&self, before: &Cluster) -> Result<()> {
        let Some(current) = get(&self.api, &self.cluster.name).await? else {
            return Ok(());
        };
        let current = current.to_cluster()?;
        let is_failover = |section: &Value| section["type"] == SwitchoverType::Failover.as_ref();
        let source = if current.trigger() == Some(&self.trigger) {
            let patroni = current.record.patroni.as_ref();
            let is_handled = patroni.is_some_and(|patroni| patroni.has_handled(&self.trigger));
            if is_handled { &current } else { before }
        } else {
            // Someone else has set a trigger, which must not run as our Failover.
            let is_still_ours = in_full(section_of(&current)) == in_full(&self.section);
            if !is_still_ours || !is_failover(&self.section) {
                return Ok(());
            }
            &current
        };
        // A Failover that was pending before was another request's, and is superseded.
        let was_pending = Request::of(before).is_pending(&before.record);
        let section =
            Some(section_of(before)).filter(|section| !(was_pending && is_failover(section)));
        let trigger = source.annotations.get(TRIGGER_ANNOTATION);
        self.write(&current, trigger, section.unwrap_or(&Value::Null))
            .await
    }
}
