//! Rules about the size and class of the data volume.

use super::resources::amount;
use super::volumes::{Shrinking, shrinking};
use crate::render::zalando::gibibytes;
use crate::rules::engine::prelude::*;
use crate::syntax::quantity::Quantity;

rules!(
    /// Kubernetes refuses a claim for no storage, so no Pod is made.
    #[deny(Operator, Managed)]
    #[reads(Storage)]
    #[remedy("give a size, such as 10Gi")]
    #[examples(example("spec.volume.size", "volume: {size: 0Gi}", "volume: {size: 1Gi}",))]
    fn volume_size_zero<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        if subject.volume_size().text().and_then(Quantity::parse) == Some(Quantity::ZERO) {
            report.at(subject.volume_size(), "a volume cannot be empty");
        }
    }

    /// Volumes cannot shrink. The existing ones keep their size, and a later replica gets a disk
    /// that may be too small for the data.
    #[deny(Operator, Managed)]
    #[on(Update)]
    #[reads(Storage)]
    #[remedy("keep the old size; to shrink, clone into a new cluster")]
    #[legitimate_if("this undoes a growth that failed")]
    #[examples(
        example(
            "spec.volume.size",
            "volume: {size: 5G}",
            "volume: {size: 5120Mi}",
        )
        .after("volume: {size: 5Gi}"),
        example(
            "spec.volume.size",
            "volume: {size: 4Gi}",
            "volume: {size: 5Gi}",
        )
        .after("volume: {size: 8Gi}")
        .among(
            "{kind: PersistentVolumeClaim, metadata: {name: pgdata-shop-db-0}, spec: {resources: \
             {requests: {storage: 5Gi}}}}",
        ),
    )]
    fn volume_shrink<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let Some(old) = subject.old() else { return };
        if let Some((from, to)) = amount(old.volume_size())
            .zip(amount(subject.volume_size()))
            .filter(|(from, to)| to < from)
        {
            let cause = format!(
                "a volume cannot shrink from {}",
                Quoted(old.volume_size().text().unwrap_or_default())
            );
            let claims = subject
                .volumes()
                .first()
                .map(|volume| shrinking(subject, volume, to));
            // A growth that the storage class refused fails every sync, and going back is the cure.
            let may_never_have_grown = match claims {
                Some(Shrinking::Nothing) => return,
                Some(Shrinking::PendingGrowth | Shrinking::Unread) => true,
                Some(Shrinking::RealVolume) => false,
                _ => {
                    (old.phase().is_failed() && old.phase() != Phase::Invalid)
                        || old.phase().is_in_progress()
                        || (subject.mode == Operator
                            && subject.settings.storage_resize_mode == "off")
                }
            } || (subject.mode == Operator
                && gibibytes(from) == gibibytes(to));
            report
                .at(subject.volume_size(), cause)
                .only_warn_if(may_never_have_grown || subject.goes_back());
        }
    }

    /// Only the template for new claims changes. That can be the first step of a migration by hand.
    #[warn(Operator, Managed)]
    #[on(Update)]
    #[reads(Storage)]
    #[remedy("to move the data, replace the claims one replica at a time")]
    #[examples(example(
        "spec.volume.storageClass",
        "volume: {storageClass: fast}",
        "volume: {storageClass: slow}",
    )
    .after("volume: {storageClass: slow}"))]
    fn volume_class_changed<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let Some(old) = subject.old() else { return };
        for key in ["storageClass", "selector"] {
            let node = subject.spec.get("volume").get(key);
            if !node.same_as(old.spec.get("volume").get(key)) {
                report.at(
                    node,
                    "existing volumes stay as they are, and only new ones follow this change",
                );
            }
        }
    }

    /// A size without a unit counts in bytes, and one with m in thousandths of a byte.
    #[warn(Operator, Managed, Crunchy)]
    #[reads(Storage)]
    #[remedy("write a unit such as Gi")]
    #[examples(example("spec.volume.size", "volume: {size: '10'}", "volume: {size: 100Mi}",))]
    fn volume_too_small<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for size in subject.volumes().into_iter().map(|volume| volume.size) {
            if amount(size).is_some_and(|size| size < Quantity::bytes(1 << 20)) {
                report.at(size, "this is less than one megabyte");
            }
        }
    }
);
