//! Rules about the types and node ports of Services.

use crate::render::services::is_cluster_ip;
use crate::rules::engine::prelude::*;

const TYPES: [&str; 3] = ["ClusterIP", "NodePort", "LoadBalancer"];

rules!(
    /// Kubernetes refuses a node port on a Service of type ClusterIP, which is the default type.
    #[deny(Operator, Managed, Crunchy)]
    #[reads(Services)]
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
        for service in subject
            .service_sections()
            .filter(|service| is_cluster_ip(*service))
        {
            // pgwarden takes the port 0 for no port. Crunchy's operator refuses it.
            let is_a_port = |number: &i64| *number != 0 || subject.kind == Kind::Crunchy;
            if let Some(number) = service.get("nodePort").integer().filter(is_a_port) {
                let remedy = format!(
                    "set {} to NodePort or LoadBalancer, or remove nodePort",
                    service.get("type").path()
                );
                let cause = format!("nodePort {number} cannot be set with type ClusterIP");
                report.at(service.get("nodePort"), cause).remedy(remedy);
            }
        }
    }

    /// No other type of Service can lead to the primary.
    #[deny(Operator, Managed)]
    #[reads(Services)]
    #[remedy("use ClusterIP, NodePort or LoadBalancer")]
    #[examples(example(
        "spec.service.type",
        "service: {type: Nodeport}",
        "service: {type: NodePort}",
    ))]
    fn service_type_unknown<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let kind = subject.spec.get("service").get("type");
        if let Some(name) = kind.non_empty().filter(|name| !TYPES.contains(name)) {
            let cause = format!(
                "{} is not a type of Service that pgwarden makes",
                Quoted(name)
            );
            report.at(kind, cause);
        }
    }

    /// Kubernetes refuses the Service. The range is the API server's --service-node-port-range;
    /// tell pgwarden if yours differs.
    #[deny(Operator, Managed, Crunchy)]
    #[reads(Services)]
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
        for (port, number) in subject
            .node_ports()
            .into_iter()
            .filter(|(_, number)| !(first..=last).contains(number))
        {
            let cause = format!("node port {number} is outside the range {first}-{last}");
            report.at(port, cause);
        }
    }

    /// Two Services cannot have one node port, so Kubernetes refuses the second.
    #[deny(Operator, Managed, Crunchy)]
    #[reads(Services)]
    #[remedy("choose another port")]
    #[examples(example(
        "spec.service.nodePort",
        "enableMasterNodePort: true, masterNodePort: 30432, service: {type: NodePort, nodePort: \
         30432}",
        "enableMasterPoolerNodePort: true, masterPoolerNodePort: 30432, service: {type: NodePort, \
         nodePort: 30432}",
    ))]
    fn node_port_clash<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let ports = subject.node_ports();
        for (index, (port, number)) in ports.iter().enumerate() {
            if let Some((other, _)) = ports[..index].iter().find(|(_, earlier)| earlier == number) {
                let cause = format!("{} asks for node port {number} too", other.path());
                report.at(*port, cause);
            }
        }
    }
);
