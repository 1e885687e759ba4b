//! `spec.service` beside the operator: the extra Service `NAME-primary`.

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::children::NameTaken;
use super::cluster::Cluster;
use super::pass::Pass;
use crate::kubernetes;
use crate::kubernetes::{SERVICE, has_code};
use crate::model::settings::OperatorSettings;
use crate::status::condition;
use crate::status::condition::{Condition, Truth};
use crate::text::printable;

/// The last generation of the cluster that asked for this Service.
const GENERATION_ANNOTATION: &str = "pgwarden.dev/generation";

/// The Service in front of the Pods whose role label is `role`, shaped by `spec.service` if `is_primary`.
pub fn service(
    cluster: &Cluster,
    name: &str,
    role: &str,
    is_primary: bool,
    settings: &OperatorSettings,
) -> Value {
    let asked = if is_primary {
        &cluster.spec["service"]
    } else {
        &Value::Null
    };
    let mut selector = settings.labels_of(&cluster.key.name);
    selector.insert(settings.pod_role_label.clone(), role.to_owned());
    let theirs = |kind: &str| -> Map<String, Value> {
        asked["metadata"][kind]
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| value.is_string())
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    };
    let kind = asked["type"]
        .as_str()
        .filter(|kind| !kind.is_empty())
        .unwrap_or("ClusterIP");
    let mut service = json!({
        "metadata": {"name": name, "labels": theirs("labels"), "annotations": theirs("annotations")},
        "spec": {"type": kind, "selector": selector, "ports": [{"name": "postgresql", "port": 5432, "targetPort": 5432}]},
    });
    json_patch::merge(&mut service["metadata"]["labels"], &json!(selector));
    if let Some(port) = asked["nodePort"].as_i64().filter(|port| *port != 0) {
        service["spec"]["ports"][0]["nodePort"] = port.into();
    }
    if kind == "LoadBalancer" && cluster.spec["allowedSourceRanges"].is_array() {
        service["spec"]["loadBalancerSourceRanges"] = cluster.spec["allowedSourceRanges"].clone();
    }
    service
}

/// Keeps or removes the Service, and gives the condition that reports on it. False means that a person must act.
pub async fn keep(pass: &mut Pass<'_>) -> Result<Option<Condition>> {
    let name = format!("{}-primary", pass.cluster.key.name);
    if !pass.cluster.spec["service"].is_object() {
        return remove(pass, &name).await;
    }
    // Spilo labels its leader `master`, and plain Patroni 4 `primary`.
    let mut roles = pass
        .workload
        .instances
        .values()
        .filter_map(|instance| instance.role_label.as_deref());
    let role = match roles
        .find(|role| matches!(*role, "master" | "primary"))
        .map(str::to_owned)
    {
        Some(role) => role,
        None => {
            let live = pass
                .children()
                .read(SERVICE, &name)
                .await
                .ok()
                .flatten()
                .unwrap_or_default();
            live["spec"]["selector"][&pass.settings().pod_role_label]
                .as_str()
                .unwrap_or("master")
                .to_owned()
        }
    };
    let mut wanted = service(&pass.cluster, &name, &role, true, pass.settings());
    wanted["metadata"]["annotations"][GENERATION_ANNOTATION] =
        pass.cluster.generation.to_string().into();

    let report = |truth, reason, message: String| {
        Some(Condition::new(
            condition::SERVICE,
            truth,
            reason,
            printable(&message, 500),
        ))
    };
    let error = match pass.children().ensure(SERVICE, wanted).await {
        Ok(()) => {
            return Ok(report(
                Truth::True,
                "Applied",
                format!("the Service {name} matches spec.service"),
            ));
        }
        Err(error) if has_code(&error, 409) => return Err(error),
        Err(error) => error,
    };
    // Logged here, since the status write that reports it may fail too.
    tracing::warn!("{}", printable(&format!("{error:#}"), 500));
    pass.retry_later();
    Ok(match kubernetes::refusal(&error) {
        _ if error.is::<NameTaken>() => report(Truth::False, "NameTaken", error.to_string()),
        Some(status) if matches!(status.code, 400 | 403 | 422) => {
            report(Truth::False, "ServiceRefused", status.message.clone())
        }
        _ => report(
            Truth::Unknown,
            "ServicePending",
            format!("the Service {name} could not be written yet"),
        ),
    })
}

async fn remove(pass: &mut Pass<'_>, name: &str) -> Result<Option<Condition>> {
    if pass.children().version(SERVICE, name).await.is_none() {
        return Ok(None);
    }
    let services = pass
        .context
        .kubernetes
        .within(&pass.cluster.key.namespace, SERVICE);
    let Some(live) = services
        .get::<Value>(name)
        .await?
        .filter(|live| pass.cluster.owner().owns(live))
    else {
        return Ok(None);
    };
    let generation = pass.cluster.generation.to_string();
    if pass
        .children()
        .note_erasure(SERVICE, &live, GENERATION_ANNOTATION, &generation)
        .await?
    {
        let message = format!(
            "spec.service was erased by a write while the CRD lacked it, so the Service {name} is kept; apply a manifest that has it"
        );
        return Ok(Some(Condition::new(
            condition::SERVICE,
            true,
            "FieldErased",
            message,
        )));
    }
    pass.read_afresh().await?;
    if pass.cluster.spec["service"].is_object() {
        return Box::pin(keep(pass)).await;
    }
    services
        .delete(name, live["metadata"]["uid"].as_str())
        .await?;
    Ok(None)
}
