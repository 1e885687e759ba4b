//! Deploys pgwarden inside the cluster, from the manifests that the binary carries.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Container, Namespace};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Patch};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};

use super::earlier;
use super::manifests::{self, NAMESPACE};
use super::operator_settings::{FLAG, propose, rights_in};
use super::options::{Options, Say};
use crate::crd::endpoint::CRD_PATH;
use crate::crd::registration::{NAME, narrow};
use crate::kubernetes::{call, get, get_metadata, patch_params};

/// The hooks come last, so that the time in which they fail closed with no server is short.
const ORDER_OF_KINDS: [&str; 13] = [
    "Namespace",
    "CustomResourceDefinition",
    "ServiceAccount",
    "Role",
    "RoleBinding",
    "ClusterRole",
    "ClusterRoleBinding",
    "ConfigMap",
    "Service",
    "PodDisruptionBudget",
    "Deployment",
    "ValidatingWebhookConfiguration",
    "MutatingWebhookConfiguration",
];
const IMAGE_POINTER: &str = "/spec/template/spec/containers/0/image";
const ARGUMENTS_POINTER: &str = "/spec/template/spec/containers/0/args";

/// Without an `image`, that of an earlier installation stays.
pub async fn install(
    client: &Client,
    image: Option<String>,
    options: Options,
    say: Say,
) -> Result<()> {
    let mut options = earlier::take_up(client, options, Some(NAMESPACE)).await?;
    let server = current_server(client).await?.unwrap_or_default();
    let image = image.or(server.image);
    if options.operator_namespaces.is_empty() {
        let given = server
            .args
            .iter()
            .flatten()
            .filter_map(|it| it.strip_prefix(FLAG));
        options.operator_namespaces = given.map(str::to_owned).collect();
    }
    // Nothing is written if a Role could not be.
    for namespace in &options.operator_namespaces {
        let found = get_metadata(&Api::<Namespace>::all(client.clone()), namespace).await?;
        ensure!(
            found.is_some() || namespace == NAMESPACE,
            "nothing was changed: there is no namespace {namespace} for --operator-namespace"
        );
    }
    if image.is_none() {
        say(
            "warning: no --image is given, so the nodes must already have an image named \
             pgwarden; none is published",
        );
    }
    for object in objects(image.as_deref(), &options)? {
        apply(client, serde_json::from_value(object)?, say).await?;
    }
    say(&format!(
        "until a replica is ready, no spec can change: run kubectl -n {NAMESPACE} rollout status \
         deployment/pgwarden, then pgwarden doctor"
    ));
    if options.operator_namespaces.is_empty() {
        propose(client, "pgwarden install again", say).await;
    }
    Ok(())
}

/// What `install` writes, in its order.
pub fn objects(image: Option<&str>, options: &Options) -> Result<Vec<Value>> {
    let mut objects = manifests::objects(options.validate_only)?;
    for namespace in &options.operator_namespaces {
        objects.extend(rights_in(namespace)?);
    }
    objects.sort_by_key(|object| {
        ORDER_OF_KINDS
            .iter()
            .position(|kind| object["kind"] == *kind)
    });
    for object in &mut objects {
        if let Some((slot, image)) = object.pointer_mut(IMAGE_POINTER).zip(image) {
            *slot = image.into();
        }
        if let Some(Value::Array(arguments)) = object.pointer_mut(ARGUMENTS_POINTER) {
            let namespaces = options.operator_namespaces.iter();
            arguments.extend(namespaces.map(|namespace| format!("{FLAG}{namespace}").into()));
        }
        for hook in object
            .get_mut("webhooks")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
        {
            let path = &mut hook["clientConfig"]["service"]["path"];
            if *path == CRD_PATH {
                *path = options.mode.crd_path().into();
            }
        }
        if let Some(selector) = &options.namespace_selector
            && object["kind"] == "ValidatingWebhookConfiguration"
        {
            let mut configuration = serde_json::from_value(object.take())?;
            narrow(&mut configuration, selector);
            *object = json!(configuration);
        }
    }
    Ok(objects)
}

async fn current_server(client: &Client) -> Result<Option<Container>> {
    let deployment = get(
        &Api::<Deployment>::namespaced(client.clone(), NAMESPACE),
        NAME,
    )
    .await?;
    let pod = deployment.and_then(|deployment| deployment.spec.template.spec);
    Ok(pod.and_then(|pod| pod.containers.into_iter().next()))
}

async fn apply(client: &Client, object: DynamicObject, say: Say) -> Result<()> {
    let types = object.types.as_ref().context("a manifest has no kind")?;
    let resource = ApiResource::from_gvk(&GroupVersionKind::try_from(types)?);
    let api: Api<DynamicObject> = match object.namespace() {
        Some(namespace) => Api::namespaced_with(client.clone(), &namespace, &resource),
        None => Api::all_with(client.clone(), &resource),
    };
    let (kind, name) = (&types.kind, object.name_any());
    // The configuration is the user's from the moment that it exists.
    if kind == "ConfigMap"
        && call(format!("get {kind} {name}"), api.get_opt(&name))
            .await?
            .is_some()
    {
        return Ok(());
    }
    let (params, patch) = (patch_params().force(), Patch::Apply(&object));
    call(
        format!("apply {kind} {name}"),
        api.patch(&name, &params, &patch),
    )
    .await?;
    say(&format!("applied the {kind} {name}"));
    Ok(())
}
