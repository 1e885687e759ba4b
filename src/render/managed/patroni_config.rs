//! Patroni's configuration for a managed cluster: the file that all members share, and the dynamic
//! configuration. Both are written as JSON, so users' text cannot change their structure.

use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::{Map, Value, json};

use super::metadata::metadata;
use super::services::LEADER_ROLE;
use crate::model::cluster::Cluster;
use crate::model::managed::{ADMINISTRATOR, PATRONI_PORT, POSTGRES_PORT, is_owned_parameter};
use crate::model::names;
use crate::model::settings::OperatorSettings;
use crate::model::spec::{Patroni, Spec};
use crate::model::spilo::DATA_MOUNT;
use crate::postgres::initdb::SWITCHES;

pub const RUN_MOUNT: &str = "/var/run/postgresql";
pub const CONFIG_MOUNT: &str = "/etc/pgwarden/patroni";
/// Holds the folders `server`, `replication`, `rest` and `trust`.
pub const TLS_MOUNTS: &str = "/etc/pgwarden/tls";
pub const FILE_NAME: &str = "patroni.yml";

/// Patroni's own settings in the manifest, with null for each one that is not set.
fn patroni_settings(patroni: &Patroni) -> [(&'static str, Value); 9] {
    // As for the operator, a zero means the default.
    let number = |value: Option<i64>| json!(value.filter(|number| *number != 0));
    [
        ("ttl", number(patroni.ttl)),
        ("loop_wait", number(patroni.loop_wait)),
        ("retry_timeout", number(patroni.retry_timeout)),
        (
            "maximum_lag_on_failover",
            number(patroni.maximum_lag_on_failover),
        ),
        (
            "synchronous_node_count",
            number(patroni.synchronous_node_count),
        ),
        ("slots", json!(patroni.slots)),
        ("synchronous_mode", json!(patroni.synchronous_mode)),
        (
            "synchronous_mode_strict",
            json!(patroni.synchronous_mode_strict),
        ),
        ("failsafe_mode", json!(patroni.failsafe_mode)),
    ]
}

/// pgwarden's lines come first, so no line of the user's can lock Patroni or pgwarden out.
fn pg_hba(patroni: &Patroni, settings: &OperatorSettings) -> Vec<String> {
    let standby = &settings.replication_username;
    let mut lines = vec![
        "local all all trust".to_owned(),
        "local replication all trust".to_owned(),
        format!("hostssl replication,postgres \"{standby}\" all cert"),
        format!("hostssl postgres {ADMINISTRATOR} all cert"),
        format!("host replication,all \"{standby}\",{ADMINISTRATOR} all reject"),
    ];
    lines.extend_from_slice(&patroni.pg_hba);
    if patroni.pg_hba.is_empty() {
        lines.push("hostssl all all all scram-sha-256".to_owned());
    }
    lines
}

/// The dynamic configuration. Of the `current` one it keeps only what a manifest cannot set, such
/// as `pause`.
pub fn dynamic(
    spec: &Spec,
    settings: &OperatorSettings,
    current: &Map<String, Value>,
) -> Map<String, Value> {
    let mut config = current.clone();
    for (key, value) in patroni_settings(&spec.patroni) {
        match value {
            Value::Null => config.remove(key),
            value => config.insert(key.to_owned(), value),
        };
    }
    let mut parameters = spec.postgresql.parameters.clone();
    parameters
        .retain(|name, value| !is_owned_parameter(&name.to_ascii_lowercase()) && !value.is_null());
    let postgresql = json!({
        "use_pg_rewind": true,
        "parameters": parameters,
        "pg_hba": pg_hba(&spec.patroni, settings),
    });
    config.insert("postgresql".to_owned(), postgresql);
    config
}

/// The user's options, and each default that they neither set nor contradict.
fn initdb(patroni: &Patroni) -> Value {
    let options = &patroni.initdb;
    let written = options
        .iter()
        .map(|(key, value)| match SWITCHES.contains(&key.as_str()) {
            true => json!(key),
            false => json!({key: value}),
        });
    // initdb takes the start of an option's name for the whole.
    let given = |name: &str| {
        let (_, value) = options.iter().find(|(key, _)| name.starts_with(*key))?;
        Some(
            value
                .as_str()
                .unwrap_or_default()
                .replace(['-', '_'], "")
                .to_ascii_lowercase(),
        )
    };
    let is_utf8 = match given("encoding") {
        Some(encoding) => matches!(&*encoding, "utf8" | "unicode"),
        None => ["locale", "lc-ctype", "lc-collate"]
            .into_iter()
            .filter_map(given)
            .all(|locale| matches!(&*locale, "c" | "posix") || locale.contains("utf8")),
    };
    let has_locale = given("locale").or(given("no-locale")).is_some();
    let defaults = [
        given("data-checksums")
            .is_none()
            .then(|| json!("data-checksums")),
        (is_utf8 && given("encoding").is_none()).then(|| json!({"encoding": "UTF8"})),
        // C goes with every encoding.
        (!has_locale).then(|| json!({"locale": if is_utf8 { "C.UTF-8" } else { "C" }})),
    ];
    defaults.into_iter().flatten().chain(written).collect()
}

/// The folder of PostgreSQL's programs in the image.
pub fn binaries(spec: &Spec) -> String {
    format!("/usr/lib/postgresql/{}/bin", spec.postgresql.major())
}

/// The file that all members share. What differs from Pod to Pod is in their environment.
fn file(cluster: &Cluster, settings: &OperatorSettings) -> Value {
    let binaries = binaries(&cluster.spec);
    // This role logs in by certificate, so pgwarden gets in even after every Secret was made anew.
    let make_administrator =
        format!("{binaries}/psql -X -c 'CREATE ROLE {ADMINISTRATOR} SUPERUSER LOGIN' -d");
    let replication = json!({
        "username": settings.replication_username,
        "sslmode": "verify-ca",
        "sslcert": format!("{TLS_MOUNTS}/replication/tls.crt"),
        "sslkey": format!("{TLS_MOUNTS}/replication/tls.key"),
        "sslrootcert": format!("{TLS_MOUNTS}/trust/servers.crt"),
    });
    json!({
        "scope": cluster.key.name,
        "kubernetes": {
            "namespace": cluster.key.namespace,
            "labels": settings.cluster_labels,
            "scope_label": settings.cluster_name_label,
            "role_label": settings.pod_role_label,
            "leader_label_value": LEADER_ROLE,
        },
        "restapi": {"listen": format!("*:{PATRONI_PORT}")},
        "watchdog": {"mode": "off"},
        "bootstrap": {
            "dcs": dynamic(&cluster.spec, settings, &Map::new()),
            "initdb": initdb(&cluster.spec.patroni),
            "post_bootstrap": make_administrator,
        },
        "postgresql": {
            "listen": format!("*:{POSTGRES_PORT}"),
            "bin_dir": binaries,
            "data_dir": format!("{DATA_MOUNT}/pgroot/data"),
            "pgpass": format!("{RUN_MOUNT}/pgpass"),
            "use_unix_socket": true,
            "use_unix_socket_repl": true,
            "basebackup": [{"checkpoint": "fast"}],
            "authentication": {
                "superuser": {"username": settings.super_username},
                "replication": replication,
                "rewind": replication,
            },
            "parameters": {
                "unix_socket_directories": RUN_MOUNT,
                "ssl": "on",
                "ssl_cert_file": format!("{TLS_MOUNTS}/server/tls.crt"),
                "ssl_key_file": format!("{TLS_MOUNTS}/server/tls.key"),
                "ssl_ca_file": format!("{TLS_MOUNTS}/trust/clients.crt"),
            },
        },
    })
}

/// The ConfigMap from which the Pods mount the file.
pub fn config_map(cluster: &Cluster, settings: &OperatorSettings) -> ConfigMap {
    ConfigMap {
        metadata: metadata(names::patroni(&cluster.key.name), cluster, settings),
        data: Some(
            [(
                FILE_NAME.to_owned(),
                format!("{:#}", file(cluster, settings)),
            )]
            .into(),
        ),
        ..ConfigMap::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{example_cluster, yaml};

    #[test]
    fn an_initdb_option_displaces_only_the_defaults_that_it_contradicts() {
        for (given, expected) in [
            ("", "{encoding: UTF8}, {locale: C.UTF-8}"),
            (
                "wal-segsize: '64'",
                "{encoding: UTF8}, {locale: C.UTF-8}, {wal-segsize: '64'}",
            ),
            ("data-checksums: 'true'", ""),
            ("locale: C", "{encoding: UTF8}, {locale: C}"),
            ("no-locale: 'true'", "{encoding: UTF8}, no-locale"),
            ("locale: de_DE.ISO-8859-1", "{locale: de_DE.ISO-8859-1}"),
            ("lc-ctype: de_DE", "{locale: C}, {lc-ctype: de_DE}"),
            ("enc: LATIN1", "{locale: C}, {enc: LATIN1}"),
            ("encoding: utf-8", "{locale: C.UTF-8}, {encoding: utf-8}"),
            (
                "locale-provider: icu",
                "{encoding: UTF8}, {locale: C.UTF-8}, {locale-provider: icu}",
            ),
        ] {
            let cluster = example_cluster(&format!("patroni: {{initdb: {{{given}}}}}"));
            let expected = match expected {
                "" => yaml("[{encoding: UTF8}, {locale: C.UTF-8}, data-checksums]"),
                rest => yaml(&format!("[data-checksums, {rest}]")),
            };
            assert_eq!(initdb(&cluster.spec.patroni), expected);
        }
    }

    #[test]
    fn a_removed_setting_goes_a_pause_stays_and_our_lines_come_first() {
        let cluster = example_cluster(
            "patroni: {ttl: 0, loop_wait: 2, pg_hba: [local all all reject]},
             postgresql: {parameters: {work_mem: 8MB, SSL: 'off'}}",
        );
        let current = yaml("{pause: true, ttl: 60, postgresql: {parameters: {jit: 'off'}}}");
        let mut config = Value::from(dynamic(
            &cluster.spec,
            &OperatorSettings::default(),
            current.as_object().unwrap(),
        ));
        let lines = config["postgresql"]["pg_hba"].take();
        assert_eq!(
            [&lines[0], &lines[5]],
            ["local all all trust", "local all all reject"]
        );
        let postgresql = "{use_pg_rewind: true, parameters: {work_mem: 8MB}, pg_hba: null}";
        assert_eq!(
            config,
            yaml(&format!(
                "{{pause: true, loop_wait: 2, postgresql: {postgresql}}}"
            ))
        );
    }
}
