//! What an earlier installation means for a new one.

use anyhow::{Result, bail, ensure};
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration, WebhookClientConfig,
};
use k8s_openapi::api::rbac::v1::ClusterRole;
use kube::api::ObjectMeta;
use kube::{Api, Client};

use super::options::Options;
use crate::crd::extension::is_touched;
use crate::crd::registration::NAME;
use crate::kubernetes::{Crd, get, get_metadata};
use crate::model::metadata::annotation;
use crate::model::resource::CRD_NAME;
use crate::text::Quoted;

/// Refuses to write over an installation of another kind, and returns the options with what stays
/// of the earlier one. `namespace` is where the new one runs, or `None` for a URL.
pub async fn take_up(
    client: &Client,
    mut options: Options,
    namespace: Option<&str>,
) -> Result<Options> {
    // The role is looked at too, because the hooks are deleted during an outage.
    if let Some(role) = get_metadata(&Api::<ClusterRole>::all(client.clone()), NAME).await? {
        ensure_not_from_helm(&role)?;
    }
    let validating: Option<ValidatingWebhookConfiguration> =
        get(&Api::all(client.clone()), NAME).await?;
    if let Some(validating) = validating {
        ensure_not_from_helm(&validating.metadata)?;
        if let Some(hook) = validating.webhooks.into_iter().flatten().next() {
            ensure_same_place(&hook.client_config, namespace)?;
            options.namespace_selector = options.namespace_selector.or(hook.namespace_selector);
        }
    }
    let mutating: Option<MutatingWebhookConfiguration> =
        get(&Api::all(client.clone()), NAME).await?;
    if let Some(mutating) = &mutating {
        ensure_not_from_helm(&mutating.metadata)?;
        if let Some(hook) = mutating.webhooks.iter().flatten().next() {
            ensure_same_place(&hook.client_config, namespace)?;
        }
    }
    if options.validate_only {
        let crd = get(&Api::<Crd>::all(client.clone()), CRD_NAME).await?;
        ensure!(
            mutating.is_none() && !crd.is_some_and(|crd| is_touched(&crd.to_json())),
            "pgwarden is installed in full; run pgwarden uninstall first, or leave out \
             --validate-only"
        );
    }
    Ok(options)
}

fn ensure_not_from_helm(object: &ObjectMeta) -> Result<()> {
    if let Some(release) = annotation(object, "meta.helm.sh/release-name").map(Quoted) {
        bail!(
            "nothing was changed: the Helm release {release} has installed pgwarden; use helm \
             upgrade"
        );
    }
    Ok(())
}

fn ensure_same_place(earlier: &WebhookClientConfig, namespace: Option<&str>) -> Result<()> {
    let place = match earlier.service.as_ref().map(|service| &*service.namespace) {
        home if home == namespace => return Ok(()),
        Some(home) => format!("in the namespace {home}"),
        None => "at a URL".to_owned(),
    };
    bail!("nothing was changed: pgwarden is installed {place}; run pgwarden uninstall first")
}
