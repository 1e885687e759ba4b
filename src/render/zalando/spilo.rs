//! What Spilo adds to a cluster by itself.

/// What it preloads in any case, and its set-up scripts depend on, unless the manifest has a list.
pub const LIBRARIES: [&str; 7] = [
    "bg_mon",
    "pg_stat_statements",
    "pgextwlist",
    "pg_auth_mon",
    "set_user",
    "pg_cron",
    "pg_stat_kcache",
];
/// Every database has these.
pub const STANDING_SCHEMAS: [&str; 5] = [
    "public",
    "pg_catalog",
    "information_schema",
    "metric_helpers",
    "user_management",
];

/// Whether `library` is among those that it preloads, unless the manifest has a list.
pub fn preloads(library: &str) -> bool {
    LIBRARIES.contains(&library) || library == "timescaledb"
}
