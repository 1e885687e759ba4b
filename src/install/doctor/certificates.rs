//! Checks that the API server trusts the server's certificate, and will for some time.

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use serde_json::json;

use super::installation::Installation;
use crate::crd::endpoint::bundle_pointers;
use crate::kubernetes::get;
use crate::pki::issue::{self, chain};
use crate::render::managed::secrets::text_in;

const EXPIRY_MARGIN: SignedDuration = SignedDuration::from_hours(7 * 24);
/// The Secret in which replicas share a certificate of their own making. No Pod mounts it.
const SHARED_SECRET: &str = "pgwarden-tls";

/// The `caBundle` of each hook and of the CRD, in base64.
fn all_bundles(found: &Installation) -> Vec<Option<String>> {
    let mut bundles = Vec::new();
    for object in [
        json!(found.validating),
        json!(found.mutating),
        json!(found.crd),
    ] {
        let read = |pointer: String| Some(object.pointer(&pointer)?.as_str()?.to_owned());
        bundles.extend(bundle_pointers(&object).into_iter().map(read));
    }
    bundles
}

pub fn bundles(found: &Installation) -> Result<String> {
    let bundles = all_bundles(found);
    ensure!(bundles.iter().all(Option::is_some), "a caBundle is missing");
    ensure!(
        bundles.windows(2).all(|pair| pair[0] == pair[1]),
        "the caBundles of the webhooks and the CRD differ"
    );
    Ok(format!("all {} agree", bundles.len()))
}

pub async fn expiry(found: &Installation) -> Result<String> {
    let mut ends = vec![("the CA", end_of_authority(found)?)];
    if let Some(namespace) = found.namespace() {
        ends.push((
            "the certificate",
            end_of_certificate(found, namespace).await?,
        ));
    }
    let parts: Vec<String> = ends
        .iter()
        .map(|(what, end)| format!("{what} is valid until {end}"))
        .collect();
    let is_far_off = |end: &Timestamp| end.duration_since(Timestamp::now()) > EXPIRY_MARGIN;
    ensure!(
        ends.iter().all(|(_, end)| is_far_off(end)),
        "{}",
        parts.join(", ")
    );
    Ok(parts.join(", "))
}

fn end_of_authority(found: &Installation) -> Result<Timestamp> {
    let encoded = all_bundles(found)
        .into_iter()
        .flatten()
        .next()
        .context("there is no caBundle")?;
    let pem = BASE64_STANDARD.decode(encoded)?;
    let authorities =
        chain(&String::from_utf8_lossy(&pem)).context("the caBundle cannot be read")?;
    let ends = authorities
        .iter()
        .filter_map(|authority| issue::expiry(authority).ok());
    ends.max().context("the caBundle cannot be read")
}

async fn end_of_certificate(found: &Installation, namespace: &str) -> Result<Timestamp> {
    let volumes = found
        .server_pod(namespace)
        .await?
        .and_then(|pod| pod.volumes);
    let mounted = volumes
        .into_iter()
        .flatten()
        .find_map(|volume| volume.secret?.secret_name);
    let name = mounted.as_deref().unwrap_or(SHARED_SECRET);
    let secret = get(
        &Api::<Secret>::namespaced(found.client.clone(), namespace),
        name,
    )
    .await?;
    let pem = secret
        .as_ref()
        .and_then(|secret| text_in(secret, "tls.crt"));
    let pem = pem.with_context(|| format!("the Secret {name} has no certificate"))?;
    issue::expiry(&chain(pem)?[0])
}
