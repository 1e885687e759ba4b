//! The limits of managed mode, on which the rules and the reconciler must agree.

use std::ops::RangeInclusive;

use kube::api::ObjectMeta;

use super::metadata::annotation;

/// The role as which pgwarden makes users and databases.
pub const ADMINISTRATOR: &str = "pgwarden";
pub const MAX_INSTANCES: i64 = 100;

/// Whether pgwarden sets this parameter itself. `name` is in lower case.
pub fn is_owned_parameter(name: &str) -> bool {
    matches!(
        name,
        "ssl"
            | "ssl_cert_file"
            | "ssl_key_file"
            | "ssl_ca_file"
            | "unix_socket_directories"
            | "data_directory"
            | "config_file"
            | "hba_file"
    )
}

pub const POSTGRES_PORT: u16 = 5432;
/// The port of Patroni's REST API.
pub const PATRONI_PORT: u16 = 8008;

/// The editions of the Pod template. An upgrade of pgwarden must replace no Pod, so a cluster keeps
/// its edition until a change of the user's replaces its Pods anyway.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Edition {
    First,
    /// It serves `patronictl` and any user id, and keeps the defaults of initdb beside the user's
    /// options.
    #[default]
    Second,
}

/// On a Pod template of the second edition.
pub const EDITION_ANNOTATION: &str = "pgwarden.dev/template";

impl Edition {
    /// `metadata` is that of a Pod or of a Pod template.
    pub fn of(metadata: Option<&ObjectMeta>) -> Self {
        match metadata.and_then(|metadata| annotation(metadata, EDITION_ANNOTATION)) {
            None => Self::First,
            Some(_) => Self::Second,
        }
    }
}

/// The major versions that the default images hold.
pub const DEFAULT_IMAGE_VERSIONS: RangeInclusive<u32> = 13..=18;
