//! The operators that the inputs and their surroundings tell of, each before and after the inputs.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::own_object::{Closeness, OwnObject};
use super::versions::{Catalogue, Versions};
use crate::impact::reconfiguration::{Reached, Reconfiguration};
use crate::model::operator::{ConfigurationKind, Own, Setup};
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

#[derive(Clone, Copy, PartialEq)]
pub enum Stake {
    /// An input, or `--operator-release`, bears on it.
    Concerned,
    /// Its Deployment is known, and the configuration that it names is not.
    Unseen,
    /// No Deployment names its configuration, while others are named.
    Unused,
    /// It stays as it is, and keeps its own clusters from counting for another.
    Bystander,
}

pub struct Installation {
    pub configuration: Versions,
    pub deployment: Option<Versions>,
    /// Its ConfigMaps and Secrets, in the operator's namespace and in those of clusters.
    environments: Vec<Versions>,
    pub setup: Setup,
    /// `None` where nothing of it was known before.
    pub change: Option<Reconfiguration>,
    /// Whether the settings or the Pod environment come out differently.
    differs: bool,
    pub stake: Stake,
    /// With `--live`.
    pub fleet: Option<Fleet>,
    /// By the `Era`.
    policies: [Policies; 2],
}

/// The objects of one operator.
struct Objects<'c> {
    deployment: Option<&'c Versions>,
    /// Before and after. `None` for one that is named, and not among those that are known.
    configurations: [Option<&'c Versions>; 2],
}

impl<'c> Objects<'c> {
    fn all_in(catalogue: &'c Catalogue) -> Vec<Self> {
        let of_deployment = |deployment: &'c Versions| {
            let launches = [
                deployment.before()?.launch.as_ref()?,
                deployment.after()?.launch.as_ref()?,
            ];
            let configurations =
                launches.map(|it| catalogue.find(it.kind.into(), &it.configuration, deployment));
            Some(Self {
                deployment: Some(deployment),
                configurations,
            })
        };
        let mut all = Vec::from_iter(catalogue.0.iter().filter_map(of_deployment));
        let named = Vec::from_iter(all.iter().flat_map(|it| it.configurations).flatten());
        let is_alone = |it: &&Versions| {
            !named.iter().any(|named| std::ptr::eq(*named, *it))
                && it
                    .earlier
                    .iter()
                    .chain(&it.input)
                    .any(OwnObject::is_surely_a_configuration)
        };
        let mut alone = Vec::from_iter(catalogue.0.iter().filter(is_alone));
        alone.sort_by_key(|it| it.input.is_some());
        let of = |configurations: [&'c Versions; 2]| Self {
            deployment: None,
            configurations: configurations.map(Some),
        };
        match alone[..] {
            // It has another name now, or is of the other kind.
            [old, new] if named.is_empty() && old.input.is_none() && new.earlier.is_none() => {
                all.push(of([old, new]))
            }
            _ => all.extend(alone.into_iter().map(|it| of([it; 2]))),
        }
        all
    }

    /// Why a plan of the settings is not the whole story.
    fn doubt(
        &self,
        [before, after]: [&Setup; 2],
        environment: Option<&Versions>,
    ) -> Option<&'static str> {
        let launched = |it: &Setup| {
            it.launch
                .as_ref()
                .map(|launch| (launch.source(), it.release()))
        };
        let is_pruned =
            |it: Option<&Versions>| it.and_then(Versions::after).is_some_and(|it| it.is_pruned);
        Some(match () {
            () if self.configurations.iter().any(Option::is_none)
                && launched(before) != launched(after) =>
            {
                "the configuration that the operator's Deployment names was not seen"
            }
            () if is_pruned(self.configurations[1]) => {
                "the operator's configuration is deleted, so it cannot start again"
            }
            () if is_pruned(environment) => "the Pod environment is deleted, so every sync fails",
            () => return None,
        })
    }
}

/// A configuration with the defaults, that takes every cluster.
fn stand_in(kind: ConfigurationKind) -> Value {
    let everywhere = json!({"watched_namespace": "*"});
    match kind {
        ConfigurationKind::ConfigMap => json!({kind.field(): everywhere}),
        _ => json!({kind.field(): {"kubernetes": everywhere}}),
    }
}

fn setup(
    configuration: Option<&OwnObject>,
    deployment: Option<&OwnObject>,
    release: Option<Release>,
) -> Option<Setup> {
    let launch = deployment.and_then(|it| it.launch.clone());
    let object = match configuration {
        Some(it) => (it.kind.as_configuration()?, it.json.clone()),
        None => (launch.as_ref()?.kind, stand_in(launch.as_ref()?.kind)),
    };
    let mut setup = Setup::new(object, launch, release);
    setup.is_file = setup.object["metadata"]["uid"].is_null();
    Some(setup)
}

