//! Which generation the record speaks of.

use std::time::Duration;

use jiff::Timestamp;

use super::{Facts, health};
use crate::reconcile::cluster::Cluster;
use crate::reconcile::switchover;
use crate::status::condition::{EXTRA, to_seconds};
use crate::status::legacy::Phase;
use crate::status::record::{Record, Unanswered};
use crate::status::spec_hash::spec_hash;

/// The stored record, with what was erased put back from `last_seen`, or with a baseline at first sight.
pub fn recovered(cluster: &Cluster, last_seen: Option<&Record>, now: Timestamp) -> Record {
    let mut record = cluster.record();
    match last_seen {
        Some(last_seen) if record.observed_generation.is_none() => record = last_seen.clone(),
        // The status hook has begun a new record over the erased one.
        Some(last_seen) if record.patroni.is_none() => {
            record.patroni.clone_from(&last_seen.patroni);
            let lost = EXTRA
                .iter()
                .filter(|kind| record.conditions.get(kind).is_none())
                .filter_map(|kind| last_seen.conditions.get(kind).cloned());
            record.conditions.0.extend(lost.collect::<Vec<_>>());
        }
        _ => {}
    }
    if record
        .generation_up_to(cluster.generation)
        .is_none_or(|generation| generation == 0)
    {
        record.observed_generation = Some(cluster.generation);
        record.progress.spec_hash = None;
    }
    if record.progress.spec_hash.is_none() && record.observed_generation == Some(cluster.generation)
    {
        record.progress.spec_hash = Some(spec_hash(&cluster.spec));
    }
    record.align_with(&cluster.legacy(), cluster.generation, cluster.created);
    switchover::begin_record(cluster, &mut record, now);
    record
}

pub enum Answer {
    Given,
    /// The operator may write at any moment; look again after this long.
    Due(Duration),
    Overdue(Option<Duration>),
}

/// A wait that is not yet on record: in its first minute a generation causes no write.
#[derive(Clone, Copy)]
pub struct Wait {
    unanswered: Unanswered,
    /// The record's generation when the wait began. An answer ends the wait, as the status hook ends one on record.
    answered: Option<i64>,
}

/// Advances `observedGeneration` where the operator never will.
pub fn follow(record: &mut Record, wait: &mut Option<Wait>, facts: &Facts<'_>) -> Answer {
    let Facts {
        cluster,
        patience,
        now,
        ..
    } = *facts;
    let remembered = wait
        .take()
        .filter(|wait| wait.answered == record.observed_generation)
        .map(|wait| wait.unanswered);
    if record.observed_generation != Some(cluster.generation) {
        let hash = Some(spec_hash(&cluster.spec));
        let mut waits = [record.progress.unanswered, remembered]
            .into_iter()
            .flatten();
        // The operator may have carried out an unanswered generation, and then going back is a change too.
        let goes_back = waits
            .clone()
            .any(|known| Some(known.generation) > record.observed_generation);
        if hash != record.progress.spec_hash || goes_back {
            let known = waits.find(|known| known.generation == cluster.generation);
            let waiting = known.unwrap_or(Unanswered {
                generation: cluster.generation,
                since: now,
            });
            *wait = Some(Wait {
                unanswered: waiting,
                answered: record.observed_generation,
            });
            let waited = Duration::try_from(now.duration_since(waiting.since)).unwrap_or_default();
            if waited < patience.answer_time {
                return Answer::Due(patience.answer_time - waited);
            }
            let is_borne_out = cluster.legacy().phase() != Phase::Running
                || health::matches_spec(cluster, facts.workload, &facts.policy.operator);
            if waited < patience.resync_period || !is_borne_out {
                record.progress.unanswered = Some(Unanswered {
                    since: to_seconds(waiting.since),
                    ..waiting
                });
                return Answer::Overdue(patience.resync_period.checked_sub(waited));
            }
            record.progress.inferred = true;
            record.progress.spec_hash = hash;
        }
        record.observed_generation = Some(cluster.generation);
    }
    record.progress.unanswered = None;
    *wait = None;
    Answer::Given
}
