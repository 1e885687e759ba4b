//! The rule about old spellings of fields, which the operator no longer reads.

use crate::rules::engine::prelude::*;

rules!(
    /// The operator reads these old spellings up to release 1.15, and ignores them from 2.0.
    #[warn(Operator)]
    #[remedy("use the current field")]
    #[examples(example(
        "spec.pod_priority_class_name",
        "pod_priority_class_name: high",
        "podPriorityClassName: high",
    ))]
    fn removed_field<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        for (old, new) in [
            ("init_containers", "initContainers"),
            ("pod_priority_class_name", "podPriorityClassName"),
            ("useLoadBalancer", "enableMasterLoadBalancer"),
            ("replicaLoadBalancer", "enableReplicaLoadBalancer"),
        ] {
            if subject.spec.get(old).is_set() {
                report
                    .at(
                        subject.spec.get(old),
                        "the operator ignores this field from release 2.0",
                    )
                    .remedy(format!("use {new}"))
                    .in_key();
            }
        }
    }
);
