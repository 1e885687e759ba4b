//! Services and their ports.

use super::prelude::*;

const TYPES: [&str; 3] = ["ClusterIP", "NodePort", "LoadBalancer"];

pub const RULES: &[Rule] = &[
    Rule {
        id: "node-port-with-cluster-ip",
        runners: POSTGRESQL,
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
            let service = subject.spec.get("service");
            let (kind, port) = (service.get("type"), service.get("nodePort"));
            let is_cluster_ip = !kind.is_set() || matches!(kind.text(), Some("" | "ClusterIP"));
            if let Some(number) = port.integer().filter(|_| is_cluster_ip) {
                let remedy = format!("set {} to NodePort or LoadBalancer, or remove nodePort", kind.path());
                report.at(port, format!("nodePort {number} cannot be set with type ClusterIP")).remedy(remedy);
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
];
