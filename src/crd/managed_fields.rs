//! Rewrites `managedFields` entries from v2 to v1. While one names v2, every v1 write calls conversion.

use serde_json::Value;

use crate::model::resource::{V1, V2};

#[derive(Clone, Copy, PartialEq)]
pub enum Entries {
    /// The owner of an `Apply` entry chose v2, and would write it back.
    UpdatesOnly,
    All,
}

/// The entries with v2 replaced, or `None` if there is nothing to rewrite.
pub fn rewritten(entries: &Value, which: Entries) -> Option<Value> {
    let entries = entries.as_array()?;
    let is_due = |entry: &Value| {
        entry["apiVersion"] == V2 && (which == Entries::All || entry["operation"] == "Update")
    };
    if !entries.iter().any(is_due) {
        return None;
    }
    let mut result: Vec<Value> = Vec::new();
    for mut entry in entries.iter().cloned() {
        if is_due(&entry) {
            entry["apiVersion"] = V1.into();
        }
        // Of two entries with one identity the API server keeps the last, and the other's fields lose their owner.
        let identity = ["manager", "operation", "apiVersion", "subresource"];
        match result
            .iter_mut()
            .find(|twin| identity.iter().all(|key| twin[key] == entry[key]))
        {
            Some(twin) => json_patch::merge(twin, &entry),
            None => result.push(entry),
        }
    }
    Some(result.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn entry(operation: &str, version: &str, fields: Value) -> Value {
        json!({"manager": "kubectl", "operation": operation, "apiVersion": version, "fieldsV1": {"f:spec": fields}})
    }

    #[test]
    fn an_entry_joins_its_v1_twin_and_keeps_its_fields() {
        let entries = json!([
            entry("Update", V1, json!({"f:a": {}})),
            entry("Update", V2, json!({"f:b": {}}))
        ]);
        assert_eq!(
            rewritten(&entries, Entries::UpdatesOnly),
            Some(json!([entry("Update", V1, json!({"f:a": {}, "f:b": {}}))]))
        );
    }

    #[test]
    fn apply_entries_are_rewritten_only_on_request() {
        let entries = json!([entry("Apply", V2, json!({}))]);
        assert_eq!(rewritten(&entries, Entries::UpdatesOnly), None);
        assert_eq!(
            rewritten(&entries, Entries::All),
            Some(json!([entry("Apply", V1, json!({}))]))
        );
    }
}
