//! Finds Zalando's operator, reads its configuration, and tells whether it runs with that yet.

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ObjectMeta};
use kube::core::Selector;
use kube::{Api, Client};

use crate::kubernetes::{call, list_all, within};
use crate::model::key::Key;
use crate::model::operator::{Configuration, ConfigurationKind, Launch, Operator};
use crate::model::release::Release;
use crate::model::resource::GROUP;

#[derive(Debug, thiserror::Error)]
#[error("the Deployment {deployment} names the {named}, which does not exist")]
pub struct NoConfiguration {
    deployment: Key,
    pub named: String,
}

/// One look at an operator.
#[derive(Clone)]
pub struct Sighting {
    pub deployment: Key,
    /// With the settings of its configuration as that is now.
    pub operator: Operator,
    pub registers_crd: bool,
    pub is_scaled_to_zero: bool,
    /// When its oldest Pod read the configuration. `None` while it has no Pod.
    started: Option<Timestamp>,
    changed: Option<Timestamp>,
}

impl Sighting {
    pub fn has_pod(&self) -> bool {
        self.started.is_some()
    }

    /// Whether both are of one run of one operator.
    pub fn is_same_run(&self, other: &Self) -> bool {
        self.deployment == other.deployment
            && self.started.is_some()
            && self.started == other.started
    }

    /// The operator as it runs. `first` is the first sighting of this run, which knows best what it
    /// started with, and so shows even a change that has left no time behind.
    pub fn running(&self, first: &Self) -> Operator {
        let had_changed = first.started.is_some() && first.started < first.changed;
        let is_behind = had_changed || first.operator != self.operator;
        Operator {
            awaited: is_behind.then(|| self.operator.settings.clone()),
            ..first.operator.clone()
        }
    }
}

/// What came of looking at one Deployment.
pub struct Look {
    pub launch: Launch,
    pub outcome: Result<Sighting>,
}

/// The operators that are known.
#[derive(Default)]
pub struct Found {
    pub operators: Vec<Operator>,
    /// Why there may be more of them, or their settings may have changed.
    pub fault: Option<String>,
}

/// The operators in one namespace, or in all. A `release` stands in for that of their images.
pub async fn sight(
    client: &Client,
    namespace: Option<&str>,
    release: Option<Release>,
) -> Result<Vec<Look>> {
    let mut looks = Vec::new();
    for (deployment, launch) in launches(client, namespace).await? {
        looks.push(Look {
            outcome: sight_one(client, &deployment, &launch.clone().at_release(release)).await,
            launch,
        });
    }
    Ok(looks)
}

pub async fn launches(
    client: &Client,
    namespace: Option<&str>,
) -> Result<Vec<(Deployment, Launch)>> {
    let deployments = list_all(&within::<Deployment>(client, namespace), "").await?;
    let launch = |deployment| Launch::of(&deployment).map(|launch| (deployment, launch));
    Ok(deployments.into_iter().filter_map(launch).collect())
}

/// The namespaces in which something looks like the operator. A tenant can make a look-alike.
pub async fn namespaces_with_operator(client: &Client) -> Result<Vec<String>> {
    let found = launches(client, None).await?;
    let mut namespaces: Vec<_> = found
        .iter()
        .map(|(it, _)| Key::of(&it.metadata).namespace)
        .collect();
    namespaces.dedup();
    Ok(namespaces)
}

/// The configuration that a Deployment names, if it exists.
pub async fn read_configuration(client: &Client, launch: &Launch) -> Result<Option<DynamicObject>> {
    let resource = match launch.kind {
        ConfigurationKind::ConfigMap => ApiResource::erase::<ConfigMap>(&()),
        kind => ApiResource::from_gvk(&GroupVersionKind::gvk(GROUP, "v1", kind.as_ref())),
    };
    let Key { namespace, name } = &launch.configuration;
    let api = Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &resource);
    call(format!("get the {}", launch.source()), api.get_opt(name)).await
}

