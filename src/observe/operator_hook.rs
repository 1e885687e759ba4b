//! Keeps the hook for the operator's own objects in step with their names. No chart can hold that
//! hook, since only the operator's Deployment and its configuration tell those names.

use std::collections::BTreeSet;

use anyhow::Result;
use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;
use kube::{Api, Client};
use serde_json::json;

use crate::crd::registration::{NAME, with_operator_hook};
use crate::kubernetes::{get, is_conflict, merge};
use crate::model::key::Key;
use crate::model::operator::Own;

/// It writes only what differs, and nothing where pgwarden is not registered.
pub async fn register(client: &Client, objects: &BTreeSet<(Own, Key)>) -> Result<()> {
    let api = Api::<ValidatingWebhookConfiguration>::all(client.clone());
    let Some(current) = get(&api, NAME).await? else {
        return Ok(());
    };
    let Some(hooks) = with_operator_hook(&current.webhooks.unwrap_or_default(), objects) else {
        return Ok(());
    };
    let version = current.metadata.resource_version;
    let patch = json!({"metadata": {"resourceVersion": version}, "webhooks": hooks});
    match merge(&api, NAME, &patch).await {
        // Another replica has been quicker.
        Err(error) if is_conflict(&error) => Ok(()),
        outcome => outcome.map(drop),
    }
}
