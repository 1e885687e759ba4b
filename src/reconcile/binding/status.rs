//! What a binding's status says, and the Event for a change of it.

use jiff::Timestamp;

use crate::model::binding::{BindingStatus, BoundSecret};
use crate::model::condition::Readiness::Stalled;
use crate::model::condition::{ConditionType, Readiness};
use crate::model::reason::Reason;
use crate::reconcile::events::{Event, EventType};

pub fn is_bound(status: &BindingStatus, generation: i64) -> bool {
    let conditions = &status.conditions;
    (conditions.is_true(ConditionType::Ready)
        || conditions.has_reason(ConditionType::Ready, Reason::PoolerNotReady))
        && status.observed_generation == Some(generation)
}

/// The status of the binding `name`, which is also the name of its Secret.
pub fn status(
    stored: &BindingStatus,
    readiness: &Readiness,
    name: &str,
    generation: i64,
    now: Timestamp,
) -> BindingStatus {
    let mut conditions = stored.conditions.clone();
    for condition in readiness.conditions() {
        conditions.set(condition, generation, now);
    }
    // A Secret that was once made stays, since an application that mounts it could not start
    // without it.
    let reason = &readiness.statement().reason;
    let is_kept = stored.binding.is_some() && *reason != Reason::NameTaken;
    BindingStatus {
        observed_generation: Some(generation),
        conditions,
        binding: (readiness.is_ready() || *reason == Reason::PoolerNotReady || is_kept).then(
            || BoundSecret {
                name: Some(name.to_owned()),
            },
        ),
    }
}

/// The Event for a change from the `stored` status, if the reason is new.
pub fn event(stored: &BindingStatus, readiness: &Readiness) -> Option<Event> {
    let statement = readiness.statement().clone();
    let old = stored.conditions.get(ConditionType::Ready);
    let kind = if matches!(readiness, Stalled(_)) {
        EventType::Warning
    } else {
        EventType::Normal
    };
    old.is_none_or(|old| old.reason != statement.reason)
        .then_some(Event { kind, statement })
}

/// Whether the obstacle can go unnoticed by every watch, as a Secret without the cluster's labels
/// can.
pub fn needs_polling(readiness: &Readiness) -> bool {
    matches!(
        readiness.statement().reason,
        Reason::NameTaken
            | Reason::SecretRefused
            | Reason::CredentialsMissing
            | Reason::CertificateMissing
            | Reason::FieldErased
    )
}
