//! The labels on the children of a managed cluster.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::api::ObjectMeta;

use crate::model::cluster::Cluster;
use crate::model::settings::OperatorSettings;

pub fn labels(cluster: &Cluster, settings: &OperatorSettings) -> BTreeMap<String, String> {
    let mut labels = settings.labels_of(&cluster.key.name);
    labels.insert("team".to_owned(), cluster.spec.team_id.clone());
    labels
}

/// A child's name and labels.
pub fn metadata(name: String, cluster: &Cluster, settings: &OperatorSettings) -> ObjectMeta {
    ObjectMeta {
        name: Some(name),
        labels: Some(labels(cluster, settings)),
        ..ObjectMeta::default()
    }
}

/// Selects all Pods of the cluster.
pub fn pod_selector(cluster: &Cluster, settings: &OperatorSettings) -> LabelSelector {
    LabelSelector {
        match_labels: Some(settings.labels_of(&cluster.key.name)),
        match_expressions: None,
    }
}
