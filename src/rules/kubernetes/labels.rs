//! Rules about the labels and annotations that a manifest gives to the objects made for it.

use super::forms::{LABEL_NAME, LABEL_VALUE};
use crate::render::Field;
use crate::render::zalando::Role;
use crate::rules::engine::prelude::*;
use crate::syntax::names::{is_annotation_key, is_label_key};

rules!(
    /// Kubernetes refuses the objects that would carry it.
    #[deny(Operator, Managed, Crunchy)]
    #[reads(Services)]
    #[remedy(LABEL_NAME)]
    #[examples(
        example(
            "spec.service.metadata.labels[my tier]",
            "service: {metadata: {labels: {my tier: a}}}",
            "service: {metadata: {labels: {example.com/tier: ''}}}",
        ),
        example(
            "spec.service.metadata.labels[tier]",
            "service: {metadata: {labels: {tier: a/b}}}",
            "service: {metadata: {labels: {tier: a.B}}}",
        ),
        example(
            "spec.instances[0].metadata.labels[team]",
            "instances: [{metadata: {labels: {team: the shop}}}]",
            "instances: [{metadata: {labels: {team: shop}}}]",
        )
        .crunchy(),
    )]
    fn label_invalid<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        // Those of a `postgresql`'s Pods come of its name and team, which have rules of their own.
        let all = metadata(subject, subject.mode == Crunchy);
        for (key, label) in all.flat_map(|it| it.get("labels").entries()) {
            if !is_label_key(key) {
                let cause = format!("{} cannot be the key of a label", Quoted(key));
                report.on(label, cause).in_key();
            } else {
                LABEL_VALUE.check(label, report);
            }
        }
    }

    /// Kubernetes refuses the Service or the StatefulSet that would carry it.
    #[deny(Operator, Managed, Crunchy)]
    #[reads(Metadata, Services)]
    #[remedy(
        "write a name of at most 63 letters, digits, '-', '_' and '.', with or without a DNS \
             name and one '/' before it"
    )]
    #[examples(
        example(
            "spec.podAnnotations[a/b/c]",
            "podAnnotations: {a/b/c: d}",
            "podAnnotations: {Example.com/b: d}",
        ),
        example(
            "spec.service.metadata.annotations[a b]",
            "service: {metadata: {annotations: {a b: c}}}",
            "service: {metadata: {annotations: {a_b: c d}}}",
        )
    )]
    fn annotation_key_invalid<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let roles = Role::BOTH.into_iter().filter(|_| subject.mode == Operator);
        let of_services = roles.flat_map(|role| subject.render().cluster.service_annotations(role));
        let of_services: Vec<_> = of_services.collect();
        let all = metadata(subject, true).flat_map(|it| it.get("annotations").entries());
        let all = all.chain(of_services.iter().map(|(key, value)| (*key, value.read())));
        for (key, annotation) in all.filter(|(key, _)| !is_annotation_key(key)) {
            let cause = format!("{} cannot be the key of an annotation", Quoted(key));
            report.on(annotation, cause).in_key();
        }
    }
);

/// That of each section for a Service, after that of each Pod if `with_pods`.
fn metadata<'s, 'a>(
    subject: &'s Subject<'a>,
    with_pods: bool,
) -> impl Iterator<Item = Field<'s, 'a>> {
    let pods = with_pods.then(|| subject.pod_sets()).into_iter().flatten();
    (pods.map(|pods| pods.template()))
        .chain(subject.service_sections().map(Field::from))
        .map(|holder| holder.get("metadata"))
}
