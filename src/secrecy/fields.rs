//! The fields that are known to be harmless, each with the form of its values.
//!
//! A place is given by its keys from `spec` or `metadata` on. The items of a list have no key, but
//! for a variable of `env`, which stands by its name.

use std::borrow::Cow;

use super::forms::{Form, is_name, of_pgbackrest_option};
use crate::model::crunchy;
use crate::model::metadata::CONTROLLER_ANNOTATION;
use crate::postgres::parameters::{self, MAJORS, Type};
use crate::text::HIDDEN;

/// Below these the keys are the user's own, or another program's, and say nothing of the values.
const FREE_MAPS: [&str; 8] = [
    "csi",
    "flexVolume",
    "filter",
    "settings",
    "exporters",
    "detectors",
    "httpGet",
    "standby_cluster",
];

const EXTENSIONS: [&str; 7] = [
    "auto_explain.",
    "bg_mon.",
    "cron.",
    "extwlist.",
    "pg_stat_",
    "pgaudit.",
    "timescaledb.",
];

/// A field of one of the schemas, or of a Kubernetes type in them, by its name.
fn of_field(name: &str) -> Option<Form> {
    Some(match name {
        "apiVersion"
        | "kind"
        | "type"
        | "mode"
        | "name"
        | "generateName"
        | "namespace"
        | "namespaces"
        | "uid"
        | "cluster"
        | "user"
        | "users"
        | "schema"
        | "database"
        | "databases"
        | "secretNamespace"
        | "clusterNamespace"
        | "storageClass"
        | "pod_priority_class_name"
        | "topologyKey"
        | "values"
        | "matchLabelKeys"
        | "mismatchLabelKeys"
        | "containers"
        | "targetContainers"
        | "targetInstance"
        | "trigger"
        | "stanza"
        | "certificateFile"
        | "privateKeyFile"
        | "caFile"
        | "mountPath"
        | "subPath"
        | "subPathExpr"
        | "path"
        | "directory"
        | "fieldPath"
        | "resource"
        | "standby_host"
        | "host"
        | "plugin"
        | "standby_primary_slot_name"
        | "applicationId"
        | "eventType"
        | "recoveryEventType"
        | "idColumn"
        | "payloadColumn"
        | "bucket"
        | "container"
        | "region"
        | "endpoint"
        | "usersWithSecretRotation"
        | "usersWithInPlaceSecretRotation"
        | "usersIgnoringSecretRotation"
        | "secretName"
        | "caSecretName"
        | "claimName"
        | "pvcName"
        | "volumeName"
        | "clusterName"
        | "repoName"
        | "containerName"
        | "schedulerName"
        | "storageClassName"
        | "priorityClassName"
        | "podPriorityClassName"
        | "volumeSnapshotClassName"
        | "volumeAttributesClassName" => Form::Name,
        "teamId" => Form::Names,
        "image" | "dockerImage" | "reference" => Form::Image,
        "operator" | "effect" | "protocol" | "whenUnsatisfiable" | "medium" | "accessModes"
        | "volumeMode" | "level" | "connection" | "method" | "target" | "sslmode"
        | "ipFamilies" | "add" | "drop" | "synchronous_mode" => Form::Word,
        "allowedSourceRanges"
        | "maintenanceWindows"
        | "timestamp"
        | "full"
        | "logicalBackupSchedule"
        | "logicalBackupRetention"
        | "differential"
        | "incremental"
        | "retentionPeriod" => Form::Figures,
        "version"
        | "postgresVersion"
        | "postGISVersion"
        | "size"
        | "sizeLimit"
        | "storageLimit"
        | "maxGrow"
        | "cpu"
        | "memory"
        | "numberOfInstances"
        | "replicas"
        | "minAvailable"
        | "iops"
        | "throughput"
        | "ttl"
        | "loop_wait"
        | "retry_timeout"
        | "maximum_lag_on_failover"
        | "synchronous_node_count"
        | "maxDBConnections"
        | "batchSize"
        | "port"
        | "standby_port"
        | "defaultMode"
        | "weight"
        | "maxSkew"
        | "minDomains"
        | "spiloRunAsUser"
        | "spiloRunAsGroup"
        | "spiloFSGroup"
        | "runAsUser"
        | "runAsGroup"
        | "supplementalGroups"
        | "ttlSecondsAfterFinished" => Form::Amount,
        "pg_hba" | "hba" => Form::HbaLine,
        _ if ["Port", "Seconds", "Threshold"]
            .iter()
            .any(|it| name.ends_with(it)) =>
        {
            Form::Amount
        }
        _ if name.ends_with("Policy") => Form::Word,
        _ => return None,
    })
}

