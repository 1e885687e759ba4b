//! What a cluster's manifest asks of a switchover.

use crate::model::cluster::Cluster;
use crate::model::condition::{Condition, ConditionType, Truth};
use crate::model::names::ordinal;
use crate::model::reason::Statement;
use crate::model::spec::{Switchover, SwitchoverType};
use crate::model::status_fields::StatusFields;
use crate::text::Quoted;

pub struct Request<'a> {
    /// The values of the spec's field and of the annotation.
    triggers: [Option<&'a str>; 2],
    /// `spec.patroni.switchover`.
    pub section: Option<&'a Switchover>,
    pub generation: i64,
    cluster_name: &'a str,
    instances: i64,
}

impl<'a> Request<'a> {
    pub fn of(cluster: &'a Cluster) -> Self {
        Self {
            triggers: [cluster.spec_trigger(), cluster.annotated_trigger()],
            section: cluster.spec.patroni.switchover.as_ref(),
            generation: cluster.generation,
            cluster_name: &cluster.key.name,
            instances: cluster.spec.number_of_instances,
        }
    }

    /// The values that stand, with that of the spec first.
    pub fn triggers(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.triggers.into_iter().flatten()
    }

    /// The trigger to run, if switchover is enabled and the status shows one that has not been
    /// handled. One that has come since an attempt began takes its place.
    pub fn pending_trigger(&self, status_fields: &StatusFields) -> Option<&'a str> {
        let patroni = status_fields.patroni.as_ref()?;
        let attempted = status_fields
            .switchover_attempt()
            .map(|attempt| &*attempt.trigger);
        let is_enabled = self.section?.enabled;
        self.triggers()
            .filter(|trigger| is_enabled && !patroni.has_handled(trigger))
            .min_by_key(|trigger| Some(*trigger) == attempted)
    }

    pub fn is_pending(&self, status_fields: &StatusFields) -> bool {
        self.pending_trigger(status_fields).is_some()
    }

    pub fn kind(&self) -> &'a SwitchoverType {
        self.section
            .map_or(&SwitchoverType::Switchover, |section| &section.kind)
    }

    pub fn target(&self) -> Option<&'a str> {
        self.section?.target()
    }

    /// Whether the manifest calls for a Pod of this name, even if there is none just now.
    pub fn expects(&self, pod: &str) -> bool {
        ordinal(self.cluster_name, pod).is_some_and(|ordinal| ordinal < self.instances)
    }
}

/// How every message about `trigger` begins.
pub fn message_prefix(trigger: &str) -> String {
    format!("trigger {}: ", Quoted(trigger))
}

/// The condition `SwitchoverSuccessful` about `trigger`.
pub fn condition(trigger: &str, truth: Truth, statement: Statement) -> Condition {
    let message = message_prefix(trigger) + &statement.message;
    Condition::new(
        ConditionType::SwitchoverSuccessful,
        truth,
        statement.reason.with(message),
    )
}
