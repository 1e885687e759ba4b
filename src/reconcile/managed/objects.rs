//! The children of a managed cluster, other than its Secrets and its StatefulSet. No I/O.

use serde_json::{Value, json};

use super::configuration;
use super::configuration::LEADER_ROLE;
use crate::kubernetes::{
    CONFIG_MAP, DISRUPTION_BUDGET, Kind, ROLE, ROLE_BINDING, SERVICE, SERVICE_ACCOUNT,
};
use crate::model::managed::MAX_INSTANCES;
use crate::model::settings::OperatorSettings;
use crate::reconcile::cluster::Cluster;
use crate::reconcile::observe::Workload;
use crate::reconcile::service::service;

/// The ConfigMaps in which Patroni keeps its state.
pub fn store_names(cluster: &Cluster) -> [String; 5] {
    ["leader", "config", "failover", "sync", "failsafe"]
        .map(|suffix| format!("{}-{suffix}", cluster.key.name))
}

/// Of the service account, its role, Patroni's configuration and its credentials.
pub fn patroni_name(cluster: &Cluster) -> String {
    format!("{}-patroni", cluster.key.name)
}

pub fn labels(cluster: &Cluster, settings: &OperatorSettings) -> Value {
    let mut labels = json!(settings.labels_of(&cluster.key.name));
    labels["team"] = cluster.spec["teamId"].as_str().unwrap_or_default().into();
    labels
}

/// `object` with a name and the cluster's labels.
pub fn named(
    cluster: &Cluster,
    settings: &OperatorSettings,
    name: &str,
    mut object: Value,
) -> Value {
    json_patch::merge(
        &mut object,
        &json!({"metadata": {"name": name, "labels": labels(cluster, settings)}}),
    );
    object
}

pub fn all(
    cluster: &Cluster,
    workload: &Workload,
    settings: &OperatorSettings,
) -> Vec<(Kind, Value)> {
    let (name, patroni, selector) = (
        &cluster.key.name,
        patroni_name(cluster),
        settings.labels_of(&cluster.key.name),
    );
    let mut pods: Vec<String> = (0..cluster.instances(settings).min(MAX_INSTANCES))
        .map(|ordinal| format!("{name}-{ordinal}"))
        .collect();
    // With no name at all, the rule would cover every Pod.
    pods.extend(
        workload
            .instances
            .keys()
            .cloned()
            .chain([format!("{name}-0")]),
    );
    pods.sort();
    pods.dedup();
    let rules = json!([
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["list", "watch"]},
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["patch"], "resourceNames": pods},
        {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list", "watch", "create"]},
        {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "patch"], "resourceNames": store_names(cluster)},
    ]);
    let binding = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": ROLE.name, "name": patroni},
        "subjects": [{"kind": SERVICE_ACCOUNT.name, "name": patroni, "namespace": cluster.key.namespace}],
    });
    let budget = json!({"spec": {"maxUnavailable": 1, "selector": {"matchLabels": selector}, "unhealthyPodEvictionPolicy": "AlwaysAllow"}});
    let replicas = format!("{name}-repl");
    let objects = [
        (SERVICE_ACCOUNT, patroni.clone(), json!({})),
        (ROLE, patroni.clone(), json!({"rules": rules})),
        (ROLE_BINDING, patroni.clone(), binding),
        (
            CONFIG_MAP,
            patroni,
            json!({"data": {"patroni.yml": format!("{:#}", configuration::file(cluster, settings))}}),
        ),
        (
            SERVICE,
            name.clone(),
            service(cluster, name, LEADER_ROLE, true, settings),
        ),
        (
            SERVICE,
            replicas.clone(),
            service(cluster, &replicas, "replica", false, settings),
        ),
        (
            SERVICE,
            format!("{name}-config"),
            json!({"spec": {"clusterIP": "None", "selector": selector, "publishNotReadyAddresses": true}}),
        ),
        (DISRUPTION_BUDGET, format!("postgres-{name}-pdb"), budget),
    ];
    objects
        .into_iter()
        .map(|(kind, name, object)| (kind, named(cluster, settings, &name, object)))
        .collect()
}
