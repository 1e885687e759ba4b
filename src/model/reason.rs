//! Every reason that pgwarden gives in a condition or an Event. A variant's name is the stored
//! text, on which users' scripts depend, so it never changes.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::phase::Phase;

#[derive(Clone, Debug, PartialEq, Eq, strum::EnumString, strum::AsRefStr)]
pub enum Reason {
    // The phase, as the reason of the four core conditions.
    Pending,
    Creating,
    Updating,
    Running,
    CreateFailed,
    UpdateFailed,
    SyncFailed,
    Invalid,
    UnknownStatus,

    // Ready, in both modes.
    Standby,
    ScaledToZero,
    ScalingDown,
    NoLeader,
    PodUnschedulable,
    InstancesNotReady,
    InstancesMissing,
    SwitchoverPending,
    NotPromoted,
    VersionMismatch,
    RestartPending,
    ReplicaNotStreaming,
    Verifying,
    NotInEffect,
    VolumeNotGrown,
    InRecovery,
    WrongPort,

    // Ready, beside the operator.
    PoolerNotReady,
    WaitingForOperator,
    InferredFromWorkload,
    RollPending,

    // Ready, while managed mode is at work.
    UpdatingStatefulSet,
    ApplyingConfiguration,
    ReplacingPod,
    Restarting,
    MovingPrimary,
    WaitingForMember,
    WaitingForDatabase,
    NoSynchronousStandby,
    Paused,
    Retrying,

    // Stalled, in managed mode.
    MemberNotBack,
    HandoverFailed,
    ObjectRefused,
    CertificateMissing,
    SqlFailed,
    LoginFailed,
    ConfigurationNotInForce,
    SpecUnreadable,

    // Any resource that has children.
    NameTaken,
    FieldErased,

    // ServiceReady.
    Applied,
    ServicePending,
    ServiceRefused,

    // SwitchoverSuccessful.
    WaitingForRoll,
    WaitingForReplay,
    Promoting,
    SwitchoverStarted,
    SwitchoverCompleted,
    SwitchoverAbandoned,
    TargetAlreadyPrimary,
    OtherInstancePromoted,
    TriggerNotRun,
    InvalidRequest,
    UnknownTarget,
    NoRunningPod,
    NoPrimary,
    PatroniUnreachable,
    PatroniRefused,
    OutcomeUnknown,

    // Available and Paused, which also use reasons of Ready.
    LeaderNotReady,
    NotPaused,

    // RestartPending.
    NothingPending,
    SettingsChanged,

    // ManifestValid.
    NoFindings,
    Warnings,
    WouldBeRefused,

    // The five conditions that follow, while they are Unknown.
    NotChecked,

    // Drifted.
    NoDrift,
    MoreThanDeclared,

    // ContinuousArchiving.
    ArchivingSucceeded,
    ArchivingFailed,
    NothingArchived,

    // LastBackupSucceeded.
    BackupSucceeded,
    BackupFailed,
    BackupStuck,
    BackupOverdue,
    NoBackupYet,

    // StorageHealthy.
    EnoughSpace,
    VolumeAlmostFull,
    ClaimTerminating,
    SlotHoldsWal,

    // CertificateValid.
    CertificateCurrent,
    CertificateExpiring,
    CertificateExpired,

    // Ready, on a binding.
    Bound,
    ClusterNotFound,
    ClusterNotReady,
    UserNotDeclared,
    UserCannotLogIn,
    SystemUser,
    CredentialsMissing,
    SecretInOtherNamespace,
    SecretRefused,
    TargetNotDeclared,

    // Only in Events.
    FieldRestored,
    PrimaryChanged,
    PodsNotCreated,
    ClaimNotBound,
    ImageNotPulled,
    ContainerNotStarted,
    ContainerEnded,
    OutOfMemory,
    Unavailable,
    Available,

    /// A reason that another program, or a later release of pgwarden, has stored.
    #[strum(default, transparent)]
    Other(String),
}

impl Default for Reason {
    fn default() -> Self {
        Self::Other(String::new())
    }
}

impl From<&Phase> for Reason {
    fn from(phase: &Phase) -> Self {
        match phase {
            Phase::Pending => Self::Pending,
            Phase::Creating => Self::Creating,
            Phase::Updating => Self::Updating,
            Phase::Running => Self::Running,
            Phase::CreateFailed => Self::CreateFailed,
            Phase::UpdateFailed => Self::UpdateFailed,
            Phase::SyncFailed => Self::SyncFailed,
            Phase::Invalid => Self::Invalid,
            Phase::Unknown(_) => Self::UnknownStatus,
        }
    }
}

impl Serialize for Reason {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_ref())
    }
}

impl<'de> Deserialize<'de> for Reason {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(String::deserialize(deserializer)?.as_str().into())
    }
}

/// A reason with the message that explains it.
#[derive(Clone, Debug, PartialEq)]
pub struct Statement {
    pub reason: Reason,
    pub message: String,
}

impl Reason {
    pub fn with(self, message: impl Into<String>) -> Statement {
        Statement {
            reason: self,
            message: message.into(),
        }
    }
}
