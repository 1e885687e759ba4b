//! Checks that the operator does not overwrite the extended CRD each time it starts.

use anyhow::{Result, anyhow};
use kube::Client;

use crate::observe::{NoConfiguration, sight};

fn overwrites(source: &str) -> anyhow::Error {
    anyhow!("by the {source}, it overwrites the CRD at every start")
}

/// Without `trusted` namespaces, it looks in all.
pub async fn check(client: &Client, trusted: &[String]) -> Result<String> {
    let namespaces = trusted.iter().map(|namespace| Some(namespace.as_str()));
    let mut sightings = Vec::new();
    for namespace in namespaces.chain(trusted.is_empty().then_some(None)) {
        for look in sight(client, namespace, None).await? {
            // Without its configuration, nothing turns the registration off.
            sightings.push(look.outcome.map_err(|error| match error.downcast() {
                Ok(NoConfiguration { named, .. }) => overwrites(&named),
                Err(error) => error,
            })?);
        }
    }
    if let Some(found) = sightings.iter().find(|it| it.registers_crd) {
        return Err(overwrites(&found.operator.source));
    }
    let detail = if sightings.is_empty() {
        "none was found"
    } else {
        "it leaves the CRD alone"
    };
    Ok(detail.to_owned())
}
