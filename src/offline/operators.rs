//! Finds the operator's Deployment and its configuration among the objects of `--with`.

use anyhow::{Result, ensure};
use k8s_openapi::api::apps::v1::Deployment;
use serde_json::{Value, json};

use crate::document::Node;
use crate::model::operator::{Configuration, ConfigurationKind, Launch, Operator};
use crate::model::release::Release;
use crate::model::settings::Pairs;
use crate::text::{listed, printable};

/// An object without a namespace can be in any.
fn is_near(one: &str, other: &str) -> bool {
    one.is_empty() || other.is_empty() || one == other
}

/// A possible configuration, with its namespace and its name.
type Given = (ConfigurationKind, [String; 2], Configuration);

/// How sure it is that this is the operator's, from 0 to 2. Any program may have a ConfigMap with a
/// key such as docker_image.
fn likelihood((kind, [_, name], configuration): &Given) -> u8 {
    if *kind == ConfigurationKind::OperatorConfiguration || name == "postgres-operator" {
        return 2;
    }
    let known = configuration.known_keys();
    u8::from(known >= 3 || (known > 0 && name.contains("operator")))
}

/// The objects among which an operator's Deployment and its configuration may be.
#[derive(Default)]
pub struct OperatorParts {
    launches: Vec<Launch>,
    configurations: Vec<Given>,
}

impl OperatorParts {
    /// Says whether the object is of one of those kinds.
    pub fn add(&mut self, object: Node<'_>) -> bool {
        let kind = match object.get("kind").text() {
            Some("OperatorConfiguration") => ConfigurationKind::OperatorConfiguration,
            Some("ConfigMap") => ConfigurationKind::ConfigMap,
            Some("Deployment") => {
                let deployment = serde_json::from_value::<Deployment>(json!(object)).ok();
                self.launches
                    .extend(deployment.as_ref().and_then(Launch::of));
                return true;
            }
            _ => return false,
        };
        let place = ["namespace", "name"].map(|key| {
            object
                .at(&["metadata", key])
                .text()
                .unwrap_or_default()
                .to_owned()
        });
        let settings: Value = json!({kind.field(): object.get(kind.field())});
        self.configurations
            .push((kind, place, Configuration::read(kind, &settings)));
        true
    }

    /// Whether there are more ConfigMaps and configurations than so many operators have.
    pub fn has_others(&self, operators: usize) -> bool {
        self.configurations.len() > operators
    }

    /// The data of the last ConfigMap with this name that is, or may be, in `namespace`.
    pub fn config_map(&self, namespace: &str, name: &str) -> Option<Pairs> {
        let is_wanted = |(kind, place, _): &&Given| {
            *kind == ConfigurationKind::ConfigMap
                && place[1] == name
                && is_near(&place[0], namespace)
        };
        Some(self.configurations.iter().rfind(is_wanted)?.2.data())
    }

    /// A `release` stands in for that of their images.
    pub fn operators(&self, release: Option<Release>) -> Result<Vec<Operator>> {
        let of_launch = |launch: &Launch| {
            let wanted = &launch.configuration;
            let (.., configuration) =
                self.configurations
                    .iter()
                    .rfind(|(kind, [namespace, name], _)| {
                        *kind == launch.kind
                            && *name == wanted.name
                            && is_near(namespace, &wanted.namespace)
                    })?;
            Some(launch.clone().at_release(release).operator(configuration))
        };
        let launched: Vec<Operator> = self.launches.iter().filter_map(of_launch).collect();
        if !launched.is_empty() {
            return Ok(launched);
        }
        let rated: Vec<_> = self
            .configurations
            .iter()
            .map(|it| (likelihood(it), it))
            .collect();
        let best = rated
            .iter()
            .map(|(rating, _)| *rating)
            .max()
            .filter(|best| *best > 0);
        let alone = rated
            .iter()
            .filter(|(rating, _)| Some(*rating) == best)
            .map(|(_, it)| *it);
        let mut alone: Vec<Operator> = alone
            .map(|(kind, [_, name], it)| {
                Operator::configured_by(
                    format!("the {} {}", kind.as_ref(), printable(name, 100)),
                    it,
                    release,
                )
            })
            .collect();
        alone.dedup_by(|a, b| a.settings == b.settings);
        ensure!(
            alone.len() <= 1,
            "--with has several configurations of an operator, {}; give one, or give their \
             Deployments too",
            listed(alone.iter().map(|it| &it.source)).unwrap_or_default()
        );
        Ok(alone)
    }
}
