//! Checks what the server says of its lookups and of the operator's settings.

use anyhow::{Result, bail, ensure};
use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;
use kube::{Api, Client};

use crate::crd::registration::{NAME, OPERATOR_HOOK};
use crate::install::operator_settings::proposal;
use crate::kubernetes::get;
use crate::webhook::probe::ServerInfo;

/// Without the right to Secrets, which only bindings and managed mode bring, all else is in order.
pub fn lookups(info: &ServerInfo) -> Result<String> {
    if !info.looks_up {
        return Ok("turned off".to_owned());
    }
    let kinds = |do_work: bool| {
        let all = info.lookups.iter().filter(|(_, works)| *works == do_work);
        all.map(|(kind, _)| kind.as_str())
            .collect::<Vec<_>>()
            .join(", ")
    };
    match (&*kinds(true), &*kinds(false)) {
        (working, "") => Ok(format!("all work: {working}")),
        (working, "secrets") => Ok(format!("secrets cannot be read; these work: {working}")),
        ("", _) => bail!(
            "none works, so the rules about other objects are silent, and deletes of namespaces \
             and claims can be refused"
        ),
        (working, failing) => bail!(
            "{failing} cannot be read, so the rules about them are silent; these work: {working}"
        ),
    }
}

pub async fn operator_settings(client: &Client, info: &ServerInfo) -> Result<String> {
    if info.operator_namespaces.is_empty() {
        let hint = proposal(client).await.map(|flags| format!("; try {flags}"));
        bail!(
            "no --operator-namespace is set, so they are assumed{}",
            hint.unwrap_or_default()
        );
    }
    if let Some(fault) = &info.fault {
        bail!(
            "the clusters of an operator that was never read are left alone, and findings that \
             rest on its settings only warn: {fault}"
        );
    }
    let namespaces = info.operator_namespaces.join(", ");
    ensure!(
        !info.operators.is_empty(),
        "no operator was found in {namespaces}, so they are assumed"
    );
    let sources: Vec<&str> = info.operators.iter().map(|it| it.source.as_str()).collect();
    Ok(format!("read from the {}", sources.join(" and the ")))
}

pub async fn operator_hook(client: &Client, info: &ServerInfo) -> Result<()> {
    let found = get(
        &Api::<ValidatingWebhookConfiguration>::all(client.clone()),
        NAME,
    )
    .await?;
    let mut hooks = found.into_iter().flat_map(|it| it.webhooks).flatten();
    ensure!(
        info.operators.is_empty() || hooks.any(|it| it.name.starts_with(OPERATOR_HOOK)),
        "the hook for the operator's own objects is not registered, so changes to them go unchecked"
    );
    Ok(())
}

pub fn restart(info: &ServerInfo) -> Result<()> {
    match info.operators.iter().find(|it| it.must_restart) {
        Some(it) => bail!(
            "the operator has yet to restart since the {} changed, so findings that rest on its \
             settings only warn",
            it.source
        ),
        None => Ok(()),
    }
}

pub fn agreement(info: &ServerInfo) -> Result<()> {
    match info
        .operators
        .iter()
        .find(|it| !it.contradictions.is_empty())
    {
        Some(it) => bail!(
            "--config contradicts the {}, and wins: {}",
            it.source,
            it.contradictions.join("; ")
        ),
        None => Ok(()),
    }
}
