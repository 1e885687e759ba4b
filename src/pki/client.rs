//! TLS clients for a Pod, which is dialled by an address that no certificate names.

use std::sync::Arc;

use anyhow::Result;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{Resumption, WantsClientCert};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::sign::SingleCertAndKey;
use rustls::{
    ClientConfig, ConfigBuilder, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    WantsVerifier,
};

use super::issue::{Pair, certified, chain};

#[derive(Debug)]
struct Pinned {
    /// `None` accepts any.
    certificate: Option<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Pinned {
    /// Where any certificate will do, its signature proves nothing. And rustls cannot verify one by
    /// a certificate of version 1, which PostgreSQL and libpq take.
    fn verified(
        &self,
        verify: impl FnOnce() -> Result<HandshakeSignatureValid, Error>,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.certificate {
            Some(_) => verify(),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }
}

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.certificate
            .as_ref()
            .is_none_or(|it| it == presented)
            .then(ServerCertVerified::assertion)
            .ok_or_else(|| {
                Error::General("the server does not present its current certificate".to_owned())
            })
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.verified(|| verify_tls12_signature(message, certificate, signature, &self.algorithms))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.verified(|| verify_tls13_signature(message, certificate, signature, &self.algorithms))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn builder() -> Result<ConfigBuilder<ClientConfig, WantsVerifier>> {
    let builder = ClientConfig::builder_with_provider(Arc::new(default_provider()));
    Ok(builder.with_safe_default_protocol_versions()?)
}

fn accepting(
    certificate: Option<CertificateDer<'static>>,
) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>> {
    let verifier = Pinned {
        certificate,
        algorithms: default_provider().signature_verification_algorithms,
    };
    Ok(builder()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier)))
}

/// Accepts exactly one server certificate, and logs in as `identity`.
pub fn pinned(server_certificate_pem: &str, identity: &Pair) -> Result<ClientConfig> {
    let builder = accepting(Some(chain(server_certificate_pem)?.swap_remove(0)))?;
    Ok(builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(certified(identity)?))))
}

pub fn trusting(authority_pem: &str) -> Result<ClientConfig> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(chain(authority_pem)?);
    Ok(builder()?
        .with_root_certificates(roots)
        .with_no_client_auth())
}

/// Accepts any server, so no secret may be sent as it is. It logs in as `identity`, if it has one.
pub fn unverified(identity: Option<&Pair>) -> Result<ClientConfig> {
    let builder = accepting(None)?;
    let mut config = match identity.map(certified).transpose()? {
        Some(key) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key))),
        None => builder.with_no_client_auth(),
    };
    // Each connection is to show the certificate that is served now.
    config.resumption = Resumption::disabled();
    Ok(config)
}
