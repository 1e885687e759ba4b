//! The resources that pgwarden serves and registers, as pure data.

pub mod binding;
pub mod crd;
pub mod crunchy;
pub mod deployment;
pub mod extension;
pub mod managed_fields;
pub mod postgresql;
pub mod registration;
pub mod shape;

pub const GROUP: &str = "acid.zalan.do";
pub const KIND: &str = "postgresql";
pub const PLURAL: &str = "postgresqls";
pub const CRD_NAME: &str = "postgresqls.acid.zalan.do";
pub const V1: &str = "acid.zalan.do/v1";
pub const V2: &str = "acid.zalan.do/v2";

/// The field manager of every write of ours. The mutating hooks know our writes by it.
pub const MANAGER: &str = "pgwarden";
pub const FINALIZER: &str = "pgwarden.dev/patroni-state";
pub const MANAGED_BY_LABEL: &str = "app.kubernetes.io/managed-by";

pub const TRIGGER_ANNOTATION: &str = "pgwarden.dev/trigger-switchover";
pub const PROTECT_ANNOTATION: &str = "pgwarden.dev/protect";
pub const ALLOW_ANNOTATION: &str = "pgwarden.dev/allow";
/// Names the controller that runs a cluster. The value `MANAGER` selects managed mode.
pub const CONTROLLER_ANNOTATION: &str = "acid.zalan.do/controller";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    V1,
    V2,
}

impl Version {
    pub fn parse(api_version: &str) -> Option<Self> {
        match api_version {
            V1 => Some(Self::V1),
            V2 => Some(Self::V2),
            _ => None,
        }
    }

    pub fn api_version(self) -> &'static str {
        match self {
            Self::V1 => V1,
            Self::V2 => V2,
        }
    }
}
