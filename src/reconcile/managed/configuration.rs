//! Patroni's configuration for a managed cluster. It is JSON, so users' text cannot change its structure. No I/O.

use serde_json::{Value, json};

use crate::model::managed::{ADMINISTRATOR, is_owned_parameter};
use crate::model::settings::OperatorSettings;
use crate::postgres::initdb::SWITCHES;
use crate::reconcile::cluster::Cluster;

pub const DATA_MOUNT: &str = "/home/postgres/pgdata";
pub const RUN_MOUNT: &str = "/var/run/postgresql";
pub const CONFIG_MOUNT: &str = "/etc/pgwarden/patroni";
pub const TLS_MOUNTS: &str = "/etc/pgwarden/tls";
pub const LEADER_ROLE: &str = "master";

const SETTINGS: [&str; 9] = [
    "ttl",
    "loop_wait",
    "retry_timeout",
    "maximum_lag_on_failover",
    "slots",
    "synchronous_mode",
    "synchronous_mode_strict",
    "synchronous_node_count",
    "failsafe_mode",
];

pub fn major(cluster: &Cluster) -> u32 {
    cluster.spec["postgresql"]["version"]
        .as_str()
        .and_then(|version| version.parse().ok())
        .unwrap_or(0)
}

/// Ours come first, so no line of the user's can lock Patroni or pgwarden out.
fn pg_hba(cluster: &Cluster, settings: &OperatorSettings) -> Vec<String> {
    let standby = &settings.replication_username;
    let mut lines = vec![
        "local all all trust".to_owned(),
        "local replication all trust".to_owned(),
        format!("hostssl replication,postgres \"{standby}\" all cert"),
        format!("hostssl postgres {ADMINISTRATOR} all cert"),
        format!("host replication,all \"{standby}\",{ADMINISTRATOR} all reject"),
    ];
    let theirs: Vec<&str> = cluster.spec["patroni"]["pg_hba"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .collect();
    lines.extend(
        if theirs.is_empty() {
            vec!["hostssl all all all scram-sha-256"]
        } else {
            theirs
        }
        .into_iter()
        .map(str::to_owned),
    );
    lines
}

/// The dynamic configuration. Of what is `current`, only what is none of the manifest's business stays, such as `pause`.
pub fn dynamic(cluster: &Cluster, settings: &OperatorSettings, current: &Value) -> Value {
    let mut config = current.as_object().cloned().unwrap_or_default();
    config.retain(|key, _| !SETTINGS.contains(&key.as_str()));
    // As for the operator, a zero means the default.
    let given = SETTINGS
        .iter()
        .map(|key| (key, &cluster.spec["patroni"][key]))
        .filter(|(_, value)| !value.is_null() && **value != 0);
    config.extend(given.map(|(key, value)| ((*key).to_owned(), value.clone())));
    let mut parameters = cluster.spec["postgresql"]["parameters"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    parameters
        .retain(|name, value| !is_owned_parameter(&name.to_ascii_lowercase()) && !value.is_null());
    config.insert(
        "postgresql".to_owned(),
        json!({"use_pg_rewind": true, "parameters": parameters, "pg_hba": pg_hba(cluster, settings)}),
    );
    config.into()
}

fn initdb(cluster: &Cluster) -> Vec<Value> {
    let mut options = cluster.spec["patroni"]["initdb"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    if options.is_empty() {
        options.extend(
            [
                ("encoding", "UTF8"),
                ("locale", "C.UTF-8"),
                ("data-checksums", "true"),
            ]
            .map(|(key, value)| (key.to_owned(), value.into())),
        );
    }
    options
        .into_iter()
        .map(|(key, value)| {
            if SWITCHES.contains(&&*key) {
                key.into()
            } else {
                json!({key: value})
            }
        })
        .collect()
}

/// The file that all members share. What differs from Pod to Pod is in their environment.
pub fn file(cluster: &Cluster, settings: &OperatorSettings) -> Value {
    let binaries = format!("/usr/lib/postgresql/{}/bin", major(cluster));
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
        "restapi": {"listen": "*:8008"},
        "watchdog": {"mode": "off"},
        "bootstrap": {
            "dcs": dynamic(cluster, settings, &Value::Null),
            "initdb": initdb(cluster),
            // This role logs in by certificate, so pgwarden gets in even after every Secret has been made anew.
            "post_bootstrap": format!("{binaries}/psql -X -c 'CREATE ROLE {ADMINISTRATOR} SUPERUSER LOGIN' -d"),
        },
        "postgresql": {
            "listen": "*:5432",
            "bin_dir": binaries,
            "data_dir": format!("{DATA_MOUNT}/pgroot/data"),
            "pgpass": format!("{RUN_MOUNT}/pgpass"),
            "use_unix_socket": true,
            "use_unix_socket_repl": true,
            "basebackup": [{"checkpoint": "fast"}],
            "authentication": {"superuser": {"username": settings.super_username}, "replication": replication, "rewind": replication},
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::yaml;

    #[test]
    fn a_removed_setting_goes_a_pause_stays_and_our_lines_come_first() {
        let cluster = Cluster::example(
            "patroni: {ttl: 0, loop_wait: 2, pg_hba: [local all all reject]}, postgresql: {parameters: {work_mem: 8MB, SSL: 'off'}}",
        );
        let mut config = dynamic(
            &cluster,
            &OperatorSettings::default(),
            &yaml("{pause: true, ttl: 60, postgresql: {parameters: {jit: 'off'}}}"),
        );
        let lines = config["postgresql"]["pg_hba"].take();
        assert_eq!(
            [&lines[0], &lines[5]],
            ["local all all trust", "local all all reject"]
        );
        assert_eq!(
            config,
            yaml(
                "{pause: true, loop_wait: 2, postgresql: {use_pg_rewind: true, parameters: {work_mem: 8MB}, pg_hba: null}}"
            )
        );
    }
}
