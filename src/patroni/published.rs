//! What Patroni writes into annotations. Nothing here expires by itself, so a dead member still
//! looks well.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

/// A member's own account, from its Pod's `status` annotation or from `GET /patroni`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MemberState {
    pub state: String,
    pub role: String,
    pub timeline: Option<i64>,
    pub is_streaming: bool,
    pub is_paused: bool,
    pub pending_restart: bool,
    /// Parameters that wait for the restart, with their old and new values.
    pub pending_parameters: BTreeMap<String, (String, String)>,
}

impl MemberState {
    pub fn read(json: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let reasons = json["pending_restart_reason"]
            .as_object()
            .into_iter()
            .flatten();
        Self {
            state: text(&json["state"]),
            role: text(&json["role"]),
            timeline: json["timeline"].as_i64(),
            is_streaming: json["replication_state"] == "streaming",
            is_paused: json["pause"] == true,
            pending_restart: json["pending_restart"] == true,
            pending_parameters: reasons
                .map(|(name, change)| {
                    (
                        name.clone(),
                        (text(&change["old_value"]), text(&change["new_value"])),
                    )
                })
                .collect(),
        }
    }

    pub fn is_running(&self) -> bool {
        self.state == "running"
    }

    /// Patroni 3 says `master`.
    pub fn leads(&self) -> bool {
        self.is_running() && matches!(&*self.role, "primary" | "master" | "standby_leader")
    }

    pub fn leads_a_standby(&self) -> bool {
        self.is_running() && self.role == "standby_leader"
    }
}

pub type Annotations = BTreeMap<String, String>;

/// On `NAME-config`: the dynamic configuration, as JSON.
pub const DYNAMIC_CONFIG: &str = "config";
/// On `NAME-config`: PostgreSQL's identifier of the data that all members share.
pub const SYSTEM_IDENTIFIER: &str = "initialize";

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
                .collect(),
        })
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
}

impl ClusterState {
    pub fn read(annotations: &Annotations) -> Self {
        // Each row of the history is a timeline that has ended.
        let history: Option<Value> = annotations
            .get("history")
            .and_then(|json| serde_json::from_str(json).ok());
        let last = history
            .and_then(|mut rows| rows.as_array_mut()?.pop())
            .unwrap_or_default();
        Self {
            system_identifier: annotations
                .get(SYSTEM_IDENTIFIER)
                .filter(|identifier| !identifier.is_empty())
                .cloned(),
            timeline: last[0].as_i64().and_then(|ended| ended.checked_add(1)),
            promoted: last[4].as_str().map(str::to_owned),
        }
    }
}
