//! What every replica knows of the Kubernetes cluster when it judges a manifest: the operator's
//! settings, which it follows, and the objects around the manifest, which it looks up.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::future::{OptionFuture, join_all};
use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;
use kube::{Api, Client};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::homes::Home;
use super::lookups::look_up;
use super::mirrors::Mirrors;
use super::operator_hook::register;
use super::operators::{Found, sight};
use super::shares::Shares;
use crate::crd::registration;
use crate::kubernetes::{Target, get_metadata, has_code};
use crate::metrics::METRICS;
use crate::model::key::Key;
use crate::model::neighbour::{Kind, Neighbour};
use crate::model::operator::Own;
use crate::model::surroundings::{Answer, Lookup};
use crate::rules::{Policies, Policy, within};
use crate::text::printable;

/// The operator's few objects are read again and again, which needs fewer rights than four watches.
const POLL_INTERVAL: Duration = Duration::from_secs(3);
/// The pause before a lookup for a guarded delete is tried again.
const RETRY_INTERVAL: Duration = Duration::from_millis(100);
const REGISTRATION_TIME: Duration = Duration::from_secs(5);
/// How long the reconciler waits for the first list of Namespaces.
const NAMESPACES_TIME: Duration = Duration::from_secs(10);

/// What the lookups of a review are for.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Purpose {
    /// A manifest in which no lookup has shown a fault yet. Watches and the API server's cache may
    /// answer. They can be a moment behind, so a finding must be confirmed.
    Screening,
    #[default]
    Manifest,
    /// The delete of a Namespace or a claim.
    Delete,
    /// For this, every cluster in every namespace is listed.
    DeleteOfCrd,
}

impl Purpose {
    /// All lookups of one review share this time. That of a delete leaves much of its hook's
    /// timeout to spare, since the API server lets the delete through if no answer comes.
    pub fn time(self) -> Duration {
        Duration::from_millis(match self {
            Self::Screening | Self::Manifest => 450,
            Self::Delete => 1200,
            Self::DeleteOfCrd => 3000,
        })
    }
}

pub struct Environment {
    policies: watch::Sender<Arc<Policies>>,
    pub operator_namespaces: Vec<String>,
    pub looks_up: bool,
    /// This server has a reconciler that is switched on, whichever replica holds the Lease.
    pub has_reconciler: AtomicBool,
    client: OnceLock<Client>,
    of_manifests: Shares,
    /// Apart from the others, so that no flood of manifests crowds them out.
    of_deletes: Shares,
    mirrors: Mirrors,
    /// Whether levels depend on the labels of a Namespace.
    needs_labels: bool,
    operators_were_sought: CancellationToken,
}

