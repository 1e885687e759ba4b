//! Checks that the operator does not overwrite the extended CRD each time it starts.

use anyhow::{Result, ensure};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, EnvVar};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::{Api, Client, ResourceExt};

use crate::kubernetes::{call, list_all};
use crate::model::resource::GROUP;

const SETTING: &str = "enable_crd_registration";

pub async fn check(client: &Client) -> Result<String> {
    let mut detail = "none was found";
    for deployment in list_all(&Api::<Deployment>::all(client.clone()), "").await? {
        let home = deployment.namespace().unwrap_or_default();
        for variable in operator_variables(deployment) {
            let Some((resource, section)) = configuration_named_by(&variable.name) else {
                continue;
            };
            let value = variable.value.unwrap_or_default();
            let (namespace, name) = value.split_once('/').unwrap_or((&home, &value));
            let api = Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &resource);
            let object = call(format!("get {} {name}", resource.kind), api.get_opt(name)).await?;
            let setting = object
                .map(|object| object.data[section][SETTING].clone())
                .unwrap_or_default();
            ensure!(
                setting == false || setting == "false",
                "by the {} {namespace}/{name}, it overwrites the CRD at every start",
                resource.kind
            );
            detail = "it leaves the CRD alone";
        }
    }
    Ok(detail.to_owned())
}

/// The environment of the containers that run the operator's image.
fn operator_variables(deployment: Deployment) -> Vec<EnvVar> {
    let pod = deployment.spec.template.spec.unwrap_or_default();
    let operators = pod.containers.into_iter().filter(|container| {
        container
            .image
            .as_ref()
            .is_some_and(|image| image.contains("postgres-operator"))
    });
    operators
        .flat_map(|container| container.env.unwrap_or_default())
        .collect()
}

/// The operator finds its configuration through one of two variables. This gives the kind of object
/// that a variable names, and the field of it that holds the settings.
fn configuration_named_by(variable: &str) -> Option<(ApiResource, &'static str)> {
    match variable {
        "POSTGRES_OPERATOR_CONFIGURATION_OBJECT" => {
            let kind = GroupVersionKind::gvk(GROUP, "v1", "OperatorConfiguration");
            Some((ApiResource::from_gvk(&kind), "configuration"))
        }
        "CONFIG_MAP_NAME" => Some((ApiResource::erase::<ConfigMap>(&()), "data")),
        _ => None,
    }
}
