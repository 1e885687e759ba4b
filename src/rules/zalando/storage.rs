//! Rules about how the operator resizes and mounts the data volume.

use crate::rules::engine::prelude::*;
use crate::rules::kubernetes::resources::amount;
use crate::rules::kubernetes::volumes::claims;

rules!(
    /// The operator compares sizes in whole GiB, rounded down, and with storage_resize_mode off it
    /// resizes nothing.
    #[warn(Operator)]
    #[on(Update)]
    #[reads(Storage)]
    #[remedy("grow it to the next whole Gi or more")]
    #[examples(
        example(
            "spec.volume.size",
            "volume: {size: 1500Mi}",
            "volume: {size: 2Gi}",
        )
        .after("volume: {size: 1Gi}"),
        example("spec.volume.size", "volume: {size: 8Gi}", "")
            .after("")
            .under("storage_resize_mode: ebs")
            .among(
                "{kind: StorageClass, metadata: {name: a}, provisioner: example.com/disks}, \
                 {kind: PersistentVolumeClaim, metadata: {name: pgdata-shop-db-0}, spec: \
                 {storageClassName: a}}",
            ),
    )]
    fn volume_growth_ignored<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let (size, mode) = (
            subject.volume_size(),
            &*subject.settings.storage_resize_mode,
        );
        let grows = |old: &Node<'_>| amount(*old).is_some_and(|old| Some(old) < amount(size));
        let Some(old) = subject.old().map(|old| old.volume_size()).filter(grows) else {
            return;
        };
        if mode == "ebs" && is_not_on_ebs(subject) {
            let cause = "storage_resize_mode is ebs, and these volumes are not Amazon's, so they \
                         keep their size";
            report
                .at(size, cause)
                .remedy("set the operator's storage_resize_mode to pvc");
        } else if let Some(why) = subject.render().cluster.ignores_size(old) {
            let draft = report.at(size, format!("{why}, so existing volumes keep their size"));
            if mode == "off" {
                draft.remedy("resize the claims yourself");
            }
        }
    }

    /// The Pods restart on an empty folder, and the data stays on the disk, unmounted. With
    /// replicas, each may copy the data again in turn.
    #[deny(Operator)]
    #[on(Update)]
    #[remedy("keep the old subPath")]
    #[legitimate_if("the data is at the new path")]
    #[examples(example(
        "spec.volume.subPath",
        "numberOfInstances: 1, volume: {subPath: data}",
        "numberOfInstances: 1, volume: {isSubPathExpr: true}",
    )
    .after("numberOfInstances: 1"))]
    fn volume_subpath_changed<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let Some(old) = subject.old() else { return };
        if subject.render().cluster.data_folder() != old.render().cluster.data_folder() {
            let draft = report.at(
                subject.spec.get("volume").get("subPath"),
                "PostgreSQL would restart on another folder, without its data",
            );
            // The old path may be the mistake, and this the way back to the data.
            let is_in_doubt =
                !matches!(old.phase(), Phase::Pending | Phase::Running) || old.instances() != 1;
            let may_go_back = (old.spec.at(&["volume", "subPath"]).is_set() && is_in_doubt)
                || old.phase() == Phase::CreateFailed
                || old.allows("volume-subpath-changed")
                || subject.goes_back();
            draft.only_warn_if(subject.instances() != 1 || may_go_back);
        }
    }

    /// With when_scaled: delete in the operator's persistent_volume_claim_retention_policy,
    /// Kubernetes deletes the claim of each instance that is scaled away. With no instance left,
    /// that is all the data.
    #[deny(Operator)]
    #[on(Update)]
    #[remedy("keep one instance, or first set when_scaled to retain and restart the operator")]
    #[legitimate_if("the data is not needed any more")]
    #[examples(example(
        "spec.numberOfInstances",
        "numberOfInstances: 0",
        "numberOfInstances: 1",
    )
    .after("")
    .under("persistent_volume_claim_retention_policy: {when_scaled: delete}"))]
    fn stop_deletes_volumes<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        if subject.instances() == 0
            && subject.old().is_some_and(|old| old.instances() > 0)
            && subject.settings.deletes_claims_when_scaled()
        {
            report.at(
                subject.spec.get("numberOfInstances"),
                "with no instance left, every volume is deleted, and all data with it",
            );
        }
    }
);

fn is_not_on_ebs(subject: &Subject<'_>) -> bool {
    let claims = subject
        .volumes()
        .first()
        .and_then(|volume| claims(subject, volume))
        .unwrap_or_default();
    let class = claims
        .first()
        .and_then(|claim| claim.facts.class.as_deref());
    let class = class.and_then(|name| {
        subject
            .neighbour(neighbour::Kind::StorageClass, name)
            .present()?
            .storage_class()
    });
    class.is_some_and(|class| !class.provisioner.is_empty() && !class.provisioner.contains("ebs"))
}
