//! The settings of Zalando's operator on which pgwarden's verdicts and names depend.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// Some of the settings, by name.
pub type Values = Map<String, Value>;

/// Where the operator has the setting, its name and default are those of the operator's Helm chart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct OperatorSettings {
    pub super_username: String,
    pub replication_username: String,
    pub protected_role_names: Vec<String>,
    pub connection_pooler_user: String,
    pub min_instances: i64,
    pub max_instances: i64,
    pub ignore_instance_limits_annotation_key: String,
    pub ignore_resources_limits_annotation_key: String,
    pub docker_image: String,
    pub enable_lazy_spilo_upgrade: bool,
    pub enable_maintenance_windows: bool,
    pub maintenance_windows: Vec<String>,
    pub resync_period: String,
    pub enable_team_id_clustername_prefix: bool,
    pub secret_name_template: String,
    pub cluster_labels: BTreeMap<String, String>,
    pub cluster_name_label: String,
    pub pod_role_label: String,
    pub inherited_labels: Vec<String>,
    pub inherited_annotations: Vec<String>,
    pub enable_database_access: bool,
    pub enable_teams_api: bool,
    pub infrastructure_roles: Vec<String>,
    pub infrastructure_roles_secret_name: String,
    pub enable_cross_namespace_secret: bool,
    pub enable_password_rotation: bool,
    pub logical_backup_job_prefix: String,
    pub logical_backup_cronjob_environment_secret: String,
    pub enable_shm_volume: bool,
    pub enable_sidecars: bool,
    pub enable_init_containers: bool,
    pub storage_resize_mode: String,
    pub enable_persistent_volume_claim_deletion: bool,
    pub persistent_volume_claim_retention_policy: BTreeMap<String, String>,
    /// Empty while it is not known.
    pub major_version_upgrade_mode: String,
    pub major_version_upgrade_team_allow_list: Vec<String>,
    pub minimal_major_version: String,
    pub default_cpu_request: String,
    pub default_memory_request: String,
    pub default_cpu_limit: String,
    pub default_memory_limit: String,
    pub min_cpu_limit: String,
    pub min_memory_limit: String,
    pub max_cpu_request: String,
    pub max_memory_request: String,
    pub set_memory_request_to_limit: bool,
    pub connection_pooler_number_of_instances: i64,
    pub connection_pooler_default_cpu_request: String,
    pub connection_pooler_default_memory_request: String,
    pub connection_pooler_default_cpu_limit: String,
    pub connection_pooler_default_memory_limit: String,
    pub spilo_fsgroup: Option<i64>,
    pub spilo_runasuser: Option<i64>,
    pub spilo_runasgroup: Option<i64>,
    pub spilo_privileged: bool,
    pub additional_pod_capabilities: Vec<String>,
    pub pod_priority_class_name: String,
    pub enable_master_load_balancer: bool,
    pub enable_replica_load_balancer: bool,
    pub enable_master_pooler_load_balancer: bool,
    pub enable_replica_pooler_load_balancer: bool,
    pub enable_master_node_port: bool,
    pub enable_replica_node_port: bool,
    pub enable_master_pooler_node_port: bool,
    pub enable_replica_pooler_node_port: bool,
    pub custom_service_annotations: BTreeMap<String, String>,
    pub wal_s3_bucket: String,
    pub wal_gs_bucket: String,
    pub wal_az_storage_account: String,
    pub pod_environment_configmap: String,
    pub pod_environment_secret: String,
    pub additional_secret_mount: String,
    pub sidecars: Vec<String>,
    pub service_node_port_range: [u16; 2],
    pub crunchy_postgres_versions: Vec<u32>,
    /// Whether these come from an operator's own configuration, and are not assumed.
    #[serde(skip)]
    pub are_read: bool,
    /// Whether operators were found, and none of them takes the cluster.
    #[serde(skip)]
    pub have_no_operator: bool,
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
            ignore_resources_limits_annotation_key: String::new(),
            docker_image: String::new(),
            enable_lazy_spilo_upgrade: false,
            enable_maintenance_windows: true,
            maintenance_windows: Vec::new(),
            resync_period: "30m".into(),
            enable_team_id_clustername_prefix: false,
            secret_name_template: "{username}.{cluster}.credentials.{tprkind}.{tprgroup}".into(),
            cluster_labels: BTreeMap::from([("application".into(), "spilo".into())]),
            cluster_name_label: "cluster-name".into(),
            pod_role_label: "spilo-role".into(),
            inherited_labels: Vec::new(),
            inherited_annotations: Vec::new(),
            enable_database_access: true,
            enable_teams_api: false,
            infrastructure_roles: Vec::new(),
            infrastructure_roles_secret_name: String::new(),
            enable_cross_namespace_secret: false,
            enable_password_rotation: false,
            logical_backup_job_prefix: "logical-backup-".into(),
            logical_backup_cronjob_environment_secret: String::new(),
            enable_shm_volume: true,
            enable_sidecars: true,
            enable_init_containers: true,
            storage_resize_mode: "pvc".into(),
            enable_persistent_volume_claim_deletion: true,
            persistent_volume_claim_retention_policy: ["when_deleted", "when_scaled"]
                .map(|when| (when.into(), "retain".into()))
                .into(),
            major_version_upgrade_mode: String::new(),
            major_version_upgrade_team_allow_list: Vec::new(),
            minimal_major_version: "14".into(),
            default_cpu_request: "100m".into(),
            default_memory_request: "100Mi".into(),
            default_cpu_limit: "1".into(),
            default_memory_limit: "500Mi".into(),
            min_cpu_limit: "250m".into(),
            min_memory_limit: "250Mi".into(),
            max_cpu_request: String::new(),
            max_memory_request: String::new(),
            set_memory_request_to_limit: false,
            connection_pooler_number_of_instances: 2,
            connection_pooler_default_cpu_request: "500m".into(),
            connection_pooler_default_memory_request: "100Mi".into(),
            connection_pooler_default_cpu_limit: "1".into(),
            connection_pooler_default_memory_limit: "100Mi".into(),
            spilo_fsgroup: None,
            spilo_runasuser: None,
            spilo_runasgroup: None,
            spilo_privileged: false,
            additional_pod_capabilities: Vec::new(),
            pod_priority_class_name: String::new(),
            enable_master_load_balancer: false,
            enable_replica_load_balancer: false,
            enable_master_pooler_load_balancer: false,
            enable_replica_pooler_load_balancer: false,
            enable_master_node_port: false,
            enable_replica_node_port: false,
            enable_master_pooler_node_port: false,
            enable_replica_pooler_node_port: false,
            custom_service_annotations: BTreeMap::new(),
            wal_s3_bucket: String::new(),
            wal_gs_bucket: String::new(),
            wal_az_storage_account: String::new(),
            pod_environment_configmap: String::new(),
            pod_environment_secret: String::new(),
            additional_secret_mount: String::new(),
            sidecars: Vec::new(),
            service_node_port_range: [30000, 32767],
            crunchy_postgres_versions: vec![15, 16, 17, 18],
            are_read: false,
            have_no_operator: false,
        }
    }
}

