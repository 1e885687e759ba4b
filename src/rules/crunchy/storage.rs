//! Rules about changes to volume claims.

use foldhash::HashMap;

use super::state::{instance_sets, never_bootstrapped};
use crate::rules::common::backups::repos;
use crate::rules::common::resources::amount;
use crate::rules::engine::prelude::*;

pub const PGO_VOLUME_SHRINK: Rule = Rule {
    id: "pgo-volume-shrink",
    severity: Deny,
    modes: &[Crunchy],
    when: When::Update,
    why: "Kubernetes refuses to shrink a claim. The operator reports that in an Event, and gives \
          new instances the smaller size.",
    remedy: "keep the old size; to shrink, add a new set or repo with the smaller one",
    legitimate_if: Some("this undoes a growth that failed"),
    examples: &[example(
        "spec.instances[0].dataVolumeClaimSpec.resources.requests.storage",
        "instances: [{dataVolumeClaimSpec: {resources: {requests: {storage: 1Gi}}}}]",
        "instances: [{dataVolumeClaimSpec: {resources: {requests: {storage: 2048Mi}}}}]",
    )
    .after("instances: [{dataVolumeClaimSpec: {resources: {requests: {storage: 2Gi}}}}]")
    .crunchy()],
    check: pgo_volume_shrink,
};

fn pgo_volume_shrink<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
    let Some(old) = subject.old() else { return };
    for (before, after) in claim_pairs(old, subject) {
        let [(was, had_limit), (is, has_limit)] = [before, after].map(|claim| {
            (
                claim.get("resources").get("requests").get("storage"),
                claim.get("resources").get("limits").is_set(),
            )
        });
        if amount(is).is_some_and(|size| Some(size) < amount(was)) {
            // With a limit, the volume grows by itself and the request is not its size.
            let is_in_doubt = had_limit
                || has_limit
                || never_bootstrapped(old)
                || is.path().contains("tablespaceVolumes");
            report
                .at(
                    is,
                    format!(
                        "a volume cannot shrink from {}",
                        Quoted(&was.scalar().unwrap_or_default())
                    ),
                )
                .only_warn_if(is_in_doubt);
        }
    }
}

pub const PGO_VOLUME_IMMUTABLE_FIELD: Rule = Rule {
    id: "pgo-volume-immutable-field",
    severity: Warn,
    modes: &[Crunchy],
    when: When::Update,
    why: "Existing claims stay as they are, and the operator repeats an Event about it. New \
          instances do get the new value.",
    remedy: "to move the data, add a new set or repo, and then remove the old one",
    legitimate_if: None,
    examples: &[example(
        "spec.instances[0].dataVolumeClaimSpec.storageClassName",
        "instances: [{dataVolumeClaimSpec: {storageClassName: fast}}]",
        "instances: [{dataVolumeClaimSpec: {storageClassName: slow}}]",
    )
    .after("instances: [{dataVolumeClaimSpec: {storageClassName: slow}}]")
    .crunchy()],
    check: pgo_volume_immutable_field,
};

fn pgo_volume_immutable_field<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
    for (before, after) in subject
        .old()
        .iter()
        .flat_map(|old| claim_pairs(old, subject))
    {
        for key in ["storageClassName", "accessModes"]
            .into_iter()
            .filter(|key| !after.get(key).same_as(before.get(key)))
        {
            report.at(
                after.get(key),
                "existing volumes stay as they are, and only new ones follow this change",
            );
        }
    }
}

/// Each claim, under a key that stays the same when its list is reordered.
fn claims<'a>(subject: &Subject<'a>) -> Vec<(String, Node<'a>)> {
    let name = |node: Node<'a>| node.get("name").text().unwrap_or_default();
    let mut claims: Vec<_> = repos(subject)
        .map(|repo| {
            (
                format!("repo {}", name(repo)),
                repo.get("volume").get("volumeClaimSpec"),
            )
        })
        .collect();
    for (set_name, set) in instance_sets(subject) {
        let set_name = printable(&set_name, 64);
        claims.extend(
            ["dataVolumeClaimSpec", "walVolumeClaimSpec"]
                .map(|key| (format!("{key} {set_name}"), set.get(key))),
        );
        claims.extend(set.get("tablespaceVolumes").items().map(|space| {
            (
                format!("tablespace {set_name} {}", name(space)),
                space.get("dataVolumeClaimSpec"),
            )
        }));
    }
    claims.retain(|(_, claim)| claim.is_set());
    claims
}

fn claim_pairs<'a>(old: &Subject<'a>, new: &Subject<'a>) -> Vec<(Node<'a>, Node<'a>)> {
    let mut before: HashMap<_, _> = claims(old).into_iter().collect();
    claims(new)
        .into_iter()
        .filter_map(|(key, after)| Some((before.remove(&key)?, after)))
        .collect()
}
