//! Services, their ports, and labels and annotations.

use super::prelude::*;
use super::roles::has_primary_pooler;
use crate::syntax::names::{is_annotation_key, is_label_key, is_label_value};

const TYPES: [&str; 3] = ["ClusterIP", "NodePort", "LoadBalancer"];

/// The operator's four Services: the flags for a node port and a load balancer, and the port's number.
const ROLES: [[&str; 3]; 4] = [
    ["enableMasterNodePort", "enableMasterLoadBalancer", "masterNodePort"],
    ["enableReplicaNodePort", "enableReplicaLoadBalancer", "replicaNodePort"],
    ["enableMasterPoolerNodePort", "enableMasterPoolerLoadBalancer", "masterPoolerNodePort"],
    ["enableReplicaPoolerNodePort", "enableReplicaPoolerLoadBalancer", "replicaPoolerNodePort"],
];

pub const RULES: &[Rule] = &[
    Rule {
        id: "node-port-with-cluster-ip",
        runners: EVERY_KIND,
        why: "Kubernetes refuses a node port on a Service of type ClusterIP, which is the default type.",
        remedy: "set the type to NodePort or LoadBalancer, or remove nodePort",
        examples: &[
            example(
                "spec.service.nodePort",
                "service: {nodePort: 30432}",
                "service: {type: NodePort, nodePort: 30432}",
            ),
            example(
                "spec.service.nodePort",
                "service: {type: ClusterIP, nodePort: 30432}",
                "service: {type: ClusterIP}",
            ),
        ],
        check: |subject, report| {
            for service in services(subject).filter(|service| is_cluster_ip(*service)) {
                // To pgwarden 0 means none. Crunchy's operator refuses it too.
                let is_a_port = |number: &i64| *number != 0 || subject.kind == Kind::Crunchy;
                if let Some(number) = service.get("nodePort").integer().filter(is_a_port) {
                    let remedy =
                        format!("set {} to NodePort or LoadBalancer, or remove nodePort", service.get("type").path());
                    report
                        .at(service.get("nodePort"), format!("nodePort {number} cannot be set with type ClusterIP"))
                        .remedy(remedy);
                }
            }
        },
        ..RULE
    },
    Rule {
        id: "service-type-unknown",
        runners: POSTGRESQL,
        why: "No other type of Service can lead to the primary.",
        remedy: "use ClusterIP, NodePort or LoadBalancer",
        examples: &[example("spec.service.type", "service: {type: Nodeport}", "service: {type: NodePort}")],
        check: |subject, report| {
            let kind = subject.spec.get("service").get("type");
            if let Some(name) = kind.filled().filter(|name| !TYPES.contains(name)) {
                report.at(kind, format!("{} is not a type of Service that pgwarden makes", Quoted(name)));
            }
        },
        ..RULE
    },
    Rule {
        id: "node-port-out-of-range",
        runners: EVERY_KIND,
        why: "Kubernetes refuses the Service. The range is the API server's --service-node-port-range; tell pgwarden if yours differs.",
        remedy: "choose a port in range, or leave it out to have one assigned",
        legitimate_if: Some("the API server allows it"),
        examples: &[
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
        ],
        check: |subject, report| {
            let [first, last] = subject.settings.service_node_port_range.map(i64::from);
            for (port, number) in node_ports(subject).into_iter().filter(|(_, number)| !(first..=last).contains(number))
            {
                report.at(port, format!("node port {number} is outside the range {first}-{last}"));
            }
        },
        ..RULE
    },
    Rule {
        id: "node-port-clash",
        runners: EVERY_KIND,
        why: "Two Services cannot have one node port, so Kubernetes refuses the second.",
        remedy: "choose another port",
        examples: &[example(
            "spec.service.nodePort",
            "enableMasterNodePort: true, masterNodePort: 30432, service: {type: NodePort, nodePort: 30432}",
            "enableMasterPoolerNodePort: true, masterPoolerNodePort: 30432, service: {type: NodePort, nodePort: 30432}",
        )],
        check: |subject, report| {
            let ports = node_ports(subject);
            for (index, (port, number)) in ports.iter().enumerate() {
                if let Some((other, _)) = ports[..index].iter().find(|(_, earlier)| earlier == number) {
                    report.at(*port, format!("{} asks for node port {number} too", other.path()));
                }
            }
        },
        ..RULE
    },
    Rule {
        id: "node-port-not-enabled",
        severity: Warn,
        why: "The number alone does not change the type of the Service.",
        remedy: "turn the node port on, or remove the number",
        examples: &[example(
            "spec.masterNodePort",
            "masterNodePort: 30432",
            "masterNodePort: 30432, enableMasterNodePort: true",
        )],
        check: |subject, report| {
            for [enabled, _, port] in operator_services(subject)
                .filter(|[enabled, _, port]| !enabled.is_set() && port.integer().is_some_and(|number| number != 0))
            {
                report.at(port, format!("this has no effect without {}", enabled.path()));
            }
        },
        ..RULE
    },
    Rule {
        id: "load-balancer-overridden",
        severity: Warn,
        why: "Where both are on for one Service, the node port wins.",
        remedy: "turn one of the two off",
        examples: &[example(
            "spec.enableMasterLoadBalancer",
            "enableMasterLoadBalancer: true, enableMasterNodePort: true",
            "enableMasterLoadBalancer: true, enableReplicaNodePort: true",
        )],
        check: |subject, report| {
            for [node_port, balancer, _] in
                operator_services(subject).filter(|[node_port, balancer, _]| node_port.is_true() && balancer.is_true())
            {
                report.at(balancer, format!("{} wins, so there is no load balancer", node_port.path()));
            }
        },
        ..RULE
    },
    Rule {
        id: "load-balancer-closed",
        severity: Warn,
        why: "With no ranges the operator admits only 127.0.0.1/32, so no client gets through the load balancer.",
        remedy: "list the networks of the clients",
        examples: &[example(
            "spec.allowedSourceRanges",
            "enableMasterLoadBalancer: true",
            "enableMasterLoadBalancer: true, allowedSourceRanges: [10.0.0.0/8]",
        )],
        check: |subject, report| {
            let ranges = subject.spec.get("allowedSourceRanges");
            if !ranges.has_children()
                && operator_services(subject).any(|[node_port, balancer, _]| balancer.is_true() && !node_port.is_true())
            {
                report.at(ranges, "with no ranges the load balancer admits no one");
            }
        },
        ..RULE
    },
    Rule {
        id: "label-invalid",
        runners: POSTGRESQL,
        why: "Kubernetes refuses the Service.",
        remedy: "use at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end; a key may have a DNS name and '/' before it",
        examples: &[
            example(
                "spec.service.metadata.labels[my tier]",
                "service: {metadata: {labels: {my tier: a}}}",
                "service: {metadata: {labels: {example.com/tier: ''}}}",
            ),
            example(
                "spec.service.metadata.labels[tier]",
                "service: {metadata: {labels: {tier: a/b}}}",
                "service: {metadata: {labels: {tier: a.B}}}",
            ),
        ],
        check: |subject, report| {
            for (key, node) in subject.spec.get("service").get("metadata").get("labels").entries() {
                if !is_label_key(key) {
                    report.at(node, format!("{} cannot be the key of a label", Quoted(key))).in_key();
                } else if let Some(value) = node.text().filter(|value| !is_label_value(value)) {
                    report.at(node, format!("{} cannot be the value of a label", Quoted(value)));
                }
            }
        },
        ..RULE
    },
    Rule {
        id: "annotation-key-invalid",
        runners: POSTGRESQL,
        why: "Kubernetes refuses the Service or the StatefulSet that would carry it.",
        remedy: "write a name of at most 63 letters, digits, '-', '_' and '.', with or without a DNS name and one '/' before it",
        examples: &[
            example("spec.podAnnotations[a/b/c]", "podAnnotations: {a/b/c: d}", "podAnnotations: {Example.com/b: d}"),
            example(
                "spec.service.metadata.annotations[a b]",
                "service: {metadata: {annotations: {a b: c}}}",
                "service: {metadata: {annotations: {a_b: c d}}}",
            ),
        ],
        check: |subject, report| {
            let theirs =
                ["podAnnotations", "serviceAnnotations", "masterServiceAnnotations", "replicaServiceAnnotations"]
                    .map(|key| subject.spec.get(key));
            let maps = theirs.into_iter().chain([subject.spec.get("service").get("metadata").get("annotations")]);
            for (key, node) in maps.flat_map(|map| map.entries()).filter(|(key, _)| !is_annotation_key(key)) {
                report.at(node, format!("{} cannot be the key of an annotation", Quoted(key))).in_key();
            }
        },
        ..RULE
    },
];

