//! The list of checks, and those about the hooks, the CRD and the reconciler.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use k8s_openapi::api::coordination::v1::Lease;
use kube::api::{ApiResource, DynamicObject};
use kube::{Api, Client, ResourceExt};

use super::installation::Installation;
use super::{certificates, operator, rights, surroundings};
use crate::crd::endpoint::Endpoint;
use crate::crd::extension::{Form, extend};
use crate::crd::registration::{Mode, NAME};
use crate::install::probe::{Probed, probe};
use crate::kubernetes::{call, list_all};
use crate::model::key::Key;
use crate::model::metadata::{BROKEN_WATCHES_ANNOTATION, annotation};
use crate::model::resource::{CRD_NAME, KIND, Postgresql, V2BETA1, Version};
use crate::text::printable;
use crate::webhook::probe::ServerInfo;

const REINSTALL: &str = "run pgwarden install, or apply the manifests or the chart again";
const SEE_LOG: &str = "see that a replica is running, and what its log says";
const SEE_NETWORK: &str = "see that a replica is ready, and that no firewall stands between the \
                           control plane and its port (the chart has port and hostNetwork)";
const GRANT_LOOKUPS: &str =
    "give the server the rights of the ClusterRole pgwarden-lookups, as install and the chart do";
const NAME_OPERATOR: &str = "name the operator's namespace with install --operator-namespace, the \
                             chart's operatorNamespaces, or serve --operator-namespace";
const RENEW: &str = "renew the certificate; pgwarden's own is renewed by any running replica";
const CONFIGURE_OPERATOR: &str =
    "set enable_crd_registration: false in the operator's configuration";
/// A Lease that was last renewed this long ago has no holder at work.
const LEASE_AGE_LIMIT: SignedDuration = SignedDuration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
pub enum Severity {
    Failure,
    Warning,
}

pub struct Check {
    pub name: &'static str,
    /// What was found, or what is wrong.
    pub outcome: Result<String>,
    /// What it means if something is wrong.
    pub severity: Severity,
    pub remedy: &'static str,
}

fn check(name: &'static str, outcome: Result<String>, remedy: &'static str) -> Check {
    Check {
        name,
        outcome,
        severity: Severity::Failure,
        remedy,
    }
}

fn warning(name: &'static str, outcome: Result<String>, remedy: &'static str) -> Check {
    Check {
        severity: Severity::Warning,
        ..check(name, outcome, remedy)
    }
}

pub async fn examine(client: Client) -> Result<Vec<Check>> {
    let found = &Installation::read(client).await?;
    let mut checks = vec![check("registrations", registrations(found), REINSTALL)];
    if checks.iter().any(|check| check.outcome.is_err()) {
        return Ok(checks);
    }
    let mut told = None;
    checks.extend([
        check("bundles", certificates::bundles(found), SEE_LOG),
        check("expiry", certificates::expiry(found).await, RENEW),
        check("RBAC", rights::check(found).await, REINSTALL),
        check(
            "dry-run refusal",
            dry_run(found, &mut told).await,
            SEE_NETWORK,
        ),
    ]);
    let mut trusted = Vec::new();
    match told.as_deref().map(read_info) {
        Some(Ok(info)) => {
            checks.extend(of_info(&found.client, &info).await);
            trusted = info.operator_namespaces;
        }
        Some(Err(error)) => checks.push(warning("lookups", Err(error), REINSTALL)),
        None => {}
    }
    if let Some(mutating) = &found.mutating {
        checks.extend([
            check("CRD", crd(found, mutating), SEE_LOG),
            check(
                "conversion",
                conversion(&found.client, mutating).await,
                SEE_NETWORK,
            ),
            check("reconciler", leader(found).await, SEE_LOG),
            warning(
                "operator",
                operator::check(&found.client, &trusted).await,
                CONFIGURE_OPERATOR,
            ),
        ]);
    }
    Ok(checks)
}

fn read_info(told: &str) -> Result<ServerInfo> {
    serde_json::from_str(told.trim_start_matches(": "))
        .ok()
        .context(
            "the server does not say which work, since it cannot read its \
             ValidatingWebhookConfiguration",
        )
}

async fn of_info(client: &Client, info: &ServerInfo) -> Vec<Check> {
    let settings = surroundings::operator_settings(client, info).await;
    let mut checks = vec![
        warning("lookups", surroundings::lookups(info), GRANT_LOOKUPS),
        warning("operator settings", settings, NAME_OPERATOR),
    ];
    // These are worth a line only if something is wrong.
    let faults = [
        (
            surroundings::operator_hook(client, info).await,
            "let pgwarden patch its ValidatingWebhookConfiguration; its log has the cause",
        ),
        (
            surroundings::restart(info),
            "restart the operator's Deployment",
        ),
        (
            surroundings::agreement(info),
            "take those settings out of the config file",
        ),
    ];
    for (outcome, remedy) in faults {
        checks.extend(
            outcome
                .err()
                .map(|error| warning("operator settings", Err(error), remedy)),
        );
    }
    checks
}

