//! Finds the operator's Deployment and its configuration among the objects of `--with`.

use anyhow::{Result, ensure};

use super::own_object::OwnObject;
use crate::model::key::Key;
use crate::model::operator::{Launch, Operator, Own};
use crate::model::release::Release;
use crate::model::settings::Pairs;
use crate::text::{listed, printable};

/// How sure it is that this is the operator's, from 0 to 2. Any program may have a ConfigMap with a
/// key such as docker_image.
fn likelihood(object: &OwnObject) -> u8 {
    if object.kind == Own::OperatorConfiguration || object.key.name == "postgres-operator" {
        return 2;
    }
    let known = object.configuration().map_or(0, |(_, it)| it.known_keys());
    u8::from(known >= 3 || (known > 0 && object.key.name.contains("operator")))
}

/// The objects among which an operator's Deployment and its configuration may be.
#[derive(Default)]
pub struct OperatorParts(pub Vec<OwnObject>);

impl OperatorParts {
    fn configurations(&self) -> impl Iterator<Item = &OwnObject> {
        self.0
            .iter()
            .filter(|it| it.kind.as_configuration().is_some())
    }

    /// Whether there are more ConfigMaps and configurations than so many operators have.
    pub fn has_others(&self, operators: usize) -> bool {
        self.configurations().count() > operators
    }

    /// The data of the last ConfigMap that has, or may have, this key.
    pub fn config_map(&self, key: &Key) -> Option<Pairs> {
        Some(self.0.iter().rfind(|it| it.is(Own::ConfigMap, key))?.data())
    }

    /// A `release` stands in for that of their images.
    pub fn operators(&self, release: Option<Release>) -> Result<Vec<Operator>> {
        let of_launch = |launch: &Launch| {
            let named = self
                .0
                .iter()
                .rfind(|it| it.is(launch.kind.into(), &launch.configuration))?;
            Some(
                launch
                    .clone()
                    .at_release(release)
                    .operator(&named.configuration()?.1),
            )
        };
        let launches = self.0.iter().filter_map(|it| it.launch.as_ref());
        let launched: Vec<Operator> = launches.filter_map(of_launch).collect();
        if !launched.is_empty() {
            return Ok(launched);
        }
        let best = self
            .configurations()
            .map(likelihood)
            .max()
            .filter(|best| *best > 0);
        let alone = self
            .configurations()
            .filter(|it| Some(likelihood(it)) == best);
        let of_configuration = |it: &OwnObject| {
            let source = format!("the {} {}", it.kind.name(), printable(&it.key.name, 100));
            Some(Operator::configured_by(
                source,
                &it.configuration()?.1,
                release,
            ))
        };
        let mut alone: Vec<Operator> = alone.filter_map(of_configuration).collect();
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
