//! The state of one pass over one cluster. `gather` and `confirm` collect the facts, and `write`
//! brings the status up to date.

mod confirm;
mod gather;
mod write;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::Value;

use super::children::Children;
use super::context::Context;
use super::resource::Resource;
use crate::model::cluster::Cluster;
use crate::model::condition::Condition;
use crate::model::reason::Statement;
use crate::model::resource::Postgresql;
use crate::model::status_fields::StatusFields;
use crate::observe::{PackedJson, Stored, Workload};
use crate::reconcile::facts::Facts;
use crate::reconcile::herald::Herald;
use crate::reconcile::managed::status::PassResult;
use crate::reconcile::memory::{Remembered, Visits};
use crate::reconcile::status_fields;
use crate::render::managed::ownership::Owner;
use crate::rules::Policy;

/// How soon to look again at an obstacle whose going no watch would report.
pub const POLL_INTERVAL: Duration = Duration::from_secs(5);

/// What a status says beyond `StatusFields`, in each mode.
#[derive(Clone, Copy)]
pub enum ModeStatus<'a> {
    /// `service` is the condition `ServiceReady`, if there is to be one.
    BesideOperator {
        service: Option<&'a Condition>,
    },
    Managed(&'a PassResult),
}

/// When to write the status of a cluster that the operator runs.
#[derive(Clone, Copy, PartialEq)]
pub enum When {
    Now,
    /// A write at any other time could cost the operator its own.
    OperatorIsAtRest,
}

pub struct Pass<'a> {
    pub context: &'a Context,
    pub resource: Resource<'a>,
    /// With the settings of the operator that takes the cluster.
    pub policy: Arc<Policy>,
    pub workload: Workload,
    /// What the status is to say.
    pub status_fields: StatusFields,
    memory: &'a mut Remembered,
    /// Why the instances are not all up, if that is seen.
    cause: Option<Statement>,
    wake: Option<Duration>,
    /// Patroni is about to answer, and until then `workload` may be wrong.
    awaits_answer: bool,
    has_observed: bool,
}

impl<'a> Pass<'a> {
    pub fn new(
        context: &'a Context,
        object: &Stored<Postgresql>,
        memory: &'a mut Remembered,
    ) -> Result<Self> {
        let resource = Resource::new(context, object)?;
        let (cluster, environment) = (&resource.cluster, &context.settings.environment);
        let is_answered = cluster.status_fields.observed_generation == Some(cluster.generation);
        memory.specs.follow(&object.spec, is_answered);
        Ok(Self {
            context,
            policy: environment.policy_of(&cluster.key.namespace, cluster.controller()),
            status_fields: resource.cluster.status_fields.clone(),
            resource,
            workload: Workload::default(),
            memory,
            cause: None,
            wake: None,
            awaits_answer: false,
            has_observed: false,
        })
    }

    pub fn cluster(&self) -> &Cluster {
        &self.resource.cluster
    }

    pub fn facts(&self) -> Facts<'_> {
        Facts {
            cluster: self.cluster(),
            workload: &self.workload,
            grace_periods: &self.memory.grace_periods,
            policy: &self.policy,
            now: Timestamp::now(),
        }
    }

    /// The writer of the cluster's children, with the facts from which they are built.
    pub fn children(&mut self) -> (Children<'_>, Facts<'_>) {
        let cluster = &self.resource.cluster;
        let children = Children {
            client: &self.context.client,
            watched: &self.context.children,
            owner: Owner::of_cluster(cluster),
            matches: &mut self.memory.children,
        };
        let policy = &*self.policy;
        (
            children,
            Facts {
                cluster,
                workload: &self.workload,
                grace_periods: &self.memory.grace_periods,
                policy,
                now: Timestamp::now(),
            },
        )
    }

    /// How many passes in a row have failed before this one.
    pub fn earlier_failures(&self) -> u32 {
        self.memory.failures
    }

    pub fn visits(&mut self) -> &mut Visits {
        &mut self.memory.visits
    }

    pub fn wake_in(&mut self, time: Duration) {
        self.wake = Some(self.wake.map_or(time, |earlier| earlier.min(time)));
    }

    fn with_herald<T>(&mut self, work: impl FnOnce(&mut Herald, &Self) -> T) -> T {
        let mut herald = std::mem::take(&mut self.memory.herald);
        let outcome = work(&mut herald, self);
        self.memory.herald = herald;
        outcome
    }

    fn follow_planned_work(&mut self) {
        self.with_herald(|it, pass| {
            it.follow(&pass.status_fields, pass.cause.as_ref(), pass.facts())
        });
    }

    fn wake_at(&mut self, time: Option<Timestamp>) {
        let left = time.map(|time| time.duration_since(Timestamp::now()));
        if let Some(left) = left {
            self.wake_in(left.try_into().unwrap_or_default());
        }
    }

    /// Ends the pass, and says when the next must come if no watch brings news before then.
    pub fn end(self) -> Option<Duration> {
        if let Some(version) = &self.resource.last_write {
            self.memory.note_write(version);
        }
        if self.has_observed {
            self.context.health.note(&self.status_fields, self.facts());
        }
        self.wake
    }

    /// This comes before any conclusion from the absence of one of pgwarden's fields, since the
    /// cache may date from a moment when the CRD lacked them.
    pub async fn read_afresh(&mut self) -> Result<()> {
        self.resource.read_afresh().await?;
        self.status_fields = self.cluster().status_fields.clone();
        Ok(())
    }

    /// Notes that Patroni has agreed to move the primary.
    pub fn expect_handover(&mut self) {
        self.memory.failovers.expect_handover(Timestamp::now());
    }

    pub fn recover_status_fields(&mut self) {
        let last_seen = self.last_seen();
        self.status_fields =
            status_fields::recovered(self.cluster(), last_seen.as_ref(), Timestamp::now());
        self.remember_status();
    }

    fn last_seen(&self) -> Option<StatusFields> {
        Some(StatusFields::read(
            &self.memory.status.as_ref()?.unpack().ok()?,
        ))
    }

    /// That of a settled cluster shares its memory with the cached resource.
    fn remember_status(&mut self) {
        self.memory.status = Some(match self.status_fields == self.cluster().status_fields {
            true => self.resource.status.clone(),
            false => PackedJson::of(&self.status_fields.written_over(&Value::Null)),
        });
    }
}