fn of_parameter(name: &str) -> Option<Form> {
    let name = name.to_ascii_lowercase();
    let known = MAJORS
        .rev()
        .find_map(|major| parameters::definition(&name, major));
    let is_listed = |ends: &[&str], starts: &[&str]| {
        ends.iter().any(|it| name.ends_with(it)) || starts.iter().any(|it| name.starts_with(it))
    };
    match known.map(|definition| &definition.kind) {
        Some(Type::Integer(_) | Type::Real(_)) => Some(Form::Amount),
        Some(Type::Bool | Type::Enum(_) | Type::Preset) => Some(Form::Name),
        // That leaves out the commands and primary_conninfo.
        Some(Type::Text) => is_listed(
            &[
                "_libraries",
                "_file",
                "_directory",
                "_directories",
                "_names",
                "_path",
                "_encoding",
                "timezone",
                "_config",
                "ciphers",
            ],
            &["lc_", "log_", "datestyle", "listen_addresses"],
        )
        .then_some(Form::Names),
        // An application keeps what it likes in parameters of its own, and an extension may have a
        // licence key.
        None if is_listed(&[], &EXTENSIONS) => {
            let names = [
                ".track",
                ".log",
                ".role",
                "_level",
                "_name",
                "_format",
                "extensions",
            ];
            Some(if is_listed(&names, &[]) {
                Form::Names
            } else {
                Form::Amount
            })
        }
        None => None,
    }
}

fn of_variable(name: &str) -> Option<Form> {
    match name {
        "BACKUP_SCHEDULE" => Some(Form::Figures),
        "BACKUP_NUM_TO_RETAIN" | "PGVERSION" | "PGPORT" => Some(Form::Amount),
        "TZ" | "WALG_COMPRESSION_METHOD" | "CLONE_METHOD" => Some(Form::Name),
        _ => None,
    }
}

fn of_pgbouncer_setting(name: &str) -> Option<Form> {
    let is_amount =
        name.starts_with("max_") || name.ends_with("_size") || name.ends_with("_timeout");
    match name.ends_with("mode") || name == "auth_type" {
        true => Some(Form::Word),
        false => is_amount.then_some(Form::Amount),
    }
}

fn form_at(keys: &[&str]) -> Option<Form> {
    match *keys {
        [.., "httpGet", "port" | "scheme"] => Some(Form::Figures),
        [ref above @ .., _] if above.iter().any(|key| FREE_MAPS.contains(key)) => None,
        [.., "env", name, "value"] => of_variable(name),
        [.., "parameters", name] => of_parameter(name),
        [.., "pgBouncer", "config", "global", name] => of_pgbouncer_setting(name),
        [.., "pgBouncer", "config", "databases" | "users", _] | [.., "options", _] => None,
        [.., "global", name] => of_pgbackrest_option(name),
        ["spec", "users", "name" | "databases"] => Some(Form::Name),
        ["spec", "users", _] => Some(Form::RoleFlags),
        [.., "options"] => Some(Form::Options),
        [.., "requests" | "limits", _] => Some(Form::Amount),
        [.., "labels" | "matchLabels" | "databases" | "extensions", _] => Some(Form::Name),
        [.., "initdb", option] => {
            let starts = ["locale", "icu-locale", "builtin-locale", "lc-", "wal-"];
            let others = [
                "encoding",
                "auth",
                "auth-host",
                "auth-local",
                "text-search-config",
            ];
            (starts.iter().any(|it| option.starts_with(it)) || others.contains(&option))
                .then_some(Form::Name)
        }
        [.., map, key] if map.ends_with("nnotations") => {
            let is_ours = key.starts_with("pgwarden.dev/") || key.starts_with(crunchy::GROUP);
            (is_ours || key == CONTROLLER_ANNOTATION).then_some(Form::Names)
        }
        [.., "tolerations", "key" | "value"] => Some(Form::Name),
        [.., holder, "key"] => {
            let names_a_key = ["items", "databaseInitSQL", "ldapBindPassword"].contains(&holder);
            (names_a_key || holder.ends_with("Ref") || holder.starts_with("match"))
                .then_some(Form::Name)
        }
        [.., name] => of_field(name),
        [] => None,
    }
}

/// The start of `value` that may be shown. It is all of it, or nothing, but for a line or a list of
/// options that may hold a secret further on.
pub fn harmless_part<'a>(keys: &[&str], value: &'a str) -> &'a str {
    let is_variable = value
        .strip_prefix("${")
        .and_then(|it| it.strip_suffix('}'))
        .is_some_and(is_name);
    if is_variable || matches!(value, "true" | "false" | "on" | "off") {
        return value;
    }
    &value[..form_at(keys).map_or(0, |form| form.harmless_length(value))]
}

/// `value`, with `HIDDEN` for what may not be shown.
pub fn shown<'a>(keys: &[&str], value: &'a str) -> Cow<'a, str> {
    match harmless_part(keys, value) {
        whole if whole.len() == value.len() => whole.into(),
        start => [start, HIDDEN].concat().into(),
    }
}