impl OperatorSettings {
    pub fn values(&self) -> Values {
        match json!(self) {
            Value::Object(values) => values,
            _ => Values::new(),
        }
    }

    /// These settings with `values` in place of their own. A value of the wrong type is left out.
    pub fn with(&self, values: &Values) -> Self {
        let mut all = self.values();
        let fitting = values
            .iter()
            .filter(|(key, value)| Self::deserialize(json!({*key: value})).is_ok());
        all.extend(fitting.map(|(key, value)| (key.clone(), value.clone())));
        Self {
            are_read: self.are_read,
            have_no_operator: self.have_no_operator,
            ..Self::deserialize(Value::Object(all)).unwrap_or_else(|_| self.clone())
        }
    }

    /// Settings that excuse every mistake which a setting can excuse.
    pub fn most_lenient() -> Self {
        Self {
            min_instances: i32::MAX.into(),
            docker_image: "custom".into(),
            secret_name_template: "{cluster}-{username}".into(),
            enable_database_access: false,
            enable_teams_api: true,
            storage_resize_mode: "off".into(),
            major_version_upgrade_mode: "off".into(),
            pod_environment_secret: "unseen".into(),
            ..Self::default()
        }
    }

    /// Whether Kubernetes deletes the claims of the instances that are scaled away.
    pub fn deletes_claims_when_scaled(&self) -> bool {
        self.deletes_claims("when_scaled")
    }

    /// Whether the claims go when their cluster does, by the operator's hand or with the
    /// StatefulSet.
    pub fn deletes_claims_with_cluster(&self) -> bool {
        self.enable_persistent_volume_claim_deletion || self.deletes_claims("when_deleted")
    }

    fn deletes_claims(&self, when: &str) -> bool {
        let policy = self.persistent_volume_claim_retention_policy.get(when);
        policy.is_some_and(|policy| policy == "delete")
    }

    /// Whether the operator upgrades this team's clusters when their version is raised.
    pub fn upgrades(&self, team: &str) -> bool {
        self.major_version_upgrade_mode != "off"
            || self
                .major_version_upgrade_team_allow_list
                .iter()
                .any(|it| it == team)
    }

    /// The maintenance windows of a cluster whose manifest has `own`.
    pub fn windows<'a>(&'a self, own: &'a [String]) -> &'a [String] {
        match own {
            _ if !self.enable_maintenance_windows => &[],
            [] => &self.maintenance_windows,
            own => own,
        }
    }

    /// Whether both find the same Pods, and read the same roles from them.
    pub fn has_same_labels(&self, other: &Self) -> bool {
        self.cluster_labels == other.cluster_labels
            && self.cluster_name_label == other.cluster_name_label
            && self.pod_role_label == other.pod_role_label
    }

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
        let mut name = String::with_capacity(self.secret_name_template.len() + 64);
        let mut parts = self.secret_name_template.split('{');
        name.extend(parts.next());
        for part in parts {
            if let Some(rest) = part.strip_prefix("username}") {
                name.extend([&user.replace('_', "-"), rest]);
            } else if let Some(rest) = part.strip_prefix("cluster}") {
                name.extend([cluster, rest]);
            } else if let Some(rest) = part.strip_prefix("tprkind}") {
                name.extend([super::resource::KIND, rest]);
            } else if let Some(rest) = part.strip_prefix("tprgroup}") {
                name.extend([super::resource::GROUP, rest]);
            } else {
                name.extend(["{", part]);
            }
        }
        name
    }
}
