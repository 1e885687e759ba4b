//! What every status is made from.

use jiff::Timestamp;

use super::grace_periods::GracePeriods;
use crate::model::cluster::Cluster;
use crate::observe::Workload;
use crate::render::zalando::instances::instances;
use crate::render::{Manifest, ask_manifest};
use crate::rules::Policy;
use crate::secrecy::Redactor;

#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub cluster: &'a Cluster,
    pub workload: &'a Workload,
    pub grace_periods: &'a GracePeriods,
    pub policy: &'a Policy,
    pub now: Timestamp,
}

impl Facts<'_> {
    /// How many instances the cluster is to have.
    pub fn instances(&self) -> i64 {
        instances(self.cluster, &self.policy.operator)
    }

    /// What another program has said, without the manifest's hidden values.
    pub fn redacted(&self, message: &str) -> String {
        Redactor::redact_for(&self.cluster.stored_spec, message)
    }

    pub fn ask_manifest<T>(&self, question: impl FnOnce(&Manifest<'_>) -> T) -> T {
        ask_manifest(self.cluster, &self.policy.operator, question)
    }
}
