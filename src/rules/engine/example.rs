//! A rule's examples, which are both its tests and its documentation.

use serde_json::{Value, json};

use super::subject::Kind;
use crate::document::yaml::{self, ReadError};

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
}

pub const fn example(path: &'static str, fails: &'static str, passes: &'static str) -> Example {
    Example {
        kind: Kind::Postgresql,
        path,
        fails,
        passes,
        old: None,
    }
}

impl Example {
    pub const fn crunchy(self) -> Self {
        Self {
            kind: Kind::Crunchy,
            ..self
        }
    }

    pub const fn after(self, old: &'static str) -> Self {
        Self {
            old: Some(old),
            ..self
        }
    }

    /// The whole manifest for `fails`, `passes` or `old`.
    pub fn manifest(&self, change: &str) -> Result<Value, ReadError> {
        let mut manifest = yaml::to_json(match self.kind {
            Kind::Postgresql => MINIMAL_POSTGRESQL,
            Kind::Crunchy => MINIMAL_CRUNCHY,
        })?;
        if let Value::Object(fields) = yaml::to_json(&format!("{{{change}}}"))? {
            for (key, value) in fields {
                let is_top_level = key == "metadata" || key == "status";
                json_patch::merge(
                    &mut manifest,
                    &if is_top_level {
                        json!({key: value})
                    } else {
                        json!({"spec": {key: value}})
                    },
                );
            }
        }
        Ok(manifest)
    }
}
