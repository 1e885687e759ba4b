//! The passwords and certificates of a managed cluster. Each is kept for as long as it is usable.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::objects::{named, patroni_name};
use super::{Blocked, roles};
use crate::kubernetes::{SECRET, secret_data, secret_text};
use crate::pki::issue;
use crate::pki::issue::{Pair, YEAR};
use crate::reconcile::pass::Pass;
use crate::text::Quoted;

/// Files from one Secret: each key, and the name under which the Pod sees it.
pub struct Source {
    pub secret: String,
    pub files: [(String, &'static str); 2],
}

pub struct Secrets {
    /// The user and password of Patroni's REST API.
    pub patroni: (String, String),
    /// For each role: its password, and the resourceVersion of the Secret that holds it.
    pub passwords: BTreeMap<String, (String, String)>,
    pub authority: Pair,
    pub server_certificate: String,
    pub server: Source,
    pub replication: Source,
    pub trust: Source,
}

fn pair_in(secret: Option<&Value>, prefix: &str) -> Option<Pair> {
    Some(Pair {
        certificate: secret_text(secret?, &format!("{prefix}.crt"))?,
        key: secret_text(secret?, &format!("{prefix}.key"))?,
    })
}

/// Writes `entries` over `live`, and gives the Secret's resourceVersion.
async fn put(
    pass: &mut Pass<'_>,
    name: &str,
    entries: &[(&str, &str)],
    live: Option<Value>,
) -> Result<String> {
    let secret = named(
        &pass.cluster,
        pass.settings(),
        name,
        json!({"data": secret_data(entries)}),
    );
    Ok(
        pass.children().put(SECRET, secret, live).await?["metadata"]["resourceVersion"]
            .as_str()
            .unwrap_or_default()
            .to_owned(),
    )
}

/// A password that someone has put into the Secret is the password.
async fn keep_password(pass: &mut Pass<'_>, name: &str, user: &str) -> Result<(String, String)> {
    let live = pass.children().read(SECRET, name).await?;
    let password = match live
        .as_ref()
        .and_then(|secret| secret_text(secret, "password"))
        .filter(|password| !password.is_empty())
    {
        Some(password) => password,
        None => {
            let mut bytes = [0; 32];
            aws_lc_rs::rand::fill(&mut bytes)
                .ok()
                .context("the system has no random numbers")?;
            BASE64_URL_SAFE_NO_PAD.encode(bytes)
        }
    };
    let version = put(
        pass,
        name,
        &[("username", user), ("password", &password)],
        live,
    )
    .await?;
    Ok((password, version))
}

pub async fn keep_patroni_credentials(pass: &mut Pass<'_>) -> Result<(String, String)> {
    Ok((
        "patroni".to_owned(),
        keep_password(pass, &patroni_name(&pass.cluster), "patroni")
            .await?
            .0,
    ))
}

/// A file of certificates in one of the user's own Secrets.
async fn their_certificates(
    pass: &Pass<'_>,
    secret: &str,
    key: &str,
    field: &str,
) -> Result<String> {
    let found: Option<Value> = pass
        .context
        .kubernetes
        .within(&pass.cluster.key.namespace, SECRET)
        .get(secret)
        .await?;
    let pem = found
        .and_then(|found| secret_text(&found, key))
        .filter(|pem| issue::chain(pem).is_ok());
    let missing = || {
        Blocked(
            "CertificateMissing",
            format!(
                "{field} needs the Secret {} to hold a certificate under the key {}",
                Quoted(secret),
                Quoted(key)
            ),
        )
    };
    Ok(pem.ok_or_else(missing)?)
}

pub async fn keep(pass: &mut Pass<'_>) -> Result<Secrets> {
    let (settings, cluster, now) = (pass.settings(), pass.cluster.clone(), Timestamp::now());
    let (name, namespace) = (&cluster.key.name, &cluster.key.namespace);
    let patroni = keep_patroni_credentials(pass).await?;
    let mut passwords = BTreeMap::new();
    for role in roles::wanted(&cluster, settings)
        .into_iter()
        .filter(|role| role.can_log_in())
    {
        passwords.insert(
            role.name.clone(),
            keep_password(pass, &settings.secret_name(&role.name, name), &role.name).await?,
        );
    }

    // The authority's key is in a Secret of its own, which no Pod mounts.
    let (authority_name, own) = (
        format!("{name}-pgwarden-ca"),
        format!("{name}-pgwarden-tls"),
    );
    let live = pass.children().read(SECRET, &authority_name).await?;
    let authority = issue::kept_authority(pair_in(live.as_ref(), "ca"), now)?;
    put(
        pass,
        &authority_name,
        &[
            ("ca.crt", &authority.certificate),
            ("ca.key", &authority.key),
        ],
        live,
    )
    .await?;

    let live = pass.children().read(SECRET, &own).await?;
    let services = [name.clone(), format!("{name}-repl")].into_iter();
    let hosts: Vec<String> = services
        .flat_map(|service| {
            ["", ".NS", ".NS.svc", ".NS.svc.cluster.local"]
                .map(|domain| service.clone() + &domain.replace("NS", namespace))
        })
        .collect();
    let leaf = |prefix, common_name: &str, hosts: &[String]| {
        pair_in(live.as_ref(), prefix)
            .filter(|pair| issue::is_fit(pair, &authority.certificate, hosts, now))
            .map_or_else(
                || issue::leaf(&authority, common_name, hosts, now, YEAR),
                Ok,
            )
    };
    let (server, replication) = (
        leaf("tls", name, &hosts)?,
        leaf("replication", &settings.replication_username, &[])?,
    );
    let source = |secret: &str, certificate: &str, key: &str| Source {
        secret: secret.to_owned(),
        files: [
            (certificate.to_owned(), "tls.crt"),
            (key.to_owned(), "tls.key"),
        ],
    };
    let mut secrets = Secrets {
        patroni,
        passwords,
        server_certificate: server.certificate.clone(),
        server: source(&own, "tls.crt", "tls.key"),
        replication: source(&own, "replication.crt", "replication.key"),
        trust: Source {
            secret: own.clone(),
            files: [
                ("ca.crt".to_owned(), "servers.crt"),
                ("clients.crt".to_owned(), "clients.crt"),
            ],
        },
        authority,
    };

    let (mut of_servers, mut of_clients) = (
        secrets.authority.certificate.clone(),
        secrets.authority.certificate.clone(),
    );
    let tls = |key: &str| {
        cluster.spec["tls"][key]
            .as_str()
            .filter(|text| !text.is_empty())
    };
    if let Some(secret) = tls("secretName") {
        secrets.server = source(
            secret,
            tls("certificateFile").unwrap_or("tls.crt"),
            tls("privateKeyFile").unwrap_or("tls.key"),
        );
        secrets.server_certificate =
            their_certificates(pass, secret, &secrets.server.files[0].0, "spec.tls").await?;
        let holder = tls("caFile").and(tls("caSecretName")).unwrap_or(secret);
        let theirs =
            their_certificates(pass, holder, tls("caFile").unwrap_or("ca.crt"), "spec.tls").await?;
        of_servers += &format!("\n{theirs}");
        if tls("caFile").is_some() {
            of_clients += &format!("\n{theirs}");
        }
    }
    if let Some(secret) = cluster.spec["patroni"]["replicationTLSSecret"]["name"]
        .as_str()
        .filter(|name| !name.is_empty())
    {
        secrets.replication = source(secret, "tls.crt", "tls.key");
        of_clients += &format!(
            "\n{}",
            their_certificates(pass, secret, "ca.crt", "spec.patroni.replicationTLSSecret").await?
        );
    }
    // Until every Pod follows the manifest, some still use certificates from an authority that it no longer names.
    let earlier = |key| {
        live.as_ref()
            .filter(|_| !cluster.is_ready())
            .and_then(|live| secret_text(live, key))
            .unwrap_or_default()
    };
    let (of_servers, of_clients) = (
        issue::bundle(&[&of_servers, &earlier("ca.crt")], now),
        issue::bundle(&[&of_clients, &earlier("clients.crt")], now),
    );
    let entries = [
        ("tls.crt", &*server.certificate),
        ("tls.key", &server.key),
        ("replication.crt", &replication.certificate),
        ("replication.key", &replication.key),
        ("ca.crt", &of_servers),
        ("clients.crt", &of_clients),
    ];
    put(pass, &own, &entries, live).await?;
    Ok(secrets)
}
