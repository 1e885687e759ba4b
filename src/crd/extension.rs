//! Adds our fields and v2 to whichever release of the operator's CRD is installed, and takes them
//! out again.

use serde_json::{Map, Value, json};

use super::base::{STATUS_DESCRIPTION, column, ready_column, status_schema};
use super::endpoint::Endpoint;
use super::registration::Mode;
use super::shape::OPAQUE;
use super::zalando::{OUR_SPEC_FIELDS, REPLICATION_TLS_SECRET, SERVICE, SWITCHOVER};
use crate::model::record::OBSERVED_GENERATION;

/// This annotation holds what the extension replaced in the v1 schema. It is a JSON map from each
/// pointer to the old value, which is null if there was none.
const REPLACED_ANNOTATION: &str = "pgwarden.dev/replaced-schema";

const COLUMNS: &str = "additionalPrinterColumns";
const STATUS: &str = "/properties/status";
const API_VERSION_ENUM: &str = "/properties/apiVersion/enum";
const SPEC_PROPERTIES: &str = "/properties/spec/properties";

#[derive(Debug, thiserror::Error, PartialEq)]
pub enum Unextendable {
    #[error("it has no version v1 with a schema for spec")]
    NoSchema,
    #[error("it has a version {0} that pgwarden did not add; only v1 is supported")]
    ForeignVersion(String),
}

/// What the extended CRD does about v2.
#[derive(Clone, Debug, PartialEq)]
pub enum Form {
    /// v2 is served, with conversion through this `clientConfig`.
    Converted(Value),
    /// v2 is listed but not served, so that the `managedFields` that name it can be rewritten.
    Withdrawing,
    V1Alone,
    /// Like `Withdrawing`, but the status has no default, which could never be removed from a
    /// resource.
    Uninstalling,
}

impl Form {
    /// The form to give the CRD next in `mode`, if it is `current` now.
    pub fn next(mode: Mode, endpoint: &Endpoint, current: Option<&Value>) -> Self {
        match mode {
            Mode::Conversion => Self::Converted(endpoint.for_conversion()),
            Mode::NoConversion if current.is_some_and(has_v2) => Self::Withdrawing,
            Mode::NoConversion => Self::V1Alone,
        }
    }
}

fn our_columns() -> [Value; 2] {
    [
        ready_column(),
        column("Primary", "string", ".status.primary"),
    ]
}

fn is_ours(version: &Value) -> bool {
    version["schema"]["openAPIV3Schema"]["properties"]["status"]["description"]
        == STATUS_DESCRIPTION
}

fn versions(crd: &Value) -> &[Value] {
    crd["spec"]["versions"]
        .as_array()
        .map_or(&[], Vec::as_slice)
}

/// Whether any part of the extension is present.
pub fn is_touched(crd: &Value) -> bool {
    versions(crd).iter().any(is_ours)
}

/// Whether pgwarden's v2 is listed, served or not.
pub fn has_v2(crd: &Value) -> bool {
    versions(crd)
        .iter()
        .any(|version| version["name"] == "v2" && is_ours(version))
}

/// Sets or, for null, removes the value at `pointer`, whose parent must exist. Returns the old
/// value.
fn swap(root: &mut Value, pointer: &str, value: Value) -> Value {
    let old = pointer.rsplit_once('/').and_then(|(parent, key)| {
        let parent = root.pointer_mut(parent)?.as_object_mut()?;
        if value.is_null() {
            parent.remove(key)
        } else {
            parent.insert(key.to_owned(), value)
        }
    });
    old.unwrap_or_default()
}

fn extend_schema(schema: &mut Value, form: &Form) -> Map<String, Value> {
    let mut replaced = Map::new();
    let mut replace = |schema: &mut Value, pointer: String, value: Value| {
        let old = swap(schema, &pointer, value);
        replaced.insert(pointer, old);
    };
    let mut status = status_schema();
    if matches!(form, Form::Withdrawing | Form::V1Alone) {
        // Helm and Flux take a resource without a status for finished. In v2, conversion adds one.
        status["default"] = json!({OBSERVED_GENERATION: 0});
    }
    let their_status = schema
        .pointer(&format!("{STATUS}/properties"))
        .and_then(Value::as_object);
    for (name, property) in their_status.into_iter().flatten() {
        if status["properties"].get(name).is_none() {
            status["properties"][name] = property.clone();
        }
    }
    replace(schema, STATUS.to_owned(), status);
    replace(schema, API_VERSION_ENUM.to_owned(), Value::Null);

    // Add each field at the first step of its path that the schema lacks.
    let patroni = format!("{SPEC_PROPERTIES}/patroni");
    let has = |schema: &Value, pointer: &str| schema.pointer(pointer).is_some_and(Value::is_object);
    if !has(schema, SPEC_PROPERTIES) {
        replace(schema, SPEC_PROPERTIES.to_owned(), json!({}));
    }
    if !has(schema, &patroni) {
        replace(schema, patroni.clone(), OPAQUE.schema(false));
    }
    if !has(schema, &format!("{patroni}/properties")) {
        replace(schema, format!("{patroni}/properties"), json!({}));
    }
    for field in [SWITCHOVER, REPLICATION_TLS_SECRET] {
        replace(
            schema,
            format!("{patroni}/properties/{}", field.name),
            field.schema(),
        );
    }
    replace(
        schema,
        format!("{SPEC_PROPERTIES}/service"),
        SERVICE.schema(),
    );
    replaced
}

