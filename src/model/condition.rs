//! `metav1.Condition`, read leniently, and the list of them in a status.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};

use super::reason::{Reason, Statement};

/// A variant's name is the stored text, so it never changes.
#[derive(Clone, Debug, PartialEq, Eq, strum::EnumString, strum::AsRefStr)]
pub enum ConditionType {
    Ready,
    Reconciling,
    Stalled,
    ReconciliationSuccessful,
    SwitchoverSuccessful,
    ServiceReady,
    RestartPending,
    ManifestValid,
    Available,
    Paused,
    Drifted,
    ContinuousArchiving,
    LastBackupSucceeded,
    StorageHealthy,
    CertificateValid,
    /// The type of a condition that another program has set.
    #[strum(default, transparent)]
    Other(String),
}

impl ConditionType {
    /// The core conditions follow from the phase, so every resource has them in v2beta1.
    pub const CORE: [Self; 4] = [
        Self::Ready,
        Self::Reconciling,
        Self::Stalled,
        Self::ReconciliationSuccessful,
    ];
    /// Only the reconciler sets these.
    pub const INFORMATIVE: [Self; 11] = [
        Self::SwitchoverSuccessful,
        Self::ServiceReady,
        Self::RestartPending,
        Self::ManifestValid,
        Self::Available,
        Self::Paused,
        Self::Drifted,
        Self::ContinuousArchiving,
        Self::LastBackupSucceeded,
        Self::StorageHealthy,
        Self::CertificateValid,
    ];
    /// Those that tell of harm to come, while the cluster may well be Ready.
    pub const UPKEEP: [Self; 5] = [
        Self::Drifted,
        Self::ContinuousArchiving,
        Self::LastBackupSucceeded,
        Self::StorageHealthy,
        Self::CertificateValid,
    ];
}

impl Default for ConditionType {
    fn default() -> Self {
        Self::Other(String::new())
    }
}

impl Serialize for ConditionType {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_ref())
    }
}

impl<'de> Deserialize<'de> for ConditionType {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(String::deserialize(deserializer)?.as_str().into())
    }
}

/// The `status` of a condition.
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
    pub kind: ConditionType,
    pub status: Truth,
    pub reason: Reason,
    pub message: String,
    pub last_transition_time: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
}

impl Condition {
    pub fn new(kind: ConditionType, status: impl Into<Truth>, statement: Statement) -> Self {
        Self {
            kind,
            status: status.into(),
            reason: statement.reason,
            message: statement.message,
            last_transition_time: String::new(),
            observed_generation: None,
        }
    }

    pub fn statement(&self) -> Statement {
        self.reason.clone().with(&self.message)
    }

    pub fn is_core(&self) -> bool {
        ConditionType::CORE.contains(&self.kind)
    }

    /// Whether it is one of `ConditionType::UPKEEP`, and says that something is wrong.
    pub fn is_alarming(&self) -> bool {
        ConditionType::UPKEEP.contains(&self.kind)
            && self.status == Truth::from(self.kind == ConditionType::Drifted)
    }

    /// Whether pgwarden, and not another program, sets conditions of this type.
    pub fn is_ours(&self) -> bool {
        !matches!(self.kind, ConditionType::Other(_))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Conditions(pub Vec<Condition>);

impl Conditions {
    pub fn get(&self, kind: ConditionType) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.kind == kind)
    }

    pub fn is_true(&self, kind: ConditionType) -> bool {
        self.get(kind)
            .is_some_and(|condition| condition.status == Truth::True)
    }

    pub fn has_reason(&self, kind: ConditionType, reason: Reason) -> bool {
        self.get(kind)
            .is_some_and(|condition| condition.reason == reason)
    }

    /// Whether the condition holds, or `None` if it is absent or Unknown.
    pub fn holds(&self, kind: ConditionType) -> Option<bool> {
        match self.get(kind)?.status {
            Truth::True => Some(true),
            Truth::False => Some(false),
            Truth::Unknown => None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds or replaces a condition. Its time moves only if its status changes.
    pub fn set(&mut self, mut condition: Condition, generation: i64, now: Timestamp) {
        let old = self.0.iter_mut().find(|old| old.kind == condition.kind);
        condition.observed_generation = Some(generation);
        condition.last_transition_time = match &old {
            Some(old) if old.status == condition.status && !old.last_transition_time.is_empty() => {
                old.last_transition_time.clone()
            }
            _ => to_seconds(now).to_string(),
        };
        match old {
            Some(old) => *old = condition,
            None => self.0.push(condition),
        }
    }

    pub fn remove(&mut self, kind: ConditionType) {
        self.0.retain(|condition| condition.kind != kind);
    }

    /// The OpenAPI schema of the list, for both CRDs.
    pub fn schema() -> Value {
        let text = json!({"type": "string"});
        json!({
            "type": "array",
            "items": {
                "type": "object",
                "required": ["type", "status"],
                "properties": {
                    "type": text,
                    "status": text,
                    "reason": text,
                    "message": text,
                    "lastTransitionTime": text,
                    "observedGeneration": {"type": "integer"},
                },
            },
            "x-kubernetes-list-type": "map",
            "x-kubernetes-list-map-keys": ["type"],
        })
    }
}

/// Drops the fraction of a second, as Kubernetes does with the times that it stores.
pub fn to_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

/// How far a resource is from being what its spec asks for, and why.
#[derive(Clone, Debug, PartialEq)]
pub enum Readiness {
    Ready(Statement),
    /// It may become ready with no one's help.
    Underway(Statement),
    /// A person must mend something.
    Stalled(Statement),
}

impl Readiness {
    pub fn statement(&self) -> &Statement {
        let (Self::Ready(statement) | Self::Underway(statement) | Self::Stalled(statement)) = self;
        statement
    }

    pub fn is_ready(&self) -> bool {
        matches!(self, Self::Ready(_))
    }

    /// Ready, Reconciling and Stalled, in the way that Flux and Helm read them.
    pub fn conditions(&self) -> [Condition; 3] {
        [
            (ConditionType::Ready, self.is_ready()),
            (
                ConditionType::Reconciling,
                matches!(self, Self::Underway(_)),
            ),
            (ConditionType::Stalled, matches!(self, Self::Stalled(_))),
        ]
        .map(|(kind, holds)| Condition::new(kind, holds, self.statement().clone()))
    }
}
