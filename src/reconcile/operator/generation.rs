//! Decides whether the operator has answered the current generation. It writes no status for a
//! change that it cannot see, nor for one that it picks up in a periodic sync.

use std::time::Duration;

use super::evidence::Evidence;
use crate::crd::spec_hash::spec_hash;
use crate::model::cluster::Cluster;
use crate::model::phase::Phase;
use crate::model::settings::OperatorSettings;
use crate::model::status_fields::{StatusFields, Unanswered};
use crate::observe::Workload;
use crate::reconcile::facts::Facts;
use crate::reconcile::readiness;
use crate::reconcile::settings::Patience;
use crate::render::zalando::instances::instances;

/// A wait for the operator, as the reconciler remembers it. It goes into the status only once the
/// answer is overdue, because a write before that could conflict with the operator's.
#[derive(Clone, Copy)]
pub struct Wait {
    pub unanswered: Unanswered,
    /// The status's generation when the wait began. When that changes, the operator has answered.
    observed_generation: Option<i64>,
}

pub enum Answer {
    /// The operator has answered, or the change is one that it cannot see.
    Given,
    /// The operator may write at any moment, and has `time_left` to do so.
    Due { wait: Wait, time_left: Duration },
    /// `until_resync` is the time that is left of the operator's resync period.
    Overdue {
        wait: Wait,
        until_resync: Option<Duration>,
    },
    /// No answer came, but the change is seen, or else the resync period has passed and the
    /// workload matches the spec.
    Inferred,
}

pub fn answer(
    status_fields: &StatusFields,
    remembered: Option<Wait>,
    (patience, evidence): (Patience, Evidence),
    facts: Facts<'_>,
) -> Answer {
    let Facts {
        cluster,
        workload,
        policy,
        now,
        ..
    } = facts;
    let observed_generation = status_fields.observed_generation;
    if observed_generation == Some(cluster.generation) {
        return Answer::Given;
    }
    let remembered = remembered.filter(|wait| wait.observed_generation == observed_generation);
    let known = [
        status_fields.progress.unanswered,
        remembered.map(|wait| wait.unanswered),
    ];
    let mut known = known.into_iter().flatten();
    // The operator may have carried out an unanswered generation, so going back from one is a
    // change too.
    let follows_unanswered = known
        .clone()
        .any(|earlier| Some(earlier.generation) > observed_generation);
    if status_fields.progress.spec_hash == Some(spec_hash(&cluster.stored_spec))
        && !follows_unanswered
    {
        return Answer::Given;
    }

    let unanswered = known
        .find(|earlier| earlier.generation == cluster.generation)
        .unwrap_or(Unanswered {
            generation: cluster.generation,
            since: now,
        });
    let wait = Wait {
        unanswered,
        observed_generation,
    };
    let waited = Duration::try_from(now.duration_since(unanswered.since)).unwrap_or_default();
    if evidence == Evidence::InPlace || (evidence == Evidence::AfterRoll && has_rolled(workload)) {
        return Answer::Inferred;
    }
    if waited < patience.answer_time {
        return Answer::Due {
            wait,
            time_left: patience.answer_time - waited,
        };
    }
    let is_confirmed =
        cluster.phase != Phase::Running || matches_spec(cluster, workload, &policy.operator);
    if waited >= patience.resync_period && is_confirmed {
        Answer::Inferred
    } else {
        Answer::Overdue {
            wait,
            until_resync: patience.resync_period.checked_sub(waited),
        }
    }
}

/// The StatefulSet has no revision while its controller is behind, and nor have its Pods if it
/// never had one.
fn has_rolled(workload: &Workload) -> bool {
    let revision = workload.stateful_set.as_ref().map(|set| &set.revision);
    workload
        .instances
        .values()
        .all(|it| Some(&it.revision) == revision)
}

/// Compares what can be seen from outside: the count, the image, and each Pod's revision.
fn matches_spec(cluster: &Cluster, workload: &Workload, settings: &OperatorSettings) -> bool {
    let Some(set) = &workload.stateful_set else {
        return false;
    };
    let image = &cluster.spec.docker_image;
    set.replicas == instances(cluster, settings)
        && (image.is_none() || set.image == *image)
        && (set.revision.is_none() || has_rolled(workload))
        && readiness::of_instances(cluster, workload, settings).is_ready()
}
