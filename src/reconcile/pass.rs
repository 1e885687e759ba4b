//! One pass over one cluster: gathers the facts, lets each duty decide, and writes what has changed.

use std::time::Duration;

use anyhow::{Context as _, Result};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::assess::Facts;
use super::children::Children;
use super::cluster::Cluster;
use super::controller::Context;
use super::managed::status::Outcome;
use super::memory::Remembered;
use super::observe::{Cached, Postgresql, Workload};
use super::{assess, events, managed, service, switchover};
use crate::crd::managed_fields;
use crate::crd::managed_fields::Entries;
use crate::kubernetes::{Objects, POSTGRESQL};
use crate::model::settings::OperatorSettings;
use crate::status::condition::{Condition, READY};
use crate::status::legacy;
use crate::status::legacy::Phase;
use crate::status::record::Record;

pub struct Pass<'a> {
    pub context: &'a Context,
    pub memory: &'a mut Remembered,
    /// Follows our own writes.
    pub cluster: Cluster,
    pub workload: Workload,
    /// What the status is to say.
    pub record: Record,
    /// In managed mode, how far the work has come.
    pub outcome: Outcome,
    service: Option<Condition>,
    wake: Option<Duration>,
}

pub async fn run(
    context: &Context,
    object: &Cached<Postgresql>,
    memory: &mut Remembered,
) -> Result<Option<Duration>> {
    let cluster = Cluster::parse(object)?;
    let mut pass = Pass {
        context,
        memory,
        record: cluster.record(),
        cluster,
        workload: Workload::default(),
        service: None,
        outcome: Outcome::Done,
        wake: None,
    };
    if pass.cluster.is_managed() && context.settings.managed_mode {
        return managed::run(&mut pass).await.map(|()| pass.wake);
    }
    if pass.cluster.is_managed() {
        return Ok(None);
    }
    // The operator's finalizer patch would conflict with any write of ours.
    let is_unborn = |cluster: &Cluster| matches!(&*cluster.legacy().0, "" | "Creating");
    if pass.cluster.is_deleting || !is_unborn(&pass.cluster) {
        // After a change of mode, no one else would.
        managed::remove_finalizer(&mut pass).await?;
    }
    // The operator removes its finalizer with the resourceVersion that it holds.
    if pass.cluster.is_deleting {
        return Ok(None);
    }
    if pass.record.patroni.is_none() && !is_unborn(&pass.cluster) {
        pass.read_afresh().await?;
    }
    pass.observe().await?;
    pass.service = service::keep(&mut pass).await?;
    if is_unborn(&pass.cluster) {
        return Ok(pass.wake);
    }
    pass.recover_record();
    switchover::carry_out(&mut pass, None).await?;
    if pass.report(false).await? {
        pass.rewrite_field_managers().await?;
    }
    Ok(pass.wake)
}

