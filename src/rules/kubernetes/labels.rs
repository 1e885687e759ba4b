//! Rules about the labels and annotations that a manifest gives to the objects made for it.

use super::holders::pod_sections;
use super::services::services;
use crate::rules::engine::prelude::*;
use crate::syntax::names::{is_annotation_key, is_label_key, is_label_value};

rules!(
    /// Kubernetes refuses the objects that would carry it.
    #[deny(Operator, Managed, Crunchy)]
    #[remedy(
        "use at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each \
             end; a key may have a DNS name and '/' before it"
    )]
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
    fn label_invalid<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        for (key, node) in metadata(subject).flat_map(|it| it.get("labels").entries()) {
            if !is_label_key(key) {
                report
                    .at(
                        node,
                        format!("{} cannot be the key of a label", Quoted(key)),
                    )
                    .in_key();
            } else if let Some(value) = node.text().filter(|value| !is_label_value(value)) {
                report.at(
                    node,
                    format!("{} cannot be the value of a label", Quoted(value)),
                );
            }
        }
    }

    /// Kubernetes refuses the Service or the StatefulSet that would carry it.
    #[deny(Operator, Managed, Crunchy)]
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
    fn annotation_key_invalid<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        let theirs = [
            "podAnnotations",
            "serviceAnnotations",
            "masterServiceAnnotations",
            "replicaServiceAnnotations",
        ]
        .map(|key| subject.spec.get(key));
        let maps = theirs
            .into_iter()
            .chain(metadata(subject).map(|it| it.get("annotations")));
        for (key, node) in maps
            .flat_map(|map| map.entries())
            .filter(|(key, _)| !is_annotation_key(key))
        {
            report
                .at(
                    node,
                    format!("{} cannot be the key of an annotation", Quoted(key)),
                )
                .in_key();
        }
    }
);

fn metadata<'a>(subject: &Subject<'a>) -> impl Iterator<Item = Node<'a>> + use<'a> {
    let of_crunchy = (subject.mode == Crunchy).then(|| {
        pod_sections(subject).chain([subject.spec, subject.spec.at(&["backups", "pgbackrest"])])
    });
    services(subject)
        .chain(of_crunchy.into_iter().flatten())
        .map(|section| section.get("metadata"))
}
