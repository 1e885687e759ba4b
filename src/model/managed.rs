//! The limits of managed mode, on which the rules and the reconciler must agree.

use std::ops::RangeInclusive;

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

/// The variable by which a Pod's Patroni serves its REST API over TLS.
pub const REST_CERTIFICATE_VARIABLE: &str = "PATRONI_RESTAPI_CERTFILE";

/// Whether `synchronous_mode` is on where the manifest does not set it. It stays on in a stopped
/// cluster, so that only a member with all commits can start as the primary.
pub fn is_synchronous_by_default(instances: i64) -> bool {
    instances != 1
}

/// The major versions that the default images hold.
pub const DEFAULT_IMAGE_VERSIONS: RangeInclusive<u32> = 13..=18;
