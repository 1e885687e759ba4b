//! The labels, annotations and owners of the children.

use super::cluster::{Cluster, Role};
use super::releases::Trait;
use crate::document::Node;
use crate::model::resource;
use crate::model::settings::Pairs;
use crate::render::value::{Origin, Value, object};

/// Of two with one key, `Value::merged` takes the later.
pub type Entries<'a> = Vec<(&'a str, Value<'a>)>;

pub fn of_setting<'a>(name: &'static str, pairs: &'a Pairs) -> Entries<'a> {
    let entry = |(key, value): (&'a String, &'a String)| {
        (&**key, Value::from(value).by(Origin::Setting(name)))
    };
    pairs.iter().map(entry).collect()
}

pub fn of_manifest<'a>(map: Node<'a>) -> impl Iterator<Item = (&'a str, Value<'a>)> {
    map.entries().map(|(key, node)| (key, node.into()))
}

impl<'a> Cluster<'a> {
    /// The labels by which the operator finds the cluster's objects.
    pub(super) fn selector(&self) -> Entries<'a> {
        let mut labels = of_setting("cluster_labels", &self.settings.cluster_labels);
        labels.push((&self.settings.cluster_name_label, self.named(self.name)));
        labels
    }

    pub(super) fn labels(&self) -> Entries<'a> {
        let mut labels = self.selector();
        labels.push(("team", self.spec.get("teamId").into()));
        labels.extend(self.inherited("labels", &self.settings.inherited_labels));
        labels
    }

    pub(super) fn with_role(&self, mut labels: Entries<'a>, role: Role) -> Entries<'a> {
        labels.push((&self.settings.pod_role_label, role.label().into()));
        labels
    }

    fn inherited(
        &self,
        map: &'a str,
        keys: &'a [String],
    ) -> impl Iterator<Item = (&'a str, Value<'a>)> {
        let map = self.metadata.get(map);
        let own = keys.iter().map(move |key| (&**key, map.lookup(key)));
        own.filter(|(_, node)| node.is_set())
            .map(|(key, node)| (key, node.into()))
    }

    /// Inherited annotations win over a child's `own`.
    pub(super) fn annotations(&self, mut own: Entries<'a>) -> Entries<'a> {
        own.extend(self.inherited("annotations", &self.settings.inherited_annotations));
        own
    }

    pub(super) fn pod_annotations(&self) -> Entries<'a> {
        let mut own = of_setting(
            "custom_pod_annotations",
            &self.settings.custom_pod_annotations,
        );
        own.extend(of_manifest(self.spec.get("podAnnotations")));
        self.annotations(own)
    }

    /// For what a downscaler scales: the StatefulSet and the poolers.
    pub(super) fn scaler_annotations(&self) -> Entries<'a> {
        let patterns = regex::RegexSet::new(&self.settings.downscaler_annotations);
        // The operator gives up at a pattern that it cannot read.
        let Ok(patterns) = patterns else {
            return Vec::new();
        };
        let all = of_manifest(self.metadata.get("annotations"));
        self.annotations(all.filter(|(key, _)| patterns.is_match(key)).collect())
    }

    fn owners(&self) -> Value<'a> {
        let own = self
            .metadata
            .get("ownerReferences")
            .items()
            .map(Value::from);
        let itself = object! {
            "apiVersion": resource::V1,
            "kind": resource::KIND,
            "name": self.name,
            "uid": self.uid,
            "controller": true,
        };
        let itself = itself.when(self.settings.enable_owner_references && !self.uid.is_empty());
        Value::list(own.chain([itself])).when(self.has(Trait::PassesOnOwners))
    }

    pub(super) fn child_metadata(
        &self,
        name: impl Into<Value<'a>>,
        labels: Entries<'a>,
        annotations: Entries<'a>,
    ) -> Value<'a> {
        object! {
            "name": self.named(name),
            "namespace": self.namespace,
            "labels": Value::merged(labels),
            "annotations": Value::merged(annotations),
            "ownerReferences": self.owners(),
        }
    }

    pub(super) fn template_metadata(
        &self,
        labels: Entries<'a>,
        annotations: Entries<'a>,
    ) -> Value<'a> {
        object! {
            "namespace": self.namespace,
            "labels": Value::merged(labels),
            "annotations": Value::merged(annotations),
        }
    }
}
