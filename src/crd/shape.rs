//! The types of a resource's fields. The CRD, the type checks and the spec hash all read them.

use serde_json::{Map, Value, json};

use super::limit::{Form, Limit};

#[derive(Clone, Copy)]
pub enum Shape {
    Any,
    Text,
    Integer,
    Flag,
    List(&'static Shape),
    /// Keys that the user chooses.
    Map(&'static Shape),
    Object(&'static [Field]),
    /// An object with more fields than those listed.
    Partial(&'static [Field]),
}

pub const TEXTS: Shape = Shape::List(&Shape::Text);
pub const TEXT_MAP: Shape = Shape::Map(&Shape::Text);
pub const OPAQUE: Shape = Shape::Partial(&[]);

#[derive(Clone, Copy)]
pub struct Field {
    pub name: &'static str,
    pub shape: Shape,
    pub required: bool,
    /// Whether the operator treats `false`, `0` or `{}` in this field differently from no value.
    pub zero_counts: bool,
    /// Added by pgwarden, and unknown to the operator.
    pub ours: bool,
    pub description: &'static str,
    /// These two serve only `check` and `schema`. In a cluster, the API server sees to them.
    pub limits: &'static [Limit],
    pub in_full: Option<&'static Shape>,
}

pub const fn field(name: &'static str, shape: Shape) -> Field {
    Field {
        name,
        shape,
        required: false,
        zero_counts: false,
        ours: false,
        description: "",
        limits: &[],
        in_full: None,
    }
}

/// The fields of a Kubernetes object with this spec.
pub const fn top_level(spec: Shape) -> [Field; 5] {
    const METADATA: Shape = Shape::Partial(&[
        field("name", Shape::Text),
        field("namespace", Shape::Text).limited(&[Limit::Matches(Form(
            "^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?$",
            "up to 63 lower-case letters, digits and inner hyphens",
        ))]),
        field("labels", TEXT_MAP),
        field("annotations", TEXT_MAP),
    ]);
    [
        field("apiVersion", Shape::Text),
        field("kind", Shape::Text),
        field("metadata", METADATA),
        field("spec", spec).required(),
        field("status", Shape::Any),
    ]
}

impl Field {
    pub const fn required(self) -> Self {
        Self {
            required: true,
            ..self
        }
    }

    pub const fn zero_counts(self) -> Self {
        Self {
            zero_counts: true,
            ..self
        }
    }

    pub const fn ours(self) -> Self {
        Self { ours: true, ..self }
    }

    pub const fn limited(self, limits: &'static [Limit]) -> Self {
        Self { limits, ..self }
    }

    /// For a field of which the webhook knows less than `check` does.
    pub const fn in_full(self, shape: &'static Shape) -> Self {
        Self {
            in_full: Some(shape),
            ..self
        }
    }

    pub const fn about(self, description: &'static str) -> Self {
        Self {
            description,
            ..self
        }
    }

    pub fn schema(&self) -> Value {
        let mut schema = self.shape.schema(self.ours);
        if !self.description.is_empty() {
            schema["description"] = self.description.into();
        }
        schema
    }
}

impl Shape {
    pub fn fields(&self) -> &'static [Field] {
        match self {
            Self::Object(fields) | Self::Partial(fields) => fields,
            _ => &[],
        }
    }

    pub fn field(&self, name: &str) -> Option<&'static Field> {
        // Many names have the same length, and their last letters tell them apart without a call.
        let last = name.as_bytes().last();
        let is_it = |it: &str| it.len() == name.len() && it.as_bytes().last() == last && it == name;
        self.fields().iter().find(|field| is_it(field.name))
    }

    /// The OpenAPI schema, without the fields marked `ours` below this shape. Unless `closed`,
    /// objects keep unknown fields, since an operator may know more of them than pgwarden does.
    pub fn schema(&self, closed: bool) -> Value {
        match self {
            Self::Any => json!({"x-kubernetes-preserve-unknown-fields": true}),
            Self::Text => json!({"type": "string"}),
            Self::Integer => json!({"type": "integer"}),
            Self::Flag => json!({"type": "boolean"}),
            Self::List(item) => json!({"type": "array", "items": item.schema(closed)}),
            Self::Map(value) => {
                let mut value_schema = value.schema(closed);
                if matches!(value, Self::List(_)) {
                    // `app:` with nothing after it declares a user; pruning the null would drop
                    // that user.
                    value_schema["nullable"] = true.into();
                }
                json!({"type": "object", "additionalProperties": value_schema})
            }
            Self::Object(fields) | Self::Partial(fields) => {
                let mut schema = json!({"type": "object"});
                let theirs = || fields.iter().filter(|field| !field.ours);
                let properties: Map<String, Value> = theirs()
                    .map(|field| {
                        (
                            field.name.to_owned(),
                            Field {
                                ours: closed,
                                ..*field
                            }
                            .schema(),
                        )
                    })
                    .collect();
                let required: Vec<&str> = theirs()
                    .filter(|field| field.required)
                    .map(|field| field.name)
                    .collect();
                if !properties.is_empty() {
                    schema["properties"] = properties.into();
                }
                if !required.is_empty() {
                    schema["required"] = required.into();
                }
                if !closed || matches!(self, Self::Partial(_)) {
                    schema["x-kubernetes-preserve-unknown-fields"] = true.into();
                }
                schema
            }
        }
    }
}
