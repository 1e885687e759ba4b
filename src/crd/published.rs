//! What the CRDs of the three kinds accept, as far as all their releases agree. `check` goes by
//! these schemas, and `pgwarden schema` prints them.

use kube::CustomResourceExt;
use serde_json::{Map, Value, json};

use super::limit::{Form, Limit};
use super::shape::{Field, Shape, top_level};
use super::{crunchy, zalando};
use crate::model::binding::PostgresqlBinding;
use crate::model::{binding, resource};

const KEEPS_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";

fn of_field(field: &Field, has_limits: bool) -> Value {
    let mut schema = of_shape(field.in_full.unwrap_or(&field.shape), has_limits);
    for limit in field.limits.iter().filter(|_| has_limits) {
        limit.add_to(&mut schema);
    }
    if !field.description.is_empty() {
        schema["description"] = field.description.into();
    }
    schema
}

fn of_shape(shape: &Shape, has_limits: bool) -> Value {
    match shape {
        Shape::List(item) => json!({"type": "array", "items": of_shape(item, has_limits)}),
        Shape::Map(value) => {
            json!({"type": "object", "additionalProperties": of_shape(value, has_limits)})
        }
        Shape::Object(fields) | Shape::Partial(fields) => {
            let describe = |field: &Field| (field.name.to_owned(), of_field(field, has_limits));
            let required = fields.iter().filter(|field| field.required);
            json!({
                "type": "object",
                "properties": fields.iter().map(describe).collect::<Map<_, _>>(),
                "required": required.map(|field| field.name).collect::<Vec<_>>(),
                KEEPS_UNKNOWN: matches!(shape, Shape::Partial(_)),
            })
        }
        Shape::Any | Shape::Text | Shape::Integer | Shape::Flag => shape.schema(true),
    }
}

/// The schema of a whole object, around that of its spec.
pub fn object(spec: Value, group: &str, versions: &[&str]) -> Value {
    const ENVELOPE: Shape = Shape::Object(&top_level(Shape::Any));
    let mut schema = of_shape(&ENVELOPE, true);
    let versions = versions.iter().map(|version| format!("{group}/{version}"));
    schema["properties"]["apiVersion"]["enum"] = versions.collect();
    schema["properties"]["spec"] = spec;
    schema
}

/// Without `has_limits`, it is what pgwarden's own CRD asks of a cluster in managed mode.
pub fn postgresql(has_limits: bool) -> Value {
    object(
        of_shape(&zalando::SPEC, has_limits),
        resource::GROUP,
        &["v1", "v2beta1"],
    )
}

pub fn postgres_cluster() -> Value {
    let group = crate::model::crunchy::GROUP;
    object(of_shape(&crunchy::SPEC, true), group, &["v1beta1", "v1"])
}

pub fn postgresql_binding() -> Value {
    let crd = json!(PostgresqlBinding::crd());
    let spec = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    let mut schema = object(spec.clone(), binding::GROUP, &["v1"]);
    let name = Limit::Matches(Form(
        r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$",
        "lower-case letters, digits, and inner hyphens and dots",
    ));
    for limit in [name, Limit::Length(1, 253)] {
        limit.add_to(&mut schema["properties"]["metadata"]["properties"]["name"]);
    }
    schema
}

/// Adds the fields that pgwarden adds to the operator's CRD.
pub fn extend_postgresql(spec: &mut Value) {
    let ours = |field| of_field(field, false);
    let patroni = json!({
        zalando::SWITCHOVER.name: ours(&zalando::SWITCHOVER),
        zalando::REPLICATION_TLS_SECRET.name: ours(&zalando::REPLICATION_TLS_SECRET),
    });
    let fields =
        json!({zalando::SERVICE.name: ours(&zalando::SERVICE), "patroni": {"properties": patroni}});
    json_patch::merge(spec, &json!({"properties": fields}));
}

/// One of these schemas in plain JSON Schema, which knows nothing of pruning or of list keys.
pub fn as_json_schema(mut schema: Value) -> Value {
    let Some(keywords) = schema.as_object_mut() else {
        return schema;
    };
    let required = keywords.get("required").cloned().unwrap_or_default();
    let is_required = |name: &str| {
        required
            .as_array()
            .is_some_and(|all| all.contains(&name.into()))
    };
    if let Some(Value::Object(properties)) = keywords.get_mut("properties") {
        for (name, property) in properties {
            *property = as_json_schema(property.take());
            if !is_required(name) {
                allow_null(property);
            }
        }
    }
    if let Some(items) = keywords.get_mut("items") {
        *items = as_json_schema(items.take());
    }
    if let Some(values) = keywords.get_mut("additionalProperties") {
        *values = as_json_schema(values.take());
        allow_null(values);
    } else if keywords.contains_key("properties")
        && keywords.get(KEEPS_UNKNOWN) != Some(&true.into())
    {
        keywords.insert("additionalProperties".into(), false.into());
    }
    if keywords.contains_key("x-kubernetes-list-type") {
        keywords.insert("uniqueItems".into(), true.into());
    }
    if keywords.contains_key("x-kubernetes-int-or-string") {
        keywords.insert("type".into(), json!(["integer", "string"]));
    }
    keywords.retain(|name, _| !name.starts_with("x-kubernetes-") && name != "nullable");
    schema
}

/// The API server drops a field that is null.
fn allow_null(schema: &mut Value) {
    match schema.get_mut("type") {
        Some(Value::Array(kinds)) => kinds.push("null".into()),
        Some(kind) => *kind = json!([kind.take(), "null"]),
        None => {}
    }
    if let Some(Value::Array(choices)) = schema.get_mut("enum")
        && !choices.contains(&Value::Null)
    {
        choices.push(Value::Null);
    }
}
