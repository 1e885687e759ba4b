//! The fields of a `postgresql` spec that the reconciler acts on. The rules do not use these types,
//! since they must see, and report, a value of the wrong type.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{EnvVar, NodeAffinity, Toleration, TopologySpreadConstraint};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

type TextMap = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub team_id: String,
    pub number_of_instances: i64,
    pub postgresql: Postgres,
    pub patroni: Patroni,
    pub volume: Volume,
    /// Each user with its flags. A user may be declared with null in place of a list.
    pub users: Option<BTreeMap<String, Option<Vec<String>>>>,
    /// Each database with its owner.
    pub databases: Option<TextMap>,
    pub service: Option<ServiceSpec>,
    pub allowed_source_ranges: Option<Vec<String>>,
    pub tls: Tls,
    pub maintenance_windows: Vec<String>,
    pub standby: Option<BTreeMap<String, Value>>,

    #[serde(deserialize_with = "unless_empty")]
    pub docker_image: Option<String>,
    pub resources: Resources,
    pub env: Vec<EnvVar>,
    pub pod_annotations: TextMap,
    #[serde(deserialize_with = "unless_empty")]
    pub pod_priority_class_name: Option<String>,
    #[serde(deserialize_with = "unless_empty")]
    pub scheduler_name: Option<String>,
    pub node_affinity: Option<NodeAffinity>,
    pub tolerations: Option<Vec<Toleration>>,
    pub topology_spread_constraints: Option<Vec<TopologySpreadConstraint>>,
    pub spilo_run_as_user: Option<i64>,
    pub spilo_run_as_group: Option<i64>,
    #[serde(rename = "spiloFSGroup")]
    pub spilo_fs_group: Option<i64>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Postgres {
    pub version: String,
    /// The values go to Patroni as they are written, and it takes numbers too.
    pub parameters: BTreeMap<String, Value>,
}

impl Postgres {
    /// The major version, or 0 if `version` is not one.
    pub fn major(&self) -> u32 {
        self.version.parse().unwrap_or(0)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Patroni {
    /// The values go to Patroni as they are written.
    pub initdb: BTreeMap<String, Value>,
    pub pg_hba: Vec<String>,
    pub ttl: Option<i64>,
    pub loop_wait: Option<i64>,
    pub retry_timeout: Option<i64>,
    pub maximum_lag_on_failover: Option<i64>,
    /// The values go to Patroni as they are written.
    pub slots: Option<BTreeMap<String, Value>>,
    pub synchronous_mode: Option<bool>,
    pub synchronous_mode_strict: Option<bool>,
    pub synchronous_node_count: Option<i64>,
    pub failsafe_mode: Option<bool>,
    pub switchover: Option<Switchover>,
    #[serde(rename = "replicationTLSSecret")]
    pub replication_tls_secret: Option<SecretName>,
}

impl Patroni {
    pub fn is_synchronous(&self) -> bool {
        self.synchronous_mode == Some(true)
    }

    /// The user's own Secret with the certificate by which replicas log in.
    pub fn replication_secret(&self) -> Option<&str> {
        self.replication_tls_secret.as_ref()?.name.as_deref()
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Switchover {
    pub enabled: bool,
    #[serde(rename = "type")]
    pub kind: SwitchoverType,
    target_instance: String,
    #[serde(deserialize_with = "unless_empty")]
    pub trigger: Option<String>,
}

impl Switchover {
    /// The Pod to promote, unless the name is blank.
    pub fn target(&self) -> Option<&str> {
        Some(self.target_instance.trim()).filter(|name| !name.is_empty())
    }
}

#[derive(Clone, Debug, Default, PartialEq, strum::EnumString, strum::AsRefStr)]
pub enum SwitchoverType {
    /// A healthy primary hands over.
    #[default]
    #[strum(to_string = "Switchover", serialize = "")]
    Switchover,
    /// The target is promoted whatever the state of the primary, and recent writes may be lost.
    Failover,
    #[strum(default, transparent)]
    Unknown(String),
}

impl<'de> Deserialize<'de> for SwitchoverType {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(String::deserialize(deserializer)?.as_str().into())
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct SecretName {
    #[serde(deserialize_with = "unless_empty")]
    pub name: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Volume {
    pub size: String,
    #[serde(deserialize_with = "unless_empty")]
    pub storage_class: Option<String>,
    pub selector: Option<LabelSelector>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ServiceSpec {
    #[serde(rename = "type", deserialize_with = "unless_empty")]
    pub kind: Option<String>,
    /// With 0, Kubernetes chooses the port.
    pub node_port: i32,
    pub metadata: ServiceMetadata,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ServiceMetadata {
    pub labels: TextMap,
    pub annotations: TextMap,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Tls {
    #[serde(deserialize_with = "unless_empty")]
    pub secret_name: Option<String>,
    #[serde(deserialize_with = "unless_empty")]
    pub certificate_file: Option<String>,
    #[serde(deserialize_with = "unless_empty")]
    pub private_key_file: Option<String>,
    #[serde(deserialize_with = "unless_empty")]
    pub ca_file: Option<String>,
    #[serde(deserialize_with = "unless_empty")]
    pub ca_secret_name: Option<String>,
}

/// Admission lets any value stand under the name of a resource that it does not know.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Resources {
    pub requests: BTreeMap<String, Value>,
    pub limits: BTreeMap<String, Value>,
}

/// Reads an empty string as no value, as the operator does.
fn unless_empty<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(Option::<String>::deserialize(deserializer)?.filter(|text| !text.is_empty()))
}
