//! The variables that Spilo 4.0 reads, or hands to WAL-G, and the form of each one's value.

use std::sync::LazyLock;

use foldhash::HashMap;

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Text,
    /// Any value that is not empty turns it on.
    Presence,
    /// Only `true` turns it on, in any case if this says so.
    Truth {
        ignores_case: bool,
    },
    /// A boolean of Go.
    Switch,
    Number,
    OneOf(&'static [&'static str]),
    /// A file that must be there.
    File,
}

/// Most of those about archives can also follow `CLONE_` or `STANDBY_`.
const VARIABLES: [(Form, &str); 12] = [
    (
        Form::Text,
        "WAL_S3_BUCKET WAL_GS_BUCKET WAL_GCS_BUCKET WAL_SWIFT_BUCKET WAL_BUCKET_SCOPE_PREFIX \
         WAL_BUCKET_SCOPE_SUFFIX WALE_S3_PREFIX WALE_GS_PREFIX WALE_GCS_PREFIX WALE_SWIFT_PREFIX \
         WALG_S3_PREFIX WALG_GS_PREFIX WALG_AZ_PREFIX WALG_SSH_PREFIX USE_WALE BACKUP_SCHEDULE \
         BACKUP_NUM_TO_RETAIN ENABLE_WAL_PATH_COMPAT AWS_ENDPOINT AWS_REGION AWS_ACCESS_KEY_ID \
         AWS_SECRET_ACCESS_KEY AWS_ROLE_ARN AWS_INSTANCE_PROFILE WALE_S3_ENDPOINT WALG_S3_ENDPOINT \
         WALE_DISABLE_S3_SSE WALG_DISABLE_S3_SSE WALG_S3_SSE_KMS_ID WALG_LIBSODIUM_KEY \
         WALG_PGP_KEY WALG_PGP_KEY_PASSPHRASE WALG_SENTINEL_USER_DATA \
         WALG_BACKUP_COMPRESSION_METHOD AZURE_STORAGE_ACCOUNT AZURE_STORAGE_ACCESS_KEY \
         AZURE_STORAGE_SAS_TOKEN SSH_USERNAME CRONTAB LOG_S3_BUCKET LOG_S3_ENDPOINT \
         LOG_SHIP_SCHEDULE SSL_CERTIFICATE SSL_PRIVATE_KEY",
    ),
    (
        Form::Presence,
        "ALLOW_NOSSL LOG_GROUP_BY_DATE USE_PAUSE_AT_RECOVERY_TARGET SSL_TEST_RELOAD \
         KUBERNETES_USE_CONFIGMAPS",
    ),
    (
        Form::Truth { ignores_case: true },
        "USE_WALG USE_WALG_BACKUP USE_WALG_RESTORE WALG_BACKUP_FROM_REPLICA",
    ),
    (
        Form::Truth {
            ignores_case: false,
        },
        "ENABLE_PG_MON USE_OLD_LOCALES LOG_SHIP_HOURLY",
    ),
    (
        Form::Switch,
        "AWS_S3_FORCE_PATH_STYLE WALG_PREVENT_WAL_OVERWRITE",
    ),
    (
        Form::Number,
        "WALG_DELTA_MAX_STEPS WALG_DOWNLOAD_CONCURRENCY WALG_UPLOAD_CONCURRENCY \
         WALG_UPLOAD_DISK_CONCURRENCY WALG_DISK_RATE_LIMIT WALG_NETWORK_RATE_LIMIT SSH_PORT \
         WALE_BACKUP_THRESHOLD_MEGABYTES WALE_BACKUP_THRESHOLD_PERCENTAGE",
    ),
    (
        Form::OneOf(&["lz4", "lzma", "zstd", "brotli"]),
        "WALG_COMPRESSION_METHOD",
    ),
    (Form::OneOf(&["LATEST", "LATEST_FULL"]), "WALG_DELTA_ORIGIN"),
    (
        Form::OneOf(&["AES256", "aws:kms", "aws:kms:dsse"]),
        "WALG_S3_SSE",
    ),
    (
        Form::OneOf(&["none", "hex", "base64"]),
        "WALG_LIBSODIUM_KEY_TRANSFORM",
    ),
    (
        Form::OneOf(&["aws", "google", "openstack", "local"]),
        "SPILO_PROVIDER",
    ),
    (
        Form::File,
        "SSL_CERTIFICATE_FILE SSL_PRIVATE_KEY_FILE SSL_CA_FILE SSL_CRL_FILE SSL_RESTAPI_CA_FILE \
         SSL_RESTAPI_CERTIFICATE_FILE SSL_RESTAPI_PRIVATE_KEY_FILE GOOGLE_APPLICATION_CREDENTIALS \
         WALG_S3_CA_CERT_FILE WALG_LIBSODIUM_KEY_PATH WALG_PGP_KEY_PATH SSH_PRIVATE_KEY_PATH",
    ),
];

/// Names that other tools use, and Spilo's for the same thing.
const KNOWN_AS: [(&str, &str); 8] = [
    ("AWS_S3_BUCKET", "WAL_S3_BUCKET"),
    ("S3_BUCKET", "WAL_S3_BUCKET"),
    ("WALG_S3_BUCKET", "WAL_S3_BUCKET"),
    ("AWS_ENDPOINT_URL", "AWS_ENDPOINT"),
    ("S3_ENDPOINT", "AWS_ENDPOINT"),
    ("AWS_DEFAULT_REGION", "AWS_REGION"),
    ("AZURE_STORAGE_KEY", "AZURE_STORAGE_ACCESS_KEY"),
    ("BACKUP_RETENTION", "BACKUP_NUM_TO_RETAIN"),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    VARIABLES.iter().flat_map(|it| it.1.split(' '))
}

/// The name without the prefix that makes it one about the source.
pub fn plain(name: &str) -> &str {
    name.strip_prefix("CLONE_")
        .or(name.strip_prefix("STANDBY_"))
        .unwrap_or(name)
}

pub fn form(name: &str) -> Option<Form> {
    static FORMS: LazyLock<HashMap<&str, Form>> = LazyLock::new(|| {
        VARIABLES
            .iter()
            .flat_map(|(form, names)| names.split(' ').map(|it| (it, *form)))
            .collect()
    });
    FORMS.get(plain(name)).copied()
}

pub fn known_as(name: &str) -> Option<&'static str> {
    KNOWN_AS.iter().find(|it| it.0 == name).map(|it| it.1)
}
