//! Decides what the claims of a cluster's instances say of its storage.

use jiff::{SignedDuration, Timestamp};

use super::facts::Facts;
use crate::model::condition::{Condition, ConditionType};
use crate::model::names::{DATA_VOLUME, ordinal};
use crate::model::reason::{Reason, Statement};
use crate::observe::{About, Claim, Warning};
use crate::render::zalando::gibibytes;
use crate::syntax::quantity::Quantity;
use crate::text::listed;

/// For each step of a resize. Some drivers take the last only when the Pod is replaced.
const GROWING_TIME: SignedDuration = SignedDuration::from_mins(10);

/// A claim that is left over from a scale-down is not among them.
pub fn claims_in_use(facts: Facts<'_>) -> impl Iterator<Item = (&String, &Claim)> {
    let prefix = format!("{DATA_VOLUME}-{}", facts.cluster.key.name);
    let count = facts.instances();
    let all = facts.workload.companions.claims.iter().flatten();
    all.filter(move |(name, _)| ordinal(&prefix, name).is_some_and(|it| it < count))
}

fn end_of_growth(claim: &Claim) -> Option<Timestamp> {
    claim.growing_since?.checked_add(GROWING_TIME).ok()
}

fn is_growing(name: &str, claim: &Claim, facts: Facts<'_>) -> bool {
    let (about, warnings) = (
        About::Claim(name.to_owned()),
        &facts.workload.companions.warnings,
    );
    let has_failed = |it: &Warning| it.about == about && Some(it.time) >= claim.growing_since;
    end_of_growth(claim) > Some(facts.now) && !warnings.iter().any(has_failed)
}

/// When time alone may change `not_grown`.
pub fn next_due(facts: Facts<'_>) -> Option<Timestamp> {
    let ends = claims_in_use(facts).filter_map(|(_, claim)| end_of_growth(claim));
    ends.filter(|end| *end > facts.now).min()
}

pub fn not_grown(facts: Facts<'_>) -> Option<Statement> {
    let size = Quantity::parse(&facts.cluster.spec.volume.size)?;
    let (asked, is_managed) = (size.whole()?, facts.cluster.is_managed());
    // In the other modes the operator leaves the claims as they are.
    let mode = &*facts.policy.operator.storage_resize_mode;
    let would_ask = |claim: &Claim| {
        let requested = Quantity::bytes(claim.requested.into());
        is_managed || (matches!(mode, "pvc" | "mixed") && gibibytes(requested) != gibibytes(size))
    };
    let (name, claim) = claims_in_use(facts).find(|(name, claim)| {
        claim.is_bound
            && !is_growing(name, claim, facts)
            && claim.capacity.unwrap_or(claim.requested) < asked
            && (claim.requested >= asked || would_ask(claim))
    })?;
    let companions = &facts.workload.companions;
    let cause = match companions.latest_warning(&About::Claim(name.clone())) {
        Some(warning) => facts.redacted(warning),
        None if claim.requested < asked => {
            "its request was not raised; see whether its StorageClass has allowVolumeExpansion"
                .to_owned()
        }
        None if claim.growing_since.is_some() => {
            "its resize does not end; some drivers end it only when the Pod is replaced".to_owned()
        }
        None => "no resizer is at work on it".to_owned(),
    };
    Some(Reason::VolumeNotGrown.with(format!(
        "the claim {name} is smaller than the {size} of spec.volume.size, and is not growing: \
         {cause}"
    )))
}

/// The condition StorageHealthy, if a claim decides it.
pub fn terminating(facts: Facts<'_>) -> Option<Condition> {
    let going = claims_in_use(facts).filter(|(_, claim)| claim.is_terminating);
    let claims = listed(going.map(|(name, _)| name))?;
    let statement = Reason::ClaimTerminating.with(format!(
        "the claim {claims} is being deleted, and goes when its Pod next does; set its \
         PersistentVolume's reclaim policy to Retain"
    ));
    Some(Condition::new(
        ConditionType::StorageHealthy,
        false,
        statement,
    ))
}