/// The extended CRD. Applying it twice changes nothing.
pub fn extend(crd: &Value, form: &Form) -> Result<Value, Unextendable> {
    let mut crd = restore(crd);
    if let Some(other) = versions(&crd)
        .iter()
        .find(|version| version["name"] != "v1")
    {
        return Err(Unextendable::ForeignVersion(other["name"].to_string()));
    }
    let mut v1 = versions(&crd)
        .first()
        .cloned()
        .ok_or(Unextendable::NoSchema)?;
    let schema = v1.pointer_mut("/schema/openAPIV3Schema");
    let schema = schema
        .filter(|schema| schema["properties"]["spec"].is_object() && crd["metadata"].is_object());
    let replaced = extend_schema(schema.ok_or(Unextendable::NoSchema)?, form);

    // The columns go into both versions, because the API server refuses a CRD whose columns a
    // mutating hook has made differ.
    let columns = v1[COLUMNS]
        .as_array()
        .into_iter()
        .flatten()
        .cloned()
        .chain(our_columns());
    v1[COLUMNS] = columns.collect();
    let mut v2 = v1.clone();
    v2["name"] = "v2".into();
    v2["storage"] = false.into();

    match form {
        Form::Converted(client_config) => {
            crd["spec"]["conversion"] = json!({
                "strategy": "Webhook",
                "webhook": {"clientConfig": client_config, "conversionReviewVersions": ["v1"]},
            });
        }
        _ => v2["served"] = false.into(),
    }
    crd["spec"]["versions"] = match form {
        Form::V1Alone => json!([v1]),
        _ => json!([v1, v2]),
    };
    if !crd["metadata"]["annotations"].is_object() {
        crd["metadata"]["annotations"] = json!({});
    }
    crd["metadata"]["annotations"][REPLACED_ANNOTATION] = Value::from(replaced).to_string().into();
    Ok(crd)
}

/// The CRD with no call to the conversion webhook, so that it works with the server down.
fn without_conversion(crd: &Value) -> Value {
    let mut crd = crd.clone();
    swap(&mut crd, "/spec/conversion", json!({"strategy": "None"}));
    crd
}

