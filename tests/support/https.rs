//! A small HTTPS client that can insist on either HTTP version, and certificates for tests.

use std::net::IpAddr;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::{http1, http2};
use hyper::{Request, Version};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;

use super::RUNTIME;

pub type Error = Box<dyn std::error::Error + Send + Sync>;

pub fn der(pem: &str) -> CertificateDer<'static> {
    CertificateDer::from_pem_slice(pem.as_bytes()).unwrap()
}

/// A new authority, and a certificate from it with its key, in PEM.
pub fn certificate_for(name: &str, expiry: i64, key: KeyPair) -> (String, String, String) {
    certificate_for_all(&[name], expiry, key)
}

/// The first of the `names` is also the common name.
pub fn certificate_for_all(names: &[&str], expiry: i64, key: KeyPair) -> (String, String, String) {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let signer = KeyPair::generate().unwrap();
    let hosts: Vec<String> = names.iter().map(ToString::to_string).collect();
    let mut leaf = CertificateParams::new(hosts).unwrap();
    leaf.distinguished_name.push(DnType::CommonName, names[0]);
    leaf.not_after = time::OffsetDateTime::from_unix_timestamp(expiry).unwrap();
    let certificate = leaf
        .signed_by(&key, &Issuer::from_params(&authority, &signer))
        .unwrap();
    (
        authority.self_signed(&signer).unwrap().pem(),
        certificate.pem(),
        key.serialize_pem(),
    )
}

#[derive(Clone)]
pub struct Client {
    pub address: IpAddr,
    pub port: u16,
    pub host: String,
    pub authority: String,
    pub version: Version,
    /// A certificate and its key.
    pub identity: Option<(String, String)>,
}

impl Client {
    pub async fn connect(&self) -> Result<TlsStream<TcpStream>, Error> {
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(
            CertificateDer::pem_slice_iter(self.authority.as_bytes()).flatten(),
        );
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let builder = rustls::ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots);
        let mut config = match &self.identity {
            Some((certificate, key)) => builder.with_client_auth_cert(
                vec![der(certificate)],
                PrivateKeyDer::from_pem_slice(key.as_bytes())?,
            )?,
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![if self.version == Version::HTTP_2 {
            b"h2".to_vec()
        } else {
            b"http/1.1".to_vec()
        }];
        let stream = TcpStream::connect((self.address, self.port)).await?;
        stream.set_nodelay(true)?;
        Ok(tokio_rustls::TlsConnector::from(Arc::new(config))
            .connect(self.host.clone().try_into()?, stream)
            .await?)
    }

    pub fn send(
        &self,
        method: &str,
        path: &str,
        body: impl Into<Bytes>,
    ) -> Result<(u16, String), Error> {
        RUNTIME.block_on(async {
            let (stream, host) = (
                TokioIo::new(self.connect().await?),
                format!("{}:{}", self.host, self.port),
            );
            let request = Request::builder().method(method);
            let response = if self.version == Version::HTTP_2 {
                let (mut sender, connection) =
                    http2::handshake(TokioExecutor::new(), stream).await?;
                tokio::spawn(connection);
                sender
                    .send_request(
                        request
                            .uri(format!("https://{host}{path}"))
                            .body(Full::new(body.into()))?,
                    )
                    .await?
            } else {
                let (mut sender, connection) = http1::handshake(stream).await?;
                tokio::spawn(connection);
                sender
                    .send_request(
                        request
                            .uri(path)
                            .header("host", host)
                            .body(Full::new(body.into()))?,
                    )
                    .await?
            };
            let code = response.status().as_u16();
            Ok((
                code,
                String::from_utf8(response.into_body().collect().await?.to_bytes().into())?,
            ))
        })
    }
}
