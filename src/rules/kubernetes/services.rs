//! Rules about the types and node ports of Services.

use crate::model::names;
use crate::render::zalando::{Exposure, Role};
use crate::rules::engine::prelude::*;

const TYPES: [&str; 3] = ["ClusterIP", "NodePort", "LoadBalancer"];

rules!(
    /// Kubernetes refuses a node port on a Service of type ClusterIP, which is the default type.
    #[deny(Operator, Managed, Crunchy)]
    #[remedy("set the type to NodePort or LoadBalancer, or remove nodePort")]
    #[examples(
        example(
            "spec.service.nodePort",
            "service: {nodePort: 30432}",
            "service: {type: NodePort, nodePort: 30432}",
        ),
        example(
            "spec.service.nodePort",
            "service: {type: ClusterIP, nodePort: 30432}",
            "service: {type: ClusterIP}",
        )
    )]
    fn node_port_with_cluster_ip<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for service in services(subject).filter(|service| is_cluster_ip(*service)) {
            // pgwarden takes the port 0 for no port. Crunchy's operator refuses it.
            let is_a_port = |number: &i64| *number != 0 || subject.kind == Kind::Crunchy;
            if let Some(number) = service.get("nodePort").integer().filter(is_a_port) {
                let remedy = format!(
                    "set {} to NodePort or LoadBalancer, or remove nodePort",
                    service.get("type").path()
                );
                report
                    .at(
                        service.get("nodePort"),
                        format!("nodePort {number} cannot be set with type ClusterIP"),
                    )
                    .remedy(remedy);
            }
        }
    }

    /// No other type of Service can lead to the primary.
    #[deny(Operator, Managed)]
    #[remedy("use ClusterIP, NodePort or LoadBalancer")]
    #[examples(example(
        "spec.service.type",
        "service: {type: Nodeport}",
        "service: {type: NodePort}",
    ))]
    fn service_type_unknown<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let kind = subject.spec.get("service").get("type");
        if let Some(name) = kind.non_empty().filter(|name| !TYPES.contains(name)) {
            report.at(
                kind,
                format!(
                    "{} is not a type of Service that pgwarden makes",
                    Quoted(name)
                ),
            );
        }
    }

    /// Kubernetes refuses the Service. The range is the API server's --service-node-port-range;
    /// tell pgwarden if yours differs.
    #[deny(Operator, Managed, Crunchy)]
    #[remedy("choose a port in range, or leave it out to have one assigned")]
    #[legitimate_if("the API server allows it")]
    #[examples(
        example(
            "spec.service.nodePort",
            "service: {type: NodePort, nodePort: 5432}",
            "service: {type: NodePort, nodePort: 32767}",
        ),
        example(
            "spec.masterNodePort",
            "enableMasterNodePort: true, masterNodePort: 32768",
            "enableMasterNodePort: true, masterNodePort: 0",
        ),
        example(
            "spec.replicaService.nodePort",
            "replicaService: {type: NodePort, nodePort: 29999}",
            "replicaService: {type: NodePort, nodePort: 30000}",
        )
        .crunchy(),
    )]
    fn node_port_out_of_range<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let [first, last] = subject.settings.service_node_port_range.map(i64::from);
        for (port, number) in node_ports(subject)
            .into_iter()
            .filter(|(_, number)| !(first..=last).contains(number))
        {
            report.at(
                port,
                format!("node port {number} is outside the range {first}-{last}"),
            );
        }
    }

    /// Two Services cannot have one node port, so Kubernetes refuses the second.
    #[deny(Operator, Managed, Crunchy)]
    #[remedy("choose another port")]
    #[examples(example(
        "spec.service.nodePort",
        "enableMasterNodePort: true, masterNodePort: 30432, service: {type: NodePort, nodePort: \
         30432}",
        "enableMasterPoolerNodePort: true, masterPoolerNodePort: 30432, service: {type: NodePort, \
         nodePort: 30432}",
    ))]
    fn node_port_clash<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let ports = node_ports(subject);
        for (index, (port, number)) in ports.iter().enumerate() {
            if let Some((other, _)) = ports[..index].iter().find(|(_, earlier)| earlier == number) {
                report.at(
                    *port,
                    format!("{} asks for node port {number} too", other.path()),
                );
            }
        }
    }
);

