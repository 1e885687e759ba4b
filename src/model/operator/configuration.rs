//! Reads the operator's settings from its `OperatorConfiguration` or its ConfigMap.

use serde_json::Value;

use super::release::Release;
use crate::model::settings::{OperatorSettings, Values};
use crate::syntax::names::{is_label_key, is_label_value};

/// The sections of an `OperatorConfiguration` in which the settings that matter here stand.
const SECTIONS: [&str; 10] = [
    "users",
    "major_version_upgrade",
    "kubernetes",
    "postgres_pod_resources",
    "load_balancer",
    "aws_or_gcp",
    "logical_backup",
    "debug",
    "teams_api",
    "connection_pooler",
];

/// The other settings are pgwarden's own, and the operator has no such keys.
pub fn is_the_operators(key: &str) -> bool {
    !matches!(
        key,
        "infrastructure_roles" | "service_node_port_range" | "crunchy_postgres_versions"
    )
}

#[derive(Clone, Copy, Debug, PartialEq, strum::AsRefStr)]
pub enum ConfigurationKind {
    OperatorConfiguration,
    ConfigMap,
}

impl ConfigurationKind {
    /// The field of the object that holds the settings.
    pub fn field(self) -> &'static str {
        match self {
            Self::OperatorConfiguration => "configuration",
            Self::ConfigMap => "data",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Configuration {
    kind: ConfigurationKind,
    /// The keys of all sections, and the sections themselves.
    written: Values,
}

impl Configuration {
    pub fn read(kind: ConfigurationKind, object: &Value) -> Self {
        let top = &object[kind.field()];
        let sections = SECTIONS.iter().map(|section| &top[section]);
        let maps = [top]
            .into_iter()
            .chain(sections)
            .filter_map(Value::as_object);
        let mut written: Values = maps.flat_map(Clone::clone).collect();
        written.retain(|_, value| !value.is_null());
        Self { kind, written }
    }

    /// How many of its keys are settings that pgwarden knows.
    pub fn known_keys(&self) -> usize {
        let settings = OperatorSettings::default().values();
        let is_known = |key: &&String| settings.contains_key(*key) || *key == "watched_namespace";
        self.written.keys().filter(is_known).count()
    }

    pub fn watched_namespace(&self) -> Option<&str> {
        let written = self.written.get("watched_namespace")?.as_str();
        written.filter(|namespace| !namespace.is_empty())
    }

    /// Whether the operator writes its own CRD at every start.
    pub fn registers_crd(&self) -> bool {
        let written = self.written.get("enable_crd_registration");
        written.and_then(|value| self.typed(value, &Value::Bool(true))) != Some(Value::Bool(false))
    }

    pub(super) fn settings(&self, release: Option<Release>) -> OperatorSettings {
        let defaults = self.defaults(release);
        let release = release.unwrap_or(Release::NEWEST);
        let read = |(key, default): (String, Value)| {
            let is_read = release.knows(&key) && is_the_operators(&key);
            let value = self.typed(self.written.get(&key).filter(|_| is_read)?, &default)?;
            Some((key, value))
        };
        let mut settings = defaults.with(&defaults.values().into_iter().filter_map(read).collect());
        settings.sidecars = self.sidecars();
        let more_roles = self.written.get("infrastructure_roles_secrets");
        if more_roles.is_some_and(|secrets| !is_empty(secrets)) {
            settings.infrastructure_roles_secret_name = "infrastructure_roles_secrets".into();
        }
        // The operator could not work with such labels, and they must not break pgwarden's watches.
        if !has_usable_labels(&settings) {
            settings.cluster_labels = defaults.cluster_labels;
            settings.cluster_name_label = defaults.cluster_name_label;
            settings.pod_role_label = defaults.pod_role_label;
        }
        settings
    }

    fn defaults(&self, release: Option<Release>) -> OperatorSettings {
        let assumed = release.unwrap_or(Release::NEWEST);
        let mut defaults = assumed.defaults();
        if release.is_none() {
            defaults.docker_image.clear();
        }
        if self.kind == ConfigurationKind::OperatorConfiguration {
            // Before 2.0 these are true only by the CRD's schema, which fills in no section that is
            // left out.
            let is_early = assumed < Release(2, 0);
            let by_schema = |section| is_early && self.written.contains_key(section);
            defaults.enable_teams_api = by_schema("teams_api");
            defaults.enable_master_load_balancer = by_schema("load_balancer");
            defaults.enable_database_access = by_schema("debug") || !is_early;
        }
        defaults
    }

    /// `written` in the type of `default`, or `None` if the default holds.
    fn typed(&self, written: &Value, default: &Value) -> Option<Value> {
        match (self.kind, written) {
            (ConfigurationKind::ConfigMap, Value::String(text)) => from_text(text, default),
            (ConfigurationKind::OperatorConfiguration, written) if is_empty(written) => None,
            // YAML reads a bare `off` as false.
            (_, Value::Bool(false)) if default.is_string() => Some("off".into()),
            (_, Value::Number(number)) if default.is_string() => Some(number.to_string().into()),
            _ => Some(written.clone()),
        }
    }

    fn sidecars(&self) -> Vec<String> {
        let written = |key| self.written.get(key);
        let containers = written("sidecars").and_then(Value::as_array);
        let names = containers.into_iter().flatten();
        let names = names.filter_map(|container| Some(container["name"].as_str()?.to_owned()));
        let images = written("sidecar_docker_images")
            .and_then(|images| self.typed(images, &Values::new().into()));
        let images = images.iter().filter_map(Value::as_object);
        names
            .chain(images.flat_map(|images| images.keys().cloned()))
            .collect()
    }
}

fn is_empty(value: &Value) -> bool {
    *value == "" || *value == Value::Array(Vec::new()) || *value == Value::Object(Values::new())
}

/// In a ConfigMap every value is text, and empty text stands for the zero of its type.
fn from_text(text: &str, default: &Value) -> Option<Value> {
    let items = text.split(',').filter(|_| !text.is_empty());
    Some(match default {
        Value::String(_) => text.into(),
        Value::Bool(_) => matches!(text, "1" | "t" | "T" | "true" | "True" | "TRUE").into(),
        Value::Number(_) if text.is_empty() => 0.into(),
        Value::Number(_) | Value::Null => text.parse::<i64>().ok()?.into(),
        Value::Array(_) => items.collect(),
        Value::Object(_) => {
            let pairs = items.filter_map(|pair| pair.trim().split_once(':'));
            pairs.collect()
        }
    })
}

fn has_usable_labels(settings: &OperatorSettings) -> bool {
    let keys = [&settings.cluster_name_label, &settings.pod_role_label];
    let labels = &settings.cluster_labels;
    keys.into_iter()
        .chain(labels.keys())
        .all(|key| is_label_key(key))
        && labels.values().all(|value| is_label_value(value))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::ConfigurationKind::{ConfigMap, OperatorConfiguration};
    use super::*;
    use crate::testing::yaml;

    #[test]
    fn an_absent_key_has_the_default_of_the_release_and_the_kind() {
        let (old, middle, new) = (Release(1, 10), Release(1, 14), Release(2, 0));
        for (kind, release, written, key, value) in [
            (ConfigMap, old, "", "default_memory_limit", json!("500Mi")),
            (ConfigMap, middle, "", "default_memory_limit", json!("")),
            (
                ConfigMap,
                old,
                "",
                "major_version_upgrade_mode",
                json!("off"),
            ),
            (
                ConfigMap,
                middle,
                "",
                "major_version_upgrade_mode",
                json!("manual"),
            ),
            (ConfigMap, new, "", "enable_teams_api", json!(true)),
            (
                ConfigMap,
                middle,
                "",
                "docker_image",
                json!("ghcr.io/zalando/spilo-17:4.0-p2"),
            ),
            (
                ConfigMap,
                middle,
                "maintenance_windows: a",
                "maintenance_windows",
                json!([]),
            ),
            (
                OperatorConfiguration,
                new,
                "teams_api: {}",
                "enable_teams_api",
                json!(false),
            ),
            (
                OperatorConfiguration,
                middle,
                "teams_api: {}",
                "enable_teams_api",
                json!(true),
            ),
            (
                OperatorConfiguration,
                middle,
                "",
                "enable_database_access",
                json!(false),
            ),
            (
                OperatorConfiguration,
                middle,
                "debug: {}",
                "enable_database_access",
                json!(true),
            ),
            (
                OperatorConfiguration,
                new,
                "",
                "enable_database_access",
                json!(true),
            ),
        ] {
            assert_eq!(
                read(kind, release, written)[key],
                value,
                "{kind:?} {release:?} {key}"
            );
        }
    }

    fn read(kind: ConfigurationKind, release: Release, written: &str) -> Values {
        let object = json!({kind.field(): yaml(&format!("{{{written}}}"))});
        Configuration::read(kind, &object)
            .settings(Some(release))
            .values()
    }

    #[test]
    fn both_kinds_give_the_same_settings() {
        let shared = "docker_image: a, enable_teams_api: false, enable_master_load_balancer: false";
        let of_map = read(
            ConfigMap,
            Release::NEWEST,
            &format!(
                "{shared}, cluster_labels: 'app:db, tier:one', max_instances: '3', spilo_fsgroup: \
                 '103', protected_role_names: 'a,b', enable_shm_volume: 'false', \
                 default_cpu_limit: '2', sidecar_docker_images: 'exporter:image'"
            ),
        );
        let of_resource = read(
            OperatorConfiguration,
            Release::NEWEST,
            "docker_image: a, max_instances: 3, enable_shm_volume: false, kubernetes: \
             {cluster_labels: {app: db, tier: one}, spilo_fsgroup: 103, pod_role_label: ''}, \
             teams_api: {protected_role_names: [a, b]}, postgres_pod_resources: \
             {default_cpu_limit: 2}, sidecars: [{name: exporter}]",
        );
        assert_eq!(of_map, of_resource);
        assert_eq!(
            of_map["cluster_labels"],
            json!({"app": "db", "tier": "one"})
        );
        assert_eq!(of_map["sidecars"], json!(["exporter"]));
    }

    #[test]
    fn a_value_that_cannot_be_used_leaves_the_default_and_the_other_values() {
        let written = "max_instances: many, min_instances: '2', cluster_name_label: 'a b'";
        let values = read(ConfigMap, Release::NEWEST, written);
        assert_eq!(
            ["max_instances", "min_instances", "cluster_name_label"].map(|key| &values[key]),
            [&json!(-1), &json!(2), &json!("cluster-name")]
        );
    }
}
