//! An object of a known kind, held as JSON. pgwarden edits the operator's CRD this way, because a
//! typed copy would drop the fields that k8s-openapi does not know.

use std::marker::PhantomData;

use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::call::Object;
use super::inherit::inherit_resource;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Untyped<K: Object> {
    pub metadata: ObjectMeta,
    #[serde(flatten)]
    rest: Map<String, Value>,
    #[serde(skip)]
    kind: PhantomData<K>,
}

inherit_resource!(Untyped);

impl<K: Object> Untyped<K> {
    pub fn from_json(object: Value) -> serde_json::Result<Self> {
        serde_json::from_value(object)
    }

    pub fn to_json(&self) -> Value {
        json!(self)
    }
}
