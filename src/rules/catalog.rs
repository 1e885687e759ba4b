//! The list of all rules. A rule runs, and is documented, once it stands here.

use std::sync::LazyLock;

use super::engine::judge::{RuleSet, Verdict};
use super::engine::policy::Policy;
use super::engine::rule::Rule;
use super::engine::subject::Subject;
use super::{bindings, common, crunchy, managed, zalando};

/// The rules under the headings of `docs/rules.md`, in the order in which their findings are shown.
pub const SECTIONS: &[(&str, &[Rule])] = &[
    (
        "Types and keys",
        &[
            common::structure::WRONG_TYPE,
            common::schema::REQUIRED_FIELD_MISSING,
            common::schema::CRD_REFUSES_VALUE,
            common::schema::UNKNOWN_FIELD,
            zalando::removed_fields::REMOVED_FIELD,
            zalando::idle_fields::FIELD_NEEDS_ANOTHER,
        ],
    ),
    (
        "Names",
        &[
            common::names::NAME_NOT_DNS_LABEL,
            common::names::NAME_STARTS_WITH_DIGIT,
            common::names::NAME_TOO_LONG,
            zalando::names::NAME_TOO_LONG_FOR_REPLICA_POOLER,
            zalando::names::NAME_BACKUP_JOB_TRUNCATED,
            common::names::TEAM_ID_NOT_LABEL_VALUE,
        ],
    ),
    (
        "Managed mode",
        &[
            managed::fields::MANAGED_FIELD_UNSUPPORTED,
            managed::fields::MANAGED_SETTING_RESERVED,
            managed::fields::MANAGED_POD_REFUSED,
            managed::image::MANAGED_BACKUP_UNSUPPORTED,
            managed::image::MANAGED_VERSION_NEEDS_IMAGE,
            managed::changes::MANAGED_VERSION_CHANGED,
            managed::changes::MODE_CHANGED,
            managed::fields::REPLICATION_SECRET_NEEDS_MANAGED_MODE,
        ],
    ),
    (
        "Switchover",
        &[
            common::switchover::FAILOVER_NEEDS_TARGET,
            common::switchover::SWITCHOVER_NEEDS_TWO_INSTANCES,
            common::switchover::SWITCHOVER_TYPE_UNKNOWN,
            common::switchover::SWITCHOVER_TARGET_UNKNOWN,
            common::switchover::TRIGGER_WHILE_DISABLED,
        ],
    ),
    (
        "Services and labels",
        &[
            common::services::NODE_PORT_WITH_CLUSTER_IP,
            common::services::SERVICE_TYPE_UNKNOWN,
            common::services::NODE_PORT_OUT_OF_RANGE,
            common::services::NODE_PORT_CLASH,
            zalando::services::NODE_PORT_NOT_ENABLED,
            zalando::services::LOAD_BALANCER_OVERRIDDEN,
            common::load_balancers::LOAD_BALANCER_CLOSED,
            common::load_balancers::LOAD_BALANCER_LEFT_OPEN,
            common::labels::LABEL_INVALID,
            common::labels::ANNOTATION_KEY_INVALID,
        ],
    ),
    (
        "Users",
        &[
            common::users::USER_NAME_INVALID,
            common::users::USER_NAME_RESERVED,
            zalando::users::USER_NAME_PROTECTED,
            common::users::USER_FLAG_UNKNOWN,
            common::users::USER_FLAGS_CONFLICT,
            common::users::USER_SECRET_COLLISION,
            common::users::ROLE_NAME_TOO_LONG,
            zalando::users::ROTATION_USER_UNKNOWN,
            zalando::pooler::POOLER_USER_UNUSABLE,
            zalando::pooler::POOLER_IDENTITY_INVALID,
            zalando::idle_fields::POOLER_EXCEEDS_CONNECTIONS,
        ],
    ),
    (
        "Databases",
        &[
            zalando::databases::DATABASE_NAME_INVALID,
            common::databases::DATABASE_OWNER_UNKNOWN,
            common::databases::DATABASE_NAME_TOO_LONG,
            zalando::databases::PREPARED_DATABASE_NAME_INVALID,
            zalando::databases::PREPARED_SCHEMA_NAME_INVALID,
            zalando::databases::PREPARED_SECRET_NAME_INVALID,
            zalando::databases::PREPARED_SECRET_NAMESPACE_IGNORED,
            zalando::databases::DATABASE_DECLARED_TWICE,
            zalando::idle_fields::DATABASE_NOT_DECLARED,
            zalando::extensions::EXTENSION_SCHEMA_MISSING,
            zalando::extensions::EXTENSION_NOT_IN_IMAGE,
            zalando::extensions::EXTENSION_NEEDS_MORE,
        ],
    ),
    (
        "Storage",
        &[
            common::storage::VOLUME_SIZE_ZERO,
            common::storage::VOLUME_TOO_SMALL,
            common::storage::VOLUME_SHRINK,
            zalando::storage::STOP_DELETES_VOLUMES,
            zalando::storage::VOLUME_GROWTH_IGNORED,
            common::storage::VOLUME_CLASS_CHANGED,
            zalando::storage::VOLUME_SUBPATH_CHANGED,
            zalando::storage::VOLUME_SUBPATH_INVALID,
        ],
    ),
    (
        "Versions, schedules and deletion",
        &[
            common::versions::VERSION_NOT_MAJOR,
            zalando::versions::VERSION_DOWNGRADE,
            common::versions::VERSION_NOT_IN_IMAGE,
            zalando::maintenance_windows::MAINTENANCE_WINDOW_INVALID,
            common::backups::BACKUP_SCHEDULE_INVALID,
            common::protection::DELETE_PROTECTED,
            common::protection::PROTECTION_NOT_IN_EFFECT,
            common::allowed_rules::ALLOWED_RULE_UNKNOWN,
        ],
    ),
    (
        "initdb, clones and standbys",
        &[
            common::initdb::INITDB_OPTION_INVALID,
            common::initdb::INITDB_SWITCH_NOT_TRUE,
            common::initdb::INITDB_ENCODING_UNKNOWN,
            common::initdb::INITDB_SEGMENT_SIZE_INVALID,
            common::locales::INITDB_LOCALE_INVALID,
            common::locales::INITDB_OPTIONS_CONFLICT,
            common::locales::LOCALE_NOT_IN_IMAGE,
            common::initdb::BOOTSTRAP_SETTING_IGNORED,
            zalando::clones::CLONE_SOURCE_INVALID,
            zalando::clones::CLONE_FROM_ITSELF,
            zalando::clones::CLONE_ARCHIVE_FIELDS_IGNORED,
            zalando::clones::CLONE_WITHOUT_ARCHIVE,
            zalando::clones::CLONE_WITH_STANDBY,
            common::standbys::STANDBY_WITHOUT_SOURCE,
            zalando::standbys::STANDBY_PORT_INVALID,
            zalando::standbys::STANDBY_PROMOTED,
            zalando::standbys::STANDBY_ADDED,
            zalando::standbys::STANDBY_MAKES_NO_DATABASES,
        ],
    ),
    (
        "Spilo's variables",
        &[
            zalando::variables::VARIABLE_UNREAD,
            zalando::variables::ARCHIVE_ADDRESS_INVALID,
            zalando::variables::ARCHIVE_NOT_IN_EFFECT,
            zalando::source_variables::CLONE_VARIABLES_INCOMPLETE,
            zalando::source_variables::SOURCE_VARIABLES_MISSING,
        ],
    ),
    (
        "pg_hba",
        &[
            common::hba::HBA_LINE_MALFORMED,
            zalando::hba::HBA_LOCKS_OUT_PATRONI,
            zalando::hba::HBA_BLOCKS_REPLICATION,
            zalando::hba::HBA_LOCKS_OUT_OPERATOR,
        ],
    ),
    (
        "Patroni",
        &[
            common::patroni::PATRONI_NUMBER_NEGATIVE,
            common::patroni::PATRONI_TIMINGS_ADJUSTED,
            common::patroni::SYNC_STRICT_WITHOUT_REPLICA,
            common::patroni::SYNC_SETTING_WITHOUT_MODE,
            common::patroni::SYNC_NODE_COUNT_TOO_HIGH,
            common::slots::SLOT_NAME_INVALID,
            common::slots::SLOT_INVALID,
            common::slots::SLOT_NEEDS_LOGICAL_WAL,
            common::slots::SLOT_KEEPS_WAL,
            common::slots::SLOT_REDEFINED,
        ],
    ),
    (
        "Parameters that stop the server",
        &[
            common::fatal_parameters::PARAMETER_NAME_MALFORMED,
            common::fatal_parameters::PARAMETER_LINE_BREAK,
            common::fatal_parameters::TIME_ZONE_UNKNOWN,
            common::fatal_parameters::DATE_STYLE_INVALID,
            common::fatal_parameters::LOG_DESTINATION_INVALID,
            common::fatal_parameters::STANDBY_NAMES_UNQUOTED,
            common::fatal_parameters::PARAMETER_ABOVE_SERVER_MAXIMUM,
            common::fatal_parameters::RESERVED_CONNECTIONS_EXCEED_MAXIMUM,
            common::fatal_parameters::WAL_SIZE_TOO_SMALL,
            zalando::fatal_parameters::PARAMETER_BREAKS_OPERATOR,
            zalando::fatal_parameters::PRELOAD_DROPS_SPILO_LIBRARY,
            common::libraries::LIBRARY_NOT_IN_IMAGE,
        ],
    ),
    (
        "Parameters that are dropped or adjusted",
        &[
            common::ignored_parameters::PARAMETER_UNKNOWN,
            common::ignored_parameters::PARAMETER_VALUE_INVALID,
            common::ignored_parameters::PARAMETER_SPELLING_DROPPED,
            common::ignored_parameters::PARAMETER_OUT_OF_RANGE,
            common::ignored_parameters::PARAMETER_BELOW_PATRONI_FLOOR,
            common::ignored_parameters::PARAMETER_OWNED_BY_PATRONI,
        ],
    ),
    (
        "Parameters that other fields defeat",
        &[
            common::conflicting_parameters::PARAMETER_WITHOUT_LIBRARY,
            common::conflicting_parameters::WAL_EXCEEDS_VOLUME,
            common::conflicting_parameters::TOO_FEW_SENDERS,
            common::conflicting_parameters::PARAMETER_STOPS_WRITES,
        ],
    ),
    (
        "CPU and memory",
        &[
            common::resources::QUANTITY_UNUSABLE,
            zalando::resources::REQUEST_ABOVE_LIMIT,
            zalando::resources::LIMIT_BELOW_MINIMUM,
            common::resources::HUGEPAGES_WITHOUT_EQUAL_LIMIT,
            common::resources::HUGEPAGES_NOT_WHOLE_PAGES,
            common::resources::SHARED_BUFFERS_EXCEED_MEMORY,
            common::resources::HUGE_PAGES_NOT_REQUESTED,
        ],
    ),
    (
        "Pods",
        &[
            zalando::containers::CONTAINER_WITHOUT_IMAGE,
            zalando::containers::CONTAINER_NAME_INVALID,
            zalando::containers::SIDECAR_REPEATED,
            zalando::containers::SIDECAR_FIELD_DROPPED,
            zalando::containers::CONTAINER_PORT_INVALID,
            common::pods::ENV_VALUE_AND_SOURCE,
            zalando::pods::ENV_OVERRIDDEN,
            common::scheduling::TOLERATION_INVALID,
            common::scheduling::AFFINITY_INVALID,
            common::scheduling::SPREAD_CONSTRAINT_INVALID,
            common::image_names::IMAGE_NAME_INVALID,
            common::image_names::IMAGE_NOT_FOR_OPERATOR,
            zalando::pods::RUN_AS_USER_UNUSABLE,
            zalando::containers::INIT_CONTAINER_MOUNT_UNKNOWN,
            zalando::containers::SIDECAR_PORT_TAKEN,
            zalando::pods::PROBE_WITHOUT_HANDLER,
            zalando::pods::SPREAD_WITHOUT_SELECTOR,
            zalando::pods::SHM_VOLUME_STAYS_ON,
        ],
    ),
    (
        "Volumes and TLS",
        &[
            zalando::mounts::VOLUME_NAME_INVALID,
            zalando::mounts::TLS_SECRET_UNMOUNTABLE,
            zalando::mounts::MOUNT_PATH_TAKEN,
            zalando::mounts::ADDITIONAL_VOLUME_NOT_MOUNTED,
            zalando::mounts::VOLUME_SOURCE_UNKNOWN,
            zalando::mounts::TLS_WITHOUT_FSGROUP,
            common::tls::TLS_CA_SECRET_IGNORED,
        ],
    ),
    (
        "Crunchy clusters",
        &[
            crunchy::instances::PGO_INSTANCE_NAME_TOO_LONG,
            crunchy::instances::PGO_ALL_INSTANCE_SETS_REPLACED,
            crunchy::instances::PGO_INSTANCE_SET_REMOVED,
            crunchy::versions::PGO_VERSION_CHANGED,
            crunchy::versions::PGO_VERSION_WITHOUT_IMAGE,
            crunchy::versions::PGO_IMAGE_MISMATCH,
            crunchy::storage::PGO_VOLUME_SHRINK,
            crunchy::storage::PGO_VOLUME_IMMUTABLE_FIELD,
            crunchy::storage::PGO_ADOPTED_CLAIM_DIFFERS,
            crunchy::pods::PGO_CLAIM_UNUSABLE,
            crunchy::pods::PGO_RESOURCES_INVALID,
            crunchy::pods::PGO_PORT_TAKEN,
            crunchy::access::PGO_CUSTOM_TLS_HALF_SET,
            crunchy::access::PGO_USER_OPTIONS_UNPARSABLE,
            crunchy::access::PGO_USER_SETTING_IGNORED,
            crunchy::hba::PGO_HBA_ADMITS_NO_CLIENT,
            crunchy::hba::PGO_HBA_LINE_DEAD,
            crunchy::access::PGO_USER_SECRET_REPLACED,
            crunchy::pgbouncer::PGO_USER_BARRED_FROM_PGBOUNCER,
            crunchy::pgbouncer::PGO_PGBOUNCER_SETTING_INVALID,
            crunchy::configuration::PGO_DYNAMIC_CONFIG_IGNORED,
            crunchy::configuration::PGO_PARAMETER_FORCED,
            crunchy::configuration::PGO_PARAMETER_NOT_A_VALUE,
            crunchy::instances::PGO_TRIGGER_BEFORE_REPLICA,
            crunchy::requests::PGO_REQUEST_INCOMPLETE,
            crunchy::requests::PGO_READ_ONLY_ONCE,
            crunchy::requests::PGO_STANDBY_CANNOT_FOLLOW,
        ],
    ),
    (
        "Crunchy backups",
        &[
            crunchy::backups::PGO_REPO_HOST_NAME_TOO_LONG,
            crunchy::backups::PGO_CRONJOB_NAME_TOO_LONG,
            crunchy::backups::PGO_REPO_VOLUME_REMOVED,
            crunchy::backups::PGO_BACKUPS_REMOVED,
            crunchy::backups::PGO_REPO_WITHOUT_STORAGE,
            crunchy::backups::PGO_REPO_STORAGE_AMBIGUOUS,
            crunchy::backups::PGO_REPO_NAME_INVALID,
            crunchy::backups::PGO_REPO_REFERENCE_UNKNOWN,
            crunchy::pgbackrest::storage::PGO_REPO_CREDENTIALS_MISSING,
            crunchy::pgbackrest::storage::PGO_REPO_ADDRESS_INVALID,
            crunchy::pgbackrest::storage::PGO_BACKREST_FILES_UNREAD,
            crunchy::pgbackrest::options::PGO_BACKREST_OPTION_UNKNOWN,
            crunchy::pgbackrest::options::PGO_BACKREST_VALUE_INVALID,
            crunchy::pgbackrest::options::PGO_BACKREST_OPTION_IDLE,
            crunchy::pgbackrest::upkeep::PGO_BACKUPS_NEVER_EXPIRE,
            common::backups::PGO_SCHEDULES_COINCIDE,
            crunchy::pgbackrest::upkeep::PGO_REPO_CHANGED_IN_PLACE,
            crunchy::pgbackrest::commands::PGO_BACKREST_OPTION_FORBIDDEN,
            crunchy::pgbackrest::commands::PGO_BACKREST_COMMAND_INVALID,
        ],
    ),
    (
        "The operator's settings",
        &[
            zalando::settings::NO_OPERATOR,
            zalando::settings::NAME_LACKS_TEAM_PREFIX,
            zalando::settings::CONTAINERS_TURNED_OFF,
            zalando::settings::INSTANCES_BOUNDED,
            zalando::settings::REQUEST_ABOVE_MAXIMUM,
            zalando::settings::USER_NAMESPACE_UNUSABLE,
            zalando::settings::UPGRADE_TURNED_OFF,
            zalando::settings::UPGRADE_FORCED,
            zalando::settings::FIELD_TURNED_OFF,
            zalando::settings::OPERATOR_SETTING_UNUSABLE,
        ],
    ),
    (
        "Storage classes and claims",
        &[
            common::claims::STORAGE_CLASS_MISSING,
            common::claims::STORAGE_CLASS_NO_DEFAULT,
            common::claims::VOLUME_CANNOT_GROW,
            common::claims::VOLUME_BELOW_ITS_CLAIMS,
            common::claims::CLAIMS_LEFT_OVER,
            common::claims::CLAIM_SHARED_BY_INSTANCES,
        ],
    ),
    (
        "Objects that a manifest names",
        &[
            common::missing_objects::OBJECT_MISSING,
            common::missing_objects::KEY_MISSING,
            zalando::sources::CLONE_SOURCE_MISSING,
            zalando::sources::STANDBY_SECRETS_MISSING,
            zalando::sources::SOURCE_MISMATCH,
            crunchy::sources::PGO_DATA_SOURCE_UNUSABLE,
        ],
    ),
    (
        "What the namespace allows",
        &[
            common::quotas::QUOTA_EXCEEDED,
            common::quotas::QUOTA_NEEDS_AMOUNT,
            common::limit_ranges::LIMIT_RANGE_VIOLATED,
            common::pod_security::POD_SECURITY_VIOLATED,
        ],
    ),
    (
        "Clashes with others",
        &[
            common::clashes::NODE_PORT_TAKEN,
            common::clashes::CHILD_NAME_TAKEN,
            common::clashes::BACKUP_PATH_SHARED,
        ],
    ),
    (
        "Bindings",
        &[
            bindings::BINDING_CLUSTER_UNKNOWN,
            bindings::BINDING_USER_UNKNOWN,
            bindings::BINDING_DATABASE_UNKNOWN,
        ],
    ),
    ("House rules", HOUSE_RULES),
];

/// These are off until the config file gives them a level.
const HOUSE_RULES: &[Rule] = &[
    common::house::SINGLE_INSTANCE,
    common::house::NO_BACKUPS,
    common::house::NO_RESOURCES,
    common::house::UNPROTECTED,
    common::house::IMAGE_NOT_PINNED,
    common::house::SUPERUSER_DECLARED,
    common::house::LOAD_BALANCER_OPEN,
];

static RULES: LazyLock<RuleSet> = LazyLock::new(|| RuleSet::new(all().collect(), HOUSE_RULES));

pub fn is_house_rule(id: &str) -> bool {
    RULES.is_house_rule(id)
}

pub fn all() -> impl Iterator<Item = &'static Rule> {
    SECTIONS.iter().flat_map(|(_, rules)| *rules)
}

pub fn find(id: &str) -> Option<&'static Rule> {
    all().find(|rule| rule.id == id)
}

/// Runs every rule that applies to `subject`.
pub fn judge(subject: &Subject<'_>, policy: &Policy) -> Verdict {
    RULES.judge(subject, policy)
}
