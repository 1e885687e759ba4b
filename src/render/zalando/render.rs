//! A cluster's sections, each worked out when it is first asked for, and the children that they
//! make up.

use std::cell::OnceCell;

use super::amounts::Adjusted;
use super::cluster::{Cluster, Role};
use super::dropped::{Dropped, Why};
use super::releases::Trait;
use super::services::Exposure;
use crate::render::field::Field;
use crate::render::pods::PodSet;
use crate::render::value::{Origin, Value};

pub struct Render<'a> {
    pub cluster: Cluster<'a>,
    instances: OnceCell<Section<'a, PodSet<'a>>>,
    companions: OnceCell<Section<'a, [Option<PodSet<'a>>; 3]>>,
    services: OnceCell<Vec<Value<'a>>>,
    exposures: OnceCell<Vec<Exposure<'a>>>,
    configuration: OnceCell<Value<'a>>,
}

/// What is made, with what the operator drops or adjusts on the way.
struct Section<'a, T> {
    made: T,
    dropped: Vec<Dropped<'a>>,
    adjusted: Vec<Adjusted<'a>>,
}

impl<'a, T> Section<'a, T> {
    fn of(make: impl FnOnce(&mut Vec<Dropped<'a>>, &mut Vec<Adjusted<'a>>) -> T) -> Self {
        let (mut dropped, mut adjusted) = (Vec::new(), Vec::new());
        Self {
            made: make(&mut dropped, &mut adjusted),
            dropped,
            adjusted,
        }
    }
}

/// Why the operator makes no StatefulSet.
pub struct Obstacle<'a> {
    pub origin: Origin<'a>,
    pub why: &'static str,
}

impl<'a> Render<'a> {
    pub fn of(cluster: Cluster<'a>) -> Self {
        Self {
            cluster,
            instances: OnceCell::new(),
            companions: OnceCell::new(),
            services: OnceCell::new(),
            exposures: OnceCell::new(),
            configuration: OnceCell::new(),
        }
    }

    /// The same, with every `detail`.
    pub fn whole(&self) -> Self {
        Self::of(Cluster {
            is_whole: true,
            ..self.cluster
        })
    }

    fn of_instances(&self) -> &Section<'a, PodSet<'a>> {
        self.instances.get_or_init(|| {
            Section::of(|dropped, adjusted| PodSet {
                count: self.cluster.instances(),
                count_field: self.cluster.spec.get("numberOfInstances"),
                template: self.cluster.pod_template(dropped, adjusted),
            })
        })
    }

    /// The pooler of each role, and the backup.
    fn companions(&self) -> &Section<'a, [Option<PodSet<'a>>; 3]> {
        let cluster = &self.cluster;
        let make = |_: &mut Vec<_>, adjusted: &mut Vec<_>| {
            let [primary, replica] = Role::BOTH.map(|role| {
                cluster.has_pooler(role).then(|| {
                    // Both poolers have the same amounts.
                    adjusted.clear();
                    PodSet {
                        count: cluster.pooler_count(),
                        count_field: cluster.spec.at(&["connectionPooler", "numberOfInstances"]),
                        template: cluster.pooler_template(role, adjusted),
                    }
                })
            });
            let backup = cluster.has_backup().then(|| PodSet {
                count: 0,
                count_field: cluster.spec.get("enableLogicalBackup"),
                template: cluster.backup_template(),
            });
            [primary, replica, backup]
        };
        self.companions.get_or_init(|| Section::of(make))
    }

    pub fn instances(&self) -> &PodSet<'a> {
        &self.of_instances().made
    }

    /// The Pod template of the instances.
    pub fn pod(&self) -> Field<'_, 'a> {
        self.instances().template()
    }

    /// What `SPILO_CONFIGURATION` holds.
    pub fn configuration(&self) -> Field<'_, 'a> {
        let make = || self.cluster.spilo_configuration();
        self.configuration.get_or_init(make).read()
    }

    pub fn dropped(&self) -> &[Dropped<'a>] {
        &self.of_instances().dropped
    }

    pub fn adjusted_amounts(&self) -> impl Iterator<Item = &Adjusted<'a>> {
        let of_instances = self.of_instances().adjusted.iter();
        of_instances.chain(&self.companions().adjusted)
    }

    pub fn pooler(&self, role: Role) -> Option<&PodSet<'a>> {
        self.companions().made[role as usize].as_ref()
    }

    pub fn backup(&self) -> Option<&PodSet<'a>> {
        self.companions().made[Role::BOTH.len()].as_ref()
    }

    /// The instances come first.
    pub fn pod_sets(&self) -> impl Iterator<Item = &PodSet<'a>> {
        let others = self.companions().made.iter().flatten();
        std::iter::once(self.instances()).chain(others)
    }

    /// Of each Service that is made.
    pub fn exposures(&self) -> &[Exposure<'a>] {
        self.exposures
            .get_or_init(|| self.cluster.exposures().collect())
    }

    pub fn services(&self) -> impl Iterator<Item = Field<'_, 'a>> {
        let cluster = &self.cluster;
        let all = self.services.get_or_init(|| {
            let pooled = Role::BOTH
                .into_iter()
                .filter(|role| cluster.has_pooler(*role));
            let own = Role::BOTH.map(|role| cluster.instance_service(role));
            own.into_iter()
                .chain(pooled.map(|role| cluster.pooler_service(role)))
                .collect()
        });
        all.iter().map(Value::read)
    }

    /// Every child but the Secrets and what Patroni makes, for a render that is whole.
    pub fn children(&self) -> Vec<Value<'a>> {
        let cluster = &self.cluster;
        let mut children = vec![cluster.stateful_set(self.pod().into())];
        children.extend(self.services().map(Value::from));
        children.extend(
            cluster
                .budgets()
                .into_iter()
                .filter(|it| it.read().is_set()),
        );
        children.extend(
            self.backup()
                .map(|pods| cluster.backup(pods.template().into())),
        );
        for role in Role::BOTH {
            children.extend(
                self.pooler(role)
                    .map(|pods| cluster.pooler(role, pods.template().into())),
            );
        }
        children
    }

    /// What stops the operator before it sends a new cluster's StatefulSet.
    pub fn obstacle(&self) -> Option<Obstacle<'a>> {
        let Cluster { spec, settings, .. } = self.cluster;
        let found = |origin, why| Some(Obstacle { origin, why });
        if let Some((field, why)) = self.cluster.containers_turned_off().next() {
            return found(Origin::Manifest(field), why);
        }
        if !["ordered_ready", "parallel"].contains(&&*settings.pod_management_policy) {
            return found(
                Origin::Setting("pod_management_policy"),
                "it is neither ordered_ready nor parallel",
            );
        }
        if let Some(cut) = self.dropped().iter().find(|it| it.why == Why::TooMany) {
            return found(Origin::Manifest(cut.node), cut.why.explanation());
        }
        let containers = || self.instances().containers();
        let lists = containers().flat_map(|it| it.get("resources").fields());
        let mut amounts = lists
            .flat_map(|(_, list)| list.entries())
            .map(|(_, amount)| amount);
        let size = Field::from(spec.get("volume").get("size"));
        if let Some(amount) = amounts
            .by_ref()
            .chain([size])
            .find(|it| it.quantity().is_none())
        {
            return found(
                amount.origin,
                "this is not an amount that the operator can read",
            );
        }
        let mut needed = containers().flat_map(|it| [it.get("name"), it.get("image")]);
        let lacking = needed
            .find(|it| !it.is_given())
            .filter(|_| self.cluster.has(Trait::ChecksContainers))?;
        found(lacking.origin, "a container needs a name and an image")
    }
}
