//! What can still be judged of an object that is too deep or too large to be read whole. One may
//! have been stored before pgwarden came, and it must be neither exempt from the rules nor stuck.

use serde_json::json;

use crate::document::{Document, JsonError, RawJson, Scope, repaired};

/// Why the spec cannot be read, if this write brings it in or changes it.
pub fn new_spec_fault(object: Option<RawJson<'_>>, old: Option<RawJson<'_>>) -> Option<JsonError> {
    let object = object?;
    let spec = object.get("spec")?;
    if old.and_then(|old| old.get("spec")) == Some(spec) {
        return None;
    }
    // The spec lies one level down in its object.
    let alone = Document::from_json(&format!("[{}]", spec.text())).err();
    alone.or_else(|| fault(&without(object, &["status"])))
}

/// The object without its deepest levels. If that is not enough, its status and then its spec go.
pub fn readable_part(object: RawJson<'_>) -> String {
    let mut parts = [&[][..], &["status"]]
        .into_iter()
        .map(|keys| without(object, keys));
    parts
        .find(|json| fault(json).is_none())
        .unwrap_or_else(|| without(object, &["status", "spec"]))
}

fn fault(object: &str) -> Option<JsonError> {
    Document::from_json_in(object, Scope::Object).err()
}

/// The object without its deepest levels, and without these fields.
fn without(object: RawJson<'_>, keys: &[&str]) -> String {
    let Some(fields) = object.fields() else {
        return repaired(object.text()).into_owned();
    };
    let kept: Vec<String> = fields
        .iter()
        .filter(|(key, _)| !keys.contains(&key.as_ref()))
        .map(|(key, value)| format!("{}:{}", json!(key), value.text()))
        .collect();
    repaired(&format!("{{{}}}", kept.join(","))).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::Cursor;

    #[test]
    fn a_new_spec_is_at_fault_if_only_the_rest_of_its_object_makes_it_too_large() {
        let half = vec![0; 600_000];
        let json = json!({"spec": {"a": half}, "other": half}).to_string();
        let object = Cursor::read(&json, Cursor::value).ok();
        assert!(new_spec_fault(object, None).is_some());
        assert!(new_spec_fault(object, object).is_none());
    }
}
