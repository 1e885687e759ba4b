//! A rule's examples, which are both its tests and its documentation.

use anyhow::Context;
use serde_json::{Value, json};
use strum::IntoEnumIterator;

use super::subject::holdings;
use crate::document::Document;
use crate::document::yaml::{self, ReadError};
use crate::model::inventory::Inventory;
use crate::model::kind::Kind;
use crate::model::neighbour;
use crate::model::operator::ConfigurationKind;

const MINIMAL_POSTGRESQL: &str = "
apiVersion: acid.zalan.do/v1
kind: postgresql
metadata: {name: shop-db}
spec: {teamId: shop, numberOfInstances: 2, volume: {size: 5Gi}, postgresql: {version: '17'}}";

const MINIMAL_CRUNCHY: &str = "
apiVersion: postgres-operator.crunchydata.com/v1beta1
kind: PostgresCluster
metadata: {name: shop-db}
spec: {postgresVersion: 17, instances: [{name: pg, replicas: 2}]}";

const MINIMAL_BINDING: &str = "
apiVersion: pgwarden.dev/v1
kind: PostgresqlBinding
metadata: {name: shop}
spec: {cluster: shop-db, user: app, database: orders}";

const MINIMAL_CONFIG_MAP: &str = "
apiVersion: v1
kind: ConfigMap
metadata: {name: postgres-operator}
data: {}";

const MINIMAL_CONFIGURATION: &str = "
apiVersion: acid.zalan.do/v1
kind: OperatorConfiguration
metadata: {name: postgres-operator}
configuration: {kubernetes: {}}";

/// The namespace in which examples are judged.
pub const NAMESPACE: &str = "shop";
/// The time at which they are judged: the first of June 2026.
pub const TIME: jiff::Timestamp = jiff::Timestamp::constant(1_780_272_000, 0);

/// Manifests as YAML changes to a minimal one. `metadata` and `status` go to the top, all else into
/// `spec`.
#[derive(Clone, Copy)]
pub struct Example {
    pub kind: Kind,
    /// Where the finding is.
    pub path: &'static str,
    /// A manifest on which the rule fires.
    pub fails: &'static str,
    /// The nearest manifest on which the rule is silent.
    pub passes: &'static str,
    /// For an update, the manifest before it.
    pub old: Option<&'static str>,
    /// The objects around it, as the inside of a YAML list. They need no `apiVersion`.
    pub among: &'static str,
    /// The operator's settings, as the inside of a YAML map. They count as read from the operator.
    pub settings: Option<&'static str>,
}

pub const fn example(path: &'static str, fails: &'static str, passes: &'static str) -> Example {
    Example {
        kind: Kind::Postgresql,
        path,
        fails,
        passes,
        old: None,
        among: "",
        settings: None,
    }
}

impl Example {
    pub const fn crunchy(self) -> Self {
        Self {
            kind: Kind::Crunchy,
            ..self
        }
    }

    pub const fn binding(self) -> Self {
        Self {
            kind: Kind::Binding,
            ..self
        }
    }

    /// The changes are then to the `data` of the operator's ConfigMap.
    pub const fn config_map(self) -> Self {
        Self {
            kind: Kind::Configuration(ConfigurationKind::ConfigMap),
            ..self
        }
    }

    /// The changes are then to the `configuration` of an `OperatorConfiguration`.
    pub const fn configuration(self) -> Self {
        Self {
            kind: Kind::Configuration(ConfigurationKind::OperatorConfiguration),
            ..self
        }
    }

    pub const fn among(self, among: &'static str) -> Self {
        Self { among, ..self }
    }

    pub const fn under(self, settings: &'static str) -> Self {
        Self {
            settings: Some(settings),
            ..self
        }
    }

    pub const fn after(self, old: &'static str) -> Self {
        Self {
            old: Some(old),
            ..self
        }
    }

    /// The objects of `among`.
    pub fn inventory(&self) -> anyhow::Result<Inventory> {
        let mut objects = yaml::to_json(&format!("[{}]", self.among))?;
        let mut inventory = Inventory::default();
        for object in objects.as_array_mut().into_iter().flatten() {
            let kind = neighbour::Kind::iter().find(|kind| object["kind"] == kind.as_ref());
            let (group, version, _) = kind.context("an example has an unknown kind")?.resource();
            object["apiVersion"] = format!("{group}/{version}").trim_start_matches('/').into();
            let document = Document::of_value(object);
            inventory.add_existing(document.root(), holdings(document.root()));
        }
        Ok(inventory)
    }

    /// The whole manifest for `fails`, `passes` or `old`.
    pub fn manifest(&self, change: &str) -> Result<Value, ReadError> {
        let mut manifest = yaml::to_json(match self.kind {
            Kind::Postgresql => MINIMAL_POSTGRESQL,
            Kind::Crunchy => MINIMAL_CRUNCHY,
            Kind::Binding => MINIMAL_BINDING,
            Kind::Configuration(ConfigurationKind::ConfigMap) => MINIMAL_CONFIG_MAP,
            Kind::Configuration(_) => MINIMAL_CONFIGURATION,
        })?;
        let content = match self.kind {
            Kind::Configuration(kind) => kind.field(),
            _ => "spec",
        };
        if let Value::Object(fields) = yaml::to_json(&format!("{{{change}}}"))? {
            for (key, value) in fields {
                let is_top_level = key == "metadata" || key == "status";
                json_patch::merge(
                    &mut manifest,
                    &if is_top_level {
                        json!({key: value})
                    } else {
                        json!({content: {key: value}})
                    },
                );
            }
        }
        Ok(manifest)
    }
}
