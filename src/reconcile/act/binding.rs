//! The watches for `PostgresqlBinding`s, and one pass over one of them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::stream::{self, select, select_all};
use futures::{Stream, StreamExt};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::runtime::reflector::{ObjectRef, Store};
use kube::{Api, Client, ResourceExt};

use super::binding_crd::BindingCrd;
use super::children::{Children, NameTaken};
use super::events::publish;
use super::pass::POLL_INTERVAL;
use crate::kubernetes::{get, patch_params, refusal, set_status};
use crate::model::binding::{BindingSpec, BindingStatus, PostgresqlBinding};
use crate::model::cluster::Cluster;
use crate::model::condition::Readiness;
use crate::model::key::Key;
use crate::model::metadata::GENERATION_ANNOTATION;
use crate::model::reason::Reason;
use crate::model::resource::Postgresql;
use crate::model::settings::OperatorSettings;
use crate::observe::{ChildVersions, Stored, Watches, watch_resources};
use crate::reconcile::binding::{self, AuthorityFile};
use crate::reconcile::controller::{Reconciler, control};
use crate::reconcile::memory::Remembered;
use crate::reconcile::settings::Settings;
use crate::render::managed::ownership::Owner;
use crate::render::managed::secrets::of_binding;
use crate::text::printable;

/// No watch covers a user's own Secret with a CA, so a binding that carries one looks this often.
const AUTHORITY_INTERVAL: Duration = Duration::from_secs(60);

struct Bindings {
    client: Client,
    crd: Arc<BindingCrd>,
    settings: Arc<Settings>,
    clusters: Store<Stored<Postgresql>>,
    children: ChildVersions,
}

pub async fn run(
    client: &Client,
    settings: Arc<Settings>,
    label_schemes: &[OperatorSettings],
    clusters: Store<Stored<Postgresql>>,
    changed_clusters: impl Stream<Item = Key> + Send + 'static,
) {
    // This comes before any read, since an earlier CRD hides fields. If it fails, the bindings that
    // do without them are still served, and `keep_current` logs the cause.
    let crd = Arc::new(BindingCrd::new(client));
    let _ = crd.bring_up_to_date().await;
    let (bindings, changed_bindings) = watch_resources::<PostgresqlBinding>(client);
    let mut own_secrets = Watches::new(client);
    let mut children = ChildVersions::default();
    children.watch::<PostgresqlBinding, Secret>(&mut own_secrets);

    // A rotated password counts as a change of its cluster.
    let mut passwords = Watches::new(client);
    for operator in label_schemes {
        let name_label = operator.cluster_name_label.clone();
        passwords.versions::<Secret>(&operator.cluster_selector(), move |secret| {
            secret.labels.as_ref()?.get(&name_label).cloned()
        });
    }
    let store = bindings.clone();
    let of_changed_clusters = select(changed_clusters, passwords.changes())
        .flat_map(move |cluster| stream::iter(bindings_of(&cluster, &store)));

    let changes = select_all([
        changed_bindings.boxed(),
        own_secrets.changes().boxed(),
        of_changed_clusters.boxed(),
    ]);
    let reconciler = Bindings {
        client: client.clone(),
        crd: Arc::clone(&crd),
        settings,
        clusters,
        children,
    };
    tokio::join!(
        control(reconciler, bindings, changes),
        crd.keep_current(client)
    );
}

fn bindings_of(cluster: &Key, bindings: &Store<Stored<PostgresqlBinding>>) -> Vec<Key> {
    let names_cluster = |binding: &Stored<PostgresqlBinding>| {
        binding.metadata.namespace.as_ref() == Some(&cluster.namespace)
            && binding
                .spec()
                .is_ok_and(|spec: BindingSpec| spec.cluster == cluster.name)
    };
    let found = bindings.state_filter(names_cluster);
    found
        .iter()
        .map(|binding| Key::of(&binding.metadata))
        .collect()
}

impl Reconciler for Bindings {
    type Resource = PostgresqlBinding;
    const KIND: &'static str = "PostgresqlBinding";

