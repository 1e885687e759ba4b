//! The rule about old spellings of fields, which the operator no longer reads.

use crate::rules::engine::prelude::*;

pub const REMOVED_FIELD: Rule = Rule {
    id: "removed-field",
    severity: Warn,
    modes: &[Operator],
    when: When::Always,
    why: "The operator reads these old spellings up to release 1.15, and ignores them from 2.0.",
    remedy: "use the current field",
    legitimate_if: None,
    examples: &[example(
        "spec.pod_priority_class_name",
        "pod_priority_class_name: high",
        "podPriorityClassName: high",
    )],
    check: removed_field,
};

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
