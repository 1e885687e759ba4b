//! The operators of which the inputs have an object, or whose release is to change.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::own_object::OwnObject;
use super::versions::{Catalogue, Versions};
use crate::impact::reconfiguration::{Reached, Reconfiguration};
use crate::model::operator::{Own, Setup};
use crate::model::release::Release;
use crate::observe::Fleet;
use crate::rules::{Policies, Policy};

#[derive(Clone, Copy, PartialEq)]
pub enum Era {
    Before,
    After,
}

/// What the change of one installation, by its number, does to a cluster.
pub type Reach = (usize, Reached);

pub struct Installation {
    pub configuration: Versions,
    pub deployment: Option<Versions>,
    pub environment: Option<Versions>,
    pub setup: Setup,
    /// `None` where nothing of it was known before.
    pub change: Option<Reconfiguration>,
    /// No Deployment names its configuration, while others are named.
    pub is_unused: bool,
    /// With `--live`.
    pub fleet: Option<Fleet>,
    /// By the `Era`.
    policies: [Policies; 2],
}

/// The objects of one operator.
struct Parts<'c> {
    deployment: Option<&'c Versions>,
    /// Before and after.
    configurations: [&'c Versions; 2],
}

fn setup(
    configuration: Option<&OwnObject>,
    deployment: Option<&OwnObject>,
    release: Option<Release>,
) -> Option<Setup> {
    let configuration = configuration?;
    let object = (
        configuration.kind.as_configuration()?,
        configuration.json.clone(),
    );
    Some(Setup::new(
        object,
        deployment.and_then(|it| it.launch.clone()),
        release,
    ))
}

impl Installation {
    /// Those that the inputs bear on, or all if there is a new `release`.
    pub fn all_in(
        catalogue: &Catalogue,
        release: Option<Release>,
        policy: &Arc<Policy>,
    ) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for deployment in &catalogue.0 {
            let named = |object: Option<&OwnObject>| {
                let launch = object?.launch.as_ref()?;
                catalogue.find(launch.kind.into(), &launch.configuration, deployment)
            };
            if let Some(after) = named(deployment.after()) {
                let configurations = [named(deployment.before()).unwrap_or(after), after];
                all.push(Parts {
                    deployment: Some(deployment),
                    configurations,
                });
            }
        }
        let is_named = |it: &Versions| {
            all.iter()
                .flat_map(|parts| parts.configurations)
                .any(|named| std::ptr::eq(named, it))
        };
        let is_alone = |it: &&Versions| {
            !is_named(it) && it.after().is_some_and(OwnObject::is_surely_a_configuration)
        };
        let alone = Vec::from_iter(catalogue.0.iter().filter(is_alone));
        let has_deployment = !all.is_empty();
        match alone[..] {
            // It has another name now, or is of the other kind.
            [one, other]
                if !has_deployment
                    && one.earlier.is_some() == other.input.is_some()
                    && one.input.is_some() == other.earlier.is_some()
                    && one.input.is_some() != one.earlier.is_some() =>
            {
                let configurations = if one.input.is_some() {
                    [other, one]
                } else {
                    [one, other]
                };
                all.push(Parts {
                    deployment: None,
                    configurations,
                });
            }
            _ => all.extend(alone.iter().map(|it| Parts {
                deployment: None,
                configurations: [it; 2],
            })),
        }
        let mut found = Vec::from_iter(all.iter().filter_map(|parts| {
            let is_unused = has_deployment && parts.deployment.is_none();
            Self::of(parts, catalogue, (release, is_unused), policy)
        }));
        found.retain(|it| it.inputs().next().is_some() || (release.is_some() && !it.is_unused));
        found
            .iter()
            .flat_map(Self::objects)
            .try_for_each(Versions::ensure_paired)?;
        Ok(found)
    }

    fn of(
        parts: &Parts<'_>,
        catalogue: &Catalogue,
        (release, is_unused): (Option<Release>, bool),
        policy: &Arc<Policy>,
    ) -> Option<Self> {
        let (deployment, [old, new]) = (parts.deployment, parts.configurations);
        let after = setup(new.after(), deployment.and_then(Versions::after), release)?;
        let before = setup(old.before(), deployment.and_then(Versions::before), None)?;
        let named = after.operator.settings.pod_environment();
        let environment = named.and_then(|key| catalogue.find(Own::ConfigMap, &key, new));
        let was_known = [deployment, Some(old), environment]
            .into_iter()
            .flatten()
            .any(|it| it.earlier.is_some());
        let change =
            (was_known || release.is_some()).then(|| Reconfiguration::new(&before, &after));
        let policies = [&before, &after]
            .map(|it| Policies::new(Arc::clone(policy), vec![it.operator.clone()], None));
        Some(Self {
            configuration: new.clone(),
            deployment: deployment.cloned(),
            environment: environment.cloned(),
            setup: after,
            change: change.filter(|_| !is_unused),
            is_unused,
            fleet: None,
            policies,
        })
    }

    fn objects(&self) -> impl Iterator<Item = &Versions> {
        std::iter::once(&self.configuration)
            .chain(&self.deployment)
            .chain(&self.environment)
    }

    /// The configuration comes first.
    pub fn inputs(&self) -> impl Iterator<Item = &OwnObject> {
        self.objects().filter_map(|it| it.input.as_ref())
    }

    /// Those of its inputs whose earlier version is not known, though that of another is.
    pub fn taken_as_unchanged(&self) -> impl Iterator<Item = &OwnObject> {
        let has_same_name = self.change.iter().any(|it| {
            it.before.object["metadata"]["name"] == it.after.object["metadata"]["name"]
                && it.before.kind == it.after.kind
        });
        let own = has_same_name.then_some(&self.configuration).into_iter();
        let all = own.chain(self.deployment.iter().filter(|_| self.change.is_some()));
        all.filter(|it| it.earlier.is_none())
            .filter_map(|it| it.input.as_ref())
    }

    pub fn allowed(&self) -> Vec<String> {
        self.objects()
            .filter_map(|it| it.after()?.allowed())
            .collect()
    }

    pub fn policies(&self, era: Era) -> &Policies {
        &self.policies[era as usize]
    }

    /// The change, unless it is none.
    pub fn real_change(&self) -> Option<&Reconfiguration> {
        let data = |it: &Option<OwnObject>| it.as_ref().map(OwnObject::data);
        let is_edited = |it: &Versions| it.input.is_some() && data(&it.input) != data(&it.earlier);
        let change = self.change.as_ref()?;
        (!change.changes_nothing() || self.environment.iter().any(is_edited)).then_some(change)
    }

    pub fn covers(&self, namespace: &str, controller: &str) -> bool {
        let mut setups = self.change.iter().map(|it| &it.before).chain([&self.setup]);
        !self.is_unused && setups.any(|it| it.operator.scope.covers(namespace, controller))
    }

    pub fn closeness(&self, file: &Path) -> usize {
        self.objects()
            .map(|it| it.closeness(file))
            .max()
            .unwrap_or(0)
    }
}
