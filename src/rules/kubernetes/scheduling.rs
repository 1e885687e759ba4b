//! Rules about where Pods may run. The operators copy these fields unchecked.

use super::holders::pod_sections;
use crate::crd::kubernetes::{PREFERRED_TERMS, REQUIRED_TERMS};
use crate::rules::engine::prelude::*;
use crate::syntax::names::{is_label_key, is_label_value};

const PODS_ARE_REFUSED: &str = "Kubernetes refuses the Pods. On an update Zalando's operator may \
                                have deleted the old StatefulSet by then.";

rules!(
    #[why(PODS_ARE_REFUSED)]
    #[deny(Operator, Managed, Crunchy)]
    #[remedy("remove the value, or use the operator Equal")]
    #[examples(
        example(
            "spec.tolerations[0].value",
            "tolerations: [{key: a, operator: Exists, value: b}]",
            "tolerations: [{key: a, operator: Exists, value: ''}]",
        ),
        example(
            "spec.instances[0].tolerations[0].effect",
            "instances: [{tolerations: [{key: a, effect: noSchedule}]}]",
            "instances: [{tolerations: [{key: a, effect: NoSchedule}]}]",
        )
        .crunchy(),
        example(
            "spec.tolerations[0].tolerationSeconds",
            "tolerations: [{key: a, effect: NoSchedule, tolerationSeconds: 5}]",
            "tolerations: [{key: a, effect: NoExecute, tolerationSeconds: 5}]",
        ),
        example(
            "spec.tolerations[0].key",
            "tolerations: [{effect: NoSchedule}]",
            "tolerations: [{effect: NoSchedule, operator: Exists}]",
        ),
    )]
    fn toleration_invalid<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        for toleration in pod_sections(subject)
            .flat_map(|section| section.get("tolerations").items())
            .filter(Node::is_map)
        {
            let (key, operator, effect) = (
                toleration.get("key"),
                toleration.get("operator"),
                toleration.get("effect"),
            );
            if operator.text() == Some("Exists") && toleration.get("value").filled().is_some() {
                report.at(
                    toleration.get("value"),
                    "a toleration with the operator Exists takes no value",
                );
            }
            check_choice(report, operator, &["Equal", "Exists", "Lt", "Gt"]);
            check_choice(
                report,
                effect,
                &["NoSchedule", "PreferNoSchedule", "NoExecute"],
            );
            if key
                .filled()
                .map_or(operator.text() != Some("Exists"), |key| !is_label_key(key))
            {
                report
                    .at(key, "a toleration needs the key of a taint")
                    .remedy("write the key alone, or use the operator Exists for every taint");
            }
            if toleration.get("tolerationSeconds").is_set() && effect.text() != Some("NoExecute") {
                report
                    .at(
                        toleration.get("tolerationSeconds"),
                        "only the effect NoExecute takes a time",
                    )
                    .remedy("remove it");
            }
        }
    }

    #[why(PODS_ARE_REFUSED)]
    #[deny(Operator, Managed, Crunchy)]
    #[remedy("correct it")]
    #[examples(
        example(
            "spec.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.\
             nodeSelectorTerms[0].matchExpressions[0].operator",
            "nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: \
             [{matchExpressions: [{key: a, operator: Equal, values: [b]}]}]}}",
            "nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: \
             [{matchExpressions: [{key: a, operator: In, values: [b]}]}]}}",
        ),
        example(
            "spec.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.\
             nodeSelectorTerms[0].matchExpressions[0].values",
            "nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: \
             [{matchExpressions: [{key: a, operator: Exists, values: [b]}]}]}}",
            "nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: \
             [{matchExpressions: [{key: a, operator: Exists}]}]}}",
        ),
        example(
            "spec.instances[0].affinity.podAntiAffinity.\
             preferredDuringSchedulingIgnoredDuringExecution[0].weight",
            "instances: [{affinity: {podAntiAffinity: \
             {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 0, podAffinityTerm: \
             {topologyKey: a}}]}}}]",
            "instances: [{affinity: {podAntiAffinity: \
             {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: \
             {topologyKey: a}}]}}}]",
        )
        .crunchy(),
    )]
    fn affinity_invalid<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        for section in pod_sections(subject) {
            let affinity = if subject.mode == Crunchy {
                section.get("affinity")
            } else {
                section
            };
            for kind in ["nodeAffinity", "podAffinity", "podAntiAffinity"]
                .map(|key| affinity.get(key))
                .iter()
                .filter(|it| it.is_map())
            {
                let (required, preferred) = (kind.get(REQUIRED_TERMS), kind.get(PREFERRED_TERMS));
                for weight in preferred.items().map(|it| it.get("weight")) {
                    if weight
                        .integer()
                        .is_some_and(|number| !(1..=100).contains(&number))
                    {
                        report
                            .at(weight, "this weight is out of range")
                            .remedy("write one from 1 to 100");
                    }
                }
                let of_nodes = required
                    .get("nodeSelectorTerms")
                    .items()
                    .chain(preferred.items().map(|it| it.get("preference")));
                for requirement in of_nodes.flat_map(|term| term.get("matchExpressions").items()) {
                    check_requirement(
                        report,
                        requirement,
                        &["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"],
                    );
                }
                for term in required
                    .items()
                    .chain(preferred.items().map(|it| it.get("podAffinityTerm")))
                {
                    check_selector(report, term.get("labelSelector"));
                }
            }
        }
    }

    #[why(PODS_ARE_REFUSED)]
    #[deny(Operator, Crunchy)]
    #[remedy("correct it")]
    #[examples(
        example(
            "spec.topologySpreadConstraints[0].maxSkew",
            "topologySpreadConstraints: [{maxSkew: 0}]",
            "topologySpreadConstraints: [{maxSkew: 1}]",
        ),
        example(
            "spec.instances[0].topologySpreadConstraints[0].topologyKey",
            "instances: [{topologySpreadConstraints: [{topologyKey: kubernetes.io/hostname, \
             whenUnsatisfiable: ScheduleAnyway}]}]",
            "instances: [{topologySpreadConstraints: [{topologyKey: kubernetes.io/hostname, \
             whenUnsatisfiable: DoNotSchedule}]}]",
        )
        .crunchy(),
    )]
    fn spread_constraint_invalid<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        // Crunchy's operator adds one for each of these keys, and Kubernetes takes no pair twice.
        let is_added = |constraint: Node<'_>| {
            subject.mode == Crunchy
                && !subject.spec.get("disableDefaultPodScheduling").is_true()
                && constraint.get("whenUnsatisfiable").text() == Some("ScheduleAnyway")
                && matches!(
                    constraint.get("topologyKey").text(),
                    Some("kubernetes.io/hostname" | "topology.kubernetes.io/zone")
                )
        };
        for constraint in pod_sections(subject)
            .flat_map(|section| section.get("topologySpreadConstraints").items())
        {
            if constraint
                .get("maxSkew")
                .integer()
                .is_some_and(|skew| skew < 1)
            {
                report.at(constraint.get("maxSkew"), "this must be at least 1");
            }
            check_choice(
                report,
                constraint.get("whenUnsatisfiable"),
                &["DoNotSchedule", "ScheduleAnyway"],
            );
            check_selector(report, constraint.get("labelSelector"));
            if is_added(constraint) {
                report
                    .at(
                        constraint.get("topologyKey"),
                        "the operator adds the same constraint, and Kubernetes refuses a second",
                    )
                    .remedy("remove it, or set spec.disableDefaultPodScheduling");
            }
        }
    }
);

