//! Reads the operator's settings from its `OperatorConfiguration` or its ConfigMap.

use std::collections::BTreeSet;

use serde_json::Value;

use super::defaults;
use super::forms::Form;
use super::keys::{Place, Setting};
use crate::model::release::Release;
use crate::model::settings::{Installation, OperatorSettings, Pairs, Values};
use crate::syntax::names::{is_label_key, is_label_value};
use crate::syntax::quantity::Quantity;

/// Empty text in a ConfigMap leaves these unset, which the operator takes for the default.
const DEFAULT_WHEN_EMPTY: [&str; 9] = [
    "enable_sidecars",
    "enable_init_containers",
    "enable_maintenance_windows",
    "pdb_master_label_selector",
    "kubernetes_use_configmaps",
    "connection_pooler_max_db_connections",
    "logical_backup_successful_jobs_history_limit",
    "logical_backup_failed_jobs_history_limit",
    "logical_backup_ttl_seconds_after_finished",
];
/// Unset, these are neither true nor false, nor any number.
const UNSET_WHEN_EMPTY: [&str; 6] = [
    "spilo_fsgroup",
    "spilo_runasuser",
    "spilo_runasgroup",
    "enable_pod_disruption_budget",
    "enable_patroni_failsafe_mode",
    "spilo_allow_privilege_escalation",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::AsRefStr, strum::IntoStaticStr)]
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
    /// The keys that stand in their places. Of a ConfigMap, that is all.
    written: Values,
    sections: BTreeSet<&'static str>,
}

impl Configuration {
    pub fn read(kind: ConfigurationKind, object: &Value) -> Self {
        let top = &object[kind.field()];
        let in_its_place = |setting: &Setting| {
            let holder = match setting.place {
                Place::Top => top,
                Place::Section(section) => &top[section],
                Place::Nowhere => return None,
            };
            Some((setting.name.to_owned(), holder.get(setting.name)?.clone()))
        };
        let mut written: Values = match kind {
            ConfigurationKind::ConfigMap => top.as_object().cloned().unwrap_or_default(),
            _ => Setting::all().iter().filter_map(in_its_place).collect(),
        };
        written.retain(|_, value| !value.is_null());
        let sections = Setting::sections().filter(|it| top[it].is_object());
        Self {
            kind,
            written,
            sections: sections.collect(),
        }
    }

    pub(super) fn written(&self, key: &str) -> Option<&Value> {
        self.written.get(key)
    }

    /// Whether it has keys, and none of them is the operator's.
    pub fn is_foreign(&self) -> bool {
        !self.written.is_empty() && self.written.keys().all(|it| Setting::named(it).is_none())
    }

    /// The value of a key that `OperatorSettings` lacks, or keeps only in part.
    pub fn value(&self, setting: &Setting, release: Release) -> Value {
        let written = self
            .written
            .get(setting.name)
            .filter(|_| setting.is_read_by(release));
        let is_resource = self.kind == ConfigurationKind::OperatorConfiguration;
        let of_schema = defaults::of_schema(release, setting.name).filter(|_| is_resource);
        let default = || setting.form.of_text(of_schema.unwrap_or(setting.default));
        let value = written.and_then(|it| self.typed(it, setting.form));
        value.or_else(default).unwrap_or_default()
    }

    /// How many of its keys are settings that pgwarden knows.
    pub fn known_keys(&self) -> usize {
        let settings = OperatorSettings::default().values();
        let is_known = |key: &&String| settings.contains_key(*key) || *key == "watched_namespace";
        self.written.keys().filter(is_known).count()
    }

    /// Whether it has several keys, and most of them are the operator's.
    pub fn is_unmistakable(&self) -> bool {
        let keys = self.written.keys();
        let known = keys.filter(|it| Setting::named(it).is_some()).count();
        self.known_keys() >= 3 && 2 * known > self.written.len()
    }

    /// The data of a ConfigMap, which may as well be another one than the operator's own.
    pub fn data(&self) -> Pairs {
        let text =
            |(key, value): (&String, &Value)| Some((key.clone(), value.as_str()?.to_owned()));
        self.written.iter().filter_map(text).collect()
    }

    pub fn watched_namespace(&self) -> Option<&str> {
        let written = self.written.get("watched_namespace")?.as_str();
        written.filter(|namespace| !namespace.is_empty())
    }

