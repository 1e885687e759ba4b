//! Decides which trouble is worth a Warning now. Planned work takes a cluster through states that
//! would be faults at any other time, so their Events are Normal, and a Warning follows only if the
//! state outlasts the work. A cause gets its Warning even while the status cannot be written.

use jiff::{SignedDuration, Timestamp};

use super::events::{Event, EventType, while_unready};
use super::facts::Facts;
use super::poolers::{self, Prospect};
use crate::model::condition::{ConditionType, Truth};
use crate::model::phase::Phase;
use crate::model::reason::{Reason, Statement};
use crate::model::status_fields::StatusFields;
use crate::text::hash_of;

/// How long planned work may leave a cluster unready.
const FOR_PLANNED_WORK: SignedDuration = SignedDuration::from_mins(5);
const FOR_A_POOLER: SignedDuration = SignedDuration::from_secs(60);
/// One watch may be behind another, and a resizer takes a moment to begin.
const FOR_A_CONTROLLER: SignedDuration = SignedDuration::from_secs(10);

#[derive(Default)]
pub struct Herald {
    /// When planned work was last seen, unless the cluster has been Ready since.
    planned_at: Option<Timestamp>,
    /// Since when a Warning has been held back.
    held_since: Option<Timestamp>,
    /// The hash of the last cause that was told.
    told: Option<u64>,
    has_looked: bool,
}

impl Herald {
    pub fn follow(
        &mut self,
        status_fields: &StatusFields,
        cause: Option<&Statement>,
        facts: Facts<'_>,
    ) {
        let (workload, patroni) = (facts.workload, status_fields.patroni.as_ref());
        let is_planned = facts.cluster.phase == Phase::Updating
            || workload.instances.values().any(|it| it.awaits_roll)
            || facts.workload.is_in_critical_operation()
            || workload
                .handover
                .as_ref()
                .is_some_and(|it| it.from.is_some() && it.from == status_fields.primary)
            || patroni.is_some_and(|it| it.switchover_timeline.is_some())
            || status_fields.progress.disruption.is_some();
        let ready = status_fields.conditions.get(ConditionType::Ready);
        if is_planned {
            self.planned_at = Some(facts.now);
        } else if workload.ready_instances() >= facts.instances()
            && ready.is_some_and(|it| it.status == Truth::True)
        {
            self.planned_at
                .take_if(|at| facts.now.duration_since(*at) > FOR_A_CONTROLLER);
        }
        // An earlier holder of the Lease has told of what is in the status, or is over.
        let is_in_status = |it: &&Statement| {
            ready.is_some_and(|ready| {
                ready.status == Truth::True || ready.message.ends_with(&it.message)
            })
        };
        if !std::mem::replace(&mut self.has_looked, true) {
            self.told = cause.filter(is_in_status).map(|it| hash_of(&it.message));
        }
        if cause.is_none() && workload.ready_instances() >= facts.instances() {
            self.told = None;
        }
    }

    /// How long a state with this reason must last before it is worth a Warning.
    fn patience(&self, reason: &Reason, facts: Facts<'_>) -> Option<SignedDuration> {
        let is_planned = self
            .planned_at
            .is_some_and(|at| facts.now.duration_since(at) < FOR_PLANNED_WORK);
        let is_expected = match reason {
            Reason::PoolerNotReady => {
                return match poolers::prospect(facts)? {
                    Prospect::Blocked => None,
                    Prospect::Absent => Some(FOR_A_CONTROLLER),
                    Prospect::Underway if is_planned => Some(FOR_PLANNED_WORK),
                    Prospect::Underway => Some(FOR_A_POOLER),
                };
            }
            Reason::VolumeNotGrown => return Some(FOR_A_CONTROLLER),
            Reason::Paused | Reason::VersionMismatch => facts.workload.is_in_critical_operation(),
            // Patroni keeps a slot for a replica whose Pod is being replaced.
            Reason::SlotHoldsWal => facts.workload.ready_instances() < facts.instances(),
            // With a replica to hand over to, no planned outage lasts long enough to be told.
            Reason::Unavailable => {
                facts.instances() == 1 || facts.workload.is_in_critical_operation()
            }
            Reason::NoLeader
            | Reason::InRecovery
            | Reason::InstancesNotReady
            | Reason::InstancesMissing
            | Reason::ReplicaNotStreaming
            | Reason::NoSynchronousStandby
            | Reason::WaitingForDatabase
            | Reason::RestartPending => true,
            _ => false,
        };
        (is_planned && is_expected).then_some(FOR_PLANNED_WORK)
    }

    /// The `event` about a change of the status, as it is to be published.
    pub fn temper(
        &mut self,
        mut event: Event,
        cause: Option<&Statement>,
        facts: Facts<'_>,
    ) -> Event {
        if event.kind == EventType::Normal {
            return event;
        }
        if let Some(cause) = cause.filter(|it| event.statement.message.ends_with(&it.message)) {
            self.told = Some(hash_of(&cause.message));
        } else if self.patience(&event.statement.reason, facts).is_some() {
            event.kind = EventType::Normal;
            self.held_since.get_or_insert(facts.now);
        }
        event
    }

    /// The Warnings that are due, and when the next may be.
    pub fn due(
        &mut self,
        status_fields: &StatusFields,
        cause: Option<&Statement>,
        facts: Facts<'_>,
    ) -> (Vec<Event>, Option<Timestamp>) {
        let (mut statements, mut next) = (Vec::new(), None);
        if let Some(cause) = cause.filter(|_| facts.grace_periods.has_cause_lasted(facts.now)) {
            let hash = Some(hash_of(&cause.message));
            statements
                .extend((std::mem::replace(&mut self.told, hash) != hash).then(|| cause.clone()));
        }
        let failing = |kind| {
            status_fields
                .conditions
                .get(kind)
                .filter(|it| it.status == Truth::False)
        };
        let lasting = (failing(ConditionType::Available)
            .filter(|it| it.reason != Reason::ScaledToZero))
        .map(|it| Reason::Unavailable.with(&it.message))
        .or(failing(ConditionType::Ready).map(|it| it.statement()))
        .or(failing(ConditionType::StorageHealthy)
            .filter(|it| it.reason == Reason::SlotHoldsWal)
            .map(|it| it.statement()));
        match self.held_since.zip(lasting) {
            Some((since, statement)) => {
                let due = self
                    .patience(&statement.reason, facts)
                    .and_then(|it| since.checked_add(it).ok());
                next = due.filter(|due| *due > facts.now);
                if next.is_none() {
                    self.held_since = None;
                    let is_fault = statement.reason == Reason::Unavailable
                        || while_unready(&statement.reason) == Some(EventType::Warning);
                    statements.extend(is_fault.then_some(statement));
                }
            }
            None => self.held_since = None,
        }
        let warning = |statement| Event {
            kind: EventType::Warning,
            statement,
        };
        (statements.into_iter().map(warning).collect(), next)
    }
}
