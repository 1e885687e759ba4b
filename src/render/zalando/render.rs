//! A cluster's sections, each worked out when it is first asked for, and the children that they
//! make up.

use std::cell::OnceCell;

use super::amounts::Adjusted;
use super::cluster::{Cluster, Role};
use super::dropped::{Dropped, Why};
use super::releases::Trait;
use crate::render::field::Field;
use crate::render::pods::PodSet;
use crate::render::value::{Origin, Value};

pub struct Render<'a> {
    pub cluster: Cluster<'a>,
    pod: OnceCell<(PodSet<'a>, Vec<Dropped<'a>>)>,
    poolers: [OnceCell<PodSet<'a>>; 2],
    backup: OnceCell<PodSet<'a>>,
    services: OnceCell<Vec<Value<'a>>>,
    adjusted: OnceCell<Vec<Adjusted<'a>>>,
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
            pod: OnceCell::new(),
            poolers: Default::default(),
            backup: OnceCell::new(),
            services: OnceCell::new(),
            adjusted: OnceCell::new(),
        }
    }

    fn pod_section(&self) -> &(PodSet<'a>, Vec<Dropped<'a>>) {
        self.pod.get_or_init(|| {
            let mut dropped = Vec::new();
            let pods = PodSet {
                count: self.cluster.instances(),
                count_field: self.cluster.spec.get("numberOfInstances"),
                template: self.cluster.pod_template(&mut dropped),
            };
            (pods, dropped)
        })
    }

    pub fn instances(&self) -> &PodSet<'a> {
        &self.pod_section().0
    }

    /// The Pod template of the instances.
    pub fn pod(&self) -> Field<'_, 'a> {
        self.instances().template()
    }

    pub fn dropped(&self) -> &[Dropped<'a>] {
        &self.pod_section().1
    }

    pub fn adjusted_amounts(&self) -> &[Adjusted<'a>] {
        self.adjusted.get_or_init(|| {
            let (cluster, mut adjusted) = (&self.cluster, Vec::new());
            cluster.postgres_resources(&mut adjusted);
            for sidecar in self.instances().main_containers().skip(1) {
                cluster.sidecar_resources(sidecar.get("resources").origin.node(), &mut adjusted);
            }
            if Role::BOTH.iter().any(|role| cluster.has_pooler(*role)) {
                cluster.pooler_resources(&mut adjusted);
            }
            adjusted
        })
    }

    pub fn pooler(&self, role: Role) -> Option<&PodSet<'a>> {
        let cluster = &self.cluster;
        let pods = || PodSet {
            count: cluster
                .pooler_instances()
                .read()
                .integer()
                .unwrap_or(1)
                .max(1),
            count_field: cluster.spec.at(&["connectionPooler", "numberOfInstances"]),
            template: cluster.pooler_template(role),
        };
        cluster
            .has_pooler(role)
            .then(|| self.poolers[role as usize].get_or_init(pods))
    }

    pub fn backup(&self) -> Option<&PodSet<'a>> {
        let pods = || PodSet {
            count: 0,
            count_field: self.cluster.spec.get("enableLogicalBackup"),
            template: self.cluster.backup_template(),
        };
        self.cluster
            .has_backup()
            .then(|| self.backup.get_or_init(pods))
    }

    /// The instances come first.
    pub fn pod_sets(&self) -> impl Iterator<Item = &PodSet<'a>> {
        let poolers = Role::BOTH.into_iter().filter_map(|role| self.pooler(role));
        let backup = std::iter::once_with(|| self.backup()).flatten();
        [self.instances()].into_iter().chain(poolers).chain(backup)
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

    /// Every child but the Secrets and what Patroni makes.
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
        for (field, is_allowed, why) in [
            (
                "sidecars",
                settings.enable_sidecars,
                "the operator's enable_sidecars is off",
            ),
            (
                "initContainers",
                settings.enable_init_containers,
                "the operator's enable_init_containers is off",
            ),
        ] {
            if !is_allowed && spec.get(field).has_children() {
                return found(Origin::Manifest(spec.get(field)), why);
            }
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