impl Installation {
    /// Every operator that is known. A `release` is that which they are all to get.
    pub fn all_in(
        catalogue: &Catalogue,
        release: Option<Release>,
        policy: &Arc<Policy>,
    ) -> Result<Vec<Self>> {
        let all = Objects::all_in(catalogue);
        let has_deployment = all
            .iter()
            .any(|it| it.deployment.and(it.configurations[1]).is_some());
        let mut found = Vec::new();
        for objects in &all {
            let Some(mut it) = Self::of(objects, catalogue, release, policy) else {
                continue;
            };
            let is_unused = has_deployment && objects.deployment.is_none();
            let has_input = it.inputs().next().is_some();
            it.stake = match () {
                () if !has_input && (release.is_none() || is_unused) => Stake::Bystander,
                () if is_unused => Stake::Unused,
                () if objects.configurations.iter().all(Option::is_none) => Stake::Unseen,
                () => Stake::Concerned,
            };
            if matches!(it.stake, Stake::Bystander | Stake::Unused) {
                it.change = None;
            }
            if it.stake != Stake::Bystander {
                it.objects().try_for_each(Versions::ensure_paired)?;
            }
            found.extend((it.stake != Stake::Bystander || !is_unused).then_some(it));
        }
        Ok(found)
    }

    fn of(
        objects: &Objects<'_>,
        catalogue: &Catalogue,
        release: Option<Release>,
        policy: &Arc<Policy>,
    ) -> Option<Self> {
        let (deployment, [old, new]) = (objects.deployment, objects.configurations);
        let (old, new) = (old.or(new), new.or(old));
        let after = setup(
            new.and_then(Versions::after),
            deployment.and_then(Versions::after),
            release,
        )?;
        let before = setup(
            old.and_then(Versions::before),
            deployment.and_then(Versions::before),
            None,
        )?;
        let named = after.operator.settings.pod_environment().zip(new);
        let at_home = named
            .as_ref()
            .and_then(|(key, user)| catalogue.find(Own::ConfigMap, key, user));
        let beside_clusters = catalogue.0.iter().filter(|it| {
            let mut pairs = it.input.iter().zip(&named);
            pairs.any(|(it, (key, _))| {
                it.kind == Own::ConfigMap && it.key.name == key.name && !it.is(Own::ConfigMap, key)
            })
        });
        let secrets = catalogue.0.iter().filter(|it| {
            let name = &after.operator.settings.pod_environment_secret;
            it.input
                .iter()
                .any(|it| it.kind == Own::Secret && it.key.name == *name && !name.is_empty())
        });
        let environments = Vec::from_iter(
            at_home
                .into_iter()
                .chain(beside_clusters)
                .chain(secrets)
                .cloned(),
        );
        let was_known = deployment
            .into_iter()
            .chain(old)
            .chain(&environments)
            .any(|it| it.earlier.is_some());
        let change = (was_known || release.is_some()).then(|| {
            let mut change = Reconfiguration::new(&before, &after);
            change.doubt = objects.doubt([&before, &after], at_home);
            change
        });
        let data = |it: &Option<OwnObject>| it.as_ref().map(OwnObject::data);
        let is_edited = |it: &Versions| it.input.is_some() && data(&it.input) != data(&it.earlier);
        let differs =
            change.iter().any(|it| !it.changes_nothing()) || environments.iter().any(is_edited);
        let policies = [&before, &after]
            .map(|it| Policies::new(Arc::clone(policy), vec![it.operator.clone()], None));
        Some(Self {
            configuration: new.cloned().unwrap_or_default(),
            deployment: deployment.cloned(),
            environments,
            setup: after,
            change,
            differs,
            stake: Stake::Concerned,
            fleet: None,
            policies,
        })
    }

    fn objects(&self) -> impl Iterator<Item = &Versions> {
        std::iter::once(&self.configuration)
            .chain(&self.deployment)
            .chain(&self.environments)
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
        self.change.as_ref().filter(|_| self.differs)
    }

    /// The change that is followed to each cluster. The checklist for a release needs them even if
    /// nothing differs.
    pub fn followed_change(&self, asks_for_release: bool) -> Option<&Reconfiguration> {
        self.change
            .as_ref()
            .filter(|_| self.differs || asks_for_release)
    }

    pub fn covers(&self, namespace: &str, controller: &str) -> bool {
        let mut setups = self.change.iter().map(|it| &it.before).chain([&self.setup]);
        self.stake != Stake::Unused
            && (self.stake != Stake::Unseen || self.real_change().is_some())
            && setups.any(|it| it.operator.scope.covers(namespace, controller))
    }

    pub fn closeness(&self, file: &Path) -> Closeness {
        self.objects()
            .map(|it| it.closeness(file))
            .max()
            .unwrap_or_default()
    }
}
