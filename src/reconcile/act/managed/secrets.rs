//! Keeps the Secrets with a managed cluster's passwords and certificates.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use k8s_openapi::api::core::v1::Secret;

use crate::kubernetes::get;
use crate::model::key::Key;
use crate::model::names;
use crate::patroni::client;
use crate::pki::issue::Pair;
use crate::reconcile::act::children::Children;
use crate::reconcile::facts::Facts;
use crate::reconcile::managed::{certificates, roles};
use crate::render::managed::metadata::metadata;
use crate::render::managed::secrets::{Credentials, PASSWORD_KEY, text_in};

const PATRONI_USER: &str = "patroni";

pub struct Login {
    pub credentials: Credentials,
    /// The resourceVersion of the Secret that holds them.
    pub secret_version: String,
}

pub struct Secrets {
    /// The login of Patroni's REST API.
    pub patroni: client::Login,
    /// The login of each role that has one, by the role's name.
    pub logins: BTreeMap<String, Login>,
    pub authority: Pair,
    /// The certificate that PostgreSQL presents.
    pub server_certificate: String,
}

pub async fn keep(children: &mut Children<'_>, facts: Facts<'_>) -> Result<Secrets> {
    let (cluster, settings) = (facts.cluster, &facts.policy.operator);
    let name = &cluster.key.name;
    let (patroni, authority) = keep_patroni_login(children, facts).await?;
    let mut logins = BTreeMap::new();
    for role in roles::wanted(&cluster.spec, settings) {
        if role.can_log_in() {
            let login = keep_login(
                children,
                settings.secret_name(&role.name, name),
                &role.name,
                facts,
            )
            .await?;
            logins.insert(role.name, login);
        }
    }

    let live = children.read(&names::certificates_secret(name)).await?;
    let mut of_user = Vec::new();
    for file in certificates::user_files(cluster) {
        let secret = get(&children.api::<Secret>(), &file.secret).await?;
        of_user.push((file.purpose, file.read(secret.as_ref())?));
    }
    let wanted = certificates::certificates(
        cluster,
        &authority,
        live.as_ref(),
        &of_user,
        settings,
        facts.now,
    )?;
    children.put(wanted.secret, live).await?;
    Ok(Secrets {
        patroni,
        logins,
        authority,
        server_certificate: wanted.of_server,
    })
}

/// Also gives the cluster's authority.
pub async fn keep_patroni_login(
    children: &mut Children<'_>,
    facts: Facts<'_>,
) -> Result<(client::Login, Pair)> {
    let (cluster, settings) = (facts.cluster, &facts.policy.operator);
    let Key { namespace, name } = &cluster.key;
    let kept = keep_login(children, names::patroni(name), PATRONI_USER, facts).await?;
    let live = children.read(&names::authority_secret(name)).await?;
    let (authority, secret) = certificates::authority(cluster, live.as_ref(), settings, facts.now)?;
    children.put(secret, live).await?;
    let login = client::Login {
        credentials: kept.credentials,
        authority: authority.certificate.clone(),
        host: format!("{name}.{namespace}.svc"),
    };
    Ok((login, authority))
}

/// A password is made only if the Secret has none, so one that a user has put there stays.
async fn keep_login(
    children: &mut Children<'_>,
    secret_name: String,
    username: &str,
    facts: Facts<'_>,
) -> Result<Login> {
    let live: Option<Secret> = children.read(&secret_name).await?;
    let password = match live
        .as_ref()
        .and_then(|secret| text_in(secret, PASSWORD_KEY))
    {
        Some(password) if !password.is_empty() => password.to_owned(),
        _ => random_password()?,
    };
    let credentials = Credentials {
        username: username.to_owned(),
        password,
    };
    let wanted =
        credentials.to_secret(metadata(secret_name, facts.cluster, &facts.policy.operator));
    let written = children.put(wanted, live).await?;
    Ok(Login {
        credentials,
        secret_version: written.metadata.resource_version.unwrap_or_default(),
    })
}

fn random_password() -> Result<String> {
    let mut bytes = [0; 32];
    aws_lc_rs::rand::fill(&mut bytes)
        .ok()
        .context("the system has no random numbers")?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}