    /// Whether the operator writes its own CRD at every start.
    pub fn registers_crd(&self) -> bool {
        let written = self.written.get("enable_crd_registration");
        written.and_then(|value| self.typed(value, Form::Flag)) != Some(Value::Bool(false))
    }

    pub(super) fn settings(&self, release: Option<Release>) -> OperatorSettings {
        let defaults = self.defaults(release);
        let written = |key: &str| {
            let is_read = Setting::named(key).is_some_and(|it| it.is_read_by(defaults.release()));
            self.written.get(key).filter(|_| is_read)
        };
        let read = |(key, _): (String, Value)| {
            let value = match written(&key)? {
                empty if empty == "" && DEFAULT_WHEN_EMPTY.contains(&&*key) => return None,
                empty if empty == "" && UNSET_WHEN_EMPTY.contains(&&*key) => Value::Null,
                written => self.typed(written, Setting::named(&key)?.form)?,
            };
            Some((key, value))
        };
        let mut settings = defaults.with(&defaults.values().into_iter().filter_map(read).collect());
        if self.kind == ConfigurationKind::OperatorConfiguration {
            let sidecars = written("sidecars").and_then(Value::as_array);
            settings.installation.sidecars = sidecars.cloned().unwrap_or_default();
            settings.installation.liveness_probe = written("liveness_probe").cloned().into();
            // The operator runs no fewer by this kind of configuration.
            let poolers = &mut settings.connection_pooler_number_of_instances;
            *poolers = 2.max(*poolers);
        } else if settings.set_memory_request_to_limit {
            // By this kind it raises the defaults themselves, at its start.
            for (request, limit) in [
                (
                    &mut settings.default_memory_request,
                    &settings.default_memory_limit,
                ),
                (
                    &mut settings.scalyr_memory_request,
                    &settings.scalyr_memory_limit,
                ),
            ] {
                if Quantity::parse(request) < Quantity::parse(limit) {
                    request.clone_from(limit);
                }
            }
        }
        let whole = settings.installation.sidecars.iter();
        let names = whole.filter_map(|container| Some(container["name"].as_str()?.to_owned()));
        settings.sidecars = names
            .chain(settings.sidecar_docker_images.keys().cloned())
            .collect();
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
        let mut defaults = match self.kind {
            ConfigurationKind::ConfigMap => defaults::of_config_map(assumed),
            ConfigurationKind::OperatorConfiguration => {
                defaults::of_resource(assumed, |section| self.sections.contains(section))
            }
        };
        match release.zip(assumed.newest_postgres()) {
            Some((release, newest)) => {
                defaults.logical_backup_docker_image = release.backup_image();
                defaults.target_major_version = newest.to_string();
                if defaults.connection_pooler_image.is_empty() {
                    defaults.connection_pooler_image = release.pooler_image();
                }
            }
            None => defaults.docker_image.clear(),
        }
        OperatorSettings {
            installation: Installation {
                release,
                ..Installation::default()
            },
            ..defaults
        }
    }

    /// `written` in its `form`, or `None` if the default holds.
    fn typed(&self, written: &Value, form: Form) -> Option<Value> {
        let is_text = matches!(form, Form::Text | Form::Amount | Form::Choice(_));
        match (self.kind, written) {
            (ConfigurationKind::ConfigMap, Value::String(text)) => form.of_text(text),
            (ConfigurationKind::OperatorConfiguration, written) if is_empty(written) => None,
            // YAML reads a bare `off` as false.
            (_, Value::Bool(false)) if is_text => Some("off".into()),
            (_, Value::Number(number)) if is_text => Some(number.to_string().into()),
            _ => Some(written.clone()),
        }
    }
}

fn is_empty(value: &Value) -> bool {
    *value == "" || *value == Value::Array(Vec::new()) || *value == Value::Object(Values::new())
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
        let (old, middle, new) = (Release(1, 10, 0), Release(1, 14, 0), Release::TWO);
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
        let shared = "docker_image: a, enable_teams_api: false, enable_master_load_balancer: \
                      false, node_readiness_label_merge: ''";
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
             {default_cpu_limit: 2}, sidecar_docker_images: {exporter: image}, \
             load_balancer: {}",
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
