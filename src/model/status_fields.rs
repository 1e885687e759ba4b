//! The fields that pgwarden keeps in a resource's status. Later releases must go on
//! reading them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::condition::Conditions;
use super::phase::{PHASE_KEY, Phase};

pub const OBSERVED_GENERATION: &str = "observedGeneration";
pub const CONDITIONS: &str = "conditions";
/// In v2beta1, this field keeps the stored values that derived ones replaced, so that conversion
/// back to v1 loses nothing.
pub const SUPERSEDED: &str = "superseded";
/// The keys of a status that belong to pgwarden.
pub const KEYS: [&str; 8] = [
    OBSERVED_GENERATION,
    CONDITIONS,
    "primary",
    "readyInstances",
    "postgresVersion",
    "patroni",
    "progress",
    SUPERSEDED,
];

/// A 0 without conditions is the CRD's default, and no record.
pub fn recorded_generation(stored: Option<i64>, conditions: &Conditions) -> Option<i64> {
    stored.filter(|generation| *generation != 0 || !conditions.0.is_empty())
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StatusFields {
    #[serde(skip_serializing_if = "is_default")]
    pub observed_generation: Option<i64>,
    #[serde(skip_serializing_if = "is_default")]
    pub conditions: Conditions,
    #[serde(skip_serializing_if = "is_default")]
    pub primary: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub ready_instances: Option<i64>,
    /// The major version that was last seen to run on the data that `patroni` identifies.
    #[serde(skip_serializing_if = "is_default")]
    pub postgres_version: Option<u32>,
    /// `None` until the reconciler has seen this object, or after the status was lost.
    #[serde(skip_serializing_if = "is_default")]
    pub patroni: Option<PatroniStatus>,
    #[serde(skip_serializing_if = "is_default")]
    pub progress: Progress,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Progress {
    /// The hash of the spec at `observedGeneration`, as the operator sees it.
    #[serde(skip_serializing_if = "is_default")]
    pub spec_hash: Option<String>,
    /// The hash of the last other spec that was Running. Going back to it is not refused.
    #[serde(skip_serializing_if = "is_default")]
    pub earlier_spec_hash: Option<String>,
    /// Whether the spec at `observedGeneration` had fields of pgwarden's. If so, a later
    /// generation may differ from it only by lacking them.
    #[serde(skip_serializing_if = "is_default")]
    pub had_our_fields: bool,
    /// When the operator began its latest piece of work. Older Events are about something else.
    #[serde(skip_serializing_if = "is_default")]
    pub started_at: Option<Timestamp>,
    /// A reconciler looks at the workload, so the operator's word alone does not make the cluster
    /// Ready.
    #[serde(skip_serializing_if = "is_default")]
    pub watched: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub unanswered: Option<Unanswered>,
    /// `observedGeneration` rests on the workload, not on the operator's word.
    #[serde(skip_serializing_if = "is_default")]
    pub inferred: bool,
    /// The users that the last finished generation declared. A binding to one of them need not
    /// wait for a later generation.
    #[serde(skip_serializing_if = "is_default")]
    pub users: Vec<String>,
    /// The load balancer of `spec.service` has no ranges, and was left open as it was found.
    #[serde(skip_serializing_if = "is_default")]
    pub service_is_open: bool,
    /// In managed mode: a hash of the inputs from which the users and databases were last made.
    #[serde(skip_serializing_if = "is_default")]
    pub roles_hash: Option<String>,
    /// In managed mode: the Pod whose volume has the latest data. It is known even while no Pod
    /// runs.
    #[serde(skip_serializing_if = "is_default")]
    pub last_primary: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub disruption: Option<Disruption>,
    #[serde(skip_serializing_if = "is_default")]
    pub failed_handovers: Option<FailedHandovers>,
    #[serde(skip_serializing_if = "is_default")]
    pub database: Inspected,
    /// Why each pooler that can serve no client cannot, by the name of its Service.
    #[serde(skip_serializing_if = "is_default")]
    pub poolers: BTreeMap<String, String>,
}

/// What the last look inside the database has found, as far as Ready and Available depend on it.
/// Every text is pgwarden's own, or the manifest's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Inspected {
    /// Of the spec with which the database was compared.
    #[serde(skip_serializing_if = "is_default")]
    pub spec_hash: Option<String>,
    /// Why nothing was checked.
    #[serde(skip_serializing_if = "is_default")]
    pub obstacle: Option<String>,
    /// What the replication user may not read.
    #[serde(skip_serializing_if = "is_default")]
    pub unseen: Option<String>,
    /// What is declared, and not in effect.
    #[serde(skip_serializing_if = "is_default")]
    pub gaps: Option<String>,
    /// Why a pooler cannot look a password up.
    #[serde(skip_serializing_if = "is_default")]
    pub pooler_fault: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub in_recovery: bool,
    /// By `synchronous_commit`, no commit waits for a standby.
    #[serde(skip_serializing_if = "is_default")]
    pub commits_alone: bool,
    /// The Pods whose volumes were almost full when they were last measured.
    #[serde(skip_serializing_if = "is_default")]
    pub full: Vec<String>,
    /// The parameters that would stay in force if they left the manifest, or have done so.
    #[serde(skip_serializing_if = "is_default")]
    pub parameters: Vec<String>,
}

impl Inspected {
    pub fn is_checked(&self) -> bool {
        self.spec_hash.is_some() && self.obstacle.is_none()
    }
}

/// In managed mode: how often Patroni has set out to move this primary for this generation, and
/// failed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FailedHandovers {
    pub from: String,
    pub generation: i64,
    pub count: u32,
}

