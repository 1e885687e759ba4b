//! Keeps the Secret of each `PostgresqlBinding`.

mod decide;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use decide::{Obstacle, Request};
use futures::{Stream, StreamExt};
use jiff::Timestamp;
use kube::ResourceExt;
use kube::runtime::reflector::{ObjectRef, Store};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::kubernetes::{BINDING, Kind, Kubernetes, POSTGRESQL, SECRET, refusal};
use crate::reconcile::children::{Children, NameTaken, Owner};
use crate::reconcile::cluster::Cluster;
use crate::reconcile::controller::{Reconciler, control, watch_resources};
use crate::reconcile::memory::Remembered;
use crate::reconcile::observe::{Binding, Cached, Child, Index, Key, Postgresql, Triggers};
use crate::reconcile::{Settings, events};
use crate::status::condition::{Conditions, READY, Readiness, readiness};

struct Binder {
    kubernetes: Kubernetes,
    settings: Arc<Settings>,
    clusters: Store<Cached<Postgresql>>,
    children: HashMap<Kind, Arc<Index<Child>>>,
}

pub async fn run(
    kubernetes: Kubernetes,
    settings: Arc<Settings>,
    clusters: Store<Cached<Postgresql>>,
    changed_clusters: impl Stream<Item = Key> + Send + 'static,
) {
    let (bindings, changed_bindings) = watch_resources::<Binding>(&kubernetes);
    let mut own = Triggers::new(&kubernetes);
    let children = own.children(BINDING, &[SECRET]);

    // A rotated password counts as a change of its cluster.
    let mut credentials = Triggers::new(&kubernetes);
    let name_label = settings.policy.operator.cluster_name_label.clone();
    credentials.versions(
        SECRET,
        &settings.policy.operator.cluster_selector(),
        move |secret| secret.labels().get(&name_label).cloned(),
    );
    let store = bindings.clone();
    let dependents =
        futures::stream::select(changed_clusters, credentials.merged()).flat_map(move |cluster| {
            let names_it = |binding: &Cached<Binding>| {
                binding.metadata.namespace.as_ref() == Some(&cluster.namespace)
                    && binding
                        .spec()
                        .is_ok_and(|spec| spec["cluster"] == *cluster.name)
            };
            let found = store.state_filter(names_it).into_iter();
            futures::stream::iter(found.map(move |binding| Key {
                namespace: cluster.namespace.clone(),
                name: binding.name_any(),
            }))
        });
    let triggers = futures::stream::select_all([
        changed_bindings.boxed(),
        own.merged().boxed(),
        dependents.boxed(),
    ]);
    control(
        Binder {
            kubernetes,
            settings,
            clusters,
            children,
        },
        bindings,
        triggers,
    )
    .await;
}

impl Binder {
    async fn bind(
        &self,
        request: &Request,
        owner: Owner<'_>,
        was_bound: bool,
        memory: &mut Remembered,
    ) -> Result<Result<(), Obstacle>> {
        self.clusters.wait_until_ready().await?;
        let cluster = self
            .clusters
            .get(&ObjectRef::new(&request.cluster).within(&owner.key.namespace));
        let mut cluster = cluster.as_deref().map(Cluster::parse).transpose()?;
        // A watch that began while the CRD lacked our fields goes on delivering objects without them.
        if cluster
            .as_ref()
            .is_some_and(|cluster| cluster.record().observed_generation.is_none())
        {
            let fresh = self
                .kubernetes
                .within(&owner.key.namespace, POSTGRESQL)
                .get(&request.cluster)
                .await?;
            cluster = fresh.as_ref().map(Cluster::parse).transpose()?;
        }
        let source_name = match decide::source_secret(
            request,
            cluster.as_ref(),
            was_bound,
            &self.settings.policy.operator,
        ) {
            Ok(name) => name,
            Err(obstacle) => return Ok(Err(obstacle)),
        };
        let source: Option<Value> = self
            .kubernetes
            .within(&owner.key.namespace, SECRET)
            .get(&source_name)
            .await?;
        let secret = match decide::secret(request, owner.key, &source_name, source.as_ref()) {
            Ok(secret) => secret,
            Err(obstacle) => return Ok(Err(obstacle)),
        };
        let mut children = Children {
            kubernetes: &self.kubernetes,
            watched: &self.children,
            owner,
            verified: &mut memory.children,
        };
        match children.ensure(SECRET, secret).await {
            Ok(_) => Ok(Ok(())),
            Err(error) if error.is::<NameTaken>() => {
                Ok(Err((Readiness::Stuck, "NameTaken", error.to_string())))
            }
            Err(error) => match refusal(&error).filter(|status| matches!(status.code, 403 | 422)) {
                Some(status) => Ok(Err((
                    Readiness::Stuck,
                    "SecretRefused",
                    crate::text::printable(&status.message, 500),
                ))),
                None => Err(error),
            },
        }
    }
}

impl Reconciler<Binding> for Binder {
    async fn reconcile(
        &self,
        binding: &Cached<Binding>,
        memory: &mut Remembered,
    ) -> Result<Option<Duration>> {
        if binding.metadata.deletion_timestamp.is_some() {
            return Ok(None);
        }
        let key = Key {
            namespace: binding.namespace().unwrap_or_default(),
            name: binding.name_any(),
        };
        let (uid, generation) = (
            binding.uid().unwrap_or_default(),
            binding.metadata.generation.unwrap_or(0),
        );
        let owner = Owner {
            kind: BINDING,
            key: &key,
            uid: &uid,
        };
        let (request, stored) = (Request::deserialize(binding.spec()?)?, binding.status()?);
        let before = Conditions::deserialize(&stored["conditions"]).unwrap_or_default();

        let was_bound = before.is_true(READY) && stored["observedGeneration"] == generation;
        let outcome = self.bind(&request, owner, was_bound, memory).await?;
        let (state, reason, message) = outcome.err().unwrap_or_else(|| {
            (
                Readiness::Ready,
                "Bound",
                format!("the Secret {} is up to date", key.name),
            )
        });
        let mut conditions = before.clone();
        for condition in readiness(state, reason, &message) {
            conditions.set(condition, generation, Timestamp::now());
        }
        let mut status = json!({"observedGeneration": generation, "conditions": conditions});
        // Once made, the Secret stays: an application that mounts it could not start without it.
        if state == Readiness::Ready || (stored["binding"].is_object() && reason != "NameTaken") {
            status["binding"] = json!({"name": key.name});
        }
        if status != stored {
            let version = binding.resource_version().unwrap_or_default();
            let written: Cached<Binding> = self
                .kubernetes
                .within(&key.namespace, BINDING)
                .set_status(&key.name, &version, &status)
                .await?;
            memory.note_write(&written.resource_version().unwrap_or_default());
            let news = conditions
                .get(READY)
                .filter(|_| before.get(READY).is_none_or(|old| old.reason != reason));
            events::publish(
                &self.kubernetes,
                owner,
                news.map(|ready| events::Event::about(ready, state == Readiness::Stuck))
                    .into_iter()
                    .collect(),
            )
            .await;
        }
        // No watch of ours sees a Secret that lacks the labels.
        Ok(matches!(
            reason,
            "NameTaken" | "SecretRefused" | decide::NO_CREDENTIALS
        )
        .then_some(Duration::from_secs(5)))
    }
}
