//! Registers a pgwarden that runs outside the cluster.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;
use k8s_openapi::api::rbac::v1::{ClusterRole, PolicyRule};
use kube::api::DeleteParams;
use kube::client::APIGroupDiscoveryList;
use kube::{Api, Client, CustomResourceExt, Resource, ResourceExt};
use serde::Serialize;
use serde_json::{Value, json};

use super::earlier;
use super::operator_settings::propose;
use super::options::{Options, Say};
use super::probe::{Probed, probe};
use crate::crd::base::base_crd;
use crate::crd::endpoint::Endpoint;
use crate::crd::extension::{Form, extend, restore};
use crate::crd::registration::{self, Mode};
use crate::kubernetes::{Crd, Object, create, delete, get, merge, replace, retrying_conflicts};
use crate::model::binding::PostgresqlBinding;
use crate::model::resource::{CRD_NAME, GROUP, Version};
use crate::reconcile::{TooEarly, add_conversion, finish_withdrawal};

/// `timeout` is how long to wait for the API server to reach pgwarden, and then to serve the
/// right versions.
pub async fn install(
    client: &Client,
    endpoint: &Endpoint,
    options: Options,
    timeout: Duration,
    say: Say,
) -> Result<()> {
    let options = earlier::take_up(client, options, None).await?;
    match options.validate_only {
        true => register_if_reachable(client, endpoint, &options, timeout, say).await?,
        false => install_in_full(client, endpoint, &options, timeout, say).await?,
    }
    if !options.operator_namespaces.is_empty() {
        say("warning: with --url, it is pgwarden serve that needs --operator-namespace");
    }
    propose(client, "pgwarden serve", say).await;
    Ok(())
}

async fn install_in_full(
    client: &Client,
    endpoint: &Endpoint,
    options: &Options,
    timeout: Duration,
    say: Say,
) -> Result<()> {
    let crds = Api::<Crd>::all(client.clone());
    let current = read_crd(client).await?;
    // Nothing is written if the CRD cannot be extended.
    extended(current.as_ref(), endpoint, options.mode)?;
    if current.is_none() {
        create(&crds, &Crd::from_json(base_crd())?).await?;
        say(&format!("created the CRD {CRD_NAME}, since there was none"));
    }
    register_if_reachable(client, endpoint, options, timeout, say).await?;
    put(client, &PostgresqlBinding::crd(), say).await?;
    put(client, &binding_reader(), say).await?;
    // The hooks come before the CRD, because a running reconciler points the CRD wherever they
    // point.
    put(client, &registration::mutating(endpoint, options.mode), say).await?;
    retrying_conflicts(async || {
        let crd = extended(read_crd(client).await?.as_ref(), endpoint, options.mode)?;
        replace(&crds, &Crd::from_json(crd)?).await
    })
    .await?;
    retrying_conflicts(async || finish_withdrawal(client).await).await?;
    let outcome = match options.mode {
        Mode::Conversion => {
            serve_v2beta1(client, endpoint, timeout).await?;
            "with v2beta1"
        }
        Mode::NoConversion => "without v2beta1",
    };
    await_discovery(client, options.mode, timeout).await?;
    say(&format!("extended the CRD {CRD_NAME} {outcome}"));
    say(
        "next: set enable_crd_registration: false in the operator's configuration, so that it \
         does not overwrite the CRD",
    );
    Ok(())
}

async fn serve_v2beta1(client: &Client, endpoint: &Endpoint, timeout: Duration) -> Result<()> {
    let deadline = Instant::now() + timeout;
    loop {
        match retrying_conflicts(async || add_conversion(client, endpoint).await).await {
            // The API server takes a moment to notice a new registration.
            Err(error) if error.is::<TooEarly>() && Instant::now() < deadline => {
                tokio::time::sleep(Duration::from_millis(200)).await
            }
            outcome => return outcome.context("v2beta1 is not served yet"),
        }
    }
}

/// What `install` would write. Without a `client`, the CRD is pgwarden's own.
pub async fn objects(
    client: Option<&Client>,
    endpoint: &Endpoint,
    options: &Options,
) -> Result<Vec<Value>> {
    let validating = json!(registration::validating(
        endpoint,
        options.namespace_selector.as_ref()
    ));
    if options.validate_only {
        return Ok(vec![validating]);
    }
    let mut current = None;
    if let Some(client) = client {
        current = read_crd(client).await?.map(|crd| {
            json!({
                "apiVersion": crd["apiVersion"],
                "kind": crd["kind"],
                "metadata": {"name": CRD_NAME},
                "spec": restore(&crd)["spec"],
            })
        });
    }
    Ok(vec![
        validating,
        json!(PostgresqlBinding::crd()),
        json!(registration::mutating(endpoint, options.mode)),
        extended(current.as_ref(), endpoint, options.mode)?,
        json!(binding_reader()),
    ])
}

