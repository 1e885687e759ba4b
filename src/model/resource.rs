//! The group, kind and versions of Zalando's `postgresql` resource.

use std::borrow::Cow;

use k8s_openapi::NamespaceResourceScope;
use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub const GROUP: &str = "acid.zalan.do";
pub const KIND: &str = "postgresql";
pub const PLURAL: &str = "postgresqls";
pub const CRD_NAME: &str = "postgresqls.acid.zalan.do";
pub const V1: &str = "acid.zalan.do/v1";
pub const V2BETA1: &str = "acid.zalan.do/v2beta1";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    V1,
    /// Kubernetes prefers v1 to a beta, so no client that goes by discovery depends on conversion.
    V2beta1,
    /// The name that format version 2 has for v2beta1. It is never served, only migrated from.
    V2,
}

impl Version {
    /// Those that pgwarden adds to the operator's CRD, or finds there.
    pub const ADDED: [Self; 2] = [Self::V2beta1, Self::V2];

    pub fn parse(api_version: &str) -> Option<Self> {
        let mut all = [Self::V1].into_iter().chain(Self::ADDED);
        all.find(|version| version.api_version() == api_version)
    }

    pub fn api_version(self) -> &'static str {
        match self {
            Self::V1 => V1,
            Self::V2beta1 => V2BETA1,
            Self::V2 => "acid.zalan.do/v2",
        }
    }

    /// Without the group.
    pub fn name(self) -> &'static str {
        &self.api_version()[GROUP.len() + 1..]
    }
}

/// A v1 `postgresql` as the API server gives it, for the commands that change parts of one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Postgresql {
    pub api_version: String,
    pub kind: String,
    pub metadata: ObjectMeta,
    pub spec: Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub status: Value,
}

impl kube::Resource for Postgresql {
    type DynamicType = ();
    type Scope = NamespaceResourceScope;

    fn kind((): &()) -> Cow<'_, str> {
        KIND.into()
    }

    fn group((): &()) -> Cow<'_, str> {
        GROUP.into()
    }

    fn version((): &()) -> Cow<'_, str> {
        "v1".into()
    }

    fn plural((): &()) -> Cow<'_, str> {
        PLURAL.into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
