//! What runs pgwarden inside a cluster: the very objects of `kubectl apply -k manifests`.

use serde_json::Value;

use crate::document::yaml;
use crate::document::yaml::ReadError;

pub const NAMESPACE: &str = "pgwarden";

pub fn objects(validate_only: bool) -> Result<Vec<Value>, ReadError> {
    let namespace = include_str!("../../manifests/namespace.yaml");
    let files: &[&str] = if validate_only {
        &[
            namespace,
            include_str!("../../manifests/reference/validate-only.yaml"),
        ]
    } else {
        &[
            namespace,
            include_str!("../../manifests/chart/crds/binding-crd.yaml"),
            include_str!("../../manifests/pgwarden.yaml"),
        ]
    };
    let mut objects = Vec::new();
    for file in files {
        yaml::read(file, |located| {
            objects.extend(serde_json::to_value(located.root()))
        })?;
    }
    Ok(objects)
}

/// One verb on one resource, from the roles among the objects.
pub struct Right {
    pub group: String,
    pub resource: String,
    pub verb: String,
    pub name: Option<String>,
    /// Only in pgwarden's own namespace.
    pub is_local: bool,
}

pub enum Purpose {
    Certificate,
    Reconciler,
    Bindings,
    ManagedMode,
}

impl Right {
    pub fn purpose(&self) -> Purpose {
        match (&*self.resource, &*self.verb) {
            ("secrets", _) if self.is_local => Purpose::Certificate,
            ("validatingwebhookconfigurations", _) | ("mutatingwebhookconfigurations", "patch") => {
                Purpose::Certificate
            }
            ("secrets" | "postgresqlbindings" | "postgresqlbindings/status", _) => {
                Purpose::Bindings
            }
            ("statefulsets" | "pods" | "configmaps", "list" | "watch") | ("configmaps", "get") => {
                Purpose::Reconciler
            }
            (
                "statefulsets"
                | "pods"
                | "configmaps"
                | "persistentvolumeclaims"
                | "serviceaccounts"
                | "roles"
                | "rolebindings"
                | "poddisruptionbudgets",
                _,
            ) => Purpose::ManagedMode,
            _ => Purpose::Reconciler,
        }
    }
}

pub fn rights() -> Result<Vec<Right>, ReadError> {
    let texts = |list: &Value| -> Vec<String> {
        list.as_array()
            .into_iter()
            .flatten()
            .filter_map(|item| Some(item.as_str()?.to_owned()))
            .collect()
    };
    let mut rights = Vec::new();
    for role in objects(false)? {
        for rule in role["rules"].as_array().into_iter().flatten() {
            let (group, name) = (
                texts(&rule["apiGroups"]).concat(),
                texts(&rule["resourceNames"]).pop(),
            );
            for resource in texts(&rule["resources"]) {
                let right = |verb| Right {
                    group: group.clone(),
                    resource: resource.clone(),
                    verb,
                    name: name.clone(),
                    is_local: role["kind"] == "Role",
                };
                rights.extend(texts(&rule["verbs"]).into_iter().map(right));
            }
        }
    }
    Ok(rights)
}
