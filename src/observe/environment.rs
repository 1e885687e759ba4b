//! What every replica knows of the Kubernetes cluster when it judges a manifest: the operator's
//! settings, which it follows, and the objects around the manifest, which it looks up.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::future::{OptionFuture, join_all};
use kube::Client;
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::lookups::look_up;
use super::namespaces::Namespaces;
use super::operators::{NoConfiguration, Sighting, sight};
use crate::kubernetes::{Target, has_code, refusal};
use crate::metrics::METRICS;
use crate::model::neighbour::Kind;
use crate::model::operator::Operator;
use crate::model::surroundings::{Answer, Question, Selection};
use crate::rules::{Policies, Policy, within};
use crate::text::printable;

/// The operator's few objects are read again and again, which needs fewer rights than four watches.
const POLL_INTERVAL: Duration = Duration::from_secs(3);
/// Fewer failed reads in a row may be a restart of the API server, and cast no doubt.
const FAILURES_UNTIL_DOUBT: u32 = 5;
/// This bounds the connections to an API server that hangs.
const MAX_LOOKUPS_AT_ONCE: usize = 64;
/// How long the reconciler waits for the first list of Namespaces.
const NAMESPACES_TIME: Duration = Duration::from_secs(10);

pub struct Environment {
    policies: watch::Sender<Arc<Policies>>,
    pub operator_namespaces: Vec<String>,
    pub looks_up: bool,
    client: OnceLock<Client>,
    turns: Semaphore,
    /// Kept only where levels depend on the namespace, since every review then needs its labels.
    namespaces: Option<Namespaces>,
    operators_were_sought: CancellationToken,
}

impl Environment {
    pub fn new(configured: Policy, operator_namespaces: Vec<String>, looks_up: bool) -> Arc<Self> {
        let fault =
            (!operator_namespaces.is_empty()).then(|| "they have not been read yet".to_owned());
        Arc::new(Self {
            namespaces: (looks_up && configured.depends_on_namespace()).then(Namespaces::default),
            policies: watch::Sender::new(Arc::new(Policies::new(
                configured.into(),
                Vec::new(),
                fault,
            ))),
            operator_namespaces,
            looks_up,
            client: OnceLock::new(),
            turns: Semaphore::new(MAX_LOOKUPS_AT_ONCE),
            operators_were_sought: CancellationToken::new(),
        })
    }

    pub fn policies(&self) -> Arc<Policies> {
        Arc::clone(&self.policies.borrow())
    }

    /// Tells whenever a verdict on a stored manifest may have changed.
    pub fn changes(&self) -> watch::Receiver<Arc<Policies>> {
        self.policies.subscribe()
    }

    /// The policy for a stored `postgresql`, with the levels of its namespace.
    pub fn policy_of(&self, namespace: &str, controller: Option<&str>) -> Arc<Policy> {
        let labelled = self.namespaces.as_ref().and_then(|all| all.get(namespace));
        within(
            self.policies().of_cluster(namespace, controller),
            namespace,
            labelled.as_ref(),
        )
    }

    /// Ends once the first look has been taken. A status written before could be wrong.
    pub async fn first_look(&self) {
        if !self.operator_namespaces.is_empty() {
            self.operators_were_sought.cancelled().await;
        }
        if let Some(namespaces) = &self.namespaces {
            let _ = timeout(NAMESPACES_TIME, namespaces.listed()).await;
        }
    }

    pub fn can_look_up(&self) -> bool {
        self.looks_up && self.client.get().is_some()
    }

    /// What is not answered by `deadline`, or is refused, is unknown.
    pub async fn answer(
        &self,
        questions: &[Question],
        namespace: &str,
        deadline: Instant,
    ) -> Vec<Answer> {
        let answer = async |question: &Question| {
            if let (Kind::Namespace, Selection::Named(name)) = (question.kind, &question.selection)
                && let Some(cached) = self.namespaces.as_ref().and_then(|all| all.get(name))
            {
                return Some(vec![cached]);
            }
            let client = self.client.get()?;
            let read = async {
                let _turn = self.turns.acquire().await;
                look_up(client, question, namespace).await
            };
            let outcome = timeout_at(deadline, read).await;
            let result = match &outcome {
                Ok(Ok(_)) => "ok",
                Ok(Err(error)) if has_code(error, 403) => "forbidden",
                Ok(Err(_)) => "error",
                Err(_) => "timeout",
            };
            METRICS.count_lookup(question.kind.into(), result);
            outcome.ok()?.ok()
        };
        join_all(questions.iter().map(answer)).await
    }

