//! A custom resource as the controller holds it. It always parses, so one odd object cannot fail a whole list.

use std::borrow::Cow;
use std::marker::PhantomData;

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::kubernetes;
use crate::kubernetes::Kind;
use crate::model::resource::V2;

pub trait KindOf: Clone + std::fmt::Debug + Send + Sync + 'static {
    const KIND: Kind;
}

#[derive(Clone, Debug)]
pub struct Postgresql;
#[derive(Clone, Debug)]
pub struct Binding;

impl KindOf for Postgresql {
    const KIND: Kind = kubernetes::POSTGRESQL;
}

impl KindOf for Binding {
    const KIND: Kind = kubernetes::BINDING;
}

/// Spec and status stay JSON text, which takes a tenth of the memory of a parsed tree.
#[derive(Clone, Debug)]
pub struct Cached<K> {
    pub metadata: ObjectMeta,
    pub has_v2_updates: bool,
    spec: Option<Box<RawValue>>,
    status: Option<Box<RawValue>>,
    kind: PhantomData<K>,
}

impl<K> Cached<K> {
    pub fn spec(&self) -> serde_json::Result<Value> {
        serde_json::from_str(self.spec.as_deref().map_or("null", RawValue::get))
    }

    pub fn status(&self) -> serde_json::Result<Value> {
        serde_json::from_str(self.status.as_deref().map_or("null", RawValue::get))
    }
}

impl<'de, K> Deserialize<'de> for Cached<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Wire {
            metadata: Metadata,
            spec: Option<Box<RawValue>>,
            status: Option<Box<RawValue>>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Metadata {
            #[serde(default)]
            managed_fields: Vec<Entry>,
            #[serde(flatten)]
            rest: ObjectMeta,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Entry {
            api_version: Option<String>,
            operation: Option<String>,
        }
        let Wire {
            metadata:
                Metadata {
                    managed_fields,
                    rest: mut metadata,
                },
            spec,
            status,
        } = Wire::deserialize(deserializer)?;
        metadata.labels = None;
        if let Some(annotations) = &mut metadata.annotations {
            annotations.retain(|key, _| {
                key.starts_with("pgwarden.dev/")
                    || key == crate::model::metadata::CONTROLLER_ANNOTATION
            });
        }
        let is_v2_update = |entry: &Entry| {
            entry.api_version.as_deref() == Some(V2) && entry.operation.as_deref() == Some("Update")
        };
        Ok(Self {
            metadata,
            has_v2_updates: managed_fields.iter().any(is_v2_update),
            spec,
            status,
            kind: PhantomData,
        })
    }
}

impl<K: KindOf> kube::Resource for Cached<K> {
    type DynamicType = ();
    type Scope = NamespaceResourceScope;

    fn kind((): &()) -> Cow<'_, str> {
        K::KIND.name.into()
    }

    fn group((): &()) -> Cow<'_, str> {
        K::KIND.api_version.trim_end_matches("/v1").into()
    }

    fn version((): &()) -> Cow<'_, str> {
        "v1".into()
    }

    fn plural((): &()) -> Cow<'_, str> {
        K::KIND.plural.into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
