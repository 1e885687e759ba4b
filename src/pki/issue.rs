//! Issues and reads certificates. No I/O; the caller brings the time.

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose,
};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use x509_parser::extensions::GeneralName;

pub const YEAR: SignedDuration = SignedDuration::from_hours(365 * 24);
/// A certificate with less time left is replaced.
const RENEWAL_MARGIN: SignedDuration = SignedDuration::from_hours(60 * 24);
/// A new certificate is valid from this long ago, so that a peer whose clock is behind accepts it.
const BACKDATING: SignedDuration = SignedDuration::from_hours(1);

/// A certificate and its key, in PEM.
#[derive(Clone, Default, PartialEq)]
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
    let mut parameters =
        CertificateParams::new(hosts).context("a host name does not fit in a certificate")?;
    parameters.distinguished_name = DistinguishedName::new();
    parameters
        .distinguished_name
        .push(DnType::CommonName, common_name);
    parameters.not_before = time(now.checked_sub(BACKDATING)?)?;
    parameters.not_after = time(now.checked_add(lifetime)?)?;
    Ok(parameters)
}

/// A new authority. Its name is unique, so that old and new can stand in one bundle.
pub fn authority(now: Timestamp, lifetime: SignedDuration) -> Result<Pair> {
    authority_with(&KeyPair::generate()?, now, lifetime)
}

fn authority_with(key: &KeyPair, now: Timestamp, lifetime: SignedDuration) -> Result<Pair> {
    let name = format!(
        "pgwarden CA {}",
        crate::text::fingerprint(key.public_key_raw())
    );
    let mut parameters = parameters(&name, &[], now, lifetime)?;
    parameters.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    parameters.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    Ok(Pair {
        certificate: parameters.self_signed(key)?.pem(),
        key: key.serialize_pem(),
    })
}

/// A server certificate for `hosts` or, with none, a client certificate.
pub fn leaf(
    authority: &Pair,
    common_name: &str,
    hosts: &[String],
    now: Timestamp,
    lifetime: SignedDuration,
) -> Result<Pair> {
    let issuer =
        Issuer::from_ca_cert_pem(&authority.certificate, KeyPair::from_pem(&authority.key)?)?;
    let key = KeyPair::generate()?;
    let mut parameters = parameters(common_name, hosts, now, lifetime)?;
    parameters.is_ca = IsCa::ExplicitNoCa;
    parameters.use_authority_key_identifier_extension = true;
    parameters.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    parameters.extended_key_usages = vec![if hosts.is_empty() {
        ExtendedKeyUsagePurpose::ClientAuth
    } else {
        ExtendedKeyUsagePurpose::ServerAuth
    }];
    Ok(Pair {
        certificate: parameters.signed_by(&key, &issuer)?.pem(),
        key: key.serialize_pem(),
    })
}

pub fn chain(pem: &str) -> Result<Vec<CertificateDer<'static>>> {
    // The parser's error can quote a line, and the file may hold a key.
    let chain: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes())
        .collect::<Result<_, _>>()
        .ok()
        .context("it is not valid PEM")?;
    anyhow::ensure!(!chain.is_empty(), "it holds no certificate");
    Ok(chain)
}

/// The pair in the form that rustls signs with, if the key belongs to the certificate.
pub fn certified(pair: &Pair) -> Result<CertifiedKey> {
    let chain = chain(&pair.certificate).context("the certificate cannot be read")?;
    let key = PrivateKeyDer::from_pem_slice(pair.key.as_bytes())
        .ok()
        .context("the key is not a PKCS#8, RSA or EC key in PEM")?;
    CertifiedKey::from_der(chain, key, &default_provider())
        .context("the key is unusable or does not belong to the certificate")
}

pub fn expiry(certificate: &CertificateDer<'_>) -> Result<Timestamp> {
    let (_, parsed) = x509_parser::parse_x509_certificate(certificate)
        .context("it is not an X.509 certificate")?;
    Ok(Timestamp::from_second(
        parsed.validity().not_after.timestamp(),
    )?)
}

/// Whether its issuer has its own name.
pub fn is_self_issued(certificate: &CertificateDer<'_>) -> bool {
    x509_parser::parse_x509_certificate(certificate)
        .is_ok_and(|(_, parsed)| parsed.subject() == parsed.issuer())
}

/// Keeps the CA `current` while it is usable. Near its expiry it gets a new certificate for the
/// same key and name, so everything that it has signed stays valid.
pub fn kept_authority(current: Option<Pair>, now: Timestamp) -> Result<Pair> {
    match current {
        Some(pair) if can_sign(&pair, now) => Ok(pair),
        _ => match current.and_then(|pair| KeyPair::from_pem(&pair.key).ok()) {
            Some(key) => authority_with(&key, now, YEAR * 10),
            None => authority(now, YEAR * 10),
        },
    }
}

