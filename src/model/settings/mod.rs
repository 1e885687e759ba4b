//! The settings of Zalando's operator on which pgwarden's verdicts and names depend.

mod keys;

use std::collections::BTreeMap;

pub use keys::{Installation, OperatorSettings, Pairs};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::key::Key;
use super::release::Release;
use crate::text::HIDDEN;

/// Some of the settings, by name.
pub type Values = Map<String, Value>;

/// Of these pgwarden keeps only whether they are set.
pub const CREDENTIALS: [&str; 4] = [
    "logical_backup_s3_access_key_id",
    "logical_backup_s3_secret_access_key",
    "logical_backup_azure_storage_account_key",
    "scalyr_api_key",
];

/// Stands for a credential that is not the one for which `HIDDEN` stands.
pub const OTHER_CREDENTIAL: &str = "(hidden, and another)";

/// `value` as it may be kept under `key`.
pub fn without_credential(key: &str, value: Value) -> Value {
    match CREDENTIALS.contains(&key) && value != "" && value != OTHER_CREDENTIAL {
        true => HIDDEN.into(),
        false => value,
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
        all.extend(
            fitting.map(|(key, value)| (key.clone(), without_credential(key, value.clone()))),
        );
        Self {
            are_read: self.are_read,
            have_no_operator: self.have_no_operator,
            installation: self.installation.clone(),
            ..Self::deserialize(Value::Object(all)).unwrap_or_else(|_| self.clone())
        }
    }

    /// The operator's release, or else the newest.
    pub fn release(&self) -> Release {
        self.installation.release.unwrap_or(Release::NEWEST)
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

    /// The `pod_environment_configmap`. If it is not there, the operator looks for its name in the
    /// cluster's namespace.
    pub fn pod_environment(&self) -> Option<Key> {
        let named = &*self.pod_environment_configmap;
        let (namespace, name) = named
            .split_once('/')
            .unwrap_or((&self.installation.namespace, named));
        (!name.is_empty()).then(|| Key {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        })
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

    /// `when` is `when_scaled` or `when_deleted`.
    pub fn deletes_claims(&self, when: &str) -> bool {
        let policy = self.persistent_volume_claim_retention_policy.get(when);
        policy.is_some_and(|policy| policy == "delete")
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