async fn read_crd(client: &Client) -> Result<Option<Value>> {
    let crd = get(&Api::<Crd>::all(client.clone()), CRD_NAME).await?;
    Ok(crd.as_ref().map(Crd::to_json))
}

/// The role by which a servicebinding.io controller may read bindings. Like their CRD, it stays
/// after `uninstall`. Its name is not the chart's, so that Helm can be installed afterwards.
fn binding_reader() -> ClusterRole {
    let list = |words: &[&str]| {
        words
            .iter()
            .map(|word| (*word).to_owned())
            .collect::<Vec<_>>()
    };
    let rule = PolicyRule {
        api_groups: Some(list(&[&PostgresqlBinding::group(&())])),
        resources: Some(list(&[&PostgresqlBinding::plural(&())])),
        verbs: list(&["get", "list", "watch"]),
        ..PolicyRule::default()
    };
    let mut role = ClusterRole {
        rules: Some(vec![rule]),
        ..ClusterRole::default()
    };
    role.metadata.name = Some(PostgresqlBinding::crd_name().to_owned());
    role.labels_mut()
        .insert("servicebinding.io/controller".to_owned(), "true".to_owned());
    role
}

fn extended(current: Option<&Value>, endpoint: &Endpoint, mode: Mode) -> Result<Value> {
    extend(
        current.unwrap_or(&base_crd()),
        &Form::next(mode, endpoint, current),
    )
    .with_context(|| format!("cannot extend the CRD {CRD_NAME}"))
}

/// Creates an object, or replaces its content. Labels and annotations of others stay. Returns the
/// object as it was.
async fn put<K: Object + Serialize>(client: &Client, object: &K, say: Say) -> Result<Option<K>> {
    let (api, name) = (Api::<K>::all(client.clone()), object.name_any());
    let before = retrying_conflicts(async || {
        let before = get(&api, &name).await?;
        match &before {
            None => create(&api, object).await?,
            Some(before) => {
                let mut merged = json!(before);
                json_patch::merge(&mut merged, &json!(object));
                replace(&api, &serde_json::from_value(merged)?).await?
            }
        };
        Ok(before)
    })
    .await?;
    say(&format!("applied the {} {name}", K::kind(&())));
    Ok(before)
}

/// A hook that fails closed and cannot be reached would block every change, so then it is taken
/// back.
async fn register_if_reachable(
    client: &Client,
    endpoint: &Endpoint,
    options: &Options,
    timeout: Duration,
    say: Say,
) -> Result<()> {
    let selector = options.namespace_selector.as_ref();
    let wanted = registration::validating(endpoint, selector);
    let before = put(client, &wanted, say).await?;
    let target = |configuration: &ValidatingWebhookConfiguration| {
        Some(
            configuration
                .webhooks
                .as_ref()?
                .first()?
                .client_config
                .clone(),
        )
    };
    if before
        .as_ref()
        .is_some_and(|before| target(before) != target(&wanted))
    {
        // Without this pause, the server of the old registration could answer the probe.
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    match probe(client, selector, "", timeout).await {
        Ok(Probed::Reached(_)) => say("the API server reaches pgwarden"),
        Ok(Probed::NothingToTry) => say("there is no CRD or namespace to try the webhook with yet"),
        Err(error) => {
            let api = Api::<ValidatingWebhookConfiguration>::all(client.clone());
            if let Some(before) = before {
                merge(
                    &api,
                    registration::NAME,
                    &json!({"webhooks": before.webhooks}),
                )
                .await?;
            } else {
                delete(&api, &wanted.metadata, DeleteParams::background()).await?;
            }
            return Err(error.context(
                "the registration was taken back; start pgwarden serve first, and check the URL \
                 and the CA",
            ));
        }
    }
    Ok(())
}

/// Waits, so that the next command of a script finds the right versions and pgwarden's fields.
async fn await_discovery(client: &Client, mode: Mode, timeout: Duration) -> Result<()> {
    // kubectl reads and caches the aggregated list, and that is the last to learn of a new version.
    let is_current = |list| lists_v2beta1(list) == (mode == Mode::Conversion);
    let waiting = async {
        while !client
            .list_api_groups_aggregated()
            .await
            .is_ok_and(is_current)
        {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::time::timeout(timeout, waiting).await.context(
        "the API server does not serve the changed CRD yet; does a pgwarden of an \
             earlier release still run?",
    )
}

fn lists_v2beta1(list: APIGroupDiscoveryList) -> bool {
    let ours = list.items.into_iter().filter(|group| {
        group
            .metadata
            .as_ref()
            .and_then(|metadata| metadata.name.as_deref())
            == Some(GROUP)
    });
    ours.flat_map(|group| group.versions).any(|version| {
        version.version.as_deref() == Some(Version::V2beta1.name()) && !version.resources.is_empty()
    })
}
