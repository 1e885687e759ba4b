//! Reads the children that would show a change for which the operator has written no status.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use k8s_openapi::api::batch::v1::CronJob;
use k8s_openapi::api::core::v1::{ConfigMap, Endpoints, Service};
use kube::api::ListParams;
use serde_json::Value;

use super::Pass;
use crate::kubernetes::{Object, Untyped, get_metadata, list_where};
use crate::model::cluster::Cluster;
use crate::model::metadata::annotation;
use crate::model::names::PatroniStore;
use crate::model::phase::Phase;
use crate::observe::Inspection;
use crate::patroni::published::DYNAMIC_CONFIG;
use crate::reconcile::operator::evidence::{Alteration, Evidence, Made, PATRONI_CONFIG};
use crate::render::ask_manifest;

/// An operator that runs writes Updating within this time.
pub const HEAD_START: Duration = Duration::from_secs(5);
const MAX_PAUSE: Duration = Duration::from_secs(60);

impl Pass<'_> {
    /// What is seen of all in which the spec differs from each that the operator may last have
    /// carried out.
    pub(super) async fn evidence(&mut self) -> Evidence {
        let Some(wait) = self.memory.wait else {
            return Evidence::Lacking;
        };
        let waited = Timestamp::now().duration_since(wait.unanswered.since);
        let waited = Duration::try_from(waited).unwrap_or_default();
        let cluster = self.cluster();
        if cluster.phase != Phase::Running || wait.unanswered.generation != cluster.generation {
            return Evidence::Lacking;
        }
        self.wake_in((waited / 4).clamp(HEAD_START, MAX_PAUSE));
        if waited < HEAD_START {
            return Evidence::Lacking;
        }
        self.compare().await.unwrap_or_else(|error| {
            tracing::debug!("the change is not confirmed: {error:#}");
            Evidence::Lacking
        })
    }

    async fn compare(&self) -> Result<Evidence> {
        let made = |cluster: &Cluster| {
            ask_manifest(cluster, &self.policy.operator, Made::of).context("it cannot be rendered")
        };
        let new = made(self.cluster())?;
        let sight = match &self.workload.inspection {
            Inspection::Done(it) if it.database.is_checked() && it.database.gaps.is_none() => {
                Some(&it.sight)
            }
            _ => None,
        };
        let mut evidence = Evidence::Lacking;
        for spec in self.memory.specs.earlier() {
            let old = made(&Cluster {
                stored_spec: spec.unpack()?,
                ..self.cluster().clone()
            })?;
            if new.asks_more_of_the_database(&old) {
                let sight = sight.context("the database does not show it")?;
                if new.is_news_within(sight, &old) {
                    evidence = evidence.max(Evidence::InPlace);
                }
            }
            for alteration in new.alterations_since(&old) {
                let is_seen = alteration.is_seen_in(self.live(&alteration).await?);
                ensure!(is_seen, "the {} does not show it", alteration.kind);
                evidence = evidence.max(alteration.evidence());
            }
        }
        Ok(evidence)
    }

    async fn live(&self, Alteration { kind, name, .. }: &Alteration) -> Result<Value> {
        match &**kind {
            PATRONI_CONFIG => self.dynamic_config().await,
            "StatefulSet" => self.child::<StatefulSet>(name).await,
            "Deployment" => self.child::<Deployment>(name).await,
            "CronJob" => self.child::<CronJob>(name).await,
            _ => self.child::<Service>(name).await,
        }
    }

    /// A list needs no right beyond those of the watches.
    async fn child<K: Object<Scope = NamespaceResourceScope>>(&self, name: &str) -> Result<Value> {
        let named = ListParams::default().fields(&format!("metadata.name={name}"));
        let api = self.context.beside::<Untyped<K>>(self.cluster());
        Ok(serde_json::to_value(list_where(&api, named).await?.pop())?)
    }

    async fn dynamic_config(&self) -> Result<Value> {
        let (context, cluster) = (self.context, self.cluster());
        let name = PatroniStore::Config.name(&cluster.key.name);
        let object = match get_metadata(&context.beside::<ConfigMap>(cluster), &name).await? {
            None => get_metadata(&context.beside::<Endpoints>(cluster), &name).await?,
            found => found,
        };
        let json = object
            .as_ref()
            .and_then(|it| annotation(it, DYNAMIC_CONFIG));
        Ok(serde_json::from_str(json.unwrap_or("null"))?)
    }
}
