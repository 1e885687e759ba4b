//! The limits of managed mode, on which the rules and the reconciler must agree.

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
