//! Makes the API server call `/validate`, by a dry run that stores nothing.

use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::api::{ObjectMeta, PostParams};
use kube::core::Selector;
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::kubernetes::{Crd, call, get, list_all, post_params, refusal};
use crate::model::resource::{CRD_NAME, KIND, Postgresql, V1};
use crate::webhook::probe::{PROBE_ANNOTATION, PROBE_ANSWER};

const VERSIONS_POINTER: &str = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/\
                                properties/postgresql/properties/version/enum";

pub enum Probed {
    /// With what follows the server's answer.
    Reached(String),
    /// There is no CRD, or no namespace that the hook selects.
    NothingToTry,
}

/// Fails unless the call arrives within `timeout`. `proof` is the value of the annotation.
pub async fn probe(
    client: &Client,
    namespace_selector: Option<&LabelSelector>,
    proof: &str,
    timeout: Duration,
) -> Result<Probed> {
    let Some(crd) = get(&Api::<Crd>::all(client.clone()), CRD_NAME).await? else {
        return Ok(Probed::NothingToTry);
    };
    let Some(namespace) = selected_namespace(client, namespace_selector).await? else {
        return Ok(Probed::NothingToTry);
    };
    let api = Api::<Postgresql>::namespaced(client.clone(), &namespace);
    let (manifest, dry_run) = (
        manifest(&crd.to_json(), proof),
        PostParams {
            dry_run: true,
            ..post_params()
        },
    );
    let deadline = Instant::now() + timeout;
    // The API server takes a moment to notice a new registration or CRD.
    loop {
        let cause = match call(format!("create {KIND}"), api.create(&dry_run, &manifest)).await {
            Ok(_) => "the API server did not call it".to_owned(),
            Err(error) => match refusal(&error) {
                Some(status) => match status.message.split_once(PROBE_ANSWER) {
                    Some((_, rest)) => return Ok(Probed::Reached(rest.to_owned())),
                    None => status.message.clone(),
                },
                None => return Err(error),
            },
        };
        ensure!(
            Instant::now() < deadline,
            "a dry run in the namespace {namespace} did not reach pgwarden: {cause}"
        );
        sleep(Duration::from_millis(200)).await;
    }
}

/// The namespace of the kubeconfig is preferred, since the user is most likely to have rights
/// there.
async fn selected_namespace(
    client: &Client,
    selector: Option<&LabelSelector>,
) -> Result<Option<String>> {
    let selector = Selector::try_from(selector.cloned().unwrap_or_default())?;
    let namespaces = list_all(
        &Api::<Namespace>::all(client.clone()),
        &selector.to_string(),
    )
    .await?;
    let active = namespaces
        .iter()
        .filter(|namespace| namespace.metadata.deletion_timestamp.is_none());
    Ok(active
        .map(Namespace::name_any)
        .min_by_key(|name| name != client.default_namespace()))
}

/// A resource that the schema of `crd` accepts, so that the request gets as far as the webhook.
fn manifest(crd: &Value, proof: &str) -> Postgresql {
    let versions = crd.pointer(VERSIONS_POINTER).and_then(Value::as_array);
    let version = versions
        .and_then(|versions| versions.last()?.as_str())
        .unwrap_or("17");
    Postgresql {
        api_version: V1.to_owned(),
        kind: KIND.to_owned(),
        metadata: ObjectMeta {
            generate_name: Some("pgwarden-probe-".to_owned()),
            annotations: Some([(PROBE_ANNOTATION.to_owned(), proof.to_owned())].into()),
            ..ObjectMeta::default()
        },
        spec: json!({
            "teamId": "pgwarden",
            "numberOfInstances": 1,
            "volume": {"size": "1Gi"},
            "postgresql": {"version": version},
        }),
        status: Value::Null,
    }
}
