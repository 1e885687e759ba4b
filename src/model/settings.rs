//! The settings of Zalando's operator on which pgwarden's verdicts and names depend.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Where the operator has the setting, its name and default are those of the operator's Helm chart.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct OperatorSettings {
    pub super_username: String,
    pub replication_username: String,
    pub protected_role_names: Vec<String>,
    pub connection_pooler_user: String,
    pub min_instances: i64,
    pub max_instances: i64,
    pub ignore_instance_limits_annotation_key: String,
    pub docker_image: String,
    pub maintenance_windows: Vec<String>,
    pub secret_name_template: String,
    pub cluster_labels: BTreeMap<String, String>,
    pub cluster_name_label: String,
    pub pod_role_label: String,
    pub enable_database_access: bool,
    pub enable_teams_api: bool,
    pub infrastructure_roles: Vec<String>,
    pub enable_cross_namespace_secret: bool,
    pub enable_password_rotation: bool,
    pub logical_backup_job_prefix: String,
    pub enable_shm_volume: bool,
    pub storage_resize_mode: String,
    /// Empty while it is not known.
    pub major_version_upgrade_mode: String,
    pub default_cpu_limit: String,
    pub default_memory_limit: String,
    pub min_cpu_limit: String,
    pub min_memory_limit: String,
    pub connection_pooler_default_cpu_limit: String,
    pub connection_pooler_default_memory_limit: String,
    pub spilo_fsgroup: Option<i64>,
    pub wal_s3_bucket: String,
    pub wal_gs_bucket: String,
    pub wal_az_storage_account: String,
    pub pod_environment_configmap: String,
    pub pod_environment_secret: String,
    pub sidecars: Vec<String>,
    pub service_node_port_range: [u16; 2],
    pub crunchy_postgres_versions: Vec<u32>,
}

impl Default for OperatorSettings {
    fn default() -> Self {
        Self {
            super_username: "postgres".into(),
            replication_username: "standby".into(),
            protected_role_names: vec!["admin".into(), "cron_admin".into()],
            connection_pooler_user: "pooler".into(),
            min_instances: -1,
            max_instances: -1,
            ignore_instance_limits_annotation_key: String::new(),
            docker_image: String::new(),
            maintenance_windows: Vec::new(),
            secret_name_template: "{username}.{cluster}.credentials.{tprkind}.{tprgroup}".into(),
            cluster_labels: BTreeMap::from([("application".into(), "spilo".into())]),
            cluster_name_label: "cluster-name".into(),
            pod_role_label: "spilo-role".into(),
            enable_database_access: true,
            enable_teams_api: false,
            infrastructure_roles: Vec::new(),
            enable_cross_namespace_secret: false,
            enable_password_rotation: false,
            logical_backup_job_prefix: "logical-backup-".into(),
            enable_shm_volume: true,
            storage_resize_mode: "pvc".into(),
            major_version_upgrade_mode: String::new(),
            default_cpu_limit: "1".into(),
            default_memory_limit: "500Mi".into(),
            min_cpu_limit: "250m".into(),
            min_memory_limit: "250Mi".into(),
            connection_pooler_default_cpu_limit: "1".into(),
            connection_pooler_default_memory_limit: "100Mi".into(),
            spilo_fsgroup: None,
            wal_s3_bucket: String::new(),
            wal_gs_bucket: String::new(),
            wal_az_storage_account: String::new(),
            pod_environment_configmap: String::new(),
            pod_environment_secret: String::new(),
            sidecars: Vec::new(),
            service_node_port_range: [30000, 32767],
            crunchy_postgres_versions: vec![15, 16, 17, 18],
        }
    }
}

impl OperatorSettings {
    /// How many Pods the operator runs for a manifest that asks for `asked`. `limits_annotation` is
    /// the value of its annotation `ignore_instance_limits_annotation_key`.
    pub fn instances(&self, asked: i64, is_standby: bool, limits_annotation: Option<&str>) -> i64 {
        if (is_standby && asked == 1) || limits_annotation == Some("true") {
            return asked;
        }
        let capped = if self.max_instances >= 0 {
            asked.min(self.max_instances)
        } else {
            asked
        };
        capped.max(self.min_instances).max(0)
    }

    /// Names that the operator skips in `spec.users`.
    pub fn reserved_users(&self) -> impl Iterator<Item = &str> {
        [&self.super_username, &self.replication_username]
            .into_iter()
            .chain(&self.protected_role_names)
            .map(String::as_str)
    }

    pub fn is_reserved_user(&self, name: &str) -> bool {
        self.reserved_users().any(|reserved| reserved == name)
    }

    /// Selects what the operator and Patroni make, for all clusters.
    pub fn cluster_selector(&self) -> String {
        let labels = self
            .cluster_labels
            .iter()
            .map(|(key, value)| format!("{key}={value},"));
        labels.chain([self.cluster_name_label.clone()]).collect()
    }

    /// The labels on everything that belongs to one cluster.
    pub fn labels_of(&self, cluster: &str) -> BTreeMap<String, String> {
        let mut labels = self.cluster_labels.clone();
        labels.insert(self.cluster_name_label.clone(), cluster.to_owned());
        labels
    }

    pub fn selector_of(&self, cluster: &str) -> String {
        format!("{}={cluster}", self.cluster_selector())
    }

    pub fn secret_name(&self, user: &str, cluster: &str) -> String {
        self.secret_name_template
            .replace("{tprkind}", crate::model::resource::KIND)
            .replace("{tprgroup}", crate::model::resource::GROUP)
            .replace("{cluster}", cluster)
            .replace("{username}", &user.replace('_', "-"))
    }
}
