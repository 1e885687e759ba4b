//! Gathers the facts of a pass, and sets the time of the next one where no watch would bring it.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use crate::model::condition::ConditionType;
use crate::model::reason::Reason;
use crate::reconcile::act::events::publish;
use crate::reconcile::availability::outage;
use crate::reconcile::member_polling::{interval, query};
use crate::render::managed::ownership::Owner;

use super::Pass;

impl Pass<'_> {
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
            && self.memory.status_fields.is_none()
    }

    pub async fn observe(&mut self) -> Result<()> {
        let (context, key) = (self.context, &self.resource.cluster.key);
        let conditions = &self.status_fields.conditions;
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
            self.follow_grace_periods();
            self.follow_leader().await;
            self.has_observed = true;
        }
        Ok(())
    }

    fn ask_patroni(&mut self) {
        let (cluster, workload) = (self.cluster(), &self.workload);
        let reply = self.context.member_poller.ask(
            &cluster.key,
            query(cluster, workload),
            interval(cluster, workload),
        );
        self.workload.take_in(&reply.members);
        // An upgrade may lie between an earlier query and this one.
        self.workload.version.take_if(|_| !reply.is_current);
        self.awaits_answer = reply.worth_waiting.is_some();
        if let Some(time) = reply.worth_waiting.or(reply.ask_again_in) {
            self.wake_in(time);
        }
    }

    fn follow_grace_periods(&mut self) {
        let now = Timestamp::now();
        let is_down = outage(&self.cluster().spec, &self.workload).is_some();
        let grace_periods = &mut self.memory.grace_periods;
        grace_periods.follow(&self.workload, is_down, &self.status_fields, now);
        if let Some(time) = grace_periods.look_again_in(now) {
            self.wake_in(time);
        }
    }

    async fn follow_leader(&mut self) {
        let mut failovers = std::mem::take(&mut self.memory.failovers);
        let failover = failovers.follow(&self.status_fields, self.facts());
        self.memory.failovers = failovers;
        if let Some(event) = failover {
            publish(
                &self.context.client,
                &Owner::of_cluster(self.cluster()),
                event,
            )
            .await;
        }
    }
}
