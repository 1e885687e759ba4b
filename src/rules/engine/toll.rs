//! What a change of the operator costs its clusters, summed up for the rules about that change.

use std::collections::BTreeMap;

/// A way in which a cluster can lose its primary or its data by the operator's settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumIter)]
pub enum Harm {
    Store,
    Labels,
    /// The primary does not see new Pods. That stalls the roll, and loses nothing.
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
    /// The annotation `pgwarden.dev/allow` of the operator's other objects.
    pub allowed: Vec<String>,
}

impl Toll {
    pub fn add(&mut self, cluster: &str, courses: &[(Harm, Course)]) {
        for course in courses {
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

    pub fn is_averted_somewhere(&self, harm: Harm) -> bool {
        self.clusters.contains_key(&(harm, Course::Averts))
    }
}
