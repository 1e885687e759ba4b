//! `metav1.Condition`, read leniently, and lists of them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub const READY: &str = "Ready";
pub const RECONCILING: &str = "Reconciling";
pub const STALLED: &str = "Stalled";
pub const SUCCESSFUL: &str = "ReconciliationSuccessful";
/// The four that follow from the legacy status.
pub const CORE: [&str; 4] = [READY, RECONCILING, STALLED, SUCCESSFUL];

pub const SWITCHOVER: &str = "SwitchoverSuccessful";
pub const SERVICE: &str = "ServiceReady";
pub const RESTART_PENDING: &str = "RestartPending";
pub const MANIFEST_VALID: &str = "ManifestValid";
/// Those that only the reconciler sets.
pub const EXTRA: [&str; 4] = [SWITCHOVER, SERVICE, RESTART_PENDING, MANIFEST_VALID];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Truth {
    True,
    False,
    #[default]
    #[serde(other)]
    Unknown,
}

impl From<bool> for Truth {
    fn from(holds: bool) -> Self {
        if holds { Self::True } else { Self::False }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: Truth,
    pub reason: String,
    pub message: String,
    pub last_transition_time: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
}

impl Condition {
    pub fn new(
        kind: &str,
        status: impl Into<Truth>,
        reason: &str,
        message: impl Into<String>,
    ) -> Self {
        Self {
            kind: kind.to_owned(),
            status: status.into(),
            reason: reason.to_owned(),
            message: message.into(),
            ..Self::default()
        }
    }

    pub fn is_ours(&self) -> bool {
        CORE.contains(&&*self.kind) || EXTRA.contains(&&*self.kind)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Conditions(pub Vec<Condition>);

impl Conditions {
    pub fn get(&self, kind: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.kind == kind)
    }

    pub fn is_true(&self, kind: &str) -> bool {
        self.get(kind)
            .is_some_and(|condition| condition.status == Truth::True)
    }

    /// Adds or replaces a condition. Its time moves only if its status does.
    pub fn set(&mut self, mut condition: Condition, generation: i64, now: Timestamp) {
        condition.observed_generation = Some(generation);
        condition.last_transition_time = match self.get(&condition.kind) {
            Some(old) if old.status == condition.status && !old.last_transition_time.is_empty() => {
                old.last_transition_time.clone()
            }
            _ => to_seconds(now).to_string(),
        };
        match self.0.iter_mut().find(|old| old.kind == condition.kind) {
            Some(old) => *old = condition,
            None => self.0.push(condition),
        }
    }

    pub fn remove(&mut self, kind: &str) {
        self.0.retain(|condition| condition.kind != kind);
    }
}

/// Kubernetes keeps times in whole seconds.
pub fn to_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

/// Ready, Reconciling and Stalled for one state, in the way that Flux and Helm read them.
pub fn readiness(state: Readiness, reason: &str, message: &str) -> [Condition; 3] {
    [
        (READY, Readiness::Ready),
        (RECONCILING, Readiness::Underway),
        (STALLED, Readiness::Stuck),
    ]
    .map(|(kind, holds_in)| Condition::new(kind, state == holds_in, reason, message))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Readiness {
    Ready,
    /// May become ready with no one's help.
    Underway,
    Stuck,
}
