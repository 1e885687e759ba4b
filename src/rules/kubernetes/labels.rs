//! Rules about the labels and annotations that a manifest gives to the objects made for it.

use super::forms::{LABEL_NAME, LABEL_VALUE};
use crate::render::Field;
use crate::rules::engine::prelude::*;
use crate::syntax::names::{is_annotation_key, is_label_key};

rules!(
    /// Kubernetes refuses the objects that would carry it.
    #[deny(Operator, Managed, Crunchy)]
    #[reads(Metadata, Services)]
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
        // Those that Zalando's operator makes of the name and the team have rules of their own.
        let is_own = |it: &Field<'_, '_>| subject.mode == Crunchy || it.written().is_some();
        for (key, label) in metadata(subject)
            .filter(is_own)
            .flat_map(|it| it.get("labels").entries())
        {
            if !is_label_key(key) {
                report
                    .on(
                        label,
                        format!("{} cannot be the key of a label", Quoted(key)),
                    )
                    .in_key();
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
        let all = metadata(subject).flat_map(|it| it.get("annotations").entries());
        for (key, annotation) in all.filter(|(key, _)| !is_annotation_key(key)) {
            report
                .on(
                    annotation,
                    format!("{} cannot be the key of an annotation", Quoted(key)),
                )
                .in_key();
        }
    }
);

/// That of each Pod and each Service.
fn metadata<'s, 'a>(subject: &'s Subject<'a>) -> impl Iterator<Item = Field<'s, 'a>> {
    let of_operator = (subject.mode == Operator).then(|| subject.render().services());
    (subject.pod_sets().map(|pods| pods.template()))
        .chain(of_operator.into_iter().flatten())
        .chain(subject.service_sections().map(Field::from))
        .map(|holder| holder.get("metadata"))
}
