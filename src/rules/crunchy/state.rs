//! What the status of a stored Crunchy cluster tells of its data, and of its last change.

use crate::rules::engine::prelude::*;

pub fn status<'a>(stored: &Subject<'a>) -> Node<'a> {
    stored.object.get("status")
}

/// Whether the cluster has no data to lose yet.
pub fn never_bootstrapped(stored: &Subject<'_>) -> bool {
    // In these cases the operator stops before it writes observedGeneration.
    let was_held_up = || {
        stored.metadata.get("uid").is_set()
            && (stored.spec.get("paused").is_true()
                || stored.spec.get("dataSource").is_set()
                || lacks_image(stored))
    };
    status(stored)
        .at(&["patroni", "systemIdentifier"])
        .non_empty()
        .is_none()
        && (status(stored).get("observedGeneration").is_set() || was_held_up())
}

/// Whether the operator, as far as is known, has no image for this version.
pub fn lacks_image(subject: &Subject<'_>) -> bool {
    let known = &subject.settings.crunchy_postgres_versions;
    subject.spec.get("image").non_empty().is_none()
        && subject.major().is_some_and(|major| !known.contains(&major))
}

/// Whether the operator has yet to get through this spec, as while it is paused.
pub fn is_behind(stored: &Subject<'_>) -> bool {
    let observed = status(stored).get("observedGeneration").integer();
    observed.is_some() && observed < stored.metadata.get("generation").integer()
}

pub fn has_failed_to_resize(stored: &Subject<'_>) -> bool {
    status(stored).get("conditions").items().any(|condition| {
        condition.get("type").text() == Some("PersistentVolumeResizing")
            && condition.get("status").text() == Some("False")
    })
}

/// Whether the status lists instances, and none of them is both ready and of this spec.
pub fn has_not_come_up(stored: &Subject<'_>) -> bool {
    let sets = status(stored).get("instances");
    let count = |set: Node<'_>, key| set.get(key).integer().unwrap_or(0);
    // A rollout stops at the first instance that fails, and the old ones stay ready. So one is
    // known to be both only if the two counts overlap.
    let is_up = |set| {
        count(set, "readyReplicas").saturating_add(count(set, "updatedReplicas"))
            > count(set, "replicas")
    };
    sets.has_children() && !sets.items().any(is_up)
}
