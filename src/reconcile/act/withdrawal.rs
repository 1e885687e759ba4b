//! Takes a version out of the CRD once it is no longer served. The `managedFields` that name it are
//! rewritten first, because the API server cannot apply to a resource whose managers name a version
//! that it does not know.

use std::time::Duration;

use anyhow::{Context, Result};
use kube::api::ObjectMeta;
use kube::{Api, Client, ResourceExt};
use serde_json::json;

use crate::crd::extension::{Form, added_versions, extend};
use crate::crd::managed_fields::{self, Entries};
use crate::kubernetes::{Crd, get, has_code, is_conflict, list_all, merge, replace};
use crate::model::key::Key;
use crate::model::resource::{CRD_NAME, Postgresql};

/// In this time every API server has stopped serving the version.
const SETTLING_TIME: Duration = Duration::from_secs(1);

/// Does nothing unless the CRD has the form `Withdrawing`. It conflicts if the CRD changes
/// meanwhile.
pub async fn finish_withdrawal(client: &Client) -> Result<()> {
    let crds = Api::<Crd>::all(client.clone());
    let Some(crd) = get(&crds, CRD_NAME).await?.as_ref().map(Crd::to_json) else {
        return Ok(());
    };
    let listed = added_versions(&crd);
    if listed.is_empty() || extend(&crd, &Form::Withdrawing(listed))? != crd {
        return Ok(());
    }
    loop {
        tokio::time::sleep(SETTLING_TIME).await;
        if !rewrite_all(client).await? {
            break;
        }
    }
    replace(&crds, &Crd::from_json(extend(&crd, &Form::V1Alone)?)?).await?;
    Ok(())
}

/// Says whether any resource needed it. One that cannot be written holds up no other.
async fn rewrite_all(client: &Client) -> Result<bool> {
    let mut outcome = Ok(false);
    for resource in list_all(&Api::<Postgresql>::all(client.clone()), "").await? {
        let Some(entries) = managed_fields::rewritten(&resource.metadata, Entries::All) else {
            continue;
        };
        let key = Key::of(&resource.metadata);
        let metadata = ObjectMeta {
            resource_version: resource.resource_version(),
            managed_fields: Some(entries),
            ..ObjectMeta::default()
        };
        let api = Api::<Postgresql>::namespaced(client.clone(), &key.namespace);
        outcome = match merge(&api, &key.name, &json!({"metadata": metadata})).await {
            Err(error) if !is_conflict(&error) && !has_code(&error, 404) => Err(error)
                .with_context(|| format!("the managedFields of {key} cannot be rewritten to v1")),
            _ => outcome.map(|_| true),
        };
    }
    outcome
}
