//! Marks an object as the child of a resource, and recognises such marks.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};
use serde::Serialize;
use serde_json::{Value, json};

use crate::model::cluster::Cluster;
use crate::model::key::Key;
use crate::model::metadata::{MANAGED_BY_LABEL, MANAGER, OWNER_ANNOTATION, annotation};
use crate::model::resource::Postgresql;
use crate::text::fingerprint;

/// On a child: a fingerprint of the keys that were applied. It changes when a field is no longer
/// wanted, which a comparison of values cannot show.
const FIELDS_ANNOTATION: &str = "pgwarden.dev/applied-fields";

/// A cluster or a binding, as its children and Events refer to it.
#[derive(Clone, Debug)]
pub struct Owner {
    pub api_version: String,
    pub kind: String,
    pub key: Key,
    pub uid: String,
}

impl Owner {
    pub fn new<K: Resource<DynamicType = ()>>(key: Key, uid: String) -> Self {
        Self {
            api_version: K::api_version(&()).into(),
            kind: K::kind(&()).into(),
            key,
            uid,
        }
    }

    pub fn of_cluster(cluster: &Cluster) -> Self {
        Self::new::<Postgresql>(cluster.key.clone(), cluster.uid.clone())
    }

    fn annotation_value(&self) -> String {
        format!("{}/{}", self.kind, self.key.name)
    }

    /// The controller reference decides. Without one, the owner annotation does.
    pub fn owns(&self, child: &ObjectMeta) -> bool {
        let mut references = child.owner_references.iter().flatten();
        match references.find(|reference| reference.controller == Some(true)) {
            Some(controller) => controller.uid == self.uid,
            None => annotation(child, OWNER_ANNOTATION) == Some(&self.annotation_value()),
        }
    }

    /// Adds everything that marks `child` as this owner's, over any labels and annotations of the
    /// user's.
    pub fn mark<K: Resource + Serialize>(&self, mut child: K) -> K {
        let fields = fields_fingerprint(json!(child));
        child
            .labels_mut()
            .insert(MANAGED_BY_LABEL.to_owned(), MANAGER.to_owned());
        child.annotations_mut().extend([
            (OWNER_ANNOTATION.to_owned(), self.annotation_value()),
            (FIELDS_ANNOTATION.to_owned(), fields),
        ]);
        let metadata = child.meta_mut();
        metadata.namespace = Some(self.key.namespace.clone());
        metadata.owner_references = Some(vec![OwnerReference {
            api_version: self.api_version.clone(),
            kind: self.kind.clone(),
            name: self.key.name.clone(),
            uid: self.uid.clone(),
            controller: Some(true),
            block_owner_deletion: None,
        }]);
        child
    }
}

/// The name of the resource of kind `K` that the owner annotation of `child` names.
pub fn owner_name<K: Resource<DynamicType = ()>>(child: &ObjectMeta) -> Option<&str> {
    let (kind, name) = annotation(child, OWNER_ANNOTATION)?.split_once('/')?;
    (kind == K::kind(&())).then_some(name)
}

/// The result is stored on every child, so another method would rewrite them all.
fn fields_fingerprint(child: Value) -> String {
    let mut keys = keys_only(&child);
    // Claim templates cannot change, and are applied as the API server has completed them.
    let left_out =
        json!({"apiVersion": null, "kind": null, "spec": {"volumeClaimTemplates": null}});
    json_patch::merge(&mut keys, &left_out);
    fingerprint(keys.to_string().as_bytes())
}

/// Drops the values, so that the fingerprint says nothing about a password.
fn keys_only(value: &Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .iter()
            .map(|(key, value)| (key.clone(), keys_only(value)))
            .collect(),
        Value::Array(items) => items.iter().map(keys_only).collect(),
        _ => Value::Null,
    }
}
