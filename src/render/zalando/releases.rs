//! What differs between the operator's releases. Their defaults are in `model/operator/`.

use crate::model::release::Release;
use crate::model::settings::OperatorSettings;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trait {
    /// The children get the resource's owners.
    PassesOnOwners,
    /// A changed annotation of the Pods is patched in, and replaces none.
    PatchesPodAnnotations,
    /// Mounts in another order replace no Pod.
    IgnoresMountOrder,
    ReadsSidecarCommand,
    /// A second disruption budget covers Pods that bootstrap or upgrade.
    GuardsCriticalOperations,
    /// It refuses a container without a name or an image itself.
    ChecksContainers,
    /// That second budget has `maxUnavailable`, and the first one counts synchronous replicas.
    RevisedBudgets,
    UsesScram,
    /// It no longer sets the idle timeout of AWS's load balancers.
    LeavesIdleTimeout,
    ComparesLivenessProbes,
    /// A standby can have a host and an archive, and a variable can make one.
    RevisedStandby,
    /// The backup's Jobs get labels, limits on their history, and Spilo's user and groups.
    RevisedBackup,
    PoolerHasUserList,
}

impl Trait {
    pub fn holds_under(self, settings: &OperatorSettings) -> bool {
        settings.release() >= self.since()
    }

    fn since(self) -> Release {
        match self {
            Self::PassesOnOwners | Self::PatchesPodAnnotations | Self::IgnoresMountOrder => {
                Release(1, 13, 0)
            }
            Self::ReadsSidecarCommand => Release(1, 14, 0),
            Self::GuardsCriticalOperations | Self::ChecksContainers => Release(1, 15, 0),
            Self::RevisedBudgets
            | Self::UsesScram
            | Self::LeavesIdleTimeout
            | Self::ComparesLivenessProbes
            | Self::RevisedStandby
            | Self::RevisedBackup
            | Self::PoolerHasUserList => Release::TWO,
        }
    }
}

const ADDED_IN_TWO: [&str; 11] = [
    "envFrom",
    "livenessProbe",
    "topologySpreadConstraints",
    "enableMasterNodePort",
    "enableReplicaNodePort",
    "enableMasterPoolerNodePort",
    "enableReplicaPoolerNodePort",
    "masterNodePort",
    "replicaNodePort",
    "masterPoolerNodePort",
    "replicaPoolerNodePort",
];
/// Old spellings that the CRD of 2.0 no longer has, each with the field to use.
pub const RENAMED_FIELDS: [(&str, &str); 4] = [
    ("init_containers", "initContainers"),
    ("pod_priority_class_name", "podPriorityClassName"),
    ("useLoadBalancer", "enableMasterLoadBalancer"),
    ("replicaLoadBalancer", "enableReplicaLoadBalancer"),
];
const REMOVED_IN_TWO: [&str; 3] = [
    "pod_priority_class_name",
    "useLoadBalancer",
    "replicaLoadBalancer",
];

/// Whether a release reads this field of the spec. One that is not known may read any.
pub fn reads(release: Option<Release>, field: &str) -> bool {
    match release {
        None => true,
        Some(release) if release < Release::TWO => !ADDED_IN_TWO.contains(&field),
        Some(_) => !REMOVED_IN_TWO.contains(&field),
    }
}
