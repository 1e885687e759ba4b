//! Events. Each follows from a change that was written to the status, so each comes once.

use jiff::Timestamp;
use serde_json::json;

use super::children::Owner;
use super::switchover::reason;
use crate::kubernetes::{EVENT, Kubernetes};
use crate::model::metadata::MANAGER;
use crate::status::condition::{
    Condition, MANIFEST_VALID, READY, RESTART_PENDING, SERVICE, STALLED, SWITCHOVER, Truth,
    to_seconds,
};
use crate::status::record::Record;

/// Reasons for not being Ready that are no cause for alarm.
const PLANNED: [&str; 7] = [
    "Creating",
    "Updating",
    "ApplyingConfiguration",
    "Restarting",
    "ReplacingPod",
    "MovingPrimary",
    "ScalingDown",
];

#[derive(Debug, PartialEq)]
pub struct Event {
    pub is_warning: bool,
    pub reason: String,
    pub message: String,
}

impl Event {
    pub fn about(condition: &Condition, is_warning: bool) -> Self {
        Self {
            is_warning,
            reason: condition.reason.clone(),
            message: condition.message.clone(),
        }
    }
}

pub fn between(before: &Record, after: &Record) -> Vec<Event> {
    let mut events = Vec::new();
    for condition in &after.conditions.0 {
        let old = before.conditions.get(&condition.kind);
        // The messages of a switchover name its trigger, and each trigger is news.
        let is_another_trigger = condition.kind == SWITCHOVER
            && old.is_some_and(|old| {
                old.message.split("\": ").next() != condition.message.split("\": ").next()
            });
        if !is_another_trigger
            && old
                .is_some_and(|old| old.status == condition.status && old.reason == condition.reason)
        {
            continue;
        }
        let is_true = condition.status == Truth::True;
        let is_warning = match &*condition.kind {
            SWITCHOVER => {
                !is_true && !matches!(&*condition.reason, reason::STARTED | reason::DEFERRED)
            }
            // Its own condition tells of a switchover, and a cluster that was well before we came is no news.
            READY
                if condition.reason == crate::reconcile::assess::SWITCHOVER_PENDING
                    || (is_true && !before.progress.watched) =>
            {
                continue;
            }
            READY if after.conditions.is_true(STALLED) => true,
            READY
                if matches!(
                    &*condition.reason,
                    "WaitingForMember" | "UpdatingStatefulSet"
                ) =>
            {
                continue;
            }
            READY => !is_true && !PLANNED.contains(&&*condition.reason),
            SERVICE if condition.reason == "FieldErased" => true,
            MANIFEST_VALID if !is_true => true,
            RESTART_PENDING if is_true => false,
            _ => continue,
        };
        events.push(Event::about(condition, is_warning));
    }
    if let Some(primary) = after
        .primary
        .as_ref()
        .filter(|_| before.progress.watched && before.primary != after.primary)
    {
        events.push(Event {
            is_warning: false,
            reason: "PrimaryChanged".into(),
            message: format!("{primary} is now the primary"),
        });
    }
    events
}

/// An Event that cannot be written is logged and dropped: the status has the same news.
pub async fn publish(kubernetes: &Kubernetes, about: Owner<'_>, events: Vec<Event>) {
    for event in events {
        tracing::info!(reason = event.reason, "{}", event.message);
        let now = to_seconds(Timestamp::now());
        let object = json!({
            "metadata": {"generateName": format!("{}-", about.key.name)},
            "involvedObject": {"apiVersion": about.kind.api_version, "kind": about.kind.name, "namespace": about.key.namespace, "name": about.key.name, "uid": about.uid},
            "type": if event.is_warning { "Warning" } else { "Normal" },
            "reason": event.reason,
            "message": event.message,
            "source": {"component": MANAGER},
            "reportingComponent": MANAGER,
            "count": 1, "firstTimestamp": now, "lastTimestamp": now,
        });
        if let Err(error) = kubernetes
            .within(&about.key.namespace, EVENT)
            .create(&object)
            .await
        {
            tracing::warn!("{error:#}");
        }
    }
}
