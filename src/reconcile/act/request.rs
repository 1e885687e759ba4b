//! Asks the reconciler for a switchover from outside: sets the request on the resource, follows
//! the answer, and puts the manifest back as it was.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::Timestamp;
use kube::{Api, Client};

use crate::kubernetes::{get, is_rejection, merge, retrying_conflicts};
use crate::model::cluster::Cluster;
use crate::model::key::Key;
use crate::model::resource::Postgresql;
use crate::model::spec::SwitchoverType;
use crate::observe::Stored;
use crate::reconcile::switchover::{Placement, Progress, Watcher};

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
    request: &'a SwitchoverRequest,
    trigger: String,
}

/// Succeeds if the primary has moved as asked. `say` is given each line of progress. The request is
/// withdrawn however this ends, also when `interruption` does.
pub async fn request_switchover(
    client: Client,
    request: &SwitchoverRequest,
    interruption: impl Future<Output = ()>,
    say: fn(&str),
) -> Result<()> {
    let requester = Requester {
        api: Api::namespaced(client, &request.cluster.namespace),
        request,
        trigger: Timestamp::now().to_string(),
    };
    // This is set before the write, which may take effect even if its answer is lost.
    let mut placed = None;
    let asking = async {
        retrying_conflicts(async || requester.ask(&mut placed).await).await?;
        let placement = placed.as_ref().context("nothing was asked")?;
        let primary = placement.before.status_fields.primary.as_deref();
        say(&format!(
            "asked for a switchover of {}, whose primary is {}",
            request.cluster,
            primary.unwrap_or("unknown")
        ));
        requester.follow(placement, say).await
    };
    let outcome = tokio::select! {
        outcome = asking => outcome,
        () = interruption => Err(anyhow!("interrupted; {MAY_STILL_MOVE}")),
    };
    if let (Ok(Progress::Failed | Progress::Underway), Some(placement)) = (&outcome, &placed)
        && let Some(line) = requester.whereabouts(placement).await
    {
        say(&line);
    }
    // A Failover never stands, since it could lose writes much later, or for another trigger.
    ensure!(
        !matches!(
            (&outcome, &request.kind),
            (Ok(Progress::Underway), SwitchoverType::Switchover)
        ),
        "there is no result yet, and the request stands; follow the condition \
         SwitchoverSuccessful, or set spec.patroni.switchover.enabled to false"
    );
    if let Some(placement) = &placed {
        requester.withdraw_insistently(placement, say).await?;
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

impl Requester<'_> {
    /// What has become of the primary, by the status.
    async fn whereabouts(&self, placement: &Placement) -> Option<String> {
        let now = self.read().await.ok()?.status_fields;
        Some(
            match (&now.primary, &placement.before.status_fields.primary) {
                (None, _) => "no instance is the primary just now".to_owned(),
                (Some(pod), before) if now.primary == *before => {
                    format!("{pod} is still the primary")
                }
                (Some(pod), _) => format!("{pod} has become the leader"),
            },
        )
    }

    async fn read(&self) -> Result<Cluster> {
        let Key { namespace, name } = &self.request.cluster;
        let object = get(&self.api, name).await?;
        object
            .with_context(|| format!("there is no postgresql {name} in the namespace {namespace}"))?
            .to_cluster()
    }

    /// Puts the request into `placed`, and then on the resource.
    async fn ask(&self, placed: &mut Option<Placement>) -> Result<()> {
        let (before, name) = (self.read().await?, &self.request.cluster.name);
        ensure!(
            before.status_fields.patroni.is_some(),
            "pgwarden's reconciler has not seen {name} yet; it must be installed in full and \
             running, and the cluster created"
        );
        let placement = Placement {
            before,
            trigger: self.trigger.clone(),
            kind: self.request.kind.clone(),
            target: self.request.target.clone(),
        };
        let patch = placed.insert(placement).request();
        merge(&self.api, name, &patch).await.map(drop)
    }

    /// How far the trigger has come when it ends, or when the time is up.
    async fn follow(&self, placement: &Placement, say: fn(&str)) -> Result<Progress> {
        let timeout = self.request.timeout;
        let last_retry = Timestamp::now().checked_add(RETRY_TIME.min(timeout / 2))?;
        let mut watcher = Watcher::new(&self.trigger, &placement.before.status_fields, last_retry);
        let mut latest = Progress::Unanswered;
        let following = async {
            loop {
                let cluster = self.read().await?;
                let is_still_set = placement.is_alone_in(&cluster);
                let (progress, news) = watcher.look(&cluster.status_fields, is_still_set);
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

    async fn withdraw_insistently(&self, placement: &Placement, say: fn(&str)) -> Result<()> {
        let withdraw =
            async || retrying_conflicts(async || self.withdraw(placement, say).await).await;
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

    async fn withdraw(&self, placement: &Placement, say: fn(&str)) -> Result<()> {
        let name = &self.request.cluster.name;
        let Some(current) = get(&self.api, name).await? else {
            return Ok(());
        };
        let Some(mut patch) = placement.withdrawal(&current.to_cluster()?) else {
            return Ok(());
        };
        let outcome = merge(&self.api, name, &patch).await.map(drop);
        // An old mistake, such as a target from before a scale-down, is refused when it comes back.
        let section = &mut patch["spec"]["patroni"]["switchover"];
        if outcome.as_ref().is_err_and(is_rejection) && section["enabled"] == true {
            section["enabled"] = false.into();
            merge(&self.api, name, &patch).await?;
            say("spec.patroni.switchover is put back disabled: admission refuses it as it was");
            return Ok(());
        }
        outcome
    }
}
