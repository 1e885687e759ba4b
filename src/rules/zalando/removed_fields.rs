//! The rule about old spellings of fields, which the operator no longer reads.

use crate::render::zalando::RENAMED_FIELDS;
use crate::rules::engine::prelude::*;

rules!(
    /// The operator ignores these old spellings from release 2.0. Up to 1.15 it reads all but
    /// init_containers.
    #[warn(Operator)]
    #[reads(Services)]
    #[remedy("use the current field")]
    #[examples(example(
        "spec.pod_priority_class_name",
        "pod_priority_class_name: high",
        "podPriorityClassName: high",
    ))]
    fn removed_field<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for (old, new) in RENAMED_FIELDS {
            if subject.spec.get(old).is_set() {
                let cause = match old {
                    "init_containers" => "the operator makes no containers of this field",
                    _ => "the operator ignores this field from release 2.0",
                };
                report
                    .at(subject.spec.get(old), cause)
                    .remedy(format!("use {new}"))
                    .in_key();
            }
        }
    }
);
