//! `status.PostgresClusterStatus`: the operator's one word for the state of a cluster.

use serde_json::Value;

/// The key of the phase in a status.
pub const PHASE_KEY: &str = "PostgresClusterStatus";

#[derive(Clone, Debug, Default, PartialEq, Eq, strum::EnumString, strum::AsRefStr)]
pub enum Phase {
    /// The status has no phase yet.
    #[default]
    #[strum(serialize = "")]
    Pending,
    Creating,
    Updating,
    Running,
    CreateFailed,
    UpdateFailed,
    SyncFailed,
    Invalid,
    /// A word that pgwarden does not know, or the JSON of a value that is not a string.
    #[strum(default, transparent)]
    Unknown(String),
}

impl Phase {
    pub fn from_value(value: &Value) -> Self {
        match value {
            Value::Null => Self::Pending,
            Value::String(word) => word.as_str().into(),
            other => Self::Unknown(other.to_string()),
        }
    }

    /// Reads the phase from a status. Very old operators stored the word as the whole status.
    pub fn of_status(status: &Value) -> Self {
        match status {
            Value::Object(_) => Self::from_value(&status[PHASE_KEY]),
            word => Self::from_value(word),
        }
    }

    /// Whether work on a generation has begun and not ended.
    pub fn is_in_progress(&self) -> bool {
        matches!(self, Self::Creating | Self::Updating)
    }

    pub fn is_failed(&self) -> bool {
        matches!(
            self,
            Self::CreateFailed | Self::UpdateFailed | Self::SyncFailed | Self::Invalid
        )
    }

    /// Whether the first attempt to create the cluster has yet to end, in success or failure.
    pub fn awaits_creation(&self) -> bool {
        matches!(self, Self::Pending | Self::Creating)
    }

    /// Whether the cluster has been up at some time.
    pub fn has_run(&self) -> bool {
        !matches!(
            self,
            Self::Pending | Self::Creating | Self::CreateFailed | Self::Invalid
        )
    }
}
