//! A stand-in for the entry point of the Spilo image, in the Pods of an operator's cluster.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::RunningPod;
use crate::support::process::{tool, tools};

impl RunningPod {
    /// What the Spilo image's own entry point would give Patroni, with the shortest timings that
    /// Patroni allows.
    pub(super) fn spilo_configuration(
        &self,
        pod: &Value,
        environment: &BTreeMap<String, String>,
    ) -> Value {
        let variable = |name: &str| environment.get(name).map(String::as_str);
        let (api, postgres) = (
            format!("{}:8008", self.address),
            format!("{}:5432", self.address),
        );
        let binaries = match variable("PGVERSION") {
            Some(major) => tools("initdb")
                .into_iter()
                .find(|path| {
                    path.to_string_lossy()
                        .contains(&format!("postgresql-{major}."))
                })
                .unwrap_or_else(|| panic!("PostgreSQL {major} is not installed")),
            None => tool("initdb"),
        };
        let mut configuration = json!({
            "scope": variable("SCOPE"),
            "name": self.name,
            "kubernetes": {
                "namespace": pod["metadata"]["namespace"],
                "labels": {"application": "spilo"},
                "scope_label": "cluster-name",
                "role_label": "spilo-role",
                "leader_label_value": variable("KUBERNETES_LEADER_LABEL_VALUE").unwrap_or("master"),
                // Endpoints refuse loopback. Nothing dials this documentation address.
                "use_endpoints": variable("KUBERNETES_USE_CONFIGMAPS").is_none(),
                "pod_ip": self.address.replace("127.0.1.", "192.0.2."),
                "ports": [{"name": "postgresql", "port": 5432}],
            },
            "restapi": {"listen": api, "connect_address": api},
            "bootstrap": {
                "dcs": {
                    "ttl": 20,
                    "loop_wait": 1,
                    "retry_timeout": 3,
                    "postgresql": {"use_pg_rewind": true, "parameters": {"max_connections": "100"}},
                },
                "initdb": ["no-sync", {"encoding": "UTF8"}, {"locale": "C"}],
            },
            "postgresql": {
                "listen": postgres, "connect_address": postgres, "use_unix_socket": true,
                "data_dir": self.mounts["/home/postgres/pgdata"].join("data"),
                "bin_dir": binaries.parent(),
                "pgpass": self.home.join("pgpass"),
                "basebackup": [{"checkpoint": "fast"}, "no-sync"],
                "parameters": {
                    "unix_socket_directories": self.home,
                    "fsync": "off",
                    "shared_buffers": "16MB",
                },
                "pg_hba": [
                    "local all all trust",
                    "local replication all trust",
                    "host all all all scram-sha-256",
                    "host replication standby all scram-sha-256",
                ],
                "authentication": {
                    "superuser": {
                        "username": "postgres",
                        "password": variable("PGPASSWORD_SUPERUSER"),
                    },
                    "replication": {
                        "username": "standby",
                        "password": variable("PGPASSWORD_STANDBY"),
                    },
                },
            },
            "watchdog": {"mode": "off"},
        });
        if let Some(host) = variable("ETCD_HOST") {
            configuration.as_object_mut().unwrap().remove("kubernetes");
            configuration["etcd3"] = json!({"host": host});
        }
        configuration
    }
}