/// The CRD as it was before `extend`.
pub fn restore(crd: &Value) -> Value {
    let mut crd = without_conversion(crd);
    let annotations = crd
        .pointer_mut("/metadata/annotations")
        .and_then(Value::as_object_mut);
    let note = annotations.and_then(|annotations| annotations.remove(REPLACED_ANNOTATION));
    if crd["metadata"]["annotations"] == json!({}) {
        swap(&mut crd, "/metadata/annotations", Value::Null);
    }
    let replaced: Map<String, Value> = note
        .and_then(|note| serde_json::from_str(note.as_str()?).ok())
        .unwrap_or_else(|| {
            // Someone has removed the annotation with the old schema. A status that keeps every key
            // works with every release of the operator.
            let ours = OUR_SPEC_FIELDS.map(|field| {
                (
                    format!("/properties/spec{}", field.replace('/', "/properties/")),
                    Value::Null,
                )
            });
            ours.into_iter()
                .chain([(STATUS.to_owned(), OPAQUE.schema(false))])
                .collect()
        });
    if let Some(versions) = crd
        .pointer_mut("/spec/versions")
        .and_then(Value::as_array_mut)
    {
        versions.retain(|version| version["name"] == "v1" || !is_ours(version));
        for version in versions.iter_mut().filter(|version| is_ours(version)) {
            for (pointer, old) in &replaced {
                swap(
                    version,
                    &format!("/schema/openAPIV3Schema{pointer}"),
                    old.clone(),
                );
            }
            let theirs = version[COLUMNS]
                .as_array()
                .into_iter()
                .flatten()
                .filter(|column| !our_columns().contains(column));
            let theirs =
                Some(theirs.cloned().collect::<Vec<_>>()).filter(|columns| !columns.is_empty());
            swap(version, &format!("/{COLUMNS}"), theirs.into());
        }
    }
    crd
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::crd::base::base_crd;
    use crate::testing::{any_json, seeded};

    const SCHEMA: &str = "/spec/versions/0/schema/openAPIV3Schema";

    fn endpoint() -> Form {
        Form::Converted(json!({"url": "https://127.0.0.1:8443/convert"}))
    }

    fn any_form() -> impl Strategy<Value = Form> {
        prop::sample::select(vec![
            endpoint(),
            Form::Withdrawing,
            Form::V1Alone,
            Form::Uninstalling,
        ])
    }

    /// The base CRD with the traits in which releases differ.
    fn any_release() -> impl Strategy<Value = Value> {
        let status = prop::sample::select(vec![
            Value::Null,
            json!({"type": "object", "additionalProperties": {"type": "string"}}),
            json!({
                "type": "object",
                "required": ["PostgresClusterStatus"],
                "properties": {
                    "PostgresClusterStatus": {"type": "string"},
                    "phase": {"type": "string"},
                },
            }),
        ]);
        let lacking = prop::sample::select(vec![
            "/none",
            "/properties/spec/properties",
            "/properties/spec/properties/patroni",
        ]);
        (status, any::<bool>(), lacking, any_json()).prop_map(
            |(status, pinned_version, lacking, other)| {
                let mut crd = without_conversion(&base_crd());
                swap(&mut crd, &format!("{SCHEMA}{STATUS}"), status);
                swap(&mut crd, &format!("{SCHEMA}{SPEC_PROPERTIES}/other"), other);
                swap(&mut crd, &format!("{SCHEMA}{lacking}"), Value::Null);
                if pinned_version {
                    swap(
                        &mut crd,
                        &format!("{SCHEMA}/properties/apiVersion"),
                        json!({"type": "string", "enum": ["acid.zalan.do/v1"]}),
                    );
                }
                crd
            },
        )
    }

    #[proptest::property_test(config = seeded(48))]
    fn extending_can_be_undone_and_leaves_no_trace_of_an_earlier_form(
        #[strategy = any_release()] crd: Value,
        #[strategy = any_form()] earlier: Form,
        #[strategy = any_form()] form: Form,
    ) {
        let extended = extend(&crd, &form).unwrap();
        prop_assert_eq!(
            &extend(&extend(&crd, &earlier).unwrap(), &form).unwrap(),
            &extended
        );
        prop_assert_eq!(restore(&extended), crd);
    }

    #[proptest::property_test(config = seeded(48))]
    fn both_versions_get_our_fields_and_lose_what_stands_in_their_way(
        #[strategy = any_release()] crd: Value,
    ) {
        let extended = extend(&crd, &endpoint()).unwrap();
        prop_assert_eq!(versions(&extended).len(), 2);
        for version in versions(&extended) {
            prop_assert_eq!(&version["storage"], &json!(version["name"] == "v1"));
            let root = &version["schema"]["openAPIV3Schema"]["properties"];
            let spec = &root["spec"]["properties"];
            prop_assert!(spec["patroni"]["properties"]["switchover"].is_object());
            prop_assert!(spec["service"].is_object());
            for gone in [
                &root["apiVersion"]["enum"],
                &root["status"]["required"],
                &root["status"]["additionalProperties"],
            ] {
                prop_assert!(gone.is_null());
            }
        }
    }

    #[proptest::property_test(config = seeded(48))]
    fn a_value_of_any_type_anywhere_is_no_panic(
        place: prop::sample::Index,
        #[strategy = any_json()] value: Value,
    ) {
        let pointer = *place.get(&[
            "/metadata",
            "/metadata/annotations",
            "/spec",
            "/spec/versions",
            SCHEMA,
        ]);
        let mut crd = base_crd();
        swap(&mut crd, pointer, value);
        if let Ok(extended) = extend(&crd, &endpoint()) {
            prop_assert!(is_touched(&extended));
        }
    }

    #[test]
    fn a_version_of_someone_else_is_not_replaced() {
        let mut crd = base_crd();
        crd["spec"]["versions"]
            .as_array_mut()
            .unwrap()
            .push(json!({"name": "v2"}));
        assert_eq!(
            extend(&crd, &endpoint()),
            Err(Unextendable::ForeignVersion("\"v2\"".into()))
        );
    }

    #[test]
    fn our_fields_can_be_removed_after_the_note_was_lost() {
        let mut extended = extend(&base_crd(), &endpoint()).unwrap();
        extended["metadata"]["annotations"] = json!({});
        assert_eq!(restore(&extended), without_conversion(&base_crd()));
    }
}
