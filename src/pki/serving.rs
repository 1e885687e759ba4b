//! The certificate that the server presents. It can be swapped while connections come in.

use std::sync::{Arc, PoisonError, RwLock};

use anyhow::{Context, Result};
use jiff::Timestamp;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::server::{ClientHello, ResolvesServerCert, WebPkiClientVerifier};
use rustls::sign::CertifiedKey;
use rustls::{RootCertStore, ServerConfig};

use super::issue::{Pair, certified, chain, expiry};
use crate::metrics::METRICS;

#[derive(Debug)]
struct Loaded {
    key: Arc<CertifiedKey>,
    expiry: Timestamp,
    authority_pem: Option<String>,
}

#[derive(Debug, Default)]
pub struct ServingCertificate(RwLock<Option<Loaded>>);

impl ServingCertificate {
    /// On an error the previous pair stays in use.
    pub fn replace(&self, pair: &Pair, authority_pem: Option<String>) -> Result<()> {
        let key = certified(pair)?;
        let expiry = expiry(key.end_entity_cert()?)?;
        let now = Timestamp::now();
        anyhow::ensure!(
            expiry > now || !self.is_valid_at(now),
            "the certificate expired at {expiry}"
        );
        METRICS.certificate_expiry.set(expiry.as_second());
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = Some(Loaded {
            key: Arc::new(key),
            expiry,
            authority_pem,
        });
        Ok(())
    }

    fn read<T>(&self, part: impl FnOnce(&Loaded) -> T) -> Option<T> {
        self.0
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .as_ref()
            .map(part)
    }

    pub fn is_valid_at(&self, now: Timestamp) -> bool {
        self.read(|loaded| now < loaded.expiry).unwrap_or(false)
    }

    pub fn authority_pem(&self) -> Option<String> {
        self.read(|loaded| loaded.authority_pem.clone()).flatten()
    }

    /// With `client_authority_pem`, only clients with a certificate from that authority are
    /// admitted.
    pub fn server_config(
        self: Arc<Self>,
        client_authority_pem: Option<&str>,
    ) -> Result<ServerConfig> {
        let provider = Arc::new(default_provider());
        let builder = ServerConfig::builder_with_provider(Arc::clone(&provider))
            .with_safe_default_protocol_versions()?;
        let builder = match client_authority_pem {
            None => builder.with_no_client_auth(),
            Some(pem) => {
                let mut roots = RootCertStore::empty();
                roots
                    .add_parsable_certificates(chain(pem).context("the client CA cannot be read")?);
                builder.with_client_cert_verifier(
                    WebPkiClientVerifier::builder_with_provider(roots.into(), provider).build()?,
                )
            }
        };
        let mut config = builder.with_cert_resolver(self);
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(config)
    }
}

impl ResolvesServerCert for ServingCertificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.read(|loaded| Arc::clone(&loaded.key))
    }
}
