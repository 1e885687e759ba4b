//! A cluster's sections, each worked out when it is first asked for, and the children that they
//! make up.

use std::cell::OnceCell;

use super::cluster::{Cluster, Role};
use super::dropped::{Dropped, Why};
use super::releases::Trait;
use crate::render::field::Field;
use crate::render::value::{Origin, Value};

pub struct Render<'a> {
    pub cluster: Cluster<'a>,
    pod: OnceCell<(Value<'a>, Vec<Dropped<'a>>)>,
    poolers: [OnceCell<Value<'a>>; 2],
    backup: OnceCell<Value<'a>>,
    services: OnceCell<Vec<Value<'a>>>,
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
        }
    }

    fn pod_section(&self) -> &(Value<'a>, Vec<Dropped<'a>>) {
        self.pod.get_or_init(|| {
            let mut dropped = Vec::new();
            (self.cluster.pod_template(&mut dropped), dropped)
        })
    }

    /// The Pod template of the instances.
    pub fn pod(&self) -> Field<'_, 'a> {
        self.pod_section().0.read()
    }

    pub fn dropped(&self) -> &[Dropped<'a>] {
        &self.pod_section().1
    }

    /// The Pod template of a pooler.
    pub fn pooler(&self, role: Role) -> Option<Field<'_, 'a>> {
        let template =
            || self.poolers[role as usize].get_or_init(|| self.cluster.pooler_template(role));
        self.cluster.has_pooler(role).then(|| template().read())
    }

    /// The Pod template of the logical backup.
    pub fn backup(&self) -> Option<Field<'_, 'a>> {
        let template = || self.backup.get_or_init(|| self.cluster.backup_template());
        self.cluster.has_backup().then(|| template().read())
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
                .map(|template| cluster.backup(template.into())),
        );
        for role in Role::BOTH {
            children.extend(
                self.pooler(role)
                    .map(|template| cluster.pooler(role, template.into())),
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
        let pod = self.pod().get("spec");
        let containers = || {
            pod.get("containers")
                .items()
                .chain(pod.get("initContainers").items())
        };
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