/// The sections that have a `type` and a `nodePort`.
pub fn services<'a>(subject: &Subject<'a>) -> impl Iterator<Item = Node<'a>> + use<'a> {
    const PATHS: [&[&str]; 4] = [
        &["service"],
        &["replicaService"],
        &["proxy", "pgBouncer", "service"],
        &["userInterface", "pgAdmin", "service"],
    ];
    let (spec, paths) = (
        subject.spec,
        if subject.kind == Kind::Crunchy {
            &PATHS[..]
        } else {
            &PATHS[..1]
        },
    );
    paths.iter().map(move |path| spec.at(path))
}

fn is_cluster_ip(service: Node<'_>) -> bool {
    !service.get("type").is_set() || matches!(service.get("type").text(), Some("" | "ClusterIP"))
}

/// Of each Service that Zalando's operator makes.
pub fn exposures<'a>(subject: &Subject<'a>) -> impl Iterator<Item = Exposure<'a>> + use<'a> {
    let cluster = (subject.mode == Operator).then(|| subject.render().cluster);
    cluster.into_iter().flat_map(|cluster| cluster.exposures())
}

/// Every node port that is asked for by number, ours last.
pub fn node_ports<'a>(subject: &Subject<'a>) -> Vec<(Node<'a>, i64)> {
    let theirs = exposures(subject).filter_map(|it| it.port);
    let in_sections = services(subject)
        .filter(|service| !is_cluster_ip(*service))
        .map(|service| service.get("nodePort"));
    theirs
        .chain(in_sections)
        .filter_map(|port| Some((port, port.integer().filter(|number| *number != 0)?)))
        .collect()
}

/// The field that asks for each load balancer, or that would turn off one of the operator's
/// settings.
pub fn load_balancers<'a>(subject: &Subject<'a>) -> Vec<Node<'a>> {
    let theirs = exposures(subject)
        .filter(Exposure::has_load_balancer)
        .map(|it| it.load_balancer_field);
    let types = services(subject).map(|service| service.get("type"));
    theirs
        .chain(types.filter(|kind| kind.text() == Some("LoadBalancer")))
        .collect()
}

/// The same for each Service of the type NodePort.
pub fn node_port_services<'a>(subject: &Subject<'a>) -> Vec<Node<'a>> {
    let flags = exposures(subject)
        .filter(Exposure::has_node_port)
        .map(|it| it.node_port_field);
    let types = services(subject).map(|service| service.get("type"));
    flags
        .chain(types.filter(|kind| kind.text() == Some("NodePort")))
        .collect()
}

/// The names of the Services that are made for the cluster.
pub fn service_names(subject: &Subject<'_>) -> Vec<String> {
    let (name, spec) = (subject.name, subject.spec);
    let is_theirs = subject.mode == Operator;
    let named = |suffix: &str| format!("{name}-{suffix}");
    let services = match subject.mode {
        Crunchy => vec![
            (named("ha"), true),
            (named("ha-config"), true),
            (named("primary"), true),
            (named("replicas"), true),
            (named("pods"), true),
            (
                named("pgbouncer"),
                spec.at(&["proxy", "pgBouncer"]).is_set(),
            ),
            (
                named("pgadmin"),
                spec.at(&["userInterface", "pgAdmin"]).is_set(),
            ),
        ],
        _ => vec![
            (name.to_owned(), true),
            (names::replica_service(name), true),
            (names::headless_service(name), true),
            (
                names::extra_primary_service(name),
                is_theirs && spec.get("service").is_set(),
            ),
            (
                names::pooler_service(name),
                is_theirs && subject.render().cluster.has_pooler(Role::Primary),
            ),
            (
                names::replica_pooler_service(name),
                is_theirs && subject.render().cluster.has_pooler(Role::Replica),
            ),
        ],
    };
    services
        .into_iter()
        .filter_map(|(name, is_made)| is_made.then_some(name))
        .collect()
}
