//! What can still be judged of an object that is too deep or too large to be read whole. One may
//! have been stored before pgwarden came, and it must be neither exempt from the rules nor stuck.

use serde_json::json;

use crate::document::{Document, JsonError, RawJson, Scope, mended};

/// Why the spec cannot be read, if this write brings it in or changes it.
pub fn new_spec_fault(object: Option<RawJson<'_>>, old: Option<RawJson<'_>>) -> Option<JsonError> {
    let spec = object?.get("spec")?;
    if old.and_then(|old| old.get("spec")) == Some(spec) {
        return None;
    }
    // The spec lies one level down in its object.
    Document::from_json(&format!("[{}]", spec.text())).err()
}

/// The object without its deepest levels. If that is not enough, its status and then its spec go.
pub fn readable_part(object: RawJson<'_>) -> String {
    let mut json = mended(object.text()).into_owned();
    let mut fields = object.fields().unwrap_or_default();
    for bulk in ["status", "spec"] {
        if fields.is_empty() || Document::from_json_in(&json, Scope::Object).is_ok() {
            break;
        }
        fields.retain(|(key, _)| key != bulk);
        let kept = fields
            .iter()
            .map(|(key, value)| format!("{}:{}", json!(key), value.text()));
        json = mended(&format!("{{{}}}", kept.collect::<Vec<_>>().join(","))).into_owned();
    }
    json
}
