//! Issues and reads certificates. No I/O; the caller brings the time.

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

pub const YEAR: SignedDuration = SignedDuration::from_hours(365 * 24);
/// A peer whose clock is behind must not find a new certificate too young.
const BACKDATING: SignedDuration = SignedDuration::from_hours(1);

/// A certificate and its key, in PEM.
#[derive(Clone, PartialEq)]
pub struct Pair {
    pub certificate: String,
    pub key: String,
}

fn parameters(
    common_name: &str,
    hosts: &[String],
    now: Timestamp,
    lifetime: SignedDuration,
) -> Result<CertificateParams> {
    let time = |at: Timestamp| time::OffsetDateTime::from_unix_timestamp(at.as_second());
    let mut parameters = CertificateParams::new(hosts).context("a host name does not fit in a certificate")?;
    parameters.distinguished_name = DistinguishedName::new();
    parameters.distinguished_name.push(DnType::CommonName, common_name);
    parameters.not_before = time(now.checked_sub(BACKDATING)?)?;
    parameters.not_after = time(now.checked_add(lifetime)?)?;
    Ok(parameters)
}

/// A new authority. Its name is unique, so that old and new can stand in one bundle.
pub fn authority(now: Timestamp, lifetime: SignedDuration) -> Result<Pair> {
    let key = KeyPair::generate()?;
    let name = format!("pgwarden CA {}", crate::text::fingerprint(key.public_key_raw()));
    let mut parameters = parameters(&name, &[], now, lifetime)?;
    parameters.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    parameters.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    Ok(Pair { certificate: parameters.self_signed(&key)?.pem(), key: key.serialize_pem() })
}

/// A server certificate for `hosts` or, with none, a client certificate.
pub fn leaf(
    authority: &Pair,
    common_name: &str,
    hosts: &[String],
    now: Timestamp,
    lifetime: SignedDuration,
) -> Result<Pair> {
    let issuer = Issuer::from_ca_cert_pem(&authority.certificate, KeyPair::from_pem(&authority.key)?)?;
    let key = KeyPair::generate()?;
    let mut parameters = parameters(common_name, hosts, now, lifetime)?;
    parameters.is_ca = IsCa::ExplicitNoCa;
    parameters.use_authority_key_identifier_extension = true;
    parameters.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    parameters.extended_key_usages =
        vec![if hosts.is_empty() { ExtendedKeyUsagePurpose::ClientAuth } else { ExtendedKeyUsagePurpose::ServerAuth }];
    Ok(Pair { certificate: parameters.signed_by(&key, &issuer)?.pem(), key: key.serialize_pem() })
}

pub fn chain(pem: &str) -> Result<Vec<CertificateDer<'static>>> {
    // The parser's error can quote a line, and the file may hold a key.
    let chain: Vec<_> =
        CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<_, _>>().ok().context("it is not valid PEM")?;
    anyhow::ensure!(!chain.is_empty(), "it holds no certificate");
    Ok(chain)
}

pub fn expiry(certificate: &CertificateDer<'_>) -> Result<Timestamp> {
    let (_, parsed) = x509_parser::parse_x509_certificate(certificate).context("it is not an X.509 certificate")?;
    Ok(Timestamp::from_second(parsed.validity().not_after.timestamp())?)
}
