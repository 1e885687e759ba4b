//! `pgwarden install` without `--url`: pgwarden runs inside the cluster.

use anyhow::{Context, Result};
use serde_json::Value;

use super::say;
use crate::crd::registration::NAME;
use crate::install::manifests;
use crate::kubernetes;
use crate::kubernetes::{Kind, Kubernetes, MUTATING, VALIDATING, name_of, namespace_of};

/// In the order of applying: the hooks come last, so that they fail closed for as short a time as can be.
const KINDS: [Kind; 13] = [
    kubernetes::NAMESPACE,
    kubernetes::CRD,
    kubernetes::SERVICE_ACCOUNT,
    kubernetes::ROLE,
    kubernetes::ROLE_BINDING,
    kubernetes::CLUSTER_ROLE,
    kubernetes::CLUSTER_ROLE_BINDING,
    kubernetes::CONFIG_MAP,
    kubernetes::SERVICE,
    kubernetes::DISRUPTION_BUDGET,
    kubernetes::DEPLOYMENT,
    VALIDATING,
    MUTATING,
];

const IMAGE: &str = "/spec/template/spec/containers/0/image";

/// That of an earlier install, which stays unless one is given anew.
pub async fn current_image(kubernetes: &Kubernetes) -> Result<Option<String>> {
    let deployment: Option<Value> = kubernetes
        .within(manifests::NAMESPACE, kubernetes::DEPLOYMENT)
        .get(NAME)
        .await?;
    Ok(deployment.and_then(|deployment| Some(deployment.pointer(IMAGE)?.as_str()?.to_owned())))
}

pub fn objects(
    image: Option<&str>,
    validate_only: bool,
    namespace_selector: Option<&Value>,
) -> Result<Vec<Value>> {
    let mut objects = manifests::objects(validate_only)?;
    objects.sort_by_key(|object| KINDS.iter().position(|kind| object["kind"] == kind.name));
    for object in &mut objects {
        if let Some((slot, image)) = object.pointer_mut(IMAGE).zip(image) {
            *slot = image.into();
        }
        if let Some(selector) = namespace_selector.filter(|_| object["kind"] == VALIDATING.name) {
            object["webhooks"]
                .as_array_mut()
                .into_iter()
                .flatten()
                .for_each(|hook| hook["namespaceSelector"] = selector.clone());
        }
    }
    Ok(objects)
}

pub async fn apply(kubernetes: &Kubernetes, objects: &[Value]) -> Result<()> {
    for object in objects {
        let kind = KINDS
            .into_iter()
            .find(|kind| object["kind"] == kind.name)
            .with_context(|| format!("cannot apply a {}", object["kind"]))?;
        let objects = kubernetes.within(namespace_of(object), kind);
        // The configuration is the user's from the moment that it exists.
        if kind != kubernetes::CONFIG_MAP || objects.get_metadata(name_of(object)).await?.is_none()
        {
            objects.apply(object).await?;
            say(format!("applied the {} {}", kind.name, name_of(object)));
        }
    }
    say(format!(
        "until a replica is ready, no spec can change: run kubectl -n {} rollout status deployment/pgwarden, then pgwarden doctor",
        manifests::NAMESPACE
    ));
    Ok(())
}
