//! Tells which of a cluster's PersistentVolumeClaims its data cannot do without.

use crate::model::crunchy;
use crate::model::names::{DATA_VOLUME, ordinal};
use crate::model::neighbour::Neighbour;
use crate::model::surroundings::Selection;
use crate::rules::{Kind, Subject};

/// The kind and the name of the claim's cluster, and its instance.
pub fn instance_of(claim: &Neighbour) -> Option<(Kind, &str, &str)> {
    if let Some(cluster) = claim.label(crunchy::CLUSTER_LABEL) {
        return Some((
            Kind::Crunchy,
            cluster,
            claim.label(crunchy::INSTANCE_LABEL)?,
        ));
    }
    let pod = claim.name.strip_prefix(DATA_VOLUME)?.strip_prefix('-')?;
    let (cluster, _) = pod.rsplit_once('-')?;
    ordinal(cluster, pod).map(|_| (Kind::Postgresql, cluster, pod))
}

pub struct Instances<'a> {
    pub cluster: &'a Subject<'a>,
    pub pods: &'a [Neighbour],
    /// All of the namespace.
    pub claims: &'a [Neighbour],
}

impl<'a> Instances<'a> {
    pub fn pods_of(cluster: &Subject<'_>, name: &str) -> Selection {
        let label = match cluster.kind {
            Kind::Crunchy => crunchy::CLUSTER_LABEL,
            _ => &cluster.settings.cluster_name_label,
        };
        Selection::Labelled(label.to_owned(), name.to_owned())
    }

    /// Why the claims of `instance` must stay, in words that the cluster follows.
    pub fn why_needed(&self, instance: &str) -> Option<&'static str> {
        let primaries = self.primaries();
        if primaries.contains(&instance) {
            Some("this claim holds the data of the primary of")
        } else if primaries.is_empty() && self.cluster.kind == Kind::Postgresql {
            Some("no instance is the primary, so this claim may hold the newest data of")
        } else if self.lasting(&primaries).all(|other| other == instance) {
            Some("the other claims are being deleted, so this one holds the last data of")
        } else {
            None
        }
    }

    /// The instances that are up to date, or can be, and of whose claims none is Terminating. A
    /// claim that a scale-down has left holds old data.
    fn lasting(&self, primaries: &[&str]) -> impl Iterator<Item = &'a str> {
        let (kind, name) = (self.cluster.kind, self.cluster.name);
        let own = self.claims.iter().filter_map(move |claim| {
            let (its_kind, cluster, instance) = instance_of(claim)?;
            ((its_kind, cluster) == (kind, name)).then_some((instance, claim.is_terminating))
        });
        let going: Vec<&str> = own.clone().filter(|it| it.1).map(|it| it.0).collect();
        own.map(|it| it.0).filter(move |instance| {
            let is_wanted = ordinal(name, instance).is_none_or(|it| it < self.cluster.instances());
            (kind == Kind::Crunchy || is_wanted || primaries.contains(instance))
                && !going.contains(instance)
        })
    }

    /// The instances that may be the primary. A label goes stale on a lost node, and the status
    /// while the operator is at work, so one label counts before the status, and that before two.
    fn primaries(&self) -> Vec<&'a str> {
        let cluster = self.cluster;
        let (role_label, field) = match cluster.kind {
            Kind::Crunchy => (crunchy::ROLE_LABEL, "startupInstance"),
            _ => (&*cluster.settings.pod_role_label, "primary"),
        };
        let leaders = self.pods.iter().filter(|it| {
            matches!(
                it.label(role_label),
                Some("master" | "primary" | "standby_leader")
            )
        });
        // A pooler has the role label too.
        let instance = |pod: &'a Neighbour| match cluster.kind {
            Kind::Crunchy => pod.label(crunchy::INSTANCE_LABEL),
            _ => ordinal(cluster.name, &pod.name).map(|_| &*pod.name),
        };
        let labelled: Vec<&str> = leaders.filter_map(instance).collect();
        match cluster.object.at(&["status", field]).non_empty() {
            Some(recorded) if labelled.len() != 1 => vec![recorded],
            _ => labelled,
        }
    }
}
