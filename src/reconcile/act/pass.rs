//! The state of one pass over one cluster: the facts that it has gathered, and the record that it
//! is about to write.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::Value;

use super::children::Children;
use super::context::Context;
use super::events::publish;
use super::resource::Resource;
use crate::model::cluster::Cluster;
use crate::model::condition::{Condition, ConditionType};
use crate::model::phase::PHASE_KEY;
use crate::model::reason::Reason;
use crate::model::record::Record;
use crate::model::resource::Postgresql;
use crate::observe::{Stored, Workload};
use crate::reconcile::availability::outage;
use crate::reconcile::facts::Facts;
use crate::reconcile::managed::status::{Outcome, conclude};
use crate::reconcile::memory::{Remembered, Visits};
use crate::reconcile::operator::{OperatorFacts, assess};
use crate::reconcile::question::{interval, question};
use crate::reconcile::{events, record};
use crate::render::managed::ownership::Owner;
use crate::rules::Policy;

/// How soon to look again at an obstacle whose going no watch would report.
pub const POLL_INTERVAL: Duration = Duration::from_secs(5);

/// What a status says beyond the record, in each mode.
#[derive(Clone, Copy)]
pub enum Report<'a> {
    /// `service` is the condition `ServiceReady`, if there is to be one.
    BesideOperator {
        service: Option<&'a Condition>,
    },
    Managed(&'a Outcome),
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
    pub record: Record,
    memory: &'a mut Remembered,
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
        Ok(Self {
            context,
            policy: environment.policy_of(&cluster.key.namespace, cluster.controller()),
            record: resource.cluster.record.clone(),
            resource,
            workload: Workload::default(),
            memory,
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
            troubles: &self.memory.troubles,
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
                troubles: &self.memory.troubles,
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

    /// Ends the pass, and says when the next must come if no watch brings news before then.
    pub fn end(self) -> Option<Duration> {
        if let Some(version) = &self.resource.last_write {
            self.memory.note_write(version);
        }
        if self.has_observed {
            self.context.health.note(&self.record, self.facts());
        }
        self.wake
    }

    /// This comes before any conclusion from the absence of one of pgwarden's fields, since the
    /// cache may date from a moment when the CRD lacked them.
    pub async fn read_afresh(&mut self) -> Result<()> {
        self.resource.read_afresh().await?;
        self.record = self.cluster().record.clone();
        Ok(())
    }

    /// Gathers the facts. It returns false if the pass should end here, because Patroni's answer
    /// is about to come and will bring another, or because the facts would rest on a guess.
    pub async fn begin(&mut self) -> Result<bool> {
        self.observe().await?;
        self.has_observed &= !self.may_have_other_labels();
        Ok(self.has_observed)
    }

    /// Whether the cluster may be out of sight only because its operator was not found where it is
    /// said to be, as while that is being installed anew.
    fn may_have_other_labels(&self) -> bool {
        let is_sought = !self
            .context
            .settings
            .environment
            .operator_namespaces
            .is_empty();
        is_sought
            && !self.policy.operator.are_read
            && !self.cluster().is_managed()
            && self.workload.stateful_set.is_none()
            && self.workload.instances.is_empty()
            && self.memory.record.is_none()
    }

    pub async fn observe(&mut self) -> Result<()> {
        let (context, key) = (self.context, &self.resource.cluster.key);
        let conditions = &self.record.conditions;
        let was_leaderless = [ConditionType::Ready, ConditionType::Available]
            .into_iter()
            .any(|kind| conditions.has_reason(kind, Reason::NoLeader));
        self.workload = context
            .observations
            .workload(&context.client, key, &self.policy.operator, was_leaderless)
            .await?;
        if let Some(time) = self.workload.lock_expires_in {
            self.wake_in(time + Duration::from_millis(100));
        }
        let is_bootstrapping =
            !self.workload.has_external_store && self.workload.state.system_identifier.is_none();
        if self.workload.ready_instances() > 0 && is_bootstrapping {
            self.wake_in(Duration::from_secs(1));
        }
        self.ask_patroni();
        if !self.awaits_answer {
            self.follow_troubles();
            self.follow_leader().await;
            self.has_observed = true;
        }
        Ok(())
    }

    fn ask_patroni(&mut self) {
        let (cluster, workload) = (self.cluster(), &self.workload);
        let reply = self.context.inquiries.ask(
            &cluster.key,
            question(cluster, workload),
            interval(cluster, workload),
        );
        self.workload.take_in(&reply.members);
        // An upgrade may lie between an earlier question and this one.
        self.workload.version.take_if(|_| !reply.is_current);
        self.awaits_answer = reply.worth_waiting.is_some();
        if let Some(time) = reply.worth_waiting.or(reply.ask_again_in) {
            self.wake_in(time);
        }
    }

    fn follow_troubles(&mut self) {
        let now = Timestamp::now();
        let is_down = outage(&self.cluster().spec, &self.workload).is_some();
        let troubles = &mut self.memory.troubles;
        troubles.follow(&self.workload, is_down, &self.record, now);
        if let Some(time) = troubles.look_again_in(now) {
            self.wake_in(time);
        }
    }

    async fn follow_leader(&mut self) {
        let mut succession = std::mem::take(&mut self.memory.succession);
        let failover = succession.follow(&self.record, self.facts());
        self.memory.succession = succession;
        if let Some(event) = failover {
            publish(
                &self.context.client,
                &Owner::of_cluster(self.cluster()),
                event,
            )
            .await;
        }
    }

    /// Notes that Patroni has agreed to move the primary.
    pub fn expect_handover(&mut self) {
        self.memory.succession.expect_handover(Timestamp::now());
    }

    pub fn recover_record(&mut self) {
        self.record = record::recovered(
            self.cluster(),
            self.memory.record.as_ref(),
            Timestamp::now(),
        );
        self.memory.record = Some(self.record.clone());
    }

    /// Completes the record and writes it at once.
    pub async fn report(&mut self, report: Report<'_>) -> Result<()> {
        match report {
            Report::BesideOperator { service } => self
                .report_beside_operator(service, When::Now)
                .await
                .map(drop),
            Report::Managed(outcome) => {
                let (record, phase) = conclude(self.record.clone(), outcome, self.facts());
                self.record = record;
                let mut status = self.record.written_over(&self.cluster().stored_status);
                status[PHASE_KEY] = phase.as_ref().into();
                self.save(&status).await
            }
        }
    }

    /// Says whether the operator is at rest.
    pub async fn report_beside_operator(
        &mut self,
        service: Option<&Condition>,
        when: When,
    ) -> Result<bool> {
        let failures = self
            .context
            .observations
            .failures(&self.cluster().key)
            .await;
        let operator = OperatorFacts {
            failures: &failures,
            service,
            wait: self.memory.wait,
            patience: self.context.settings.patience(&self.policy.operator),
        };
        let assessment = assess(self.record.clone(), &operator, self.facts());
        self.record = assessment.record;
        self.memory.wait = assessment.wait;
        if let Some(time) = assessment.look_again_in {
            self.wake_in(time);
        }
        let cluster = self.cluster();
        let is_erased =
            cluster.record.observed_generation.is_none() && !cluster.phase.is_in_progress();
        if when == When::Now || assessment.is_operator_at_rest || assessment.is_urgent || is_erased
        {
            self.save(&self.record.written_over(&cluster.stored_status))
                .await?;
        }
        Ok(assessment.is_operator_at_rest)
    }

    /// Writes the status if it has changed, and publishes the Events that follow from the change.
    async fn save(&mut self, status: &Value) -> Result<()> {
        let stored = self.cluster();
        if *status == stored.stored_status {
            return Ok(());
        }
        let mut before = self
            .memory
            .record
            .as_ref()
            .unwrap_or(&stored.record)
            .clone();
        if stored.record.patroni.is_none() {
            // This condition is part of the baseline, so it is remembered before it has had its
            // Event.
            before
                .conditions
                .0
                .retain(|condition| condition.reason != Reason::TriggerNotRun);
        }
        if self
            .memory
            .succession
            .has_announced(self.record.primary.as_ref())
        {
            before.primary.clone_from(&self.record.primary);
        }
        self.resource.write_status(status).await?;
        self.memory.record = Some(self.record.clone());
        let owner = Owner::of_cluster(self.cluster());
        for event in events::between(&before, &self.record) {
            publish(&self.context.client, &owner, event).await;
        }
        Ok(())
    }
}
