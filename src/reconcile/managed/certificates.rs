//! Decides which certificates a managed cluster gets, and which authorities its Pods trust. A
//! certificate is kept for as long as it is usable.

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;

use super::status::Blocked;
use crate::model::cluster::Cluster;
use crate::model::key::Key;
use crate::model::names;
use crate::model::reason::Reason;
use crate::model::settings::OperatorSettings;
use crate::pki::issue::{self, Pair, YEAR};
use crate::render::managed::metadata::metadata;
use crate::render::managed::secrets::{secret, text_in};
use crate::render::managed::tls_files::{self, PairSource};
use crate::status::legacy::is_reported_ready;
use crate::text::Quoted;

/// What a file in one of the user's own Secrets is needed for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    ServerCertificate,
    TrustedByClients,
    TrustedByClientsAndServer,
    TrustedByServer,
}

/// A file of certificates that the manifest names.
pub struct UserFile {
    pub secret: String,
    key: String,
    /// The field of the manifest that names it.
    field: &'static str,
    pub purpose: Purpose,
}

impl UserFile {
    /// The content of the file, given the Secret if it exists.
    pub fn read(&self, secret: Option<&Secret>) -> Result<String, Blocked> {
        match secret.and_then(|secret| text_in(secret, &self.key)) {
            Some(pem) if issue::chain(pem).is_ok() => Ok(pem.to_owned()),
            _ => Err(Blocked(Reason::CertificateMissing.with(format!(
                "{} needs the Secret {} to hold a certificate under the key {}",
                self.field,
                Quoted(&self.secret),
                Quoted(&self.key)
            )))),
        }
    }
}

pub fn user_files(cluster: &Cluster) -> Vec<UserFile> {
    let file = |secret: &str, key: &str, field, purpose| UserFile {
        secret: secret.to_owned(),
        key: key.to_owned(),
        field,
        purpose,
    };
    let mut files = Vec::new();
    let tls = &cluster.spec.tls;
    if let Some(secret) = &tls.secret_name {
        let certificate = PairSource::of_server(cluster).certificate;
        files.push(file(
            secret,
            &certificate,
            "spec.tls",
            Purpose::ServerCertificate,
        ));
        files.push(match &tls.ca_file {
            Some(key) => file(
                tls.ca_secret_name.as_ref().unwrap_or(secret),
                key,
                "spec.tls",
                Purpose::TrustedByClientsAndServer,
            ),
            None => file(
                secret,
                tls_files::SERVER_AUTHORITIES,
                "spec.tls",
                Purpose::TrustedByClients,
            ),
        });
    }
    if let Some(secret) = cluster.spec.patroni.replication_secret() {
        let field = "spec.patroni.replicationTLSSecret";
        files.push(file(
            secret,
            tls_files::SERVER_AUTHORITIES,
            field,
            Purpose::TrustedByServer,
        ));
    }
    files
}

pub fn pair_in(secret: Option<&Secret>, certificate: &str, key: &str) -> Option<Pair> {
    Some(Pair {
        certificate: text_in(secret?, certificate)?.to_owned(),
        key: text_in(secret?, key)?.to_owned(),
    })
}

/// The cluster's authority and the Secret that holds it, given that Secret as it is now.
pub fn authority(
    cluster: &Cluster,
    live: Option<&Secret>,
    settings: &OperatorSettings,
    now: Timestamp,
) -> Result<(Pair, Secret)> {
    let current = pair_in(
        live,
        tls_files::AUTHORITY_CERTIFICATE,
        tls_files::AUTHORITY_KEY,
    );
    let pair = issue::kept_authority(current, now)?;
    let entries = [
        (tls_files::AUTHORITY_CERTIFICATE, &*pair.certificate),
        (tls_files::AUTHORITY_KEY, &pair.key),
    ];
    let name = names::authority_secret(&cluster.key.name);
    let secret = secret(metadata(name, cluster, settings), &entries);
    Ok((pair, secret))
}

/// Every name by which a client inside Kubernetes reaches the primary or a replica.
fn hosts(cluster: &Key) -> Vec<String> {
    let namespace = &cluster.namespace;
    let forms = |service: String| {
        [
            service.clone(),
            format!("{service}.{namespace}"),
            format!("{service}.{namespace}.svc"),
            format!("{service}.{namespace}.svc.cluster.local"),
        ]
    };
    [cluster.name.clone(), names::replica_service(&cluster.name)]
        .map(forms)
        .concat()
}

pub struct Certificates {
    /// The Secret that the Pods mount.
    pub secret: Secret,
    /// The certificate that PostgreSQL presents, whether pgwarden's or the user's.
    pub of_server: String,
}

/// `live` is the mounted Secret as it is now, and `of_user` the content of each of the
/// `user_files`.
pub fn certificates(
    cluster: &Cluster,
    authority: &Pair,
    live: Option<&Secret>,
    of_user: &[(Purpose, String)],
    settings: &OperatorSettings,
    now: Timestamp,
) -> Result<Certificates> {
    let keep_or_issue = |current: Option<Pair>, common_name: &str, hosts: &[String]| match current {
        Some(pair) if issue::is_fit(&pair, &authority.certificate, hosts, now) => Ok(pair),
        _ => issue::leaf(authority, common_name, hosts, now, YEAR),
    };
    let current = pair_in(live, tls_files::SERVER_CERTIFICATE, tls_files::SERVER_KEY);
    let server = keep_or_issue(current, &cluster.key.name, &hosts(&cluster.key))?;
    let current = pair_in(
        live,
        tls_files::REPLICATION_CERTIFICATE,
        tls_files::REPLICATION_KEY,
    );
    let replication = keep_or_issue(current, &settings.replication_username, &[])?;

    let bundle = |key: &str, purpose: Purpose| {
        let mut sources = vec![authority.certificate.as_str()];
        let is_trusted = |(given, _): &&(Purpose, String)| {
            [purpose, Purpose::TrustedByClientsAndServer].contains(given)
        };
        sources.extend(
            of_user
                .iter()
                .filter(is_trusted)
                .map(|(_, pem)| pem.as_str()),
        );
        // Until every Pod follows the manifest, some still use certificates from an authority that
        // it no longer names.
        if !is_reported_ready(cluster) {
            sources.extend(live.and_then(|live| text_in(live, key)));
        }
        issue::bundle(&sources, now)
    };
    let of_servers = bundle(tls_files::SERVER_AUTHORITIES, Purpose::TrustedByClients);
    let of_clients = bundle(tls_files::CLIENT_AUTHORITIES, Purpose::TrustedByServer);
    let entries = [
        (tls_files::SERVER_CERTIFICATE, &*server.certificate),
        (tls_files::SERVER_KEY, &server.key),
        (tls_files::REPLICATION_CERTIFICATE, &replication.certificate),
        (tls_files::REPLICATION_KEY, &replication.key),
        (tls_files::SERVER_AUTHORITIES, &of_servers),
        (tls_files::CLIENT_AUTHORITIES, &of_clients),
    ];
    let name = names::certificates_secret(&cluster.key.name);
    let users_own = of_user
        .iter()
        .find(|(purpose, _)| *purpose == Purpose::ServerCertificate);
    Ok(Certificates {
        secret: secret(metadata(name, cluster, settings), &entries),
        of_server: users_own.map_or(server.certificate, |(_, pem)| pem.clone()),
    })
}
