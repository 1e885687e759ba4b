//! A `postgresql` resource, parsed for one pass.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::children::Owner;
use super::observe::{Cached, Key, Postgresql};
use crate::document::Document;
use crate::kubernetes::POSTGRESQL;
use crate::model::metadata::{CONTROLLER_ANNOTATION, MANAGER, TRIGGER_ANNOTATION};
use crate::model::settings::OperatorSettings;
use crate::rules::{Kind, Operation, Policy, Subject, Verdict, judge};
use crate::status::legacy::Legacy;
use crate::status::record::Record;

#[derive(Clone, Debug)]
pub struct Cluster {
    pub key: Key,
    pub uid: String,
    pub generation: i64,
    pub resource_version: String,
    pub created: Timestamp,
    pub is_deleting: bool,
    pub finalizers: Vec<String>,
    pub has_v2_updates: bool,
    pub annotations: BTreeMap<String, String>,
    pub spec: Value,
    pub status: Value,
}

impl Cluster {
    pub fn parse(object: &Cached<Postgresql>) -> Result<Self> {
        Ok(Self {
            key: Key {
                namespace: object.namespace().unwrap_or_default(),
                name: object.name_any(),
            },
            uid: object.uid().unwrap_or_default(),
            generation: object.metadata.generation.unwrap_or(0),
            resource_version: object.resource_version().unwrap_or_default(),
            created: object
                .creation_timestamp()
                .map_or(Timestamp::UNIX_EPOCH, |time| time.0),
            is_deleting: object.metadata.deletion_timestamp.is_some(),
            finalizers: object.finalizers().to_vec(),
            has_v2_updates: object.has_v2_updates,
            annotations: object.annotations().clone(),
            spec: object.spec().context("the spec cannot be read")?,
            status: object.status().context("the status cannot be read")?,
        })
    }

    pub fn legacy(&self) -> Legacy {
        Legacy::of_status(&self.status)
    }

    pub fn record(&self) -> Record {
        Record::read(&self.status)
    }

    pub fn owner(&self) -> Owner<'_> {
        Owner {
            kind: POSTGRESQL,
            key: &self.key,
            uid: &self.uid,
        }
    }

    pub fn is_managed(&self) -> bool {
        self.annotations
            .get(CONTROLLER_ANNOTATION)
            .is_some_and(|controller| controller == MANAGER)
    }

    pub fn is_standby(&self) -> bool {
        self.spec["standby"].is_object()
    }

    pub fn trigger(&self) -> Option<&str> {
        self.annotations
            .get(TRIGGER_ANNOTATION)
            .map(String::as_str)
            .filter(|trigger| !trigger.is_empty())
    }

    pub fn instances(&self, settings: &OperatorSettings) -> i64 {
        let asked = self.spec["numberOfInstances"].as_i64().unwrap_or(0).max(0);
        let limits = self
            .annotations
            .get(&settings.ignore_instance_limits_annotation_key)
            .map(String::as_str);
        if self.is_managed() {
            asked
        } else {
            settings.instances(asked, self.is_standby(), limits)
        }
    }

    /// Whether the promise of `Ready=True` holds for the current generation.
    pub fn is_ready(&self) -> bool {
        let record = self.record();
        record.observed_generation == Some(self.generation)
            && self.legacy().is_described_by(&record.conditions)
            && record.conditions.is_true(crate::status::condition::READY)
    }

    /// What the rules say of the manifest as it is stored.
    pub fn verdict(&self, policy: &Policy, handled_trigger: Option<&str>) -> Verdict {
        let metadata = json!({"name": self.key.name, "namespace": self.key.namespace, "annotations": self.annotations});
        let status = json!({"patroni": {"switchover": handled_trigger}});
        let text = format!(
            r#"{{"metadata":{metadata},"spec":{},"status":{status}}}"#,
            self.spec
        );
        let Ok(document) = Document::from_json(&text) else {
            return Verdict::default();
        };
        judge(
            &Subject::new(
                Kind::Postgresql,
                Operation::Inspect,
                document.root(),
                &policy.operator,
            ),
            policy,
        )
    }

    #[cfg(test)]
    pub fn example(change: &str) -> Self {
        let mut object = crate::rules::example("", "", "").manifest(change).unwrap();
        json_patch::merge(
            &mut object["metadata"],
            &json!({"namespace": "shop", "uid": "u", "generation": 2}),
        );
        Self::parse(&serde_json::from_str(&object.to_string()).unwrap()).unwrap()
    }
}
