//! Adds our fields and v2beta1 to whichever release of the operator's CRD is installed, and takes
//! them out again.

use serde_json::{Map, Value, json};

use super::base::{STATUS_DESCRIPTION, column, ready_column, status_schema};
use super::endpoint::Endpoint;
use super::registration::Mode;
use super::shape::OPAQUE;
use super::zalando::{OUR_SPEC_FIELDS, REPLICATION_TLS_SECRET, SERVICE, SWITCHOVER};
use crate::model::resource::Version;
use crate::model::status_fields::OBSERVED_GENERATION;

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

/// Which versions the extended CRD has beside v1.
#[derive(Clone, Debug, PartialEq)]
pub enum Form {
    /// v2beta1 is served, with conversion through this `clientConfig`.
    Converted(Value),
    /// These are listed but not served, so that the `managedFields` that name them can be
    /// rewritten.
    Withdrawing(Vec<Version>),
    V1Alone,
    /// Like `Withdrawing` all, but the status has no defaults, which could never be removed from a
    /// resource.
    Uninstalling,
}

impl Form {
    /// The form to give the CRD next in `mode`, if it is `current` now. This never leads from
    /// `V1Alone` to `Converted`: that step must wait for the last replica of an earlier release.
    pub fn next(mode: Mode, endpoint: &Endpoint, current: Option<&Value>) -> Self {
        let listed = current.map(added_versions).unwrap_or_default();
        let is_new = !current.is_some_and(is_touched);
        match mode {
            Mode::Conversion if is_new || listed == [Version::V2beta1] => {
                Self::Converted(endpoint.for_conversion())
            }
            _ if listed.is_empty() => Self::V1Alone,
            _ => Self::Withdrawing(listed),
        }
    }

    pub fn is_final_in(&self, mode: Mode) -> bool {
        matches!(
            (self, mode),
            (Self::Converted(_), Mode::Conversion) | (Self::V1Alone, Mode::NoConversion)
        )
    }

    fn added_versions(&self) -> &[Version] {
        match self {
            Self::Converted(_) => &[Version::V2beta1],
            Self::Withdrawing(versions) => versions,
            Self::V1Alone => &[],
            Self::Uninstalling => &Version::ADDED,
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

/// The versions of pgwarden's that are listed, served or not.
pub fn added_versions(crd: &Value) -> Vec<Version> {
    let is_listed = |added: &Version| {
        let mut all = versions(crd).iter();
        all.any(|version| version["name"] == added.name() && is_ours(version))
    };
    Version::ADDED.into_iter().filter(is_listed).collect()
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
    if *form != Form::Uninstalling {
        // Helm and Flux take a resource without an observedGeneration for finished. A new one has
        // no status, and the operator writes one without it when the status hook is skipped.
        status["default"] = json!({OBSERVED_GENERATION: 0});
        status["properties"][OBSERVED_GENERATION]["default"] = 0.into();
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

    // The columns go into every version, because the API server refuses a CRD whose columns a
    // mutating hook has made differ.
    let columns = v1[COLUMNS]
        .as_array()
        .into_iter()
        .flatten()
        .cloned()
        .chain(our_columns());
    v1[COLUMNS] = columns.collect();
    let added = form.added_versions().iter().map(|added| {
        let mut version = v1.clone();
        version["name"] = added.name().into();
        version["storage"] = false.into();
        version["served"] = matches!(form, Form::Converted(_)).into();
        version
    });
    crd["spec"]["versions"] = std::iter::once(v1.clone()).chain(added).collect();
    if let Form::Converted(client_config) = form {
        crd["spec"]["conversion"] = json!({
            "strategy": "Webhook",
            "webhook": {"clientConfig": client_config, "conversionReviewVersions": ["v1"]},
        });
    }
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
            Form::Withdrawing(vec![Version::V2]),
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
    fn v2_is_withdrawn_in_both_modes_and_v2beta1_comes_at_once_only_to_a_crd_that_is_new() {
        let server = Endpoint::url("127.0.0.1:8443");
        let withdrawing = |version| Form::Withdrawing(vec![version]);
        let (v2, v2beta1) = (withdrawing(Version::V2), withdrawing(Version::V2beta1));
        for (current, with, without) in [
            (None, endpoint(), Form::V1Alone),
            (Some(v2.clone()), v2.clone(), v2),
            (Some(Form::V1Alone), Form::V1Alone, Form::V1Alone),
            (Some(endpoint()), endpoint(), v2beta1),
        ] {
            let crd = current.map_or_else(base_crd, |form| extend(&base_crd(), &form).unwrap());
            let next = |mode| Form::next(mode, &server, Some(&crd));
            assert_eq!(
                [Mode::Conversion, Mode::NoConversion].map(next),
                [with, without]
            );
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