/// In managed mode: the member that was last restarted, replaced or demoted, until it is back.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Disruption {
    pub pod: String,
    pub since: Timestamp,
    /// The uid of the Pod that was deleted, if the step was a replacement.
    #[serde(skip_serializing_if = "is_default")]
    pub replaced_uid: Option<String>,
    /// Patroni has reported that the member did not start again.
    #[serde(skip_serializing_if = "is_default")]
    pub has_failed: bool,
    /// What Patroni answered, if it did not take the step.
    #[serde(skip_serializing_if = "is_default")]
    pub refusal: Option<String>,
}

/// A generation for which the operator has written no status.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unanswered {
    pub generation: i64,
    pub since: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PatroniStatus {
    #[serde(skip_serializing_if = "is_default")]
    pub system_identifier: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub timeline: Option<i64>,
    /// The last trigger that was handled.
    #[serde(skip_serializing_if = "is_default")]
    pub switchover: Option<String>,
    /// The timeline on which the unfinished switchover began. It is stored before Patroni is
    /// called.
    #[serde(skip_serializing_if = "is_default")]
    pub switchover_timeline: Option<i64>,
    #[serde(skip_serializing_if = "is_default")]
    pub switchover_attempt: Option<Attempt>,
    /// Fingerprints of recent triggers, which never run again.
    #[serde(skip_serializing_if = "is_default")]
    pub earlier_switchovers: Vec<String>,
}

/// A switchover that was asked for and has no result yet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Attempt {
    pub trigger: String,
    /// The last generation at which switchover was seen enabled.
    pub generation: i64,
    /// The leader when the timeline was recorded, or until then, when the trigger was first seen.
    #[serde(skip_serializing_if = "is_default")]
    pub from: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub target: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub failures: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub retry_at: Option<Timestamp>,
    /// The HTTP status of the latest call that Patroni refused.
    #[serde(skip_serializing_if = "is_default")]
    pub refused_with: Option<u16>,
}

impl PatroniStatus {
    const REMEMBERED_TRIGGERS: usize = 64;

    pub fn has_handled(&self, trigger: &str) -> bool {
        self.switchover.as_deref() == Some(trigger)
            || self
                .earlier_switchovers
                .contains(&crate::text::fingerprint(trigger.as_bytes()))
    }

    /// Makes sure that `trigger` never runs again.
    pub fn remember(&mut self, trigger: &str) {
        self.earlier_switchovers
            .insert(0, crate::text::fingerprint(trigger.as_bytes()));
        self.earlier_switchovers.truncate(Self::REMEMBERED_TRIGGERS);
    }

    /// Keeps `trigger`, if it was handled, from being forgotten. It is moved up only when it is
    /// halfway out, since each move is a write.
    pub fn keep_remembering(&mut self, trigger: &str) {
        let fingerprint = crate::text::fingerprint(trigger.as_bytes());
        let earlier = &mut self.earlier_switchovers;
        let place = earlier.iter().position(|other| *other == fingerprint);
        if let Some(place) = place.filter(|place| *place >= Self::REMEMBERED_TRIGGERS / 2) {
            earlier[..=place].rotate_right(1);
        }
    }

    pub fn mark_handled(&mut self, trigger: &str) {
        if let Some(previous) = self.switchover.replace(trigger.to_owned()) {
            self.remember(&previous);
        }
        self.abandon_attempt();
    }

    pub fn abandon_attempt(&mut self) {
        self.switchover_timeline = None;
        self.switchover_attempt = None;
    }
}

impl StatusFields {
    /// A field that cannot be read counts as absent, and the others are still used.
    pub fn read(status: &Value) -> Self {
        fn field<T: DeserializeOwned + Default>(status: &Value, key: &str) -> T {
            T::deserialize(&status[key]).unwrap_or_default()
        }
        let conditions: Conditions = field(status, CONDITIONS);
        let observed_generation =
            recorded_generation(field(status, OBSERVED_GENERATION), &conditions);
        Self {
            observed_generation,
            conditions,
            primary: field(status, "primary"),
            ready_instances: field(status, "readyInstances"),
            postgres_version: field(status, "postgresVersion"),
            patroni: field(status, "patroni"),
            progress: field(status, "progress"),
        }
    }

    /// `status` with our fields as they are here, and everyone else's as they are.
    pub fn written_over(&self, status: &Value) -> Value {
        let mut fields = match status {
            Value::Object(fields) => fields.clone(),
            Value::Null => Map::new(),
            bare => Map::from_iter([(
                PHASE_KEY.to_owned(),
                Phase::from_value(bare).as_ref().into(),
            )]),
        };
        fields.retain(|key, _| !KEYS.contains(&key.as_str()));
        if let Ok(Value::Object(ours)) = serde_json::to_value(self) {
            fields.extend(ours);
        }
        fields.into()
    }

    pub fn switchover_attempt(&self) -> Option<&Attempt> {
        self.patroni.as_ref()?.switchover_attempt.as_ref()
    }

    /// The generation on record. One from the future belongs to an earlier life of a restored
    /// object.
    pub fn generation_up_to(&self, current: i64) -> Option<i64> {
        self.observed_generation
            .filter(|recorded| *recorded <= current)
    }
}