    /// Runs for as long as the server does.
    pub async fn follow(self: Arc<Self>, target: Target) {
        if !self.looks_up && self.operator_namespaces.is_empty() {
            return;
        }
        let client = target.await_configuration("each lookup").await;
        let client = self.client.get_or_init(|| client);
        let relabelled = || self.policies.send_modify(|_| ());
        let namespaces = self
            .namespaces
            .as_ref()
            .map(|all| all.follow(client, relabelled));
        tokio::join!(
            self.follow_operators(client),
            OptionFuture::from(namespaces)
        );
    }

    async fn follow_operators(&self, client: &Client) {
        let mut homes: HashMap<&str, Home> = HashMap::new();
        while !self.operator_namespaces.is_empty() {
            let (started, mut operators, mut fault, mut is_sought) =
                (Instant::now(), Vec::new(), None, true);
            for namespace in &self.operator_namespaces {
                let home = homes.entry(namespace).or_default();
                home.take_in(sight(client, Some(namespace)).await);
                operators.extend_from_slice(&home.operators);
                fault = fault.or(home.fault.clone());
                is_sought &= home.has_answered;
            }
            self.publish(operators, fault);
            if is_sought {
                self.operators_were_sought.cancel();
            }
            // A namespace with very many Deployments is read less often.
            sleep(
                POLL_INTERVAL
                    .max(started.elapsed() * 20)
                    .min(POLL_INTERVAL * 10),
            )
            .await;
        }
    }

    fn publish(&self, operators: Vec<Operator>, fault: Option<String>) {
        let policies = Policies::new(Arc::clone(self.policies().configured()), operators, fault);
        if *self.policies() == policies {
            return;
        }
        for operator in policies.operators() {
            let (source, is_awaited) =
                (printable(&operator.source, 300), operator.awaited.is_some());
            tracing::info!(source, is_awaited, "following the operator's settings");
        }
        match &policies.fault {
            Some(fault) => tracing::warn!("the operator's settings are in doubt: {fault}"),
            None if policies.operators().next().is_none() => {
                tracing::warn!("no operator was found in --operator-namespace")
            }
            None => {}
        }
        self.policies.send_replace(Arc::new(policies));
    }
}

/// What is known of the operators in one namespace.
#[derive(Default)]
struct Home {
    /// The first sighting of each run.
    first: Vec<Sighting>,
    operators: Vec<Operator>,
    has_answered: bool,
    failures: u32,
    fault: Option<String>,
}

impl Home {
    fn take_in(&mut self, outcome: anyhow::Result<Vec<Sighting>>) {
        match outcome {
            // Its clusters run on with its labels, and it may be back in a moment.
            Ok(sightings) if sightings.is_empty() && !self.operators.is_empty() => {
                self.fault = Some("the operator's Deployment is gone".to_owned());
            }
            Ok(sightings) => {
                let first_of = |seen: &Sighting| {
                    self.first
                        .iter()
                        .find(|it| it.is_same_run(seen))
                        .unwrap_or(seen)
                        .clone()
                };
                let first: Vec<Sighting> = sightings.iter().map(first_of).collect();
                let operators = sightings
                    .iter()
                    .zip(&first)
                    .map(|(seen, first)| seen.running(first));
                *self = Self {
                    operators: operators.collect(),
                    first,
                    has_answered: true,
                    ..Self::default()
                };
            }
            Err(error) => {
                self.failures += 1;
                let is_final = has_code(&error, 403) || error.is::<NoConfiguration>();
                let is_lasting = is_final || self.failures >= FAILURES_UNTIL_DOUBT;
                if is_lasting || !self.has_answered {
                    self.fault = Some(printable(&format!("{error:#}"), 500));
                }
                self.has_answered |= is_final || (is_lasting && refusal(&error).is_some());
            }
        }
    }
}