    async fn reconcile(
        &self,
        object: &Stored<PostgresqlBinding>,
        memory: &mut Remembered,
    ) -> Result<Option<Duration>> {
        if object.metadata.deletion_timestamp.is_some() {
            return Ok(None);
        }
        let key = Key::of(&object.metadata);
        let generation = object.metadata.generation.unwrap_or(0);
        let stored: BindingStatus = object.status().unwrap_or_default();
        let owner = Owner::new::<PostgresqlBinding>(key.clone(), object.uid().unwrap_or_default());
        let mut children = Children {
            client: &self.client,
            watched: &self.children,
            owner: owner.clone(),
            matches: &mut memory.children,
        };
        let api = Api::<Stored<PostgresqlBinding>>::namespaced(self.client.clone(), &key.namespace);
        let mut spec: BindingSpec = object.spec()?;
        let mut is_erased = false;
        if let Some(secret) = made_with_options(&spec, &children).await? {
            // An earlier CRD may only be hiding the fields, and then any write would erase them.
            if !self.crd.is_settled().await? {
                return Ok(Some(POLL_INTERVAL));
            }
            let fresh = get(&api, &key.name).await?;
            let Some(fresh) = fresh.filter(|it| it.resource_version() == object.resource_version())
            else {
                return Ok(Some(POLL_INTERVAL));
            };
            spec = fresh.spec()?;
            is_erased = !spec.has_options()
                && children
                    .is_field_erased(&secret, GENERATION_ANNOTATION, &generation.to_string())
                    .await?;
        }
        let readiness = if is_erased {
            Readiness::Stalled(Reason::FieldErased.with(
                "spec.target or spec.sslmode was erased by a write while the CRD lacked it, so \
                 the Secret is kept as it is; apply a manifest that has one of them",
            ))
        } else {
            let cluster = self.cluster(&key.namespace, &spec.cluster).await?;
            let controller = cluster.as_ref().and_then(Cluster::controller);
            let policy = self
                .settings
                .environment
                .policy_of(&key.namespace, controller);
            // The names of the cluster's Secrets are not known. New settings bring another pass.
            if policy.is_guess && cluster.is_some() {
                return Ok(None);
            }
            let was_bound = binding::is_bound(&stored, generation);
            keep_secret(
                &spec,
                cluster,
                &policy.operator,
                generation,
                was_bound,
                &mut children,
            )
            .await?
        };

        let status = binding::status(&stored, &readiness, &key.name, generation, Timestamp::now());
        if status != stored {
            let version = object.resource_version().unwrap_or_default();
            let written = set_status(&api, &key.name, &version, &status, &patch_params()).await?;
            memory.note_write(&written.resource_version().unwrap_or_default());
            if let Some(event) = binding::event(&stored, &readiness) {
                publish(&self.client, &owner, event).await;
            }
        }
        let soon = binding::needs_polling(&readiness).then_some(POLL_INTERVAL);
        Ok(soon.or(spec.sslmode.map(|_| AUTHORITY_INTERVAL)))
    }
}

/// The binding's Secret, if it was made from options that `spec` does not have.
async fn made_with_options(spec: &BindingSpec, children: &Children<'_>) -> Result<Option<Secret>> {
    let name = &children.owner.key.name;
    if spec.has_options() || !children.is_known::<Secret>(name).await {
        return Ok(None);
    }
    let secret = get(&children.api::<Secret>(), name).await?;
    Ok(secret.filter(|secret| {
        children.owner.owns(&secret.metadata)
            && secret.annotations().contains_key(GENERATION_ANNOTATION)
    }))
}

impl Bindings {
    async fn cluster(&self, namespace: &str, name: &str) -> Result<Option<Cluster>> {
        self.clusters.wait_until_ready().await?;
        let Some(cached) = self.clusters.get(&ObjectRef::new(name).within(namespace)) else {
            return Ok(None);
        };
        let cluster = cached.to_cluster()?;
        if cluster.status_fields.observed_generation.is_some() {
            return Ok(Some(cluster));
        }
        // A watch that began while the CRD lacked pgwarden's fields goes on bringing objects
        // without them.
        let api = Api::<Stored<Postgresql>>::namespaced(self.client.clone(), namespace);
        get(&api, name)
            .await?
            .map(|fresh| fresh.to_cluster())
            .transpose()
    }
}

async fn keep_secret(
    spec: &BindingSpec,
    cluster: Option<Cluster>,
    settings: &OperatorSettings,
    generation: i64,
    was_bound: bool,
    children: &mut Children<'_>,
) -> Result<Readiness> {
    let key = children.owner.key.clone();
    let source = match binding::source_secret(spec, cluster.as_ref(), was_bound, settings) {
        Ok(source) => source,
        Err(obstacle) => return Ok(obstacle),
    };
    let secret = get(&children.api::<Secret>(), &source.name).await?;
    let credentials = match binding::credentials(&source, secret.as_ref()) {
        Ok(credentials) => credentials,
        Err(obstacle) => return Ok(obstacle),
    };
    let mut authorities = None;
    if let Some(cluster) = &cluster {
        let target = spec.target.unwrap_or_default();
        if let Err(obstacle) = binding::check_target(target, cluster, settings) {
            return Ok(obstacle);
        }
        match authorities_for(spec, cluster, children).await? {
            Ok(found) => authorities = found,
            Err(obstacle) => return Ok(obstacle),
        }
    }
    let wanted = of_binding(&key, generation, spec, &credentials, authorities.as_deref());
    let Err(error) = children.ensure(wanted).await else {
        let message = format!("the Secret {} is up to date", key.name);
        let service = spec.target.unwrap_or_default().service(&spec.cluster);
        let fault = cluster.and_then(|mut it| it.status_fields.progress.poolers.remove(&service));
        return Ok(match fault {
            Some(fault) => {
                Readiness::Underway(Reason::PoolerNotReady.with(format!("{message}, but {fault}")))
            }
            None => Readiness::Ready(Reason::Bound.with(message)),
        });
    };
    let obstacle = match refusal(&error) {
        _ if error.is::<NameTaken>() => Reason::NameTaken.with(error.to_string()),
        Some(status) if matches!(status.code, 403 | 422) => {
            Reason::SecretRefused.with(printable(&status.message, 500))
        }
        _ => return Err(error),
    };
    Ok(Readiness::Stalled(obstacle))
}

/// The CA that the binding is to carry, or why it cannot be served without one.
async fn authorities_for(
    spec: &BindingSpec,
    cluster: &Cluster,
    children: &Children<'_>,
) -> Result<Result<Option<String>, Readiness>> {
    let Some(mode) = spec.sslmode else {
        return Ok(Ok(None));
    };
    let file = AuthorityFile::of(cluster);
    let secret = match &file {
        Some(file) => get(&children.api::<Secret>(), &file.secret).await?,
        None => None,
    };
    Ok(AuthorityFile::content(
        file.as_ref(),
        secret.as_ref(),
        mode,
        Timestamp::now(),
    ))
}
