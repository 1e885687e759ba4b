//! What Spilo's scripts expect of a Pod, and what its variables mean to them.

pub mod ground;
pub mod variables;

/// Where the data volume is mounted.
pub const DATA_MOUNT: &str = "/home/postgres/pgdata";
pub const DATA_FOLDER: &str = "/home/postgres/pgdata/pgroot/data";
/// PostgreSQL logs here, and not to the container's output.
pub const LOG_FOLDER: &str = "/home/postgres/pgdata/pgroot/pg_log";
/// The port of the extension bg_mon, which reports on the Pod over HTTP.
pub const MONITOR_PORT: u16 = 8080;
pub const POSTGRES_USER: i64 = 101;
pub const POSTGRES_GROUP: i64 = 103;
/// Its scripts make these, or take their login away, at the start and at each promotion.
pub const ROLES_WITHOUT_LOGIN: [&str; 3] = ["admin", "cron_admin", "robot_zmon"];

/// The parameters that it puts into Patroni's dynamic configuration of every new cluster.
const SEEDED_PARAMETERS: &str = "\
    archive_mode archive_timeout autovacuum_analyze_scale_factor autovacuum_max_workers \
    autovacuum_vacuum_scale_factor checkpoint_completion_target hot_standby \
    log_autovacuum_min_duration log_checkpoints log_connections log_disconnections \
    log_line_prefix log_lock_waits log_min_duration_statement log_statement log_temp_files \
    max_connections max_replication_slots max_wal_senders tcp_keepalives_idle \
    tcp_keepalives_interval track_functions wal_compression wal_level wal_log_hints";

pub fn seeds_parameter(name: &str) -> bool {
    SEEDED_PARAMETERS.split(' ').any(|seeded| seeded == name)
}

/// Whether this variable, without any `CLONE_` or `STANDBY_`, says where an archive is.
pub fn names_an_archive(name: &str) -> bool {
    let is_between = |start, end| name.starts_with::<&str>(start) && name.ends_with::<&str>(end);
    is_between("WALE_", "_PREFIX")
        || is_between("WALG_", "_PREFIX")
        || is_between("WAL_", "_BUCKET")
}

/// The other `CLONE_` variables are credentials and addresses, which many clusters always carry.
pub fn makes_a_clone(name: &str) -> bool {
    name == "CLONE_METHOD" || name.starts_with("CLONE_WITH_")
}

pub fn makes_a_standby(name: &str) -> bool {
    name.strip_prefix("STANDBY_").is_some_and(|rest| {
        matches!(rest, "HOST" | "CLUSTER") || rest.starts_with("WITH_") || names_an_archive(rest)
    })
}