/// The sections that have a `type` and a `nodePort`.
fn services<'a>(subject: &Subject<'a>) -> impl Iterator<Item = Node<'a>> + use<'a> {
    const PATHS: [&[&str]; 4] = [
        &["service"],
        &["replicaService"],
        &["proxy", "pgBouncer", "service"],
        &["userInterface", "pgAdmin", "service"],
    ];
    let (spec, paths) = (subject.spec, if subject.kind == Kind::Crunchy { &PATHS[..] } else { &PATHS[..1] });
    paths.iter().map(move |path| path.iter().fold(spec, |node, key| node.get(key)))
}

fn is_cluster_ip(service: Node<'_>) -> bool {
    !service.get("type").is_set() || matches!(service.get("type").text(), Some("" | "ClusterIP"))
}

/// The fields of `ROLES`, for the Services that the operator makes.
fn operator_services<'a>(subject: &Subject<'a>) -> impl Iterator<Item = [Node<'a>; 3]> + use<'a> {
    let (spec, is_theirs) = (subject.spec, subject.runner == OPERATOR);
    let exists = [true, true, has_primary_pooler(spec), spec.get("enableReplicaConnectionPooler").is_true()];
    (0..ROLES.len()).filter(move |role| exists[*role] && is_theirs).map(move |role| {
        let [node_port, balancer, number] = ROLES[role];
        [spec.get(node_port), spec.get(balancer), spec.get(number)]
    })
}

/// Every node port that is asked for by number, ours last.
fn node_ports<'a>(subject: &Subject<'a>) -> Vec<(Node<'a>, i64)> {
    let theirs = operator_services(subject).filter(|[enabled, ..]| enabled.is_true()).map(|[.., port]| port);
    let in_sections =
        services(subject).filter(|service| !is_cluster_ip(*service)).map(|service| service.get("nodePort"));
    theirs.chain(in_sections).filter_map(|port| Some((port, port.integer().filter(|number| *number != 0)?))).collect()
}
