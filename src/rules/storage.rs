//! The data volume.

use super::prelude::*;
use super::resources::amount;
use crate::syntax::quantity::Quantity;

pub const RULES: &[Rule] = &[
    Rule {
        id: "volume-size-zero",
        runners: POSTGRESQL,
        why: "Kubernetes refuses a claim for no storage, so no Pod is made.",
        remedy: "give a size, such as 10Gi",
        examples: &[example("spec.volume.size", "volume: {size: 0Gi}", "volume: {size: 1Gi}")],
        check: |subject, report| {
            if size(subject).text().and_then(Quantity::parse) == Some(Quantity::ZERO) {
                report.at(size(subject), "a volume cannot be empty");
            }
        },
        ..RULE
    },
    Rule {
        id: "volume-shrink",
        runners: POSTGRESQL,
        when: When::Update,
        why: "Volumes cannot shrink. The existing ones keep their size, and a later replica gets a disk that may be too small for the data.",
        remedy: "keep the old size; to shrink, clone into a new cluster",
        legitimate_if: Some("this undoes a growth that failed"),
        examples: &[
            example("spec.volume.size", "volume: {size: 5G}", "volume: {size: 5120Mi}").after("volume: {size: 5Gi}")
        ],
        check: |subject, report| {
            let Some(old) = subject.old() else { return };
            if let Some((from, to)) = amount(size(old)).zip(amount(size(subject))).filter(|(from, to)| to < from) {
                let cause = format!("a volume cannot shrink from {}", Quoted(size(old).text().unwrap_or_default()));
                // A growth that the storage class refused fails every sync, and going back is the cure.
                let may_never_have_grown = old.legacy_status().ends_with("Failed")
                    || (subject.runner == OPERATOR
                        && (subject.settings.storage_resize_mode == "off" || gibibytes(from) == gibibytes(to)));
                report.at(size(subject), cause).only_warn_if(may_never_have_grown);
            }
        },
        ..RULE
    },
    Rule {
        id: "volume-growth-ignored",
        severity: Warn,
        when: When::Update,
        why: "The operator compares sizes in whole GiB, rounded down, and with storage_resize_mode off it resizes nothing.",
        remedy: "grow it to the next whole Gi or more",
        examples: &[
            example("spec.volume.size", "volume: {size: 1500Mi}", "volume: {size: 2Gi}").after("volume: {size: 1Gi}")
        ],
        check: |subject, report| {
            let Some((old, new)) = subject
                .old()
                .and_then(|old| amount(size(old)))
                .zip(amount(size(subject)))
                .filter(|(old, new)| new > old)
            else {
                return;
            };
            if subject.settings.storage_resize_mode == "off" {
                report
                    .at(size(subject), "storage_resize_mode is off, so existing volumes keep their size")
                    .remedy("resize the claims yourself");
            } else if gibibytes(old) == gibibytes(new) {
                report.at(size(subject), "the operator counts whole GiB, so existing volumes keep their size");
            }
        },
        ..RULE
    },
    Rule {
        id: "volume-class-changed",
        severity: Warn,
        runners: POSTGRESQL,
        when: When::Update,
        why: "Only the template for new claims changes. That can be the first step of a migration by hand.",
        remedy: "to move the data, replace the claims one replica at a time",
        examples: &[example(
            "spec.volume.storageClass",
            "volume: {storageClass: fast}",
            "volume: {storageClass: slow}",
        )
        .after("volume: {storageClass: slow}")],
        check: |subject, report| {
            let Some(old) = subject.old() else { return };
            for key in ["storageClass", "selector"] {
                let node = subject.spec.get("volume").get(key);
                if !node.same_as(old.spec.get("volume").get(key)) {
                    report.at(node, "existing volumes stay as they are, and only new ones follow this change");
                }
            }
        },
        ..RULE
    },
    Rule {
        id: "volume-subpath-changed",
        when: When::Update,
        why: "The Pods restart on an empty folder, and the data stays on the disk, unmounted. With replicas, each may copy the data again in turn.",
        remedy: "keep the old subPath",
        legitimate_if: Some("the data is at the new path"),
        examples: &[example(
            "spec.volume.subPath",
            "numberOfInstances: 1, volume: {subPath: data}",
            "numberOfInstances: 1, volume: {isSubPathExpr: true}",
        )
        .after("numberOfInstances: 1")],
        check: |subject, report| {
            let has_one = |subject: &Subject<'_>| subject.spec.get("volume").get("subPath").is_set();
            let Some(old) = subject.old().filter(|old| has_one(old) || has_one(subject)) else { return };
            let effective = |subject: &Subject<'_>| {
                let volume = subject.spec.get("volume");
                let path = volume.get("subPath").text().unwrap_or_default();
                (
                    path.split('/').filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/"),
                    path.contains("$(") && volume.get("isSubPathExpr").is_true(),
                )
            };
            if effective(subject) != effective(old) {
                let draft = report.at(
                    subject.spec.get("volume").get("subPath"),
                    "PostgreSQL would restart on another folder, without its data",
                );
                draft.only_warn_if(subject.instances() != 1 || old.legacy_status() == "CreateFailed");
            }
        },
        ..RULE
    },
    Rule {
        id: "volume-subpath-invalid",
        why: "Kubernetes refuses a mount that leaves its volume, and with it the StatefulSet.",
        remedy: "write a relative path without '..'",
        examples: &[example("spec.volume.subPath", "volume: {subPath: /data}", "volume: {subPath: data/..x}")],
        check: |subject, report| {
            let path = subject.spec.get("volume").get("subPath");
            if path.text().is_some_and(|path| path.starts_with('/') || path.split('/').any(|part| part == "..")) {
                report.at(path, "a subPath must stay inside its volume");
            }
        },
        ..RULE
    },
];

/// As the operator counts.
fn gibibytes(size: Quantity) -> i128 {
    size.0 / Quantity::bytes(1 << 30).0
}

fn size<'a>(subject: &Subject<'a>) -> Node<'a> {
    subject.spec.get("volume").get("size")
}
