//! Rules about forms and changes for which the operator replaces the Pods without end.

use crate::render::stored::Alteration;
use crate::render::zalando::compare::keeps_init_containers;
use crate::render::zalando::restless::{Restlessness, restless_parts};
use crate::rules::engine::prelude::*;
use crate::text::listed;

rules!(
    /// The operator compares the Pod template that it would send with the one that the API server
    /// has stored, with its defaults. Where the two never match, it replaces every Pod and switches
    /// over at each update and at each sync, which is every 30 minutes by default.
    #[warn(Operator)]
    #[remedy("remove one of the two")]
    #[examples(
        example(
            "spec.env[0].valueFrom.fieldRef",
            "env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]",
            "env: [{name: NODE, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: \
             spec.nodeName}}}]",
        ),
        example(
            "spec.livenessProbe",
            "livenessProbe: {tcpSocket: {port: 8008}}",
            "livenessProbe: {tcpSocket: {port: 8008}, timeoutSeconds: 1, periodSeconds: 10, \
             successThreshold: 1, failureThreshold: 3}",
        ),
        example(
            "spec.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution",
            "nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: []}",
            "",
        )
    )]
    fn rolls_at_every_sync<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for (origin, why) in restless_parts(subject.render()) {
            let (cause, remedy) = match why {
                Restlessness::Altered(Alteration::Completed(fields)) => {
                    let fields = fields.iter().map(|(key, value)| format!("{key}: {value}"));
                    (
                        "the API server completes this",
                        listed(fields).map(|it| format!("add {it}")),
                    )
                }
                Restlessness::Altered(Alteration::LeftOut) => (
                    "the API server leaves this out",
                    Some("remove it".to_owned()),
                ),
                Restlessness::Altered(Alteration::Respelt(shortest)) => (
                    "the API server spells this differently",
                    Some(format!("write \"{shortest}\"")),
                ),
                Restlessness::VariableRepeated => ("the container has this variable twice", None),
                Restlessness::PortRepeated => ("the container has this port twice", None),
            };
            let draft = report.on_origin(
                origin,
                format!("{cause}, so the operator replaces every Pod at each update and sync"),
            );
            remedy
                .into_iter()
                .for_each(|remedy| _ = draft.remedy(remedy));
        }
    }

    /// The operator patches the StatefulSet with the fields that it has, so a list that is gone
    /// stays. It then finds a difference at each update and sync, and replaces every Pod. A changed
    /// annotation of the Pods has it make the StatefulSet anew.
    #[warn(Operator)]
    #[on(Update)]
    #[remedy("add or change an entry of spec.podAnnotations in the same update")]
    #[examples(example("spec.initContainers", "", "podAnnotations: {example.com/revision: '2'}")
        .after("initContainers: [{name: a, image: a}]"))]
    fn init_containers_stay<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let field = subject.spec.get("initContainers");
        if !field.has_children()
            && subject.old().is_some_and(|old| {
                old.spec.get("initContainers").has_children()
                    && keeps_init_containers(old.render(), subject.render())
            })
        {
            report.at(
                field,
                "the last init containers stay in the StatefulSet, and the operator \
                              replaces every Pod at each update and sync",
            );
        }
    }
);
