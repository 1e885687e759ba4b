//! The paths of the stock image: those that Spilo needs, and those at which a file may be.

use std::path::Path;

/// Spilo does not start if one of these is hidden. `*` is the major version.
const NEEDED: [&str; 12] = [
    "/launch.sh",
    "/scripts/configure_spilo.py",
    "/bin/sh",
    "/usr/bin/python3",
    "/usr/local/bin/patroni",
    "/usr/local/lib/python3",
    "/usr/lib/postgresql/*/bin/postgres",
    "/usr/lib/postgresql/*/lib/plpgsql.so",
    "/usr/share/postgresql/*/extension/plpgsql.control",
    "/etc/runit/runsvdir",
    // Both are links into /run.
    "/home/postgres/postgres.yml",
    "/var/run",
];
/// It starts without these, and something fails later.
const USED: [(&str, &str); 6] = [
    (
        "/usr/share/postgresql/*/tsearch_data",
        "the files of text search",
    ),
    (
        "/usr/share/postgresql/*/timezonesets",
        "the abbreviations of time zones",
    ),
    ("/usr/share/zoneinfo", "the time zones"),
    ("/usr/lib/locale", "the locales"),
    ("/etc/ssl/certs", "the authorities that WAL-G trusts"),
    ("/etc/pam.d", "the settings of su, cron and PAM"),
];
/// Spilo writes here at each start.
const WRITTEN: [&str; 8] = [
    "/home/postgres/postgres.yml",
    "/run/postgres.yml",
    "/run/postgresql/pgpass",
    "/run",
    "/run/postgresql",
    "/run/certs",
    "/run/service",
    super::LOG_FOLDER,
];
/// Below these stand files of the image, of Spilo's start, or of a well-known injector.
const FILLED: [&str; 16] = [
    "/bin",
    "/sbin",
    "/lib",
    "/usr",
    "/dev",
    "/proc",
    "/scripts",
    "/run/certs",
    "/run/etc",
    "/run/secrets",
    "/vault",
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/ssl/certs/ssl-cert-snakeoil.pem",
    "/etc/ssl/private/ssl-cert-snakeoil.key",
    "/etc/postgresql-common",
    "/home/postgres/etc",
];
/// The user postgres may write below these.
const WRITABLE: [&str; 7] = [
    "/tmp",
    "/var/tmp",
    "/run",
    "/dev/shm",
    "/home/postgres",
    "/var/log/postgresql",
    "/var/lib/postgresql",
];
/// Other images of PostgreSQL keep their data, or read their configuration or scripts, here.
const OF_OTHER_IMAGES: [(&str, &str); 6] = [
    (
        "/docker-entrypoint-initdb.d",
        "Spilo runs no script from this folder",
    ),
    ("/var/lib/postgresql", "Spilo keeps no data in this folder"),
    ("/bitnami/postgresql", "Spilo keeps no data in this folder"),
    ("/pgdata", "Spilo keeps no data in this folder"),
    (
        "/etc/postgresql",
        "Spilo reads no configuration from this folder",
    ),
    (
        "/etc/patroni",
        "Spilo reads no configuration from this folder",
    ),
];

fn is_below(folders: &[&str], path: &Path) -> bool {
    folders.iter().any(|it| path.starts_with(it))
}

/// What a mount at this path hides of what Spilo needs. A mount of the file itself replaces it.
pub fn hidden_by(mount: &Path, major: u32) -> Option<String> {
    let mut needed = NEEDED.iter().map(|it| it.replace('*', &major.to_string()));
    needed.find(|it| Path::new(it).starts_with(mount) && Path::new(it) != mount)
}

/// What else a mount at this path hides.
pub fn spoilt_by(mount: &Path, major: u32) -> Option<&'static str> {
    let is_hidden =
        |path: &str| Path::new(&path.replace('*', &major.to_string())).starts_with(mount);
    USED.iter().find(|it| is_hidden(it.0)).map(|it| it.1)
}

pub fn is_written(folder: &Path) -> bool {
    WRITTEN.iter().any(|it| folder == *it)
}

pub fn may_have(file: &Path) -> bool {
    // The authorities that the system trusts have capitals in their names.
    let is_authority =
        file.starts_with("/etc/ssl/certs") && file.to_string_lossy().contains(char::is_uppercase);
    is_below(&FILLED, file) || is_authority
}

pub fn may_be_writable(folder: &Path) -> bool {
    is_below(&WRITABLE, folder)
}

pub fn is_made_by_initdb(file: &Path) -> bool {
    ["pg_hba.conf", "pg_ident.conf", "postgresql.conf"]
        .iter()
        .any(|it| file == Path::new(super::DATA_FOLDER).join(it))
}

/// Why a mount here does nothing, if the path is one of another image.
pub fn unread(mount: &Path) -> Option<&'static str> {
    OF_OTHER_IMAGES
        .iter()
        .find(|it| mount.starts_with(it.0))
        .map(|it| it.1)
}
