//! Decides how many Pods to run, and how the live StatefulSet becomes the wanted one.

use k8s_openapi::api::apps::v1::StatefulSet;

use super::volumes::has_same_claim_template;
use crate::model::names::ordinal;
use crate::observe::{Instance, Workload};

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

/// The Pods that outlive their deleted StatefulSet. The garbage collector takes the others.
fn survivors(workload: &Workload) -> impl Iterator<Item = &Instance> {
    let instances = workload.instances.values();
    instances.filter(|instance| instance.controller.is_none() && !instance.is_terminating)
}

#[derive(Debug, PartialEq)]
pub enum Step<'a> {
    /// Kubernetes does not let the claim template change, so the live StatefulSet must be deleted.
    /// Its Pods keep running, and a later pass makes it anew.
    Remove(&'a StatefulSet),
    AwaitRemoval,
    /// The StatefulSet was stopped or deleted, and this Pod has yet to go. It would delete the
    /// leader lock again, and a Pod that started now could take over with old data.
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
    let keeps_running = live.map_or_else(
        || survivors(workload).next().is_some(),
        |live| !is_stopped(live),
    );
    if is_stopped(wanted) || keeps_running {
        return Step::Apply;
    }
    // A replica that is going has no lock to delete, and on a lost node it may never go.
    let in_the_way = workload.instances.iter().find(|(pod, instance)| {
        !instance.is_terminating || last_primary.is_none_or(|primary| primary == *pod)
    });
    match (in_the_way, last_primary) {
        (Some((pod, _)), _) => Step::AwaitPod(pod),
        (None, Some(primary)) => Step::ApplyWithHeadStart(primary),
        (None, None) => Step::Apply,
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
    fn a_deleted_stateful_set_is_made_again_at_once_only_if_it_has_left_pods_running() {
        let (wanted, mut workload) = (StatefulSet::default(), healthy_workload());
        workload.instances.remove("shop-db-0");
        for (is_orphan, is_terminating, expected) in [
            (false, false, Step::AwaitPod("shop-db-1")),
            (false, true, Step::AwaitPod("shop-db-1")),
            (true, true, Step::AwaitPod("shop-db-1")),
            (true, false, Step::Apply),
        ] {
            let instance = workload.instances.get_mut("shop-db-1").unwrap();
            instance.controller = (!is_orphan).then_some(1);
            instance.is_terminating = is_terminating;
            assert_eq!(
                next_step(&wanted, None, &workload, Some("shop-db-1")),
                expected
            );
        }
    }

    #[test]
    fn a_replica_that_never_finishes_going_does_not_keep_the_cluster_down() {
        let (wanted, mut workload) = (StatefulSet::default(), healthy_workload());
        workload.instances.remove("shop-db-0");
        workload
            .instances
            .get_mut("shop-db-1")
            .unwrap()
            .is_terminating = true;
        assert_eq!(
            next_step(&wanted, None, &workload, Some("shop-db-0")),
            Step::ApplyWithHeadStart("shop-db-0")
        );
    }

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
