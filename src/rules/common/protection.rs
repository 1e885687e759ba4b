//! Rules about the annotation and the label that protect a cluster from deletion.

use crate::model::metadata::PROTECT_ANNOTATION;
use crate::rules::engine::prelude::*;

pub const DELETE_PROTECTED: Rule = Rule {
    id: "delete-protected",
    severity: Deny,
    modes: &[Operator, Managed, Crunchy],
    when: When::Delete,
    why: "When the resource goes, the operator deletes the cluster's volumes and Secrets. A \
          protected cluster also keeps its namespace, its CRD, its primary's claim and its last \
          claim from being deleted.",
    remedy: "to delete it, remove the annotation first",
    legitimate_if: None,
    examples: &[
        example(
            "metadata.annotations[pgwarden.dev/protect]",
            "metadata: {annotations: {pgwarden.dev/protect: 'true'}}",
            "metadata: {annotations: {pgwarden.dev/protect: 'false'}}",
        ),
        example(
            "metadata.annotations[pgwarden.dev/protect]",
            "metadata: {annotations: {pgwarden.dev/protect: 'true'}}",
            "",
        )
        .crunchy(),
    ],
    check: delete_protected,
};

fn delete_protected<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
    if subject.annotation(PROTECT_ANNOTATION).text() == Some("true") {
        report.at(
            subject.annotation(PROTECT_ANNOTATION),
            "this cluster is protected from deletion",
        );
    } else if subject
        .own_namespace()
        .is_some_and(Neighbour::protects_its_clusters)
    {
        report
            .at(
                subject.metadata.get("namespace"),
                "the clusters of this namespace are protected from deletion",
            )
            .remedy(format!(
                "to delete it, remove the Namespace's label {PROTECT_ANNOTATION} first"
            ));
    }
}

pub const PROTECTION_NOT_IN_EFFECT: Rule = Rule {
    id: "protection-not-in-effect",
    severity: Warn,
    modes: &[Operator, Managed, Crunchy],
    when: When::Always,
    why: "Only the exact value \"true\" protects a cluster.",
    remedy: "write \"true\"",
    legitimate_if: None,
    examples: &[example(
        "metadata.annotations[pgwarden.dev/protect]",
        "metadata: {annotations: {pgwarden.dev/protect: 'yes'}}",
        "metadata: {annotations: {pgwarden.dev/protect: 'true'}}",
    )],
    check: protection_not_in_effect,
};

fn protection_not_in_effect<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
    if let Some(value) = subject
        .annotation(PROTECT_ANNOTATION)
        .text()
        .filter(|value| !matches!(*value, "true" | "false"))
    {
        report.at(
            subject.annotation(PROTECT_ANNOTATION),
            format!("{} does not protect the cluster", Quoted(value)),
        );
    }
}
