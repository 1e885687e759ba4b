//! Changes to the operator itself that are made beside running clusters, and the files that hold
//! what it then did.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::recordings::{ConfiguredBy, Group, OPERATOR_NAMESPACE, Reaction};
use super::{in_repository, read_yaml};

/// What a case names as its `pod_environment_configmap`.
pub const POD_ENVIRONMENT: &str = "pod-environment";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cases {
    /// Changes to a minimal manifest. Each case is tried on all of them.
    pub clusters: BTreeMap<String, Value>,
    /// Within one release.
    changes: BTreeMap<String, Case>,
    /// From one release to another.
    upgrades: BTreeMap<String, Case>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Case {
    only: Option<ConfiguredBy>,
    /// The settings before, in the sections of an `OperatorConfiguration`.
    from: Map<String, Value>,
    /// A merge patch of those.
    to: Map<String, Value>,
    /// The data of the `POD_ENVIRONMENT`, before and after.
    environment: [Map<String, Value>; 2],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Before,
    After,
}

fn folder() -> PathBuf {
    in_repository("tests/recordings/reconfigurations")
}

/// The recording of the changes from one release to another, or to itself.
pub fn file_of([from, to]: [&str; 2]) -> PathBuf {
    folder().join(format!("{from}-to-{to}.jsonl"))
}

/// Every key in the CRD of a release, with what the API server fills in, or else null.
pub fn defaults_of(release: &str) -> PathBuf {
    folder().join(format!("{release}-defaults.json"))
}

impl Cases {
    pub fn read() -> Self {
        serde_json::from_value(read_yaml(folder().join("cases.yaml"))).unwrap()
    }

    /// Each case for these releases, with each kind of configuration that can hold it.
    pub fn between(&self, [from, to]: [&str; 2]) -> Vec<(&String, &Case, ConfiguredBy)> {
        let cases = if from == to {
            &self.changes
        } else {
            &self.upgrades
        };
        let mut all = Vec::new();
        for (name, case) in cases {
            all.extend(case.group().kinds().map(|kind| (name, case, kind)));
        }
        all
    }
}

impl Case {
    fn group(&self) -> Group {
        Group {
            only: self.only,
            settings: self.from.clone(),
            ..Group::default()
        }
    }

    /// `base` are settings that a case may override.
    pub fn configuration(&self, side: Side, kind: ConfiguredBy, mut base: Value) -> Value {
        json_patch::merge(&mut base, &json!(self.from));
        let group = Group {
            settings: serde_json::from_value(base).unwrap(),
            ..self.group()
        };
        match side {
            Side::Before => group.configuration(kind, json!({})),
            Side::After => group.configuration(kind, json!(self.to)),
        }
    }

    pub fn pod_environment(&self, side: Side) -> Value {
        json!({
            "apiVersion": "v1", "kind": "ConfigMap",
            "metadata": {"name": POD_ENVIRONMENT, "namespace": OPERATOR_NAMESPACE},
            "data": self.environment[side as usize],
        })
    }
}

/// What the first sync after the change did to one cluster.
#[derive(Debug, Serialize, Deserialize)]
pub struct Synced {
    pub reaction: Reaction,
    /// Those of the StatefulSet, before and after.
    pub replicas: [i64; 2],
    /// The kinds of the children that were made or changed.
    pub touched: String,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// The CRD refuses the new configuration.
    NotAdmitted,
    Exited,
    /// By the cluster's name, for those that the CRD has admitted.
    Synced(BTreeMap<String, Synced>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Recording {
    pub case: String,
    pub configured_by: ConfiguredBy,
    pub outcome: Outcome,
}
