//! A custom resource as the reconciler caches it. Its spec and status are read only when it is
//! reconciled, so a resource with a wrong type in it cannot fail the list of all resources.

use std::marker::PhantomData;

use anyhow::{Context, Result};
use kube::api::ObjectMeta;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::packed::PackedJson;
use crate::crd::managed_fields::Entries;
use crate::kubernetes::{Object, inherit_resource};
use crate::model::cluster::Cluster;
use crate::model::metadata::{CONTROLLER_ANNOTATION, FAILED_UPGRADE_ANNOTATION};
use crate::model::resource::Postgresql;

/// Spec and status stay JSON text, since a parsed tree takes ten times the memory.
#[derive(Clone, Debug)]
pub struct Stored<K: Object> {
    /// It has no labels or managedFields, and only the annotations that the reconciler reads.
    pub metadata: ObjectMeta,
    /// The narrowest rewriting that would change its managedFields.
    pub to_rewrite: Option<Entries>,
    /// The reconciler keeps it too, until the operator has answered the next one.
    pub spec: PackedJson,
    pub status: PackedJson,
    kind: PhantomData<K>,
}

inherit_resource!(Stored);

impl<K: Object> Stored<K> {
    /// The length of spec and status as JSON.
    pub fn size(&self) -> usize {
        self.spec.size() + self.status.size()
    }

    pub fn spec<T: DeserializeOwned>(&self) -> Result<T> {
        self.spec.unpack().context("the spec cannot be read")
    }

    pub fn status<T: DeserializeOwned>(&self) -> Result<T> {
        self.status.unpack().context("the status cannot be read")
    }
}

impl Stored<Postgresql> {
    pub fn to_cluster(&self) -> Result<Cluster> {
        Ok(Cluster::new(&self.metadata, self.spec()?, self.status()?))
    }
}

#[derive(Deserialize)]
struct Wire {
    metadata: WireMetadata,
    #[serde(default)]
    spec: Value,
    #[serde(default)]
    status: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireMetadata {
    #[serde(default)]
    managed_fields: Vec<WireFieldManager>,
    #[serde(flatten)]
    rest: ObjectMeta,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireFieldManager {
    api_version: Option<String>,
    operation: Option<String>,
}

impl<'de, K: Object> Deserialize<'de> for Stored<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let wire = Wire::deserialize(deserializer)?;
        let entries = wire.metadata.managed_fields.iter();
        let to_rewrite = entries
            .filter_map(|it| Entries::covering(it.api_version.as_deref(), it.operation.as_deref()))
            .min();
        let mut metadata = ObjectMeta {
            labels: None,
            ..wire.metadata.rest
        };
        if let Some(annotations) = &mut metadata.annotations {
            // The operator's settings can make any annotation a switch, which `true` turns on.
            annotations.retain(|key, value| {
                key.starts_with("pgwarden.dev/")
                    || [CONTROLLER_ANNOTATION, FAILED_UPGRADE_ANNOTATION].contains(&key.as_str())
                    || value == "true"
            });
        }
        // A map that has been emptied keeps its memory.
        metadata.annotations.take_if(|it| it.is_empty());
        Ok(Self {
            metadata,
            to_rewrite,
            spec: PackedJson::of(&wire.spec),
            status: PackedJson::of(&wire.status),
            kind: PhantomData,
        })
    }
}
