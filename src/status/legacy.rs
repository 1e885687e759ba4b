//! The operator's one-word status, and the conditions that say the same.

use super::condition::Truth::{False, True, Unknown};
use super::condition::{CORE, Condition, Conditions, READY, RECONCILING, STALLED, SUCCESSFUL};

pub const KEY: &str = "PostgresClusterStatus";

const PENDING_REASON: &str = "Pending";
const UNKNOWN_REASON: &str = "UnknownStatus";
/// The legacy value is read back from behind this text, so it cannot change.
const UNKNOWN_PREFIX: &str = "the operator reports a status that pgwarden does not know: ";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Pending,
    InProgress,
    Running,
    Failed,
    Unknown,
}

/// A value of `PostgresClusterStatus`; empty when there is none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Legacy(pub String);

impl Legacy {
    pub fn from_value(value: &serde_json::Value) -> Self {
        match value {
            serde_json::Value::Null => Self::default(),
            serde_json::Value::String(text) => Self(text.clone()),
            other => Self(other.to_string()),
        }
    }

    /// Very old operators stored the word as the whole status.
    pub fn of_status(status: &serde_json::Value) -> Self {
        Self::from_value(if status.is_object() {
            &status[KEY]
        } else {
            status
        })
    }

    fn meaning(&self) -> (Phase, &'static str) {
        match self.0.as_str() {
            "" => (
                Phase::Pending,
                "the operator has not picked up this cluster yet",
            ),
            "Creating" => (Phase::InProgress, "the operator is creating the cluster"),
            "Updating" => (Phase::InProgress, "the operator is updating the cluster"),
            "Running" => (
                Phase::Running,
                "the operator finished without reporting a failure",
            ),
            "CreateFailed" => (
                Phase::Failed,
                "the operator could not create the cluster; its log has the cause",
            ),
            "UpdateFailed" => (
                Phase::Failed,
                "the operator could not update the cluster; its log has the cause",
            ),
            "SyncFailed" => (
                Phase::Failed,
                "the operator could not bring the cluster in line with its manifest; its log has the cause",
            ),
            "Invalid" => (
                Phase::Failed,
                "the operator cannot use this manifest; its log has the cause",
            ),
            _ => (Phase::Unknown, UNKNOWN_PREFIX),
        }
    }

    pub fn phase(&self) -> Phase {
        self.meaning().0
    }

    /// The four conditions for this value, without time or generation.
    pub fn conditions(&self) -> [Condition; 4] {
        let (phase, meaning) = self.meaning();
        let (truths, reason) = match phase {
            Phase::Pending => ([Unknown, True, False, Unknown], PENDING_REASON),
            Phase::InProgress => ([False, True, False, Unknown], &*self.0),
            Phase::Running => ([True, False, False, True], &*self.0),
            Phase::Failed => ([False, False, True, False], &*self.0),
            Phase::Unknown => ([Unknown, False, False, Unknown], UNKNOWN_REASON),
        };
        let message = if phase == Phase::Unknown {
            format!("{meaning}{}", self.0)
        } else {
            meaning.to_owned()
        };
        std::array::from_fn(|index| Condition::new(CORE[index], truths[index], reason, &message))
    }

    /// The value that the reason of `ReconciliationSuccessful` names, if it names one.
    fn named_by(conditions: &Conditions) -> Option<Self> {
        let condition = conditions.get(SUCCESSFUL)?;
        match condition.reason.as_str() {
            PENDING_REASON => Some(Self::default()),
            UNKNOWN_REASON => Some(Self(
                condition.message.strip_prefix(UNKNOWN_PREFIX)?.to_owned(),
            )),
            reason => Some(Self(reason.to_owned()))
                .filter(|legacy| !matches!(legacy.phase(), Phase::Unknown | Phase::Pending)),
        }
    }

    /// The value for conditions that come without one.
    pub fn implied_by(conditions: &Conditions) -> Self {
        Self::named_by(conditions).unwrap_or_else(|| {
            let guesses = [
                (STALLED, "SyncFailed"),
                (RECONCILING, "Updating"),
                (READY, "Running"),
            ];
            Self(
                guesses
                    .iter()
                    .find(|(kind, _)| conditions.is_true(kind))
                    .map_or("", |(_, word)| word)
                    .to_owned(),
            )
        })
    }

    /// Whether `conditions` can stand beside this value.
    pub fn is_described_by(&self, conditions: &Conditions) -> bool {
        // Conditions from another writer name no value. They stand unless they claim too much or too little.
        let plausible = || {
            let claims_unknown = conditions
                .get(SUCCESSFUL)
                .is_some_and(|condition| condition.reason == UNKNOWN_REASON);
            conditions.get(READY).is_some()
                && (!conditions.is_true(READY) || self.phase() == Phase::Running)
                && (!claims_unknown || self.phase() == Phase::Unknown)
        };
        Self::named_by(conditions).map_or_else(plausible, |named| named == *self)
    }
}
