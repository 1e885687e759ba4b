//! Remembers since when a cluster has been out of service, since when each replica has not
//! streamed, and since when a cause has been seen. The status tells of each only once it has
//! lasted, so that a planned handover or a short break changes nothing.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::model::condition::ConditionType;
use crate::model::reason::{Reason, Statement};
use crate::model::status_fields::StatusFields;
use crate::observe::Workload;
use crate::text::hash_of;

const OUTAGE_GRACE: SignedDuration = SignedDuration::from_secs(15);
const STREAMING_GRACE: SignedDuration = SignedDuration::from_secs(30);

/// Each time is the one at which the trouble will have lasted long enough.
#[derive(Clone, Default)]
pub struct GracePeriods {
    has_looked: bool,
    outage: Option<Timestamp>,
    not_streaming: BTreeMap<String, Timestamp>,
    /// With the hash of its reason. A single look has none, and takes any cause to have lasted.
    cause: Option<(u64, Timestamp)>,
}

impl GracePeriods {
    /// For a single look, which cannot tell how long anything has lasted. But a replica reports
    /// streaming a little after it is ready, so a reconciler's fresh Ready is not contradicted.
    pub fn at_a_glance(workload: &Workload, status_fields: &StatusFields) -> Self {
        let ready = status_fields.conditions.get(ConditionType::Ready);
        let due = ready
            .filter(|_| status_fields.progress.watched)
            .and_then(|ready| ready.last_transition_time.parse::<Timestamp>().ok())
            .and_then(|since| since.checked_add(STREAMING_GRACE).ok())
            .unwrap_or(Timestamp::UNIX_EPOCH);
        let pods = replicas_not_streaming(workload);
        Self {
            has_looked: true,
            outage: Some(Timestamp::UNIX_EPOCH),
            not_streaming: pods.map(|pod| (pod.clone(), due)).collect(),
            cause: None,
        }
    }

    pub fn follow(
        &mut self,
        workload: &Workload,
        is_down: bool,
        status_fields: &StatusFields,
        now: Timestamp,
    ) {
        let after = |grace| now.checked_add(grace).unwrap_or(now);
        self.outage = is_down.then(|| self.outage.unwrap_or(after(OUTAGE_GRACE)));

        // What an earlier holder of the Lease has reported is not taken back for 30 s.
        let conditions = &status_fields.conditions;
        let is_reported = conditions.has_reason(ConditionType::Ready, Reason::ReplicaNotStreaming);
        let due = match is_reported && !self.has_looked {
            true => now,
            false => after(STREAMING_GRACE),
        };
        self.not_streaming = replicas_not_streaming(workload)
            .map(|pod| (pod.clone(), *self.not_streaming.get(pod).unwrap_or(&due)))
            .collect();
        self.has_looked = true;
    }

    /// `cause` comes with how long it must last. One that the status has already has done so.
    pub fn follow_cause(
        &mut self,
        cause: Option<(&Statement, SignedDuration)>,
        status_fields: &StatusFields,
        now: Timestamp,
    ) {
        let ready = status_fields.conditions.get(ConditionType::Ready);
        self.cause = cause.map(|(statement, patience)| {
            let reason = hash_of(statement.reason.as_ref());
            let due = match ready.is_some_and(|it| it.message.ends_with(&statement.message)) {
                true => now,
                false => now.checked_add(patience).unwrap_or(now),
            };
            let earlier = self.cause.filter(|(other, _)| *other == reason);
            (reason, earlier.map_or(due, |(_, earlier)| earlier.min(due)))
        });
    }

    pub fn has_cause_lasted(&self, now: Timestamp) -> bool {
        self.cause.is_none_or(|(_, due)| due <= now)
    }

    pub fn has_outage_lasted(&self, now: Timestamp) -> bool {
        self.outage.is_some_and(|due| due <= now)
    }

    pub fn has_long_not_streamed(&self, pod: &str, now: Timestamp) -> bool {
        self.not_streaming.get(pod).is_some_and(|due| *due <= now)
    }

    /// How long it is until the next trouble has lasted long enough.
    pub fn look_again_in(&self, now: Timestamp) -> Option<Duration> {
        let times = self.outage.iter().chain(self.not_streaming.values());
        let times = times.chain(self.cause.as_ref().map(|(_, due)| due));
        let next = times.filter(|due| **due > now).min()?;
        next.duration_since(now).try_into().ok()
    }
}

/// A replica that is down counts too, so that a restart does not begin its 30 s anew.
fn replicas_not_streaming(workload: &Workload) -> impl Iterator<Item = &String> {
    let replicas = workload.instances.iter().filter(|(pod, instance)| {
        let streams = instance.live_member().is_some_and(|own| own.is_streaming);
        !workload.is_leader(pod) && !streams
    });
    replicas.map(|(pod, _)| pod)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::condition::Readiness;

    #[test]
    fn a_glance_gives_a_replica_time_only_after_a_fresh_ready_of_the_reconcilers() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let mut workload = Workload::default();
        workload.instances.insert("db-1".into(), Default::default());
        let mut status_fields = StatusFields::default();
        for condition in Readiness::Ready(Reason::Running.with("")).conditions() {
            status_fields.conditions.set(condition, 1, at(1000));
        }
        for (is_watched, now, expected) in
            [(true, 1029, false), (true, 1030, true), (false, 1000, true)]
        {
            status_fields.progress.watched = is_watched;
            let grace_periods = GracePeriods::at_a_glance(&workload, &status_fields);
            assert_eq!(
                grace_periods.has_long_not_streamed("db-1", at(now)),
                expected
            );
        }
    }
}