impl Environment {
    pub fn new(configured: Policy, operator_namespaces: Vec<String>, looks_up: bool) -> Arc<Self> {
        let fault =
            (!operator_namespaces.is_empty()).then(|| "they have not been read yet".to_owned());
        Arc::new(Self {
            needs_labels: looks_up && configured.depends_on_namespace(),
            policies: watch::Sender::new(Arc::new(Policies::new(
                configured.into(),
                Vec::new(),
                fault,
            ))),
            operator_namespaces,
            looks_up,
            has_reconciler: AtomicBool::new(false),
            client: OnceLock::new(),
            of_manifests: Shares::default(),
            of_deletes: Shares::default(),
            mirrors: Mirrors::default(),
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
        let labelled = self.labelled(namespace);
        within(
            self.policies().of_cluster(namespace, controller),
            namespace,
            labelled.as_ref(),
        )
    }

    fn labelled(&self, namespace: &str) -> Option<Neighbour> {
        self.needs_labels
            .then(|| self.mirrors.namespace(namespace))?
    }

    /// Ends once the first look has been taken. A status written before could be wrong.
    pub async fn first_look(&self) {
        if !self.operator_namespaces.is_empty() {
            self.operators_were_sought.cancelled().await;
        }
        if self.needs_labels {
            let _ = timeout(NAMESPACES_TIME, self.mirrors.namespaces_are_listed()).await;
        }
    }

    pub fn client(&self) -> Option<&Client> {
        self.client.get()
    }

    pub fn can_look_up(&self) -> bool {
        self.looks_up && self.client.get().is_some()
    }

    /// The answer to a manifest's lookup, if a watch has all of it.
    fn watched(&self, lookup: &Lookup, namespace: &str) -> Answer {
        let found = self.mirrors.answer(lookup, namespace)?;
        let is_whole = match lookup.kind {
            Kind::Postgresql | Kind::PostgresCluster => found.is_empty(),
            // The manifest's own exists, so the watch is behind.
            Kind::Namespace => !found.is_empty(),
            _ => true,
        };
        is_whole.then_some(found)
    }

    /// What is not answered by `deadline`, or is refused, is unknown, unless a watch knows it.
    pub async fn answer(
        &self,
        lookups: &[Lookup],
        namespace: &str,
        purpose: Purpose,
        deadline: Instant,
    ) -> Vec<Answer> {
        let answer = async |lookup: &Lookup| {
            let read = || self.read(purpose, lookup, namespace, deadline);
            let answer = match purpose {
                Purpose::Screening if let Some(found) = self.watched(lookup, namespace) => {
                    Some(found)
                }
                Purpose::Screening | Purpose::Manifest => read().await,
                _ => return self.answer_for_delete(lookup, namespace, deadline).await,
            };
            // Levels do not change with an outage.
            let is_own = *lookup == Lookup::named(Kind::Namespace, namespace);
            answer.or_else(|| Some(vec![self.labelled(namespace).filter(|_| is_own)?]))
        };
        join_all(lookups.iter().map(answer)).await
    }

    /// A fresh read comes first, since a watch may not have the protection of a moment ago. By the
    /// deadline it has had the time to bring it.
    async fn answer_for_delete(
        &self,
        lookup: &Lookup,
        namespace: &str,
        deadline: Instant,
    ) -> Answer {
        loop {
            let answer = self
                .read(Purpose::Delete, lookup, namespace, deadline)
                .await;
            if answer.is_some() {
                return answer;
            } else if Instant::now() + RETRY_INTERVAL >= deadline {
                return self.mirrors.answer(lookup, namespace);
            }
            sleep(RETRY_INTERVAL).await;
        }
    }

    async fn read(
        &self,
        purpose: Purpose,
        lookup: &Lookup,
        namespace: &str,
        deadline: Instant,
    ) -> Answer {
        let shares = match purpose {
            Purpose::Screening | Purpose::Manifest => &self.of_manifests,
            Purpose::Delete | Purpose::DeleteOfCrd => &self.of_deletes,
        };
        // The cache gives a list in one piece, however long it is.
        let is_short = || (self.mirrors.answer(lookup, namespace)).is_some_and(|it| it.len() < 100);
        let may_be_cached = purpose == Purpose::Screening && (lookup.is_for_one() || is_short());
        let client = self.client.get()?;
        let read = shares.run(namespace, look_up(client, lookup, namespace, may_be_cached));
        let outcome = timeout_at(deadline, read).await;
        let result = match &outcome {
            Ok(Ok(_)) => "ok",
            Ok(Err(error)) if has_code(error, 403) => "forbidden",
            Ok(Err(_)) => "error",
            Err(_) => "timeout",
        };
        METRICS.count_lookup(lookup.kind.into(), result);
        outcome.ok()?.ok()
    }

    /// Whether `uid` is that of the ValidatingWebhookConfiguration, which no tenant can read.
    /// `namespace` is that of the review.
    pub async fn is_uid_of_registration(&self, uid: &str, namespace: &str) -> bool {
        let Some(client) = self.client.get() else {
            return false;
        };
        let api = Api::<ValidatingWebhookConfiguration>::all(client.clone());
        let read = self
            .of_manifests
            .run(namespace, get_metadata(&api, registration::NAME));
        match timeout(REGISTRATION_TIME, read).await {
            Ok(Ok(Some(metadata))) => metadata.uid.as_deref() == Some(uid),
            _ => false,
        }
    }

    /// Runs for as long as the server does.
    pub async fn follow(self: Arc<Self>, target: Target) {
        let client = target.await_configuration("each lookup").await;
        let client = self.client.get_or_init(|| client);
        let relabelled = || _ = self.policies.send_if_modified(|_| self.needs_labels);
        let mirrors = self
            .looks_up
            .then(|| self.mirrors.follow(client, relabelled));
        tokio::join!(self.follow_operators(client), OptionFuture::from(mirrors));
    }

    async fn follow_operators(&self, client: &Client) {
        let mut homes: HashMap<&str, Home> = HashMap::new();
        let mut fault_of_hook = None;
        if self.operator_namespaces.is_empty() {
            // A hook from when there was one does no harm, so a failure is none either.
            _ = register(client, &BTreeSet::new()).await;
        }
        while !self.operator_namespaces.is_empty() {
            let started = Instant::now();
            for namespace in &self.operator_namespaces {
                let home = homes.entry(namespace).or_default();
                home.take_in(sight(client, Some(namespace), None).await);
            }
            let known = self.operator_namespaces.iter().map(|it| &homes[&**it]);
            self.publish(Home::combine(known.clone()));
            self.operators_were_sought.cancel();
            let is_trusted =
                |(_, key): &(Own, Key)| self.operator_namespaces.contains(&key.namespace);
            let objects = known.flat_map(Home::own_objects).filter(is_trusted);
            // A replica that could not list a namespace would take its objects out of the hook.
            if homes.values().all(Home::was_listed) {
                let fault = register(client, &objects.collect()).await.err();
                let fault = fault.map(|it| printable(&format!("{it:#}"), 300));
                if let Some(fault) = fault.as_ref().filter(|_| fault != fault_of_hook) {
                    tracing::warn!("changes to the operator may go unchecked: {fault}");
                }
                fault_of_hook = fault;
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

    fn publish(&self, Found { operators, fault }: Found) {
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
            Some(fault) => tracing::warn!(
                "the operator's settings are in doubt, and the clusters of an operator that was \
                 never read are left alone: {fault}"
            ),
            None if policies.operators().next().is_none() => {
                tracing::warn!("no operator was found in --operator-namespace")
            }
            None => {}
        }
        self.policies.send_replace(Arc::new(policies));
    }
}
