//! Rewrites `managedFields` entries to v1. While one names another version, every v1 write calls
//! conversion.

use k8s_openapi::DeepMerge;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ManagedFieldsEntry;
use kube::api::ObjectMeta;

use crate::model::resource::{V1, Version};

/// The entries to rewrite.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Entries {
    /// `Apply` entries of v2beta1 are left, since their owners chose it and would write it back.
    Unchosen,
    All,
}

impl Entries {
    /// The narrowest choice that takes in an entry, unless that needs no rewriting.
    pub fn covering(api_version: Option<&str>, operation: Option<&str>) -> Option<Self> {
        match Version::parse(api_version?)? {
            Version::V1 => None,
            Version::V2beta1 if operation != Some("Update") => Some(Self::All),
            Version::V2beta1 | Version::V2 => Some(Self::Unchosen),
        }
    }
}

/// What tells two entries apart. The API server keeps only one entry for each identity.
fn identity(entry: &ManagedFieldsEntry) -> [&Option<String>; 4] {
    [
        &entry.manager,
        &entry.operation,
        &entry.api_version,
        &entry.subresource,
    ]
}

/// The entries rewritten, or `None` if there is nothing to rewrite.
pub fn rewritten(metadata: &ObjectMeta, which: Entries) -> Option<Vec<ManagedFieldsEntry>> {
    let entries = metadata.managed_fields.as_ref()?;
    let is_due = |entry: &ManagedFieldsEntry| {
        Entries::covering(entry.api_version.as_deref(), entry.operation.as_deref())
            .is_some_and(|needed| needed <= which)
    };
    if !entries.iter().any(is_due) {
        return None;
    }
    let mut result: Vec<ManagedFieldsEntry> = Vec::new();
    for mut entry in entries.iter().cloned() {
        if is_due(&entry) {
            entry.api_version = Some(V1.to_owned());
        }
        // Two entries with one identity are merged, or the fields of the first would lose their
        // owner.
        match result
            .iter_mut()
            .find(|earlier| identity(earlier) == identity(&entry))
        {
            Some(earlier) => earlier.merge_from(entry),
            None => result.push(entry),
        }
    }
    Some(result)
}

#[cfg(test)]
mod tests {
    use k8s_openapi::apimachinery::pkg::apis::meta::v1::FieldsV1;
    use serde_json::{Value, json};

    use super::*;
    use crate::model::resource::V2BETA1;

    fn entry(operation: &str, version: &str, fields: Value) -> ManagedFieldsEntry {
        ManagedFieldsEntry {
            manager: Some("kubectl".into()),
            operation: Some(operation.into()),
            api_version: Some(version.into()),
            fields_v1: Some(FieldsV1(json!({"f:spec": fields}))),
            ..ManagedFieldsEntry::default()
        }
    }

    fn with_entries(entries: Vec<ManagedFieldsEntry>) -> ObjectMeta {
        ObjectMeta {
            managed_fields: Some(entries),
            ..ObjectMeta::default()
        }
    }

    #[test]
    fn an_entry_joins_its_v1_twin_and_keeps_its_fields() {
        let metadata = with_entries(vec![
            entry("Update", V1, json!({"f:a": {}})),
            entry("Update", V2BETA1, json!({"f:b": {}})),
        ]);
        assert_eq!(
            rewritten(&metadata, Entries::Unchosen),
            Some(vec![entry("Update", V1, json!({"f:a": {}, "f:b": {}}))])
        );
    }

    #[test]
    fn apply_entries_are_rewritten_only_on_request() {
        let metadata = with_entries(vec![entry("Apply", V2BETA1, json!({}))]);
        assert_eq!(rewritten(&metadata, Entries::Unchosen), None);
        assert_eq!(
            rewritten(&metadata, Entries::All),
            Some(vec![entry("Apply", V1, json!({}))])
        );
    }
}