/// Whether the pair is valid for `hosts` under the authority, and is not yet due for renewal.
pub fn is_fit(pair: &Pair, authority_pem: &str, hosts: &[String], now: Timestamp) -> bool {
    lasts(pair, authority_pem, hosts, now, RENEWAL_MARGIN)
}

/// Whether an authority's certificate outlasts any that it would sign now.
pub fn can_sign(authority: &Pair, now: Timestamp) -> bool {
    lasts(
        authority,
        &authority.certificate,
        &[],
        now,
        YEAR + RENEWAL_MARGIN,
    )
}

/// Whether the pair is whole, signed by the authority, names every host, and is valid from `now`
/// for `span`.
pub fn lasts(
    pair: &Pair,
    authority_pem: &str,
    hosts: &[String],
    now: Timestamp,
    span: SignedDuration,
) -> bool {
    let check = || -> Result<bool> {
        let (key, authority) = (certified(pair)?, chain(authority_pem)?);
        let (_, certificate) = x509_parser::parse_x509_certificate(key.end_entity_cert()?)?;
        let (_, authority) = x509_parser::parse_x509_certificate(&authority[0])?;
        certificate.verify_signature(Some(authority.public_key()))?;
        let names = certificate
            .subject_alternative_name()?
            .map_or(&[][..], |extension| &extension.value.general_names);
        let is_named = |host: &String| {
            names
                .iter()
                .any(|name| match (name, host.parse::<std::net::IpAddr>()) {
                    (GeneralName::IPAddress(octets), Ok(std::net::IpAddr::V4(address))) => {
                        *octets == address.octets()
                    }
                    (GeneralName::IPAddress(octets), Ok(std::net::IpAddr::V6(address))) => {
                        *octets == address.octets()
                    }
                    (name, _) => *name == GeneralName::DNSName(host),
                })
        };
        Ok(hosts.iter().all(is_named)
            && expiry(key.end_entity_cert()?)?.duration_since(now) > span
            && certificate.validity().not_before.timestamp() <= now.as_second())
    };
    check().unwrap_or(false)
}

/// The unexpired certificates in `sources`, each once and in order. All else is left out, keys
/// included.
pub fn bundle(sources: &[&str], now: Timestamp) -> String {
    let mut kept: Vec<CertificateDer<'_>> = Vec::new();
    for certificate in sources
        .iter()
        .flat_map(|pem| chain(pem).unwrap_or_default())
    {
        if expiry(&certificate).is_ok_and(|end| end > now) && !kept.contains(&certificate) {
            kept.push(certificate);
        }
    }
    let body = |der: &[u8]| {
        der.chunks(48)
            .map(|line| BASE64_STANDARD.encode(line) + "\n")
            .collect::<String>()
    };
    kept.iter()
        .map(|der| {
            format!(
                "-----BEGIN CERTIFICATE-----\n{}-----END CERTIFICATE-----\n",
                body(der)
            )
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_certificate_is_kept_until_it_is_near_its_end_unreadable_or_for_other_hosts() {
        let (now, hosts) = (Timestamp::now(), ["db".to_owned(), "127.0.0.1".to_owned()]);
        let signer = authority(now, YEAR * 10).unwrap();
        let pair = leaf(&signer, "db", &hosts, now, YEAR).unwrap();
        assert!(is_fit(&pair, &signer.certificate, &hosts, now + YEAR / 2));
        assert!(!is_fit(
            &pair,
            &signer.certificate,
            &hosts,
            now + YEAR - RENEWAL_MARGIN
        ));
        assert!(!is_fit(
            &pair,
            &signer.certificate,
            &["other".to_owned()],
            now
        ));
        assert!(!is_fit(
            &pair,
            &authority(now, YEAR).unwrap().certificate,
            &hosts,
            now
        ));
        assert!(!is_fit(
            &Pair {
                key: signer.key.clone(),
                ..pair
            },
            &signer.certificate,
            &hosts,
            now
        ));
    }

    #[test]
    fn a_renewed_authority_still_vouches_for_what_it_has_signed() {
        let now = Timestamp::now();
        let old = authority(now, YEAR).unwrap();
        let renewed = kept_authority(Some(old.clone()), now).unwrap();
        assert_ne!(renewed.certificate, old.certificate);
        assert!(is_fit(
            &leaf(&old, "a", &[], now, YEAR).unwrap(),
            &renewed.certificate,
            &[],
            now
        ));
        assert!(kept_authority(Some(renewed.clone()), now).unwrap() == renewed);
    }
}