async fn sight_one(client: &Client, deployment: &Deployment, launch: &Launch) -> Result<Sighting> {
    let key = Key::of(&deployment.metadata);
    let object = read_configuration(client, launch).await?;
    let object = object.ok_or_else(|| NoConfiguration {
        deployment: key.clone(),
        named: launch.source(),
    })?;
    let selector = Selector::try_from(deployment.spec.selector.clone())?.to_string();
    let pods = list_all(&within::<Pod>(client, Some(&key.namespace)), &selector).await?;
    let configuration = Configuration::read(launch.kind, &object.data);
    Ok(Sighting {
        deployment: key,
        operator: launch.operator(&configuration),
        registers_crd: configuration.registers_crd(),
        is_scaled_to_zero: deployment.spec.replicas == Some(0),
        started: pods.iter().filter_map(start_of).min(),
        changed: last_change(&object.metadata, launch.kind),
    })
}

/// A container that is restarted reads the configuration again.
fn start_of(pod: &Pod) -> Option<Timestamp> {
    let status = pod.status.clone().unwrap_or_default();
    let has_ended = matches!(status.phase.as_deref(), Some("Failed" | "Succeeded"));
    if has_ended || pod.metadata.deletion_timestamp.is_some() {
        return None;
    }
    let containers = status.container_statuses.into_iter().flatten();
    let starts = containers.filter_map(|it| Some(it.state?.running?.started_at?.0));
    let of_pod = status
        .start_time
        .or(pod.metadata.creation_timestamp.clone());
    starts.min().or(of_pod.map(|time| time.0))
}

/// The last write by anyone who has a say in the settings.
fn last_change(metadata: &ObjectMeta, kind: ConfigurationKind) -> Option<Timestamp> {
    let field = format!("f:{}", kind.field());
    let managers = metadata.managed_fields.iter().flatten();
    let of_settings = managers.filter(|it| {
        it.fields_v1
            .as_ref()
            .is_some_and(|all| all.0.get(&field).is_some())
    });
    let times = of_settings
        .filter_map(|it| it.time.as_ref())
        .chain(&metadata.creation_timestamp);
    times.map(|time| time.0).max()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `max_instances` stands for all settings.
    fn sighting(max_instances: i64, started: Option<i64>, changed: i64) -> Sighting {
        let object = serde_json::json!({"configuration": {"max_instances": max_instances}});
        let configuration = Configuration::read(ConfigurationKind::OperatorConfiguration, &object);
        Sighting {
            deployment: Key::of(&ObjectMeta::default()),
            operator: Operator::configured_by(String::new(), &configuration, None),
            registers_crd: false,
            is_scaled_to_zero: false,
            started: started.map(|second| Timestamp::constant(second, 0)),
            changed: Some(Timestamp::constant(changed, 0)),
        }
    }

    #[test]
    fn a_change_is_followed_only_once_the_operator_has_started_after_it() {
        let mut first: Option<Sighting> = None;
        for (seen, in_force, awaited) in [
            // What it started with was never seen, so it stays in doubt.
            (sighting(1, Some(5), 9), 1, Some(1)),
            (sighting(2, Some(5), 10), 1, Some(2)),
            (sighting(1, Some(5), 11), 1, Some(1)),
            (sighting(1, Some(20), 11), 1, None),
            // Only a label has changed.
            (sighting(1, Some(20), 25), 1, None),
            // The removal of a key leaves no time behind.
            (sighting(2, Some(20), 11), 1, Some(2)),
            (sighting(1, Some(20), 30), 1, None),
            (sighting(3, None, 40), 3, None),
            (sighting(4, None, 41), 4, None),
        ] {
            first = first
                .filter(|it| it.is_same_run(&seen))
                .or(Some(seen.clone()));
            let running = seen.running(first.as_ref().unwrap());
            let limit = running.awaited.as_ref().map(|it| it.max_instances);
            assert_eq!((running.settings.max_instances, limit), (in_force, awaited));
        }
    }
}
