//! Gathers the facts of a pass, and sets the time of the next one where no watch would bring it.

use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use crate::model::condition::ConditionType;
use crate::model::reason::Reason;
use crate::observe::Workload;
use crate::reconcile::act::events::publish;
use crate::reconcile::act::examiner::{ClusterExaminer, Targets};
use crate::reconcile::availability::outage;
use crate::reconcile::member_polling::{interval, query};
use crate::reconcile::{backups, cause, storage};
use crate::render::managed::ownership::Owner;
use crate::text::hash_of;

use super::Pass;

const WHILE_UNANSWERED: Duration = Duration::from_secs(10);

/// What the watches show of the servers, as far as it bears on what is inside them.
fn state_of_servers(workload: &Workload) -> impl Hash {
    let members = workload.instances.values().map(|instance| {
        let member = instance.member.as_ref();
        (
            &instance.uid,
            member.map(|it| (&it.role, it.pending_restart)),
        )
    });
    (members.collect::<Vec<_>>(), workload.state.config_hash)
}

impl Pass<'_> {
    /// Gathers the facts. It returns false if the pass should end here, because an answer of
    /// the servers is about to come and will bring another, or because the facts would rest on a
    /// guess.
    pub async fn begin(&mut self) -> Result<bool> {
        self.observe().await?;
        self.has_observed &= !self.may_have_other_labels();
        if let Some(time) = self.inspect() {
            self.wake_in(time);
            self.has_observed = false;
        }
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
            && self.memory.status.is_none()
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
        self.inspect();
        if !self.awaits_answer {
            self.follow_grace_periods();
            self.follow_cause();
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

    /// Adds what is known of the inside of the database, and has that looked at if it may have
    /// changed. It says how long a look that is under way is worth waiting for.
    pub fn inspect(&mut self) -> Option<Duration> {
        let (context, cluster) = (self.context, &self.resource.cluster);
        let (checks_database, stored) = (context.settings.database_checks, &self.status_fields);
        let is_due =
            !cluster.is_deleting && (cluster.is_managed() || !cluster.phase.awaits_creation());
        let targets = Targets::of(&self.workload)
            .filter(|it| is_due && (checks_database || it.has_hidden_replay()));
        let reply = targets.map(|targets| {
            // No watch shows when the operator has run the SQL of an unanswered generation.
            let is_unanswered = stored.observed_generation != Some(cluster.generation);
            let interval = context.settings.check_interval;
            let interval = interval.min(if is_unanswered {
                WHILE_UNANSWERED
            } else {
                interval
            });
            let occasion = (
                (&targets, &cluster.uid, cluster.generation, is_unanswered),
                (!cluster.is_managed()).then_some(cluster.phase.as_ref()),
                &stored.progress.roles_hash,
                state_of_servers(&self.workload),
            );
            let is_urgent = !stored.conditions.is_true(ConditionType::Ready)
                && stored.progress.started_at.is_some();
            context.inspector.ask(
                &cluster.key,
                (hash_of(occasion), is_urgent),
                interval,
                || ClusterExaminer {
                    client: context.client.clone(),
                    clusters: context.clusters.clone(),
                    cluster: cluster.key.clone(),
                    environment: Arc::clone(&context.settings.environment),
                    targets,
                    checks_database,
                    login: None,
                },
            )
        });
        let Some(reply) = reply else {
            context.inspector.forget(&cluster.key);
            self.workload
                .take_in_report(None, false, checks_database.then_some(stored));
            return None;
        };
        self.workload.take_in_report(
            reply.report,
            reply.is_current,
            checks_database.then_some(stored),
        );
        reply.worth_waiting
    }

    fn follow_cause(&mut self) {
        let (now, cause) = (Timestamp::now(), cause::of_instances(self.facts()));
        let timed = cause.as_ref().map(|it| (&it.statement, it.patience));
        self.memory
            .grace_periods
            .follow_cause(timed, &self.status_fields, now);
        if let Some(time) = self.memory.grace_periods.look_again_in(now) {
            self.wake_in(time);
        }
        self.cause = cause.map(|it| it.statement);
        self.follow_planned_work();
        self.wake_at(backups::condition(self.facts()).and_then(|(_, next)| next));
        self.wake_at(cause::next_due_of_companions(self.facts()));
        self.wake_at(storage::next_due(self.facts()));
    }

    fn follow_grace_periods(&mut self) {
        let now = Timestamp::now();
        let is_down = outage(&self.cluster().spec, &self.workload).is_some();
        let grace_periods = &mut self.memory.grace_periods;
        grace_periods.follow(&self.workload, is_down, &self.status_fields, now);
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
