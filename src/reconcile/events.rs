//! Decides which Events to publish. Each follows from a change that was written to the status, so
//! each comes once.

use crate::model::condition::{Condition, ConditionType, Truth};
use crate::model::reason::{Reason, Statement};
use crate::model::status_fields::StatusFields;

#[derive(Clone, Copy, Debug, PartialEq, strum::AsRefStr)]
pub enum EventType {
    Normal,
    Warning,
}

#[derive(Debug, PartialEq)]
pub struct Event {
    pub kind: EventType,
    pub statement: Statement,
}

pub fn between(before: &StatusFields, after: &StatusFields) -> Vec<Event> {
    let changed = after
        .conditions
        .0
        .iter()
        .filter(|condition| has_changed(condition, before, after));
    let mut events: Vec<Event> = changed
        .filter_map(|condition| match condition.kind {
            ConditionType::Available => of_availability(condition, before),
            _ => Some(Event {
                kind: event_type(condition, before, after)?,
                statement: condition.statement(),
            }),
        })
        .collect();
    if let Some(primary) = &after.primary
        && before.progress.watched
        && before.primary != after.primary
    {
        let statement = Reason::PrimaryChanged.with(format!("{primary} is now the primary"));
        events.push(Event {
            kind: EventType::Normal,
            statement,
        });
    }
    events
}

/// The beginning or the end of an outage. A cluster that is stopped on purpose has neither.
fn of_availability(available: &Condition, before: &StatusFields) -> Option<Event> {
    let old = before.conditions.get(ConditionType::Available)?;
    let (kind, reason) = match (old.status, available.status) {
        _ if [&old.reason, &available.reason].contains(&&Reason::ScaledToZero) => return None,
        (Truth::True, Truth::False) => (EventType::Warning, Reason::Unavailable),
        (Truth::False, Truth::True) => (EventType::Normal, Reason::Available),
        _ => return None,
    };
    let statement = reason.with(&available.message);
    Some(Event { kind, statement })
}

fn has_changed(condition: &Condition, before: &StatusFields, after: &StatusFields) -> bool {
    let Some(old) = before.conditions.get(condition.kind.clone()) else {
        return true;
    };
    // Each trigger gets its Event, even if it ends as the one before it did.
    let is_same_attempt = before
        .switchover_attempt()
        .zip(after.switchover_attempt())
        .is_some_and(|(old, new)| old.trigger == new.trigger);
    let is_another_trigger = condition.kind == ConditionType::SwitchoverSuccessful
        && old.message != condition.message
        && !is_same_attempt;
    is_another_trigger || old.status != condition.status || old.reason != condition.reason
}

/// `None` for a change that is not worth an Event.
fn event_type(
    condition: &Condition,
    before: &StatusFields,
    after: &StatusFields,
) -> Option<EventType> {
    let is_true = condition.status == Truth::True;
    match (&condition.kind, &condition.reason) {
        (
            ConditionType::SwitchoverSuccessful,
            Reason::SwitchoverStarted
            | Reason::WaitingForRoll
            | Reason::WaitingForReplay
            | Reason::Promoting,
        ) => Some(EventType::Normal),
        (ConditionType::SwitchoverSuccessful, _) if is_true => Some(EventType::Normal),
        (ConditionType::SwitchoverSuccessful, _) => Some(EventType::Warning),
        // A cluster that was ready before pgwarden first looked at it is no news.
        (ConditionType::Ready, _) if is_true => {
            before.progress.watched.then_some(EventType::Normal)
        }
        (ConditionType::Ready, _) if after.conditions.is_true(ConditionType::Stalled) => {
            Some(EventType::Warning)
        }
        (ConditionType::Ready, reason) => while_unready(reason),
        (ConditionType::ServiceReady, Reason::FieldErased) => Some(EventType::Warning),
        (ConditionType::ManifestValid, _) if !is_true => Some(EventType::Warning),
        (ConditionType::Paused, _) if is_true => Some(EventType::Warning),
        (ConditionType::RestartPending, _) if is_true => Some(EventType::Normal),
        _ if condition.is_alarming() => Some(EventType::Warning),
        (kind, _) if condition.status != Truth::Unknown => {
            let was_alarming = before.conditions.get(kind.clone())?.is_alarming();
            was_alarming.then_some(EventType::Normal)
        }
        _ => None,
    }
}

/// For a change of Ready to False with this reason.
pub fn while_unready(reason: &Reason) -> Option<EventType> {
    match reason {
        // A switchover has Events of its own, and the others only wait for a step that had one.
        Reason::SwitchoverPending
        | Reason::Verifying
        | Reason::WaitingForMember
        | Reason::UpdatingStatefulSet => None,
        Reason::Creating
        | Reason::Updating
        | Reason::ApplyingConfiguration
        | Reason::Restarting
        | Reason::RollPending
        | Reason::ReplacingPod
        | Reason::MovingPrimary
        | Reason::WaitingForReplay
        | Reason::ScalingDown => Some(EventType::Normal),
        _ => Some(EventType::Warning),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn status_fields(reason: &str, message: &str, attempt: Option<&str>) -> StatusFields {
        StatusFields::read(&json!({
            "conditions": [
                {
                    "type": "SwitchoverSuccessful",
                    "status": "False",
                    "reason": reason,
                    "message": message,
                },
            ],
            "patroni": {"switchoverAttempt": attempt.map(|trigger| json!({"trigger": trigger}))},
        }))
    }

    #[test]
    fn a_repeated_outcome_is_news_only_for_another_trigger() {
        for (before, after, expected) in [
            (Some("a"), Some("a"), 0),
            (Some("a"), Some("b"), 1),
            (None, None, 1),
        ] {
            let events = between(
                &status_fields("PatroniRefused", "one", before),
                &status_fields("PatroniRefused", "two", after),
            );
            assert_eq!(events.len(), expected, "{before:?}, then {after:?}");
        }
        let withdrawn = status_fields("PatroniRefused", "one", None);
        assert_eq!(
            between(
                &status_fields("PatroniRefused", "one", Some("a")),
                &withdrawn
            ),
            []
        );
    }
}
