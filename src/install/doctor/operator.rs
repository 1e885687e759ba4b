//! Checks that the operator does not overwrite the extended CRD each time it starts.

use anyhow::{Result, bail};
use kube::Client;

use crate::observe::sight;

/// Without `trusted` namespaces, it looks in all.
pub async fn check(client: &Client, trusted: &[String]) -> Result<String> {
    let namespaces = trusted.iter().map(|namespace| Some(namespace.as_str()));
    let mut sightings = Vec::new();
    for namespace in namespaces.chain(trusted.is_empty().then_some(None)) {
        sightings.extend(sight(client, namespace).await?);
    }
    if let Some(found) = sightings.iter().find(|it| it.registers_crd) {
        bail!(
            "by the {}, it overwrites the CRD at every start",
            found.operator.source
        );
    }
    let detail = if sightings.is_empty() {
        "none was found"
    } else {
        "it leaves the CRD alone"
    };
    Ok(detail.to_owned())
}