/// Reports a word that is set, and is none of the `choices`.
fn check_choice<'a>(report: &mut Report<'a>, node: Node<'a>, choices: &[&str]) {
    if let Some(word) = node.filled().filter(|word| !choices.contains(word)) {
        report
            .at(
                node,
                format!("Kubernetes does not know {} here", Quoted(word)),
            )
            .remedy(format!("write {}", either(choices)));
    }
}

fn check_selector<'a>(report: &mut Report<'a>, selector: Node<'a>) {
    for requirement in selector.get("matchExpressions").items() {
        check_requirement(
            report,
            requirement,
            &["In", "NotIn", "Exists", "DoesNotExist"],
        );
    }
    for (key, node) in selector.get("matchLabels").entries() {
        if !is_label_key(key) || node.text().is_some_and(|value| !is_label_value(value)) {
            report.at(node, "no label can have this key and value");
        }
    }
}

fn check_requirement<'a>(report: &mut Report<'a>, requirement: Node<'a>, operators: &[&str]) {
    let (key, values) = (requirement.get("key"), requirement.get("values"));
    check_choice(report, requirement.get("operator"), operators);
    if let Some(text) = key.text().filter(|key| !is_label_key(key)) {
        report.at(
            key,
            format!("{} cannot be the key of a label", Quoted(text)),
        );
    }
    match (requirement.get("operator").text(), values.has_children()) {
        (Some("In" | "NotIn" | "Gt" | "Lt"), false) => {
            _ = report
                .at(values, "this operator needs values")
                .remedy("add them, or use Exists")
        }
        (Some("Exists" | "DoesNotExist"), true) => {
            _ = report
                .at(values, "this operator takes no values")
                .remedy("remove them, or use In")
        }
        _ => {}
    }
}
