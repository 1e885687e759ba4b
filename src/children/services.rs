//! The Services of a managed cluster, and the one that `spec.service` adds beside the operator.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Service, ServicePort, ServiceSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use kube::api::ObjectMeta;

use super::metadata::{labels, metadata};
use crate::model::cluster::Cluster;
use crate::model::managed::POSTGRES_PORT;
use crate::model::metadata::GENERATION_ANNOTATION;
use crate::model::settings::OperatorSettings;
use crate::model::{names, spec};

/// The role label of the leader's Pod, as Spilo and managed mode set it.
pub const LEADER_ROLE: &str = "master";

/// The Services for the primary, for the replicas, and for the Pods' own DNS names.
pub fn of_managed_cluster(cluster: &Cluster, settings: &OperatorSettings) -> [Service; 3] {
    let name = &cluster.key.name;
    let mut primary = for_role(
        name.clone(),
        LEADER_ROLE,
        cluster.spec.service.as_ref(),
        cluster,
        settings,
    );
    let mut replicas = for_role(
        names::replica_service(name),
        "replica",
        None,
        cluster,
        settings,
    );
    primary.labels_mut().extend(labels(cluster, settings));
    replicas.labels_mut().extend(labels(cluster, settings));
    let headless = Service {
        metadata: metadata(names::headless_service(name), cluster, settings),
        spec: Some(ServiceSpec {
            cluster_ip: Some("None".to_owned()),
            selector: Some(settings.labels_of(name)),
            publish_not_ready_addresses: Some(true),
            ..ServiceSpec::default()
        }),
        status: None,
    };
    [primary, replicas, headless]
}

/// `NAME-primary`, for a cluster that the operator runs and whose leader has the label
/// `leader_role`.
pub fn extra_primary(cluster: &Cluster, leader_role: &str, settings: &OperatorSettings) -> Service {
    let name = names::extra_primary_service(&cluster.key.name);
    let mut service = for_role(
        name,
        leader_role,
        cluster.spec.service.as_ref(),
        cluster,
        settings,
    );
    service.annotations_mut().insert(
        GENERATION_ANNOTATION.to_owned(),
        cluster.generation.to_string(),
    );
    service
}

/// A Service in front of the Pods whose role label is `role`, shaped as `asked`.
fn for_role(
    name: String,
    role: &str,
    asked: Option<&spec::ServiceSpec>,
    cluster: &Cluster,
    settings: &OperatorSettings,
) -> Service {
    let asked = asked.cloned().unwrap_or_default();
    let mut selector = settings.labels_of(&cluster.key.name);
    selector.insert(settings.pod_role_label.clone(), role.to_owned());
    let labels: BTreeMap<_, _> = asked
        .metadata
        .labels
        .into_iter()
        .chain(selector.clone())
        .collect();
    let kind = asked.kind.unwrap_or_else(|| "ClusterIP".to_owned());
    let source_ranges = cluster
        .spec
        .allowed_source_ranges
        .clone()
        .filter(|_| kind == "LoadBalancer");
    Service {
        metadata: ObjectMeta {
            name: Some(name),
            labels: Some(labels),
            annotations: Some(asked.metadata.annotations),
            ..ObjectMeta::default()
        },
        spec: Some(ServiceSpec {
            type_: Some(kind),
            selector: Some(selector),
            ports: Some(vec![ServicePort {
                name: Some("postgresql".to_owned()),
                port: POSTGRES_PORT.into(),
                target_port: Some(IntOrString::Int(POSTGRES_PORT.into())),
                node_port: Some(asked.node_port).filter(|port| *port != 0),
                ..ServicePort::default()
            }]),
            load_balancer_source_ranges: source_ranges,
            ..ServiceSpec::default()
        }),
        status: None,
    }
}
