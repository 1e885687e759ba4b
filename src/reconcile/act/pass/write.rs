//! Writes the status, and publishes the Events that follow from its change.

use anyhow::Result;
use serde_json::Value;

use crate::model::condition::Condition;
use crate::model::phase::PHASE_KEY;
use crate::model::reason::Reason;
use crate::reconcile::act::events::publish;
use crate::reconcile::events;
use crate::reconcile::managed::status::conclude;
use crate::reconcile::operator::{OperatorFacts, assess};
use crate::render::managed::ownership::Owner;

use super::confirm::HEAD_START;
use super::{ModeStatus, Pass, When};

impl Pass<'_> {
    /// Completes the status and writes it at once.
    pub async fn report(&mut self, report: ModeStatus<'_>) -> Result<()> {
        match report {
            ModeStatus::BesideOperator { service } => self
                .report_beside_operator(service, When::Now)
                .await
                .map(drop),
            ModeStatus::Managed(outcome) => {
                // The pass may have made roles since it began.
                self.inspect();
                let (status_fields, phase) =
                    conclude(self.status_fields.clone(), outcome, self.facts());
                self.status_fields = status_fields;
                let mut status = self
                    .status_fields
                    .written_over(&self.cluster().stored_status);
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
        let evidence = Box::pin(self.evidence()).await;
        let operator = OperatorFacts {
            evidence,
            failures: &failures,
            service,
            wait: self.memory.wait,
            patience: self.context.settings.patience(&self.policy.operator),
        };
        let assessment = assess(self.status_fields.clone(), &operator, self.facts());
        self.status_fields = assessment.status_fields;
        let is_new_wait =
            assessment.wait.map(|it| it.unanswered) != self.memory.wait.map(|it| it.unanswered);
        self.memory.wait = assessment.wait;
        if is_new_wait && assessment.wait.is_some() {
            self.wake_in(HEAD_START);
        }
        if let Some(time) = assessment.look_again_in {
            self.wake_in(time);
        }
        let cluster = self.cluster();
        let is_erased =
            cluster.status_fields.observed_generation.is_none() && !cluster.phase.is_in_progress();
        if when == When::Now || assessment.is_operator_at_rest || assessment.is_urgent || is_erased
        {
            self.save(&self.status_fields.written_over(&cluster.stored_status))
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
        let mut before = (self.last_seen()).unwrap_or_else(|| stored.status_fields.clone());
        if stored.status_fields.patroni.is_none() {
            // This condition is part of the baseline, so it is remembered before it has had its
            // Event.
            before
                .conditions
                .0
                .retain(|condition| condition.reason != Reason::TriggerNotRun);
        }
        if self
            .memory
            .failovers
            .has_announced(self.status_fields.primary.as_ref())
        {
            before.primary.clone_from(&self.status_fields.primary);
        }
        self.resource.write_status(status).await?;
        self.remember_status();
        let owner = Owner::of_cluster(self.cluster());
        // This write may be the only sign of a switchover that is over within the pass.
        self.follow_planned_work();
        for event in events::between(&before, &self.status_fields) {
            let event =
                self.with_herald(|it, pass| it.temper(event, pass.cause.as_ref(), pass.facts()));
            publish(&self.context.client, &owner, event).await;
        }
        Ok(())
    }

    /// Publishes the Warnings that follow from no change of the status.
    pub async fn warn(&mut self) {
        if !self.has_observed {
            return;
        }
        let (events, next) = self.with_herald(|it, pass| {
            it.due(
                &pass.cluster().status_fields,
                pass.cause.as_ref(),
                pass.facts(),
            )
        });
        self.wake_at(next);
        for event in events {
            publish(
                &self.context.client,
                &Owner::of_cluster(self.cluster()),
                event,
            )
            .await;
        }
    }
}
