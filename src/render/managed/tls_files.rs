//! Which Secret and key each certificate file of a managed cluster comes from: pgwarden's own, or
//! one that the manifest names.

use crate::model::cluster::Cluster;
use crate::model::names;

// The keys in the Secret with the cluster's authority.
pub const AUTHORITY_CERTIFICATE: &str = "ca.crt";
pub const AUTHORITY_KEY: &str = "ca.key";

// The keys in the Secret that the Pods mount. A user's own Secret has the first three by default.
pub const SERVER_CERTIFICATE: &str = "tls.crt";
pub const SERVER_KEY: &str = "tls.key";
/// The authorities by which a client verifies the server.
pub const SERVER_AUTHORITIES: &str = "ca.crt";
/// The authorities by which the server verifies a client.
pub const CLIENT_AUTHORITIES: &str = "clients.crt";
pub const REPLICATION_CERTIFICATE: &str = "replication.crt";
pub const REPLICATION_KEY: &str = "replication.key";

/// A certificate and its key, as entries of one Secret.
pub struct PairSource {
    pub secret: String,
    pub certificate: String,
    pub key: String,
}

impl PairSource {
    fn new(secret: &str, certificate: &str, key: &str) -> Self {
        Self {
            secret: secret.to_owned(),
            certificate: certificate.to_owned(),
            key: key.to_owned(),
        }
    }

    /// The pair that PostgreSQL presents to its clients.
    pub fn of_server(cluster: &Cluster) -> Self {
        let tls = &cluster.spec.tls;
        match &tls.secret_name {
            Some(secret) => Self::new(
                secret,
                tls.certificate_file
                    .as_deref()
                    .unwrap_or(SERVER_CERTIFICATE),
                tls.private_key_file.as_deref().unwrap_or(SERVER_KEY),
            ),
            None => Self::issued_for_server(cluster),
        }
    }

    /// The pair that pgwarden has issued. Patroni's REST API always presents this one.
    pub fn issued_for_server(cluster: &Cluster) -> Self {
        let secret = names::certificates_secret(&cluster.key.name);
        Self::new(&secret, SERVER_CERTIFICATE, SERVER_KEY)
    }

    /// The pair by which a replica logs in.
    pub fn of_replication(cluster: &Cluster) -> Self {
        match cluster.spec.patroni.replication_secret() {
            Some(secret) => Self::new(secret, SERVER_CERTIFICATE, SERVER_KEY),
            None => Self::new(
                &names::certificates_secret(&cluster.key.name),
                REPLICATION_CERTIFICATE,
                REPLICATION_KEY,
            ),
        }
    }
}
