//! The StatefulSet around the Pod template, with the claim of the data volume.

use super::cluster::Cluster;
use super::instances::Standby;
use crate::document::Node;
use crate::model::names::DATA_VOLUME;
use crate::render::value::{Origin, Value, object};
use crate::syntax::quantity::Quantity;

/// The operator compares the sizes of volumes in whole GiB, rounded down.
pub fn gibibytes(size: Quantity) -> i128 {
    size.0 / Quantity::bytes(1 << 30).0
}

impl<'a> Cluster<'a> {
    pub(super) fn asked_instances(&self) -> i64 {
        self.spec.get("numberOfInstances").integer().unwrap_or(0)
    }

    pub fn instances(&self) -> i64 {
        let limits = self.annotation(&self.settings.ignore_instance_limits_annotation_key);
        Standby::in_manifest(self.spec).bounded(
            self.asked_instances(),
            limits.text(),
            self.settings,
        )
    }

    /// Why the operator leaves volumes of the `old` size as they are, where it could grow them.
    pub fn ignores_size(&self, old: Node<'_>) -> Option<&'static str> {
        let (old, new) = (old.quantity(), self.spec.at(&["volume", "size"]).quantity());
        match &*self.settings.storage_resize_mode {
            "off" => Some("storage_resize_mode is off"),
            _ if old < new && old.map(gibibytes) == new.map(gibibytes) => {
                Some("the operator counts whole GiB")
            }
            _ => None,
        }
    }

    pub(super) fn stateful_set(&self, template: Value<'a>) -> Value<'a> {
        let settings = self.settings;
        let order = match &*settings.pod_management_policy {
            "parallel" => "Parallel",
            _ => "OrderedReady",
        };
        let order = Value::from(order).by(Origin::Setting("pod_management_policy"));
        let fate = |when| {
            if settings.deletes_claims(when) {
                "Delete"
            } else {
                "Retain"
            }
        };
        let retention =
            object! { "whenDeleted": fate("when_deleted"), "whenScaled": fate("when_scaled") };
        object! {
            "apiVersion": "apps/v1",
            "kind": "StatefulSet",
            "metadata": self.child_metadata(self.name, self.labels(), self.scaler_annotations()),
            "spec": object! {
                "replicas": Value::from(self.instances()).at(self.spec.get("numberOfInstances")),
                "serviceName": self.named(self.name),
                "selector": object! { "matchLabels": Value::merged(self.selector()) },
                "podManagementPolicy": order,
                // The operator replaces the Pods itself, the primary last.
                "updateStrategy": object! { "type": "OnDelete" },
                "persistentVolumeClaimRetentionPolicy":
                    retention.by(Origin::Setting("persistent_volume_claim_retention_policy")),
                "template": template,
                "volumeClaimTemplates": Value::list([self.claim_template()]),
            },
        }
    }

    pub(super) fn claim_template(&self) -> Value<'a> {
        let volume = self.spec.get("volume");
        object! {
            "metadata": object! {
                "name": DATA_VOLUME,
                "labels": Value::merged(self.labels()),
                "annotations": Value::merged(self.annotations(Vec::new())),
            },
            "spec": object! {
                "accessModes": Value::list(["ReadWriteOnce"]),
                "volumeMode": "Filesystem",
                "resources": object! { "requests": object! { "storage": volume.get("size") } },
                "storageClassName": Value::from(volume.get("storageClass")).or(Value::ABSENT),
                "selector": volume.get("selector"),
            },
        }
    }
}
