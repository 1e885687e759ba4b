//! What a rule is made of. Its examples are both its tests and its documentation.

use serde_json::{Value, json};

use super::finding::{Report, Severity};
use super::subject::{Kind, Operation, Subject};
use crate::document::yaml;
use crate::document::yaml::ReadError;

/// Who would run a manifest, as a set.
pub type Runners = u8;
/// A `postgresql` that Zalando's operator runs.
pub const OPERATOR: Runners = 1;
/// A `postgresql` that pgwarden runs.
pub const MANAGED: Runners = 2;
pub const CRUNCHY: Runners = 4;
pub const POSTGRESQL: Runners = OPERATOR | MANAGED;
pub const EVERY_KIND: Runners = POSTGRESQL | CRUNCHY;

#[derive(Clone, Copy, PartialEq)]
pub enum When {
    /// About the manifest alone. If the old one has the same mistake, an update is not refused for it.
    Always,
    Create,
    /// About the step from the old manifest to the new one.
    Update,
    Delete,
    /// In `check` only; in a cluster the API server gets there first.
    Offline,
}

pub struct Rule {
    pub id: &'static str,
    pub severity: Severity,
    pub runners: Runners,
    pub when: When,
    /// What happens without the rule.
    pub why: &'static str,
    /// Ends every message, unless the check has a more exact one.
    pub remedy: &'static str,
    /// When it is right to do it all the same; completes "if …".
    pub legitimate_if: Option<&'static str>,
    pub examples: &'static [Example],
    pub check: for<'a> fn(&Subject<'a>, &mut Report<'a>),
}

/// What most rules have in common, for `..RULE`.
pub const RULE: Rule = Rule {
    id: "",
    severity: Severity::Deny,
    runners: OPERATOR,
    when: When::Always,
    why: "",
    remedy: "",
    legitimate_if: None,
    examples: &[],
    check: |_, _| {},
};

impl Rule {
    pub fn applies_to(&self, subject: &Subject<'_>) -> bool {
        let is_due = match self.when {
            When::Always => subject.operation != Operation::Delete,
            When::Offline => subject.offline,
            When::Create => subject.operation == Operation::Create,
            When::Update => subject.operation == Operation::Update,
            When::Delete => subject.operation == Operation::Delete,
        };
        is_due && self.runners & subject.runner != 0
    }
}

/// Manifests as YAML changes to a minimal one. `metadata` and `status` go to the top, all else into `spec`.
#[derive(Clone, Copy)]
pub struct Example {
    pub kind: Kind,
    /// Where the finding is.
    pub path: &'static str,
    pub fails: &'static str,
    /// The nearest manifest on which the rule is silent.
    pub passes: &'static str,
    /// For an update, the manifest before it.
    pub old: Option<&'static str>,
}

pub const fn example(path: &'static str, fails: &'static str, passes: &'static str) -> Example {
    Example { kind: Kind::Postgresql, path, fails, passes, old: None }
}

impl Example {
    pub const fn crunchy(self) -> Self {
        Self { kind: Kind::Crunchy, ..self }
    }

    pub const fn after(self, old: &'static str) -> Self {
        Self { old: Some(old), ..self }
    }

    /// The whole manifest for `fails`, `passes` or `old`.
    pub fn manifest(&self, change: &str) -> Result<Value, ReadError> {
        let mut manifest = yaml::to_json(match self.kind {
            Kind::Postgresql => {
                "{apiVersion: acid.zalan.do/v1, kind: postgresql, metadata: {name: shop-db},
                  spec: {teamId: shop, numberOfInstances: 2, volume: {size: 5Gi}, postgresql: {version: '17'}}}"
            }
            Kind::Crunchy => {
                "{apiVersion: postgres-operator.crunchydata.com/v1beta1, kind: PostgresCluster, metadata: {name: shop-db},
                  spec: {postgresVersion: 17, instances: [{name: pg, replicas: 2}]}}"
            }
        })?;
        if let Value::Object(fields) = yaml::to_json(&format!("{{{change}}}"))? {
            for (key, value) in fields {
                let is_top_level = key == "metadata" || key == "status";
                json_patch::merge(
                    &mut manifest,
                    &if is_top_level { json!({key: value}) } else { json!({"spec": {key: value}}) },
                );
            }
        }
        Ok(manifest)
    }
}