fn registrations(found: &Installation) -> Result<String> {
    ensure!(
        found.validating.is_some(),
        "there is no ValidatingWebhookConfiguration {NAME}"
    );
    if found.mutating.is_some() {
        return Ok("installed in full".to_owned());
    }
    let strategy = found
        .crd
        .as_ref()
        .and_then(|crd| crd.pointer("/spec/conversion/strategy")?.as_str());
    ensure!(
        strategy != Some("Webhook"),
        "the CRD calls conversion, and there is no MutatingWebhookConfiguration {NAME}"
    );
    Ok("validation only".to_owned())
}

/// `told` is given what the server says of itself.
async fn dry_run(found: &Installation, told: &mut Option<String>) -> Result<String> {
    let selector = found
        .validating_hook()
        .and_then(|hook| hook.namespace_selector.as_ref());
    let uid = found
        .validating
        .as_ref()
        .and_then(ResourceExt::uid)
        .unwrap_or_default();
    let detail = match probe(&found.client, selector, &uid, Duration::from_secs(2)).await? {
        Probed::Reached(rest) => {
            *told = Some(rest);
            "the API server reaches pgwarden"
        }
        Probed::NothingToTry => "not tried, since there is no CRD or no selected namespace",
    };
    Ok(detail.to_owned())
}

fn crd(found: &Installation, mutating: &MutatingWebhookConfiguration) -> Result<String> {
    let crd = found
        .crd
        .as_ref()
        .with_context(|| format!("there is no CRD {CRD_NAME}"))?;
    let endpoint =
        Endpoint::registered_in(mutating).context("the mutating configuration names no server")?;
    let mode = Mode::registered_in(mutating);
    let form = Form::next(mode, &endpoint, Some(crd));
    ensure!(
        extend(crd, &form)? == *crd,
        "it is not extended as this release would extend it, and writes may erase pgwarden's \
         fields"
    );
    match form {
        Form::Converted(_) => Ok("extended, with v2beta1".to_owned()),
        Form::V1Alone if form.is_final_in(mode) => Ok("extended, without v2beta1".to_owned()),
        Form::V1Alone => bail!("v2beta1 is added once no replica of an earlier release is left"),
        _ => bail!("a version that is no longer served stays listed while managedFields name it"),
    }
}

async fn conversion(client: &Client, mutating: &MutatingWebhookConfiguration) -> Result<String> {
    if Mode::registered_in(mutating) == Mode::NoConversion {
        return Ok("turned off".to_owned());
    }
    let resources = list_all(&Api::<Postgresql>::all(client.clone()), "").await?;
    let Some(first) = resources.first() else {
        return Ok("not tried, since there is no resource".to_owned());
    };
    let Key { namespace, name } = Key::of(&first.metadata);
    let converted = ApiResource {
        version: Version::V2beta1.name().to_owned(),
        api_version: V2BETA1.to_owned(),
        ..ApiResource::erase::<Postgresql>(&())
    };
    let api = Api::<DynamicObject>::namespaced_with(client.clone(), &namespace, &converted);
    call(format!("get {KIND} {name}"), api.get_opt(&name)).await?;
    Ok("a resource reads as v2beta1".to_owned())
}

async fn leader(found: &Installation) -> Result<String> {
    let api: Api<Lease> = match found.namespace() {
        Some(namespace) => Api::namespaced(found.client.clone(), namespace),
        None => Api::all(found.client.clone()),
    };
    let ours = list_all(&api, "")
        .await?
        .into_iter()
        .filter(|lease| lease.name_any() == NAME);
    // After an install at a URL, a tenant's Lease of this name cannot be told from pgwarden's. So
    // every one is looked at, and none can hide another.
    let mut holders = Vec::new();
    for lease in ours {
        let spec = lease.spec.unwrap_or_default();
        let age = spec
            .renew_time
            .map(|time| Timestamp::now().duration_since(time.0).abs());
        let holder = printable(&spec.holder_identity.unwrap_or_default(), 200);
        if holder.is_empty() || age.is_none_or(|age| age >= LEASE_AGE_LIMIT) {
            continue;
        }
        if let Some(broken) = annotation(&lease.metadata, BROKEN_WATCHES_ANNOTATION) {
            let (key, broken) = (Key::of(&lease.metadata), printable(broken, 1000));
            bail!(
                "{holder} holds the Lease {key}, but cannot watch, so status goes stale: {broken}"
            );
        }
        holders.push(holder);
    }
    let holder = holders
        .first()
        .context("no replica holds the Lease, so status goes stale")?;
    Ok(format!("{holder} holds the Lease"))
}
