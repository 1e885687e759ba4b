//! Rules about variables for which Kubernetes refuses the Pod template.

use std::borrow::Cow;

use foldhash::{HashSet, HashSetExt};

use crate::rules::engine::prelude::*;

pub const STATEFUL_SET_IS_REFUSED: &str = "Kubernetes refuses the StatefulSet. On an update the \
                                           operator may have deleted the old one by then, which \
                                           leaves the Pods without a controller.";

pub const OPERATOR_VARIABLES: [&str; 17] = [
    "SCOPE",
    "PGROOT",
    "PGVERSION",
    "POD_IP",
    "POD_NAMESPACE",
    "PGUSER_SUPERUSER",
    "PGPASSWORD_SUPERUSER",
    "PGUSER_STANDBY",
    "PGPASSWORD_STANDBY",
    "PAM_OAUTH2",
    "HUMAN_ROLE",
    "SPILO_CONFIGURATION",
    "DCS_ENABLE_KUBERNETES_API",
    "KUBERNETES_SCOPE_LABEL",
    "KUBERNETES_ROLE_LABEL",
    "KUBERNETES_LABELS",
    "KUBERNETES_BOOTSTRAP_LABELS",
];

const SIDECAR_VARIABLES: [&str; 4] = [
    "POD_NAME",
    "POD_NAMESPACE",
    "POSTGRES_USER",
    "POSTGRES_PASSWORD",
];

rules!(
    #[why(STATEFUL_SET_IS_REFUSED)]
    #[deny(Operator, Managed)]
    #[remedy("remove one of the two")]
    #[examples(example(
        "spec.env[0].valueFrom",
        "env: [{name: A, value: a, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]",
        "env: [{name: A, value: '', valueFrom: {fieldRef: {fieldPath: metadata.name}}}]",
    ))]
    fn env_value_and_source<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        let has_both = |variable: &Node<'_>| {
            variable.get("valueFrom").is_set() && variable.get("value").filled().is_some()
        };
        let of_postgres = (subject.spec, &OPERATOR_VARIABLES[..]);
        let kept = [of_postgres]
            .into_iter()
            .chain(sidecars(subject).map(|sidecar| (sidecar, &SIDECAR_VARIABLES[..])))
            .filter(|(holder, _)| {
                holder
                    .get("env")
                    .items()
                    .any(|variable| has_both(&variable))
            })
            .flat_map(|(holder, theirs)| variables(holder, theirs))
            .filter_map(|(variable, dropped)| dropped.is_none().then_some(variable));
        let of_init = subject
            .spec
            .get("initContainers")
            .items()
            .flat_map(|container| container.get("env").items());
        for variable in kept.chain(of_init).filter(has_both) {
            report.at(
                variable.get("valueFrom"),
                "a variable cannot have both value and valueFrom",
            );
        }
    }
);

/// The sidecars that the operator keeps, which are the first of each name.
pub fn sidecars<'a>(subject: &Subject<'a>) -> impl Iterator<Item = Node<'a>> + use<'a> {
    let mut seen = HashSet::default();
    subject.spec.get("sidecars").items().filter(move |sidecar| {
        sidecar.is_map()
            && sidecar
                .get_ignoring_case("name")
                .filled()
                .is_none_or(|name| seen.insert(name))
    })
}

/// Each entry of the `env` of `holder`, and why the operator drops it, if it does.
pub fn variables<'a>(
    holder: Node<'a>,
    theirs: &'static [&str],
) -> impl Iterator<Item = (Node<'a>, Option<&'static str>)> + use<'a> {
    let mut seen = HashSet::with_capacity(holder.get("env").items().count());
    let upper_case = |name: &'a str| -> Cow<'a, str> {
        if name.bytes().any(|byte| byte.is_ascii_lowercase()) {
            name.to_ascii_uppercase().into()
        } else {
            name.into()
        }
    };
    holder.get("env").items().map(move |variable| {
        let dropped = variable.get("name").text().and_then(|name| {
            let is_theirs = theirs
                .iter()
                .any(|theirs| theirs.eq_ignore_ascii_case(name));
            is_theirs
                .then_some("the operator sets this variable itself")
                .or_else(|| {
                    (!seen.insert(upper_case(name))).then_some("an earlier entry has this name")
                })
        });
        (variable, dropped)
    })
}
