//! Rules about the operator's own node ports and load balancers.

use crate::rules::engine::prelude::*;

rules!(
    /// The number alone does not change the type of the Service.
    #[warn(Operator)]
    #[reads(Services)]
    #[remedy("turn the node port on, or remove the number")]
    #[examples(example(
        "spec.masterNodePort",
        "masterNodePort: 30432",
        "masterNodePort: 30432, enableMasterNodePort: true",
    ))]
    fn node_port_not_enabled<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for service in subject
            .exposures()
            .filter(|it| !it.node_port_field.is_set())
        {
            if service
                .port_field
                .integer()
                .is_some_and(|number| number != 0)
            {
                let cause = format!(
                    "this has no effect without {}",
                    service.node_port_field.path()
                );
                report.at(service.port_field, cause);
            }
        }
    }

    /// Where both are on for one Service, the node port wins.
    #[warn(Operator)]
    #[reads(Services)]
    #[remedy("turn one of the two off")]
    #[examples(example(
        "spec.enableMasterLoadBalancer",
        "enableMasterLoadBalancer: true, enableMasterNodePort: true",
        "enableMasterLoadBalancer: true, enableReplicaNodePort: true",
    ))]
    fn load_balancer_overridden<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for service in subject
            .exposures()
            .filter(|it| it.load_balancer_field.is_true() && it.has_node_port())
        {
            let cause = format!(
                "{} wins, so there is no load balancer",
                service.node_port_field.path()
            );
            report.at(service.load_balancer_field, cause);
        }
    }
);
