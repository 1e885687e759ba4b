//! Decides how many Pods to run, and how the live StatefulSet becomes the wanted one.

use k8s_openapi::api::apps::v1::StatefulSet;

use super::volumes::has_same_claim_template;
use crate::model::names::ordinal;
use crate::observe::Workload;

/// How many Pods to run now, where the manifest asks for `wanted`. The Pod of the primary, or of
/// the last one, is among them until it has handed over.
pub fn replicas(
    cluster_name: &str,
    wanted: i64,
    workload: &Workload,
    last_primary: Option<&str>,
) -> i64 {
    let to_include = |pod: &str| ordinal(cluster_name, pod).map_or(0, |ordinal| ordinal + 1);
    match (&workload.leader, last_primary) {
        _ if wanted == 0 => 0,
        (Some(leader), _) => wanted.max(to_include(leader)),
        // While there is no leader, any Pod that exists may be about to take over.
        (None, Some(last)) => {
            let existing = workload.instances.keys().map(|pod| to_include(pod));
            existing.fold(wanted.max(to_include(last)), i64::max)
        }
        (None, None) => wanted,
    }
}

#[derive(Debug, PartialEq)]
pub enum Step<'a> {
    /// Kubernetes does not let the claim template change, so the live StatefulSet must be deleted.
    /// Its Pods keep running, and a later pass makes it anew.
    Remove(&'a StatefulSet),
    AwaitRemoval,
    /// This Pod of a stopped cluster is still shutting down, and would delete the leader lock
    /// again.
    AwaitPod(&'a str),
    /// The cluster starts from no Pods, so the leader lock must first be reserved for this Pod.
    ApplyWithHeadStart(&'a str),
    Apply,
}

pub fn next_step<'a>(
    wanted: &StatefulSet,
    live: Option<&'a StatefulSet>,
    workload: &'a Workload,
    last_primary: Option<&'a str>,
) -> Step<'a> {
    match live {
        Some(live) if live.metadata.deletion_timestamp.is_some() => return Step::AwaitRemoval,
        Some(live) if !has_same_claim_template(live, wanted) => return Step::Remove(live),
        _ => {}
    }
    let is_stopped = |set: &StatefulSet| set.spec.replicas == Some(0);
    if is_stopped(wanted) || !live.is_none_or(is_stopped) {
        return Step::Apply;
    }
    match (workload.instances.keys().next(), last_primary) {
        (Some(pod), _) if live.is_some() => Step::AwaitPod(pod),
        (None, Some(primary)) => Step::ApplyWithHeadStart(primary),
        _ => Step::Apply,
    }
}

/// `wanted` with the claim template of `live`, which the API server has completed with defaults.
pub fn with_live_claim_template(
    mut wanted: StatefulSet,
    live: Option<&StatefulSet>,
) -> StatefulSet {
    if let Some(live) = live {
        wanted
            .spec
            .volume_claim_templates
            .clone_from(&live.spec.volume_claim_templates);
    }
    wanted
}

/// Whether the watch shows the `applied` StatefulSet, with the revision that its new Pods get.
pub fn is_taken_up(applied: &StatefulSet, workload: &Workload) -> bool {
    let seen = workload.stateful_set.as_ref();
    seen.is_some_and(|set| {
        applied.metadata.generation == Some(set.generation) && set.revision.is_some()
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::healthy_workload;

    #[test]
    fn scaling_down_keeps_the_primarys_pod_until_it_has_handed_over() {
        let mut workload = healthy_workload();
        for (leader, expected) in [(Some("shop-db-1"), 2), (None, 2), (Some("shop-db-0"), 1)] {
            workload.leader = leader.map(String::from);
            assert_eq!(
                replicas("shop-db", 1, &workload, Some("shop-db-1")),
                expected
            );
        }
        assert_eq!(
            replicas("shop-db", 1, &Workload::default(), Some("shop-db-2")),
            3
        );
    }
}
