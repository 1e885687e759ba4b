//! Decides whether a cluster has what a binding's `target` and `sslmode` ask for.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;

use crate::document::Document;
use crate::model::binding::{SslMode, Target};
use crate::model::cluster::Cluster;
use crate::model::condition::Readiness::{self, Stalled, Underway};
use crate::model::names;
use crate::model::reason::Reason;
use crate::model::settings::OperatorSettings;
use crate::pki::issue;
use crate::render::managed::secrets::text_in;
use crate::render::managed::tls_files::SERVER_AUTHORITIES;
use crate::render::zalando::instances::instances;
use crate::render::zalando::roles::{has_primary_pooler, has_replica_pooler};
use crate::syntax::names::is_dns_subdomain;
use crate::text::Quoted;

/// Fails if the manifest gives the target's Service nothing to lead to.
pub fn check_target(
    target: Target,
    cluster: &Cluster,
    settings: &OperatorSettings,
) -> Result<(), Readiness> {
    let document = Document::of_value(&cluster.stored_spec);
    let spec = document.root();
    let lack = match target {
        Target::Pooler | Target::ReplicaPooler if cluster.is_managed() => {
            "no pooler, since managed mode runs none; choose another target"
        }
        Target::Pooler if !has_primary_pooler(spec) => "no pooler; set enableConnectionPooler",
        Target::ReplicaPooler if !has_replica_pooler(spec) => {
            "no pooler for replicas; set enableReplicaConnectionPooler"
        }
        // A cluster that is stopped has no primary either, and its bindings stay as they are.
        Target::Replicas | Target::ReplicaPooler if instances(cluster, settings) == 1 => {
            "no replica; raise numberOfInstances"
        }
        _ => return Ok(()),
    };
    let message = format!("the postgresql {} has {lack}", Quoted(&cluster.key.name));
    Err(Underway(Reason::TargetNotDeclared.with(message)))
}

/// The entry of a Secret that holds the authorities of a cluster's server certificate.
pub struct AuthorityFile {
    pub secret: String,
    key: String,
}

impl AuthorityFile {
    /// `None` for the certificate that Spilo signs itself, anew in each Pod.
    pub fn of(cluster: &Cluster) -> Option<Self> {
        let tls = &cluster.spec.tls;
        let (secret, path) = match &tls.ca_file {
            _ if cluster.is_managed() => (
                &names::certificates_secret(&cluster.key.name),
                SERVER_AUTHORITIES,
            ),
            Some(path) => (
                tls.ca_secret_name.as_ref().or(tls.secret_name.as_ref())?,
                &**path,
            ),
            None => (tls.secret_name.as_ref()?, SERVER_AUTHORITIES),
        };
        // The operator also takes a whole path, and mounts the Secrets at these two.
        let key = path
            .trim_start_matches("/tlsca/")
            .trim_start_matches("/tls/");
        is_dns_subdomain(secret).then(|| Self {
            secret: secret.clone(),
            key: key.to_owned(),
        })
    }

    /// What a binding with this `mode` carries, given the `file` and its Secret. Only certificates
    /// are copied, so that a manifest cannot make a binding hand out a key or a password.
    pub fn content(
        file: Option<&Self>,
        secret: Option<&Secret>,
        mode: SslMode,
        now: Timestamp,
    ) -> Result<Option<String>, Readiness> {
        let pem = file
            .zip(secret)
            .and_then(|(file, secret)| text_in(secret, &file.key));
        let certificates = issue::bundle(pem.as_slice(), now);
        if !certificates.is_empty() || !mode.needs_authority() {
            return Ok(Some(certificates).filter(|pem| !pem.is_empty()));
        }
        let needs = format!("sslmode {} needs the cluster's CA", mode.as_ref());
        Err(Stalled(Reason::CertificateMissing.with(match file {
            None => format!("{needs}, and its manifest names none; set spec.tls, or use require"),
            Some(Self { secret, key }) => format!(
                "{needs}, and the Secret {} has no valid certificate under the key {}",
                Quoted(secret),
                Quoted(key)
            ),
        })))
    }
}
