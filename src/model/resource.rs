//! The group, kind and versions of Zalando's `postgresql` resource.

pub const GROUP: &str = "acid.zalan.do";
pub const KIND: &str = "postgresql";
pub const PLURAL: &str = "postgresqls";
pub const CRD_NAME: &str = "postgresqls.acid.zalan.do";
pub const V1: &str = "acid.zalan.do/v1";
pub const V2: &str = "acid.zalan.do/v2";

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
