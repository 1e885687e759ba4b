//! Tells a failover from a change of primary that someone has asked for.

use jiff::{SignedDuration, Timestamp};

use super::events::{Event, EventType};
use super::facts::Facts;
use crate::model::reason::Reason;
use crate::model::status_fields::StatusFields;

/// For this long after the last sign of a handover, a change of primary is taken for that handover.
const HANDOVER_TIME: SignedDuration = SignedDuration::from_secs(60);

#[derive(Default)]
pub struct FailoverDetector {
    /// The last leader that was seen. It is kept while there is none.
    leader: Option<String>,
    /// When that leader was last known to be handing over.
    handing_over_at: Option<Timestamp>,
    /// That leader came by a failover, which has had its Event.
    came_by_failover: bool,
}

impl FailoverDetector {
    pub fn expect_handover(&mut self, now: Timestamp) {
        self.handing_over_at = Some(now);
    }

    pub fn has_announced(&self, primary: Option<&String>) -> bool {
        self.came_by_failover && self.leader.as_ref() == primary
    }

    /// The Warning for a failover, if this look is the first to show it. It does not wait for a
    /// write of the status, since there may be none for as long as the operator is at work.
    pub fn follow(&mut self, status_fields: &StatusFields, facts: Facts<'_>) -> Option<Event> {
        let Facts {
            cluster,
            workload,
            now,
            ..
        } = facts;
        if cluster.is_deleting || cluster.phase.awaits_creation() || facts.instances() == 0 {
            *self = Self::default();
            return None;
        }
        // While the operator is at work, the primary on record can be long out of date.
        let recorded = status_fields.primary.as_ref();
        let recorded = recorded.filter(|_| cluster.is_managed() || !cluster.phase.is_in_progress());
        let old = self
            .leader
            .as_ref()
            .or(recorded)
            .or(workload.leader.as_ref())?
            .clone();
        if is_handing_over(&old, status_fields, facts) {
            self.expect_handover(now);
        }
        let Some(new) = workload.leader.as_ref().filter(|leader| **leader != old) else {
            self.leader = Some(old);
            return None;
        };
        let was_expected = self
            .handing_over_at
            .is_some_and(|at| now.duration_since(at) < HANDOVER_TIME);
        let was_asked_for = workload
            .handover
            .as_ref()
            .is_some_and(|request| request.explains(&old, new, now));
        *self = Self {
            leader: Some(new.clone()),
            handing_over_at: None,
            came_by_failover: !was_expected && !was_asked_for,
        };
        self.came_by_failover.then(|| Event {
            kind: EventType::Warning,
            statement: Reason::PrimaryChanged.with(format!(
                "{new} is now the primary, after a failover from {old}: no switchover was seen; \
                 the log of {old} has the cause"
            )),
        })
    }
}

fn is_handing_over(leader: &str, status_fields: &StatusFields, facts: Facts<'_>) -> bool {
    let (workload, patroni) = (facts.workload, status_fields.patroni.as_ref());
    let is_called = patroni.is_some_and(|patroni| patroni.switchover_timeline.is_some())
        && status_fields.switchover_attempt().is_some_and(|attempt| {
            attempt.failures == 0 && attempt.from.as_deref() == Some(leader)
        });
    let disruption = status_fields.progress.disruption.as_ref();
    // In an external store the operator's request cannot be seen, but its mark on the Pod can.
    let is_rolled = workload.has_external_store
        && workload
            .instances
            .get(leader)
            .is_some_and(|instance| instance.awaits_roll);
    is_called || is_rolled || disruption.is_some_and(|disruption| disruption.pod == leader)
}
