//! `PostgresqlBinding`: asks for a connection Secret for one user of one cluster.

use serde_json::{Value, json};

use super::base::{column, conditions_schema, ready_column};
use super::shape::Shape::{Integer, Object, Text};
use super::shape::{Shape, field};
use crate::model::metadata::{MANAGED_BY_LABEL, MANAGER};

pub const GROUP: &str = "pgwarden.dev";
pub const KIND: &str = "PostgresqlBinding";
pub const PLURAL: &str = "postgresqlbindings";

const SPEC: Shape = Object(&[
    field("cluster", Text)
        .required()
        .about("A postgresql resource in the same namespace."),
    field("user", Text)
        .required()
        .about("A user that the cluster's manifest declares."),
    field("database", Text)
        .required()
        .about("The database to connect to."),
]);

const STATUS: Shape = Object(&[
    field("observedGeneration", Integer),
    field("binding", Object(&[field("name", Text)]))
        .about("The Secret with the connection details."),
]);

pub fn crd() -> Value {
    let mut spec = SPEC.schema(true);
    for field in SPEC.fields() {
        spec["properties"][field.name]["minLength"] = 1.into();
    }
    let mut status = STATUS.schema(true);
    status["properties"]["conditions"] = conditions_schema();
    // Flux and Helm take a resource with no status at all for ready.
    status["default"] = json!({"observedGeneration": 0});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": format!("{PLURAL}.{GROUP}"),
            "labels": {MANAGED_BY_LABEL: MANAGER, "servicebinding.io/provisioned-service": "true"},
        },
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {"kind": KIND, "plural": PLURAL, "singular": "postgresqlbinding", "shortNames": ["pgbinding"]},
            "versions": [{
                "name": "v1",
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": [
                    column("Cluster", "string", ".spec.cluster"),
                    column("User", "string", ".spec.user"),
                    column("Secret", "string", ".status.binding.name"),
                    ready_column(),
                    column("Reason", "string", r#".status.conditions[?(@.type=="Ready")].reason"#),
                    column("Age", "date", ".metadata.creationTimestamp"),
                ],
                "schema": {"openAPIV3Schema": {"type": "object", "required": ["spec"], "properties": {"spec": spec, "status": status}}},
            }],
        },
    })
}
