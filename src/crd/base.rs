//! The CRD for a cluster that has none, and the status schema that the extension adds to any.

use serde_json::{Value, json};

use super::shape::Shape::{Integer, Partial, Text};
use super::shape::{OPAQUE, Shape, TEXTS, field};
use super::zalando::SPEC;
use crate::model::condition::Conditions;
use crate::model::resource::{CRD_NAME, GROUP, KIND, PLURAL};

/// This description is how an extended schema is recognised, so it cannot change.
pub const STATUS_DESCRIPTION: &str =
    "The operator's status, with conditions and observedGeneration from pgwarden.";

const PATRONI_STATUS: Shape = Partial(&[
    field("systemIdentifier", Text)
        .about("PostgreSQL's identifier of the data that all instances share."),
    field("timeline", Integer).about("Rises by one at every promotion."),
    field("switchover", Text).about("The last trigger that was handled."),
    field("switchoverTimeline", Integer)
        .about("The timeline on which an unfinished switchover began."),
    field("switchoverAttempt", OPAQUE).about("The unfinished switchover."),
    field("earlierSwitchovers", TEXTS)
        .about("Fingerprints of recent triggers, which never run again."),
]);

const STATUS: Shape = Partial(&[
    field("PostgresClusterStatus", Text)
        .about("The operator's own word for the state of the cluster."),
    field("observedGeneration", Integer).about("The generation that the conditions describe."),
    field("primary", Text).about("The Pod that holds Patroni's leader lock."),
    field("readyInstances", Integer).about("Pods that are ready and run PostgreSQL."),
    field("postgresVersion", Integer).about("The major version of PostgreSQL that runs."),
    field("patroni", PATRONI_STATUS),
    field("progress", OPAQUE).about("What pgwarden remembers in order to follow the operator."),
    field("superseded", OPAQUE)
        .about("In v2beta1 only: stored values that no longer apply, kept for the way back to v1."),
]);

/// The schema of the status. It keeps unknown keys, as the operator's own does up to release 1.15.
pub fn status_schema() -> Value {
    let mut schema = STATUS.schema(true);
    schema["description"] = STATUS_DESCRIPTION.into();
    schema["properties"]["conditions"] = Conditions::schema();
    schema
}

pub fn column(name: &str, kind: &str, path: &str) -> Value {
    json!({"name": name, "type": kind, "jsonPath": path})
}

pub fn ready_column() -> Value {
    column(
        "Ready",
        "string",
        r#".status.conditions[?(@.type=="Ready")].status"#,
    )
}

/// A CRD such as an operator would bring: v1 alone, to be extended like any other.
pub fn base_crd() -> Value {
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": CRD_NAME},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": KIND, "listKind": "postgresqlList", "plural": PLURAL, "singular": KIND,
                "shortNames": ["pg"], "categories": ["all"],
            },
            "versions": [{
                "name": "v1",
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": [
                    column("Team", "string", ".spec.teamId"),
                    column("Version", "string", ".spec.postgresql.version"),
                    column("Pods", "integer", ".spec.numberOfInstances"),
                    column("Volume", "string", ".spec.volume.size"),
                    column("Age", "date", ".metadata.creationTimestamp"),
                    column("Status", "string", ".status.PostgresClusterStatus"),
                ],
                "schema": {"openAPIV3Schema": {
                    "type": "object",
                    "required": ["spec"],
                    "properties": {"spec": SPEC.schema(false), "status": OPAQUE.schema(false)},
                }},
            }],
        },
    })
}
