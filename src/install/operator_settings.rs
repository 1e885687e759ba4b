//! What an installation needs in order to read the operator's settings.

use anyhow::Result;
use kube::Client;
use serde_json::{Value, json};

use super::manifests::NAMESPACE;
use super::options::Say;
use crate::crd::registration::NAME;
use crate::document::yaml;
use crate::observe::namespaces_with_operator;
use crate::text::listed;

pub const FLAG: &str = "--operator-namespace=";

/// The Role and the RoleBinding in one of the operator's namespaces.
pub fn rights_in(namespace: &str) -> Result<[Value; 2]> {
    let mut role = yaml::to_json(include_str!(
        "../../manifests/chart/files/operator-settings-role.yaml"
    ))?;
    role["metadata"]["namespace"] = namespace.into();
    let name = &role["metadata"]["name"];
    let binding = json!({
        "apiVersion": role["apiVersion"],
        "kind": "RoleBinding",
        "metadata": role["metadata"],
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": NAME, "namespace": NAMESPACE}],
    });
    Ok([role, binding])
}

/// The flag for what looks like the operator. It is only proposed, as a tenant can make a
/// look-alike.
pub async fn proposal(client: &Client) -> Option<String> {
    let namespaces = namespaces_with_operator(client).await.ok()?;
    listed(
        namespaces
            .iter()
            .map(|namespace| format!("--operator-namespace {namespace}")),
    )
}

/// `command` is the one that takes the flag.
pub async fn propose(client: &Client, command: &str, say: Say) {
    if let Some(flags) = proposal(client).await {
        say(&format!(
            "next: an operator was found; if it is yours, run {command} with {flags}, so that \
             pgwarden follows its settings"
        ));
    }
}
