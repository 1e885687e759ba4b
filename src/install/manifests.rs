//! The objects that run pgwarden inside a cluster. They are the same as those of `kubectl apply -k
//! manifests`.

use serde_json::Value;

use crate::document::yaml::{self, ReadError};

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
