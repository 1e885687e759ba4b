//! A `postgresql` resource, read into types for one pass of the reconciler.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kube::api::ObjectMeta;
use serde_json::Value;

use super::key::Key;
use super::managed::{MAX_INSTANCES, is_synchronous_by_default};
use super::metadata::{
    CONTROLLER_ANNOTATION, FAILED_UPGRADE_ANNOTATION, MANAGER, TRIGGER_ANNOTATION, annotation,
};
use super::phase::Phase;
use super::spec::Spec;
use super::status_fields::StatusFields;

#[derive(Clone, Debug)]
pub struct Cluster {
    pub key: Key,
    pub uid: String,
    pub generation: i64,
    pub resource_version: String,
    pub created: Timestamp,
    pub is_deleting: bool,
    pub finalizers: Vec<String>,
    pub annotations: BTreeMap<String, String>,
    pub spec: Spec,
    /// The paths of the values that `spec` lacks, because they could not be read.
    pub unreadable_fields: Vec<String>,
    /// The whole spec as it is stored, for the rules and the spec hash.
    pub stored_spec: Value,
    pub phase: Phase,
    /// pgwarden's fields in the status, as they are stored.
    pub status_fields: StatusFields,
    /// The whole status as it is stored, so that a write can keep the fields of others.
    pub stored_status: Value,
}

impl Cluster {
    pub fn new(metadata: &ObjectMeta, stored_spec: Value, stored_status: Value) -> Self {
        let (mut spec, unreadable_fields) = Spec::read(&stored_spec);
        if annotation(metadata, CONTROLLER_ANNOTATION) == Some(MANAGER)
            && spec.patroni.synchronous_mode.is_none()
            && is_synchronous_by_default(spec.number_of_instances)
        {
            spec.patroni.synchronous_mode = Some(true);
            // Patroni hands over only to a synchronous standby, so every replica is to be one. It
            // makes do with those that stream.
            let count = &mut spec.patroni.synchronous_node_count;
            *count = count.filter(|it| *it != 0).or(Some(MAX_INSTANCES - 1));
        }
        let created = metadata.creation_timestamp.as_ref();
        Self {
            key: Key::of(metadata),
            uid: metadata.uid.clone().unwrap_or_default(),
            generation: metadata.generation.unwrap_or(0),
            resource_version: metadata.resource_version.clone().unwrap_or_default(),
            created: created.map_or(Timestamp::UNIX_EPOCH, |time| time.0),
            is_deleting: metadata.deletion_timestamp.is_some(),
            finalizers: metadata.finalizers.clone().unwrap_or_default(),
            annotations: metadata.annotations.clone().unwrap_or_default(),
            spec,
            unreadable_fields,
            stored_spec,
            phase: Phase::of_status(&stored_status),
            status_fields: StatusFields::read(&stored_status),
            stored_status,
        }
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    pub fn controller(&self) -> Option<&str> {
        self.annotation(CONTROLLER_ANNOTATION)
    }

    /// Names one generation of one resource. A restored resource starts its generations anew.
    pub fn generation_mark(&self) -> String {
        format!("{}/{}", self.uid, self.generation)
    }

    pub fn is_managed(&self) -> bool {
        self.controller() == Some(MANAGER)
    }

    pub fn has_finalizer(&self, name: &str) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == name)
    }

    /// The value of the annotation that asks for a switchover.
    pub fn annotated_trigger(&self) -> Option<&str> {
        self.annotation(TRIGGER_ANNOTATION)
            .filter(|trigger| !trigger.is_empty())
    }

    /// `spec.patroni.switchover.trigger`.
    pub fn spec_trigger(&self) -> Option<&str> {
        self.spec.patroni.switchover.as_ref()?.trigger.as_deref()
    }

    /// Whether the operator has given up on a major version upgrade.
    pub fn has_failed_upgrade(&self) -> bool {
        self.annotation(FAILED_UPGRADE_ANNOTATION).is_some()
    }

    /// How many Pods managed mode runs for this cluster.
    pub fn managed_instances(&self) -> i64 {
        self.spec.number_of_instances.clamp(0, MAX_INSTANCES)
    }
}
