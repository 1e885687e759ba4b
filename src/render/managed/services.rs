//! The Services of a managed cluster, and the one that `spec.service` adds beside the operator.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Service, ServicePort, ServiceSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use kube::api::ObjectMeta;

use super::metadata::{labels, metadata};
use super::service_copy;
use crate::model::cluster::Cluster;
use crate::model::managed::POSTGRES_PORT;
use crate::model::metadata::{GENERATION_ANNOTATION, SOURCE_RANGES_ANNOTATION, annotation};
use crate::model::settings::OperatorSettings;
use crate::model::{names, spec};

/// The role label of the leader's Pod, as Spilo and managed mode set it.
pub const LEADER_ROLE: &str = "master";

/// What the operator's load balancers admit where no ranges are listed.
const NO_ONE: &str = "127.0.0.1/32";
/// On a load balancer that is closed whenever it has no ranges. Format version 2 has open ones.
const CLOSES_ANNOTATION: &str = "pgwarden.dev/closed-without-ranges";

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
    service_copy::attach(&mut primary, cluster);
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
    service_copy::attach(&mut service, cluster);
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
    let (mut annotations, mut source_ranges) = (asked.metadata.annotations, None);
    if kind == "LoadBalancer" {
        source_ranges = match lists_no_ranges(cluster) {
            true => Some(vec![NO_ONE.to_owned()]),
            false => cluster.spec.allowed_source_ranges.clone(),
        };
        annotations.insert(CLOSES_ANNOTATION.to_owned(), "true".to_owned());
    }
    Service {
        metadata: ObjectMeta {
            name: Some(name),
            labels: Some(labels),
            annotations: Some(annotations),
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

/// Whether `spec.service` asks for a load balancer, and nothing says whom it admits.
pub fn lists_no_ranges(cluster: &Cluster) -> bool {
    let spec = &cluster.spec;
    spec.service.as_ref().is_some_and(|service| {
        let annotated = service.metadata.annotations.get(SOURCE_RANGES_ANNOTATION);
        service.kind.as_deref() == Some("LoadBalancer")
            && spec
                .allowed_source_ranges
                .as_ref()
                .is_none_or(Vec::is_empty)
            && annotated.is_none_or(String::is_empty)
    })
}

/// Takes the closing out of `wanted` if `live` has never been closed, since it has clients that
/// nobody has listed. Says whether it did.
pub fn leave_open(wanted: &mut Service, live: &Service) -> bool {
    let has = |key| annotation(&live.metadata, key).is_some_and(|it| !it.is_empty());
    let is_open = live.spec.as_ref().is_some_and(|spec| {
        spec.type_.as_deref() == Some("LoadBalancer")
            && spec
                .load_balancer_source_ranges
                .as_ref()
                .is_none_or(Vec::is_empty)
    }) && !has(SOURCE_RANGES_ANNOTATION)
        && !has(CLOSES_ANNOTATION);
    if is_open {
        wanted.annotations_mut().remove(CLOSES_ANNOTATION);
        wanted
            .spec
            .get_or_insert_default()
            .load_balancer_source_ranges = None;
    }
    is_open
}
