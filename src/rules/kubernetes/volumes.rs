//! The claims that exist for a manifest's volumes.

use crate::model::crunchy::CLUSTER_LABEL;
use crate::model::names::{DATA_VOLUME, pod};
use crate::render::claims::{Purpose, Volume};
use crate::rules::engine::prelude::*;
use crate::syntax::quantity::Quantity;

/// The claims of a `postgresql` are read one by one, and so only the first ones.
const MAX_CLAIMS: i64 = 16;

/// A claim that exists.
pub struct Claim<'a> {
    pub name: &'a str,
    pub facts: &'a neighbour::Claim,
}

impl Claim<'_> {
    /// Less than its request while a growth has not come about, and nothing while it has no volume.
    pub fn real_size(&self) -> Quantity {
        let requested = if self.facts.is_bound {
            self.facts.requested
        } else {
            Quantity::ZERO
        };
        self.facts
            .capacity
            .map_or(requested, |capacity| capacity.min(requested))
    }
}

/// The claims that the cluster has, or would take over, for `volume`. `None` if they are not known.
pub fn claims<'a>(subject: &Subject<'a>, volume: &Volume<'_>) -> Option<Vec<Claim<'a>>> {
    const KIND: neighbour::Kind = neighbour::Kind::PersistentVolumeClaim;
    let found: Vec<&Neighbour> = match &volume.purpose {
        Purpose::Data => {
            let count = volume
                .count
                .max(subject.old().map_or(0, |it| it.instances()));
            let names = (0..count.clamp(1, MAX_CLAIMS))
                .map(|ordinal| format!("{DATA_VOLUME}-{}", pod(subject.name, ordinal)));
            let facts: Vec<_> = names.map(|name| subject.neighbour(KIND, &name)).collect();
            if facts.iter().any(|fact| matches!(fact, Fact::Unknown)) {
                return None;
            }
            facts.into_iter().filter_map(Fact::present).collect()
        }
        Purpose::Labelled(labels) => {
            let of_cluster = Selection::Labelled(CLUSTER_LABEL.to_owned(), subject.name.to_owned());
            let all = subject.surroundings.select(KIND, of_cluster)?.iter();
            all.filter(|claim| {
                labels
                    .iter()
                    .all(|(key, value)| claim.label(key) == Some(value))
            })
            .collect()
        }
    };
    let claim = |found: &'a Neighbour| {
        Some(Claim {
            name: &found.name,
            facts: found.claim()?,
        })
    };
    Some(found.into_iter().filter_map(claim).collect())
}

fn are_claims_unread(subject: &Subject<'_>) -> bool {
    subject
        .surroundings
        .is_unread(neighbour::Kind::PersistentVolumeClaim)
}

/// What the claims say of a size that is below the old manifest's.
#[derive(PartialEq)]
pub enum Shrinking {
    /// No claim asks for more, so the manifest only goes back to what is there.
    Nothing,
    /// A claim asks for more, and has not got it.
    PendingGrowth,
    RealVolume,
    /// The claims could not be read just now, which is no ground for a refusal.
    Unread,
    /// The claims are not known, or there are none, or they do not tell.
    Unknown,
}

pub fn shrinking(subject: &Subject<'_>, volume: &Volume<'_>, size: Quantity) -> Shrinking {
    let claims = claims(subject, volume).unwrap_or_default();
    // In this mode the operator grows the disks themselves, and the claims do not show it.
    let are_bypassed = subject.mode == Operator && subject.settings.storage_resize_mode == "ebs";
    match () {
        () if claims.is_empty() && are_claims_unread(subject) => Shrinking::Unread,
        () if claims.is_empty() || are_bypassed => Shrinking::Unknown,
        () if claims.iter().any(|claim| claim.real_size() > size) => Shrinking::RealVolume,
        () if claims.iter().any(|claim| claim.facts.requested > size) => Shrinking::PendingGrowth,
        () => Shrinking::Nothing,
    }
}

/// Whether a cluster may start on data that the manifest does not show: from the volumes of an
/// earlier one, or from a source that `envFrom` names. It may look claims up, so ask it last.
pub fn may_bring_data(subject: &Subject<'_>) -> bool {
    let is_left_over = |volume: Volume<'_>| {
        claims(subject, &volume).map_or_else(
            || are_claims_unread(subject),
            |all| all.iter().any(|claim| claim.facts.is_bound),
        )
    };
    (subject.mode == Operator && subject.spec.get("envFrom").has_children())
        || (subject.is_new && subject.volumes().into_iter().any(is_left_over))
}
