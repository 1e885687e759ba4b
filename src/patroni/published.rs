//! What Patroni writes into the annotations of its ConfigMaps or Endpoints.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::model::spilo::seeds_parameter;
use crate::postgres::value::patroni_boolean;
use crate::text::hash_of;

pub type Annotations = BTreeMap<String, String>;

/// On `NAME-config`: the dynamic configuration, as JSON.
pub const DYNAMIC_CONFIG: &str = "config";
/// On `NAME-config`: PostgreSQL's identifier of the data that all members share.
pub const SYSTEM_IDENTIFIER: &str = "initialize";

const MAX_PARAMETERS: usize = 200;

/// From the ConfigMap `NAME-leader` or the Endpoints `NAME`.
#[derive(Clone, Debug, PartialEq)]
pub struct LeaderLock {
    pub holder: String,
    pub renewed_at: Option<Timestamp>,
    pub ttl: Option<Duration>,
}

impl LeaderLock {
    /// The annotations that give the lock to `holder` for `ttl`, counted from `now`.
    pub fn annotations(holder: &str, ttl: Duration, now: Timestamp) -> Annotations {
        Annotations::from([
            ("leader".to_owned(), holder.to_owned()),
            ("ttl".to_owned(), ttl.as_secs().to_string()),
            ("renewTime".to_owned(), now.to_string()),
        ])
    }

    pub fn read(annotations: &Annotations) -> Option<Self> {
        Some(Self {
            holder: annotations
                .get("leader")
                .filter(|name| !name.is_empty())?
                .clone(),
            renewed_at: annotations
                .get("renewTime")
                .and_then(|time| time.parse().ok()),
            ttl: annotations
                .get("ttl")
                .and_then(|seconds| seconds.parse::<u16>().ok())
                .map(|seconds| Duration::from_secs(seconds.into())),
        })
    }
}

/// From `NAME-sync`. In synchronous mode, Patroni hands over to these members alone.
#[derive(Clone, Debug, PartialEq)]
pub struct SyncState {
    pub leader: String,
    pub standbys: Vec<String>,
}

impl SyncState {
    pub fn read(annotations: &Annotations) -> Option<Self> {
        Some(Self {
            leader: annotations.get("leader")?.clone(),
            standbys: annotations
                .get("sync_standby")?
                .split(',')
                .map(|name| name.trim().to_owned())
                .filter(|name| !name.is_empty())
                .collect(),
        })
    }
}

/// From `NAME-failover`, for the few seconds in which a switchover or a manual failover runs.
#[derive(Clone, Debug, PartialEq)]
pub struct HandoverRequest {
    pub from: Option<String>,
    pub to: Option<String>,
    pub scheduled_at: Option<Timestamp>,
}

impl HandoverRequest {
    pub fn read(annotations: &Annotations) -> Option<Self> {
        let text = |key: &str| annotations.get(key).filter(|text| !text.is_empty());
        let request = Self {
            from: text("leader").cloned(),
            to: text("member").cloned(),
            scheduled_at: text("scheduled_at").and_then(|time| time.parse().ok()),
        };
        (request.from.is_some() || request.to.is_some()).then_some(request)
    }

    /// Whether this asked for the change of leader that is seen `now`.
    pub fn explains(&self, from: &str, to: &str, now: Timestamp) -> bool {
        let is_due = self
            .scheduled_at
            .is_none_or(|time| time.duration_since(now) < SignedDuration::from_mins(1));
        let names_it = match &self.from {
            Some(leader) => leader == from,
            None => self.to.as_deref() == Some(to),
        };
        is_due && names_it
    }
}

/// The settings that bear on a failover, from the dynamic configuration. They may differ from the
/// manifest's, since `patronictl` changes them too.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FailoverSettings {
    pub is_paused: bool,
    pub is_synchronous: bool,
    /// With no synchronous standby, no write is accepted.
    pub is_strict: bool,
    /// A replica that is more bytes behind than this is not promoted.
    pub max_lag: u64,
}

impl FailoverSettings {
    const DEFAULT_MAX_LAG: u64 = 1 << 20;

    pub fn read(config: &Value) -> Self {
        let is_on = |key: &str| match &config[key] {
            Value::String(word) => {
                patroni_boolean(word).unwrap_or_else(|| word.eq_ignore_ascii_case("quorum"))
            }
            other => *other == true || *other == 1,
        };
        Self {
            is_paused: is_on("pause"),
            is_synchronous: is_on("synchronous_mode"),
            is_strict: is_on("synchronous_mode") && is_on("synchronous_mode_strict"),
            max_lag: config["maximum_lag_on_failover"]
                .as_f64()
                .map_or(Self::DEFAULT_MAX_LAG, |bytes| bytes as u64),
        }
    }
}

/// From `NAME-config`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClusterState {
    /// Absent until the first member has finished bootstrapping.
    pub system_identifier: Option<String>,
    pub timeline: Option<i64>,
    /// The member that began that timeline.
    pub promoted: Option<String>,
    pub settings: Option<FailoverSettings>,
    /// Changes with the dynamic configuration.
    pub config_hash: u64,
    /// The names of the parameters in it, except for those that Spilo has put there.
    pub parameters: Vec<String>,
}

impl ClusterState {
    pub fn read(annotations: &Annotations) -> Self {
        let json = |key: &str| serde_json::from_str::<Value>(annotations.get(key)?).ok();
        // Each row of the history is a timeline that has ended.
        let last = json("history")
            .and_then(|mut rows| rows.as_array_mut()?.pop())
            .unwrap_or_default();
        let config = json(DYNAMIC_CONFIG);
        let parameters = config
            .iter()
            .filter_map(|it| it["postgresql"]["parameters"].as_object());
        let names = parameters
            .flatten()
            .map(|(name, _)| name.to_ascii_lowercase());
        Self {
            config_hash: hash_of(annotations.get(DYNAMIC_CONFIG)),
            parameters: names
                .filter(|name| name.len() < 64 && !seeds_parameter(name))
                .take(MAX_PARAMETERS)
                .collect(),
            system_identifier: annotations
                .get(SYSTEM_IDENTIFIER)
                .filter(|identifier| !identifier.is_empty())
                .cloned(),
            timeline: last[0].as_i64().and_then(|ended| ended.checked_add(1)),
            promoted: last[4].as_str().map(str::to_owned),
            settings: config.as_ref().map(FailoverSettings::read),
        }
    }
}
