//! What a change of the operator costs its clusters, summed up for the rules about that change.

use std::collections::BTreeMap;

use jiff::Timestamp;

/// A way in which a cluster can lose its primary or its data by the operator's settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumIter)]
pub enum Harm {
    Store,
    /// It may be the same etcd under another name.
    EtcdAddress,
    Labels,
    /// Old and new Pods select each other by different labels, though the operator finds them all.
    Members,
    RoleLabel,
    Users,
    Secrets,
    Claims,
    Image,
}

/// What a change does about one harm to one cluster. Gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Course {
    Brings,
    /// It would bring it to running Pods, and none is known.
    MayBring,
    /// The settings before the change had it too.
    Leaves,
    /// The change goes back to what the Pods use.
    Averts,
}

#[derive(Clone, Default)]
pub struct Toll {
    clusters: BTreeMap<(Harm, Course), Vec<String>>,
    /// When the oldest Pod of those clusters was made.
    oldest: BTreeMap<(Harm, Course), Timestamp>,
    /// The annotation `pgwarden.dev/allow` of the operator's other objects.
    pub allowed: Vec<String>,
}

impl Toll {
    /// `since` is when its oldest Pod was made.
    pub fn add(&mut self, cluster: &str, courses: &[(Harm, Course)], since: Option<Timestamp>) {
        for course in courses {
            if let Some(since) = since {
                let oldest = self.oldest.entry(*course).or_insert(since);
                *oldest = since.min(*oldest);
            }
            self.clusters
                .entry(*course)
                .or_default()
                .push(cluster.to_owned());
        }
    }

    /// The gravest course of `harm`, with the clusters that take it.
    pub fn gravest(&self, harm: Harm) -> Option<(Course, &[String])> {
        let mut range = self
            .clusters
            .range((harm, Course::Brings)..(harm, Course::Averts));
        range
            .next()
            .map(|((_, course), names)| (*course, &names[..]))
    }

    /// Whether the change takes back one that has reached only some clusters. Those have newer Pods
    /// than the others, so a Pod that a tenant makes up excuses nothing.
    pub fn goes_back(&self, harm: Harm) -> bool {
        let [unmoved, moved] =
            [Course::Averts, Course::Brings].map(|it| self.oldest.get(&(harm, it)));
        unmoved.is_some() && unmoved <= moved
    }
}