impl<'a> Pass<'a> {
    pub fn settings(&self) -> &'a OperatorSettings {
        &self.context.settings.policy.operator
    }

    fn resources(&self) -> Objects<'a> {
        self.context
            .kubernetes
            .within(&self.cluster.key.namespace, POSTGRESQL)
    }

    pub fn children(&mut self) -> Children<'_> {
        Children {
            kubernetes: &self.context.kubernetes,
            watched: &self.context.children,
            owner: self.cluster.owner(),
            verified: &mut self.memory.children,
        }
    }

    pub fn wake_in(&mut self, time: Duration) {
        self.wake = Some(self.wake.map_or(time, |earlier| earlier.min(time)));
    }

    /// For an obstacle whose going no watch tells of.
    pub fn retry_later(&mut self) {
        self.wake_in(Duration::from_secs(5));
    }

    /// Fails unless the API server keeps our fields. It takes a moment to notice a repaired CRD, and a dry run shows whether it has.
    pub async fn ensure_extended(&self) -> Result<()> {
        if !self.context.crd.ensure().await? {
            return Ok(());
        }
        let probe = Record {
            observed_generation: Some(0),
            ..Record::default()
        }
        .written_over(&self.cluster.status);
        let echo: Cached<Postgresql> = self
            .resources()
            .dry_run(true)
            .set_status(
                &self.cluster.key.name,
                &self.cluster.resource_version,
                &probe,
            )
            .await?;
        anyhow::ensure!(
            echo.status()?["observedGeneration"] == 0,
            "the API server does not serve the extended CRD yet"
        );
        Ok(())
    }

    /// Comes before any conclusion from a field of ours being absent: the cache may date from a moment
    /// when the CRD lacked our fields.
    pub async fn read_afresh(&mut self) -> Result<()> {
        self.ensure_extended().await?;
        let fresh = self
            .resources()
            .get(&self.cluster.key.name)
            .await?
            .context("the resource is gone")?;
        let fresh = Cluster::parse(&fresh)?;
        anyhow::ensure!(fresh.uid == self.cluster.uid, "the resource was replaced");
        self.record = fresh.record();
        self.cluster = fresh;
        Ok(())
    }

    pub async fn observe(&mut self) -> Result<()> {
        let was_leaderless = self
            .record
            .conditions
            .get(READY)
            .is_some_and(|ready| ready.reason == assess::NO_LEADER);
        self.workload = self
            .context
            .observations
            .workload(&self.context.kubernetes, &self.cluster.key, was_leaderless)
            .await?;
        if let Some(time) = self.workload.lock_expires_in {
            self.wake_in(time + Duration::from_millis(100));
        }
        if self.workload.ready_instances() > 0 && self.workload.state.system_identifier.is_none() {
            self.wake_in(Duration::from_secs(1));
        }
        Ok(())
    }

    pub fn recover_record(&mut self) {
        self.record =
            assess::recovered(&self.cluster, self.memory.record.as_ref(), Timestamp::now());
        self.memory.record = Some(self.record.clone());
    }

    /// Completes the record and writes it, unless the operator may be about to write and nothing
    /// `is_urgent`. Says whether the operator is at rest.
    pub async fn report(&mut self, is_urgent: bool) -> Result<bool> {
        let failures = self
            .context
            .observations
            .failures
            .of(&self.cluster.key)
            .await;
        let facts = Facts {
            cluster: &self.cluster,
            workload: &self.workload,
            failures: failures.values().collect(),
            service: self.service.clone(),
            policy: &self.context.settings.policy,
            patience: self.context.settings.patience,
            now: Timestamp::now(),
        };
        if self.cluster.is_managed() {
            let legacy = managed::status::conclude(&mut self.record, &self.outcome, &facts);
            let mut status = self.record.written_over(&self.cluster.status);
            status[legacy::KEY] = legacy.0.into();
            return self.save(status).await.map(|()| true);
        }
        let outcome = assess::assess(&mut self.record, &mut self.memory.wait, &facts);
        if let Some(time) = outcome.wake {
            self.wake_in(time);
        }
        let is_erased = self.cluster.record().observed_generation.is_none()
            && self.cluster.legacy().phase() != Phase::InProgress;
        if outcome.is_at_rest || is_urgent || is_erased {
            self.save(self.record.written_over(&self.cluster.status))
                .await?;
        }
        Ok(outcome.is_at_rest)
    }

    async fn save(&mut self, status: Value) -> Result<()> {
        if status == self.cluster.status {
            return Ok(());
        }
        self.ensure_extended().await?;
        let mut before = self
            .memory
            .record
            .clone()
            .unwrap_or_else(|| self.cluster.record());
        if self.cluster.record().patroni.is_none() {
            // This one is said as the record is begun, so it is remembered before it is written.
            before
                .conditions
                .0
                .retain(|condition| condition.reason != switchover::reason::NOT_RUN);
        }
        let written = self
            .resources()
            .set_status(
                &self.cluster.key.name,
                &self.cluster.resource_version,
                &status,
            )
            .await?;
        self.cluster = Cluster::parse(&written)?;
        self.memory.note_write(&self.cluster.resource_version);
        self.memory.record = Some(self.record.clone());
        events::publish(
            &self.context.kubernetes,
            self.cluster.owner(),
            events::between(&before, &self.record),
        )
        .await;
        Ok(())
    }

    pub async fn patch_metadata(&mut self, mut metadata: Value) -> Result<()> {
        self.ensure_extended().await?;
        metadata["resourceVersion"] = self.cluster.resource_version.as_str().into();
        self.cluster = Cluster::parse(
            &self
                .resources()
                .merge_as(&self.cluster.key.name, &json!({"metadata": metadata}))
                .await?,
        )?;
        self.memory.note_write(&self.cluster.resource_version);
        Ok(())
    }

    pub async fn rewrite_field_managers(&mut self) -> Result<()> {
        if !self.cluster.has_v2_updates {
            return Ok(());
        }
        let live = self
            .resources()
            .get_metadata(&self.cluster.key.name)
            .await?
            .unwrap_or_default();
        match managed_fields::rewritten(&live["metadata"]["managedFields"], Entries::UpdatesOnly) {
            Some(entries) => self.patch_metadata(json!({"managedFields": entries})).await,
            None => Ok(()),
        }
    }
}
