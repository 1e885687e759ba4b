//! Rules about the annotation and the label that protect a cluster from deletion.

use crate::model::metadata::PROTECT_ANNOTATION;
use crate::rules::engine::prelude::*;

rules!(
    /// When the resource goes, the operator deletes the cluster's volumes and Secrets. A protected
    /// cluster also keeps its namespace, its CRD, its primary's claim and its last claim from being
    /// deleted.
    #[deny(Operator, Managed, Crunchy)]
    #[on(Delete)]
    #[remedy("to delete it, remove the annotation first")]
    #[examples(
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
    )]
    fn delete_protected<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        if subject.annotation(PROTECT_ANNOTATION).text() == Some("true") {
            report.at(
                subject.annotation(PROTECT_ANNOTATION),
                "this cluster is protected from deletion",
            );
        } else if subject
            .own_namespace()
            .is_some_and(Neighbour::protects_its_clusters)
        {
            let cause = "the clusters of this namespace are protected from deletion";
            report
                .at(subject.metadata.get("namespace"), cause)
                .remedy(format!(
                    "to delete it, remove the Namespace's label {PROTECT_ANNOTATION} first"
                ));
        }
    }

    /// Only the exact value "true" protects a cluster.
    #[warn(Operator, Managed, Crunchy)]
    #[reads(Metadata)]
    #[remedy("write \"true\"")]
    #[examples(example(
        "metadata.annotations[pgwarden.dev/protect]",
        "metadata: {annotations: {pgwarden.dev/protect: 'yes'}}",
        "metadata: {annotations: {pgwarden.dev/protect: 'true'}}",
    ))]
    fn protection_not_in_effect<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        if let Some(value) = subject
            .annotation(PROTECT_ANNOTATION)
            .text()
            .filter(|value| !matches!(*value, "true" | "false"))
        {
            let cause = format!("{} does not protect the cluster", Quoted(value));
            report.at(subject.annotation(PROTECT_ANNOTATION), cause);
        }
    }
);
