//! The operators that a write bears on, before and after it.

use anyhow::Result;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Client;
use serde_json::{Value, json};

use crate::document::RawJson;
use crate::impact::reconfiguration::Reconfiguration;
use crate::kubernetes::{get, within};
use crate::model::key::Key;
use crate::model::metadata::ALLOW_ANNOTATION;
use crate::model::operator::{Configuration, ConfigurationKind, Launch, Operator, Own, Setup};
use crate::model::release::Release;
use crate::observe::{launches, read_configuration};
use crate::render::SharedEnvironment;
use crate::rules::Policies;
use crate::syntax::names::{is_dns_label, is_dns_subdomain};
use crate::text::printable;
use crate::webhook::admission::Request;

pub struct Write {
    pub kind: Own,
    pub key: Key,
    /// `None` for a create.
    pub old: Option<Value>,
    new: Value,
}

/// What the write does to one operator.
pub struct Step {
    pub change: Reconfiguration,
    /// Before and after.
    pub shared: [SharedEnvironment; 2],
    pub allowed: Vec<String>,
    pub is_of_environment: bool,
    /// Its Deployment or its configuration is new.
    pub is_first: bool,
    /// The write changes, or restarts, nothing that a cluster depends on.
    pub is_idle: bool,
}

fn launch_of(deployment: &Value) -> Option<Launch> {
    Launch::of(&serde_json::from_value(deployment.clone()).ok()?)
}

impl Write {
    pub fn of(kind: Own, request: &Request<'_, RawJson<'_>>) -> Option<Self> {
        let new: Value = request.object?.parse()?;
        let key = Key {
            namespace: request.namespace.as_deref()?.to_owned(),
            name: new["metadata"]["name"].as_str()?.to_owned(),
        };
        Some(Self {
            kind,
            key,
            old: request.old_object.and_then(RawJson::parse),
            new,
        })
    }

    fn is_to(&self, kind: Own, key: &Key) -> bool {
        (self.kind, &self.key) == (kind, key)
    }

    /// Before and after. One that is created stands for both.
    fn versions(&self) -> [Value; 2] {
        [
            self.old.as_ref().unwrap_or(&self.new).clone(),
            self.new.clone(),
        ]
    }

    /// Helm applies a ConfigMap before the Deployment, so in an upgrade or a rollback its defaults
    /// will be those of the chart that it now comes from.
    fn coming_release(&self) -> Option<Release> {
        let charts = self.versions().map(|it| {
            it["metadata"]["labels"]["helm.sh/chart"]
                .as_str()
                .and_then(Release::of_chart)
        });
        charts[1].filter(|_| {
            self.kind == Own::ConfigMap && charts[0].is_some() && charts[0] != charts[1]
        })
    }

    /// `notes` gets what keeps an operator from being judged.
    pub async fn steps(
        &self,
        client: &Client,
        namespaces: &[String],
        policies: &Policies,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Step>> {
        let mut deployments = Vec::new();
        match self.kind {
            Own::Deployment => deployments.push(self.versions()),
            _ => {
                for namespace in namespaces {
                    let found = launches(client, Some(namespace)).await?;
                    deployments.extend(found.iter().map(|(it, _)| [json!(it), json!(it)]));
                }
            }
        }
        let mut steps = Vec::new();
        for deployment in &deployments {
            let Some(launch) = launch_of(&deployment[1]) else {
                continue;
            };
            match self
                .step(client, deployment, launch.clone(), policies)
                .await?
            {
                None if self.kind == Own::Deployment => notes.push(format!(
                    "not checked: what this operator will do, as its {} does not exist; it cannot \
                     start without that",
                    printable(&launch.source(), 400)
                )),
                step => steps.extend(step),
            }
        }
        Ok(steps)
    }

    /// `None` if the write is to none of this operator's objects, or it has no configuration.
    async fn step(
        &self,
        client: &Client,
        deployment: &[Value; 2],
        launch: Launch,
        policies: &Policies,
    ) -> Result<Option<Step>> {
        let is_of_configuration = self.is_to(launch.kind.into(), &launch.configuration);
        let setup = async |launch: Launch, side: usize, release| {
            let object = match is_of_configuration {
                true => Some(self.versions()[side].take()),
                false => read_configuration(client, &launch)
                    .await?
                    .map(|it| json!(it)),
            };
            anyhow::Ok(object.map(|it| Setup::new((launch.kind, it), Some(launch), release)))
        };
        let release = self.coming_release().filter(|_| is_of_configuration);
        let Some(after) = setup(launch.clone(), 1, release).await? else {
            return Ok(None);
        };
        let before = setup(launch_of(&deployment[0]).unwrap_or(launch), 0, None).await?;
        let is_first = before.is_none()
            || (self.old.is_none() && (is_of_configuration || self.kind == Own::Deployment));
        let before = before.unwrap_or_else(|| after.clone());
        let mut change = Reconfiguration::new(&before, &after);
        let is_same_operator = |it: &&Operator| {
            it.settings.installation.deployment == after.operator.settings.installation.deployment
        };
        let running = policies
            .operators()
            .find(is_same_operator)
            .filter(|it| it.awaited.is_some() || is_first);
        let is_unchanged = change.changes_nothing();
        if let Some(running) = running {
            change = change.since(running.settings.clone());
        }
        let named = [&change.in_force, &after.operator.settings].map(|it| it.pod_environment());
        let is_of_environment = named
            .iter()
            .flatten()
            .any(|it| self.is_to(Own::ConfigMap, it));
        if !(is_of_configuration || is_of_environment || self.kind == Own::Deployment) {
            return Ok(None);
        }
        let environment = [
            self.environment(client, &named[0], 0).await,
            self.environment(client, &named[1], 1).await,
        ];
        let objects = [&deployment[1], &after.object]
            .into_iter()
            .chain(&environment[1]);
        let allowed =
            objects.filter_map(|it| it["metadata"]["annotations"][ALLOW_ANNOTATION].as_str());
        let shared = environment.each_ref().map(|it| SharedEnvironment {
            config_map: it
                .as_ref()
                .map(|it| Configuration::read(ConfigurationKind::ConfigMap, it).data()),
            secret: None,
            backup_secret: None,
        });
        let spec = |side: usize| &deployment[side]["spec"];
        let starts = spec(1)["replicas"] != 0
            && (spec(0)["replicas"] == 0 || spec(0)["template"] != spec(1)["template"]);
        let is_edited = is_of_environment && shared[0].config_map != shared[1].config_map;
        Ok(Some(Step {
            allowed: allowed.map(str::to_owned).collect(),
            is_idle: is_unchanged && !(is_first || starts || is_edited),
            change,
            shared,
            is_of_environment,
            is_first,
        }))
    }

    /// The Pod environment on one side of the write. `None` also if it cannot be read.
    async fn environment(&self, client: &Client, key: &Option<Key>, side: usize) -> Option<Value> {
        let key = key
            .as_ref()
            .filter(|it| is_dns_label(&it.namespace) && is_dns_subdomain(&it.name))?;
        if self.is_to(Own::ConfigMap, key) {
            return [self.old.as_ref(), Some(&self.new)][side].cloned();
        }
        let api = within::<ConfigMap>(client, Some(&key.namespace));
        Some(json!(get(&api, &key.name).await.ok()??))
    }
}
