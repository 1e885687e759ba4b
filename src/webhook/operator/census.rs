//! Works out what a change of the operator does to each cluster that exists, for as long as there
//! is time.

use std::cell::Cell;
use std::sync::Arc;

use kube::Client;
use tokio::runtime::Handle;
use tokio::time::{Instant, timeout_at};

use super::write::Step;
use crate::document::Document;
use crate::impact::reconfiguration::{Depth, Member, Survey};
use crate::model::neighbour::{Kind, Neighbour};
use crate::model::surroundings::Lookup;
use crate::observe::{Fleet, look_up};
use crate::rules::{Evidence, Toll};
use crate::syntax::names::is_dns_subdomain;
use crate::text::{counted, printable};

const SEE_PLAN: &str = "pgwarden plan --live";

#[derive(Default)]
struct Census {
    survey: Survey,
    /// How many of the clusters that were read got no look.
    left_out: usize,
    /// How many got one without their Pods, where those would have decided.
    without_pods: usize,
}

impl Census {
    fn count(
        &mut self,
        cluster: &Neighbour,
        (step, fleet): (&Step, &Fleet),
        client: &Client,
        deadline: Instant,
    ) {
        let (namespace, is_late) = (&*cluster.namespace, Cell::new(Instant::now() >= deadline));
        let has_secret = |name: &str| {
            let lookup = Lookup::named(Kind::Secret, name);
            let read = || {
                Handle::current().block_on(timeout_at(
                    deadline,
                    look_up(client, &lookup, namespace, false),
                ))
            };
            let found = is_dns_subdomain(name).then(read);
            is_late.set(is_late.get() || matches!(found, Some(Err(_))));
            matches!(found, Some(Ok(Ok(secrets))) if !secrets.is_empty())
        };
        let pods = fleet.pods_of(namespace, &cluster.name);
        let reach = || {
            let document = Document::from_json(cluster.manifest()).ok()?;
            let evidence = Evidence {
                pods: Some(pods.unwrap_or_default()),
                has_secret: &has_secret,
                is_first: step.is_first,
            };
            let member = Member {
                stored: document.root(),
                coming: None,
                namespace,
                shared: step.shared.each_ref(),
                evidence,
            };
            step.change.reach(member, Depth::Effect)
        };
        match (!is_late.get()).then(reach).flatten() {
            _ if is_late.get() => self.left_out += 1,
            Some(reached) => {
                self.without_pods += usize::from(pods.is_none() && reached.is_in_danger());
                self.survey.add(&reached);
            }
            None => {}
        }
    }

    /// One line for the effects, and one for what was not seen.
    fn notes(&self, step: &Step, fleet: &Fleet) -> Vec<String> {
        let when = match step.is_of_environment {
            true => "at the operator's next sync",
            false => "when the operator restarts",
        };
        let outlook = self
            .survey
            .outlook()
            .map(|it| format!("{when}, {it}; {SEE_PLAN} lists them"));
        let unread = fleet.fault.as_ref().map(|_| fleet.unread);
        let missed = match (unread, self.left_out + unread.flatten().unwrap_or(0)) {
            (Some(None), _) => fleet.fault.as_ref().map(|it| {
                printable(
                    &format!("not checked: the clusters, as pgwarden did not look at them: {it:#}"),
                    400,
                )
            }),
            (_, 0) => None,
            (_, count) => Some(format!(
                "not checked: pgwarden did not look at {} in the time that it has; {SEE_PLAN} \
                 looks at all",
                counted(count, "cluster")
            )),
        };
        let pods = (self.without_pods > 0).then(|| {
            format!(
                "not checked: pgwarden did not look at the Pods of {}",
                counted(self.without_pods, "cluster")
            )
        });
        let unknown = (step.is_first && outlook.is_none() && self.survey.clusters > 0).then(|| {
            format!(
                "not checked: whether {} will roll, as pgwarden may not know the settings \
                     from before",
                counted(self.survey.clusters, "cluster")
            )
        });
        [outlook, unknown, missed, pods]
            .into_iter()
            .flatten()
            .collect()
    }
}

/// With no `client`, lookups are off. `notes` gets the effects, and what was not seen.
pub async fn take(
    step: &Arc<Step>,
    client: Option<&Client>,
    deadline: Instant,
    notes: &mut Vec<String>,
) -> Toll {
    if step.is_idle {
        return Toll::default();
    }
    let Some(client) = client.cloned() else {
        notes.push("not checked: what this does to the clusters, as lookups are off".to_owned());
        return Toll::default();
    };
    // The rest of the time is for the renders.
    let reads_end = deadline - deadline.saturating_duration_since(Instant::now()) * 2 / 5;
    let operators = [&step.change.before.operator, &step.change.after.operator];
    let (fleet, step) = (
        Fleet::read(&client, &operators, Some(reads_end)).await,
        Arc::clone(step),
    );
    let work = tokio::task::spawn_blocking(move || {
        let mut census = Census::default();
        for cluster in &fleet.clusters {
            census.count(cluster, (&step, &fleet), &client, deadline);
        }
        (census.notes(&step, &fleet), census.survey.toll)
    });
    let failed = |_| {
        (
            vec!["not checked: the clusters".to_owned()],
            Toll::default(),
        )
    };
    let (more, toll) = work.await.unwrap_or_else(failed);
    notes.extend(more);
    toll
}
