//! Writes that carry pgwarden's field manager, and that fail if the object is not the one that was
//! read.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use kube::api::{DeleteParams, ObjectMeta, Patch, PatchParams, PostParams, Preconditions};
use kube::{Api, ResourceExt};
use serde::Serialize;
use serde_json::{Value, json};

use super::call::{Object, call};
use crate::document::is_cut;
use crate::model::metadata::MANAGER;

pub fn patch_params() -> PatchParams {
    PatchParams::apply(MANAGER)
}

pub fn post_params() -> PostParams {
    PostParams {
        dry_run: false,
        field_manager: Some(MANAGER.to_owned()),
    }
}

fn name_in(metadata: &ObjectMeta) -> &str {
    metadata.name.as_deref().unwrap_or_default()
}

pub async fn create<K: Object + Serialize>(api: &Api<K>, object: &K) -> Result<K> {
    let action = format!("create {} {}", K::kind(&()), name_in(object.meta()));
    call(action.trim_end(), api.create(&post_params(), object)).await
}

/// This conflicts unless `object` has the current resourceVersion.
pub async fn replace<K: Object + Serialize>(api: &Api<K>, object: &K) -> Result<K> {
    let name = name_in(object.meta());
    let action = format!("update {} {name}", K::kind(&()));
    call(action, api.replace(name, &post_params(), object)).await
}

/// A JSON merge patch.
pub async fn merge<K: Object>(api: &Api<K>, name: &str, patch: &Value) -> Result<K> {
    let action = format!("patch {} {name}", K::kind(&()));
    call(
        action,
        api.patch(name, &patch_params(), &Patch::Merge(patch)),
    )
    .await
}

/// Server-side apply. If `object` has a resourceVersion, it conflicts unless that is current.
pub async fn apply<K: Object + Serialize>(api: &Api<K>, object: &K) -> Result<K> {
    let name = object.name_any();
    let action = format!("apply {} {name}", K::kind(&()));
    call(
        action,
        api.patch(&name, &patch_params().force(), &Patch::Apply(object)),
    )
    .await
}

/// Creates an object by server-side apply. It conflicts with an existing one, since none has the
/// resourceVersion 1. Unlike a create, this lets a later apply remove fields, and RBAC can limit it
/// by name.
pub async fn apply_new<K: Object + Serialize>(api: &Api<K>, mut object: K) -> Result<K> {
    object.meta_mut().resource_version = Some("1".to_owned());
    apply(api, &object).await
}

/// Sets annotations, if the object still has the resourceVersion in `read`.
pub async fn annotate<K: Object>(
    api: &Api<K>,
    read: &ObjectMeta,
    annotations: BTreeMap<String, String>,
) -> Result<()> {
    let metadata = json!({"resourceVersion": read.resource_version, "annotations": annotations});
    merge(api, name_in(read), &json!({"metadata": metadata}))
        .await
        .map(drop)
}

/// Replaces the whole status, if the object is still at `resource_version`. Null removes the
/// status.
pub async fn set_status<K: Object>(
    api: &Api<K>,
    name: &str,
    resource_version: &str,
    status: &impl Serialize,
    params: &PatchParams,
) -> Result<K> {
    let status = json!(status);
    ensure!(
        !is_cut(&status),
        "the status of {name} is nested too deeply to be written back whole; \
         remove what is deep in it"
    );
    let patch = Patch::Json::<()>(serde_json::from_value(json!([
        {"op": "replace", "path": "/metadata/resourceVersion", "value": resource_version},
        {"op": "add", "path": "/status", "value": status},
    ]))?);
    let action = format!("write the status of {} {name}", K::kind(&()));
    call(action, api.patch_status(name, params, &patch)).await
}

/// Deletes the object that was `read`, and never a namesake that was made since. Says whether it
/// was there.
pub async fn delete<K: Object>(
    api: &Api<K>,
    read: &ObjectMeta,
    mut params: DeleteParams,
) -> Result<bool> {
    let name = name_in(read);
    params.preconditions = Some(Preconditions {
        uid: read.uid.clone(),
        resource_version: None,
    });
    let action = format!("delete {} {name}", K::kind(&()));
    Ok(call(action, api.delete_opt(name, &params)).await?.is_some())
}
