//! Rules about the operator's own node ports and load balancers.

use crate::rules::engine::prelude::*;
use crate::rules::kubernetes::services::operator_services;

rules!(
    /// The number alone does not change the type of the Service.
    #[warn(Operator)]
    #[remedy("turn the node port on, or remove the number")]
    #[examples(example(
        "spec.masterNodePort",
        "masterNodePort: 30432",
        "masterNodePort: 30432, enableMasterNodePort: true",
    ))]
    fn node_port_not_enabled<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        for [enabled, _, port] in operator_services(subject).filter(|[enabled, _, port]| {
            !enabled.is_set() && port.integer().is_some_and(|number| number != 0)
        }) {
            report.at(
                port,
                format!("this has no effect without {}", enabled.path()),
            );
        }
    }

    /// Where both are on for one Service, the node port wins.
    #[warn(Operator)]
    #[remedy("turn one of the two off")]
    #[examples(example(
        "spec.enableMasterLoadBalancer",
        "enableMasterLoadBalancer: true, enableMasterNodePort: true",
        "enableMasterLoadBalancer: true, enableReplicaNodePort: true",
    ))]
    fn load_balancer_overridden<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        for [node_port, balancer, _] in operator_services(subject)
            .filter(|[node_port, balancer, _]| node_port.is_true() && balancer.is_true())
        {
            report.at(
                balancer,
                format!("{} wins, so there is no load balancer", node_port.path()),
            );
        }
    }
);
