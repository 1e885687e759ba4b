//! A member's own account of itself, from its Pod's `status` annotation or from `GET /patroni`. The
//! annotation does not expire, so a dead member still looks well in it.

use std::collections::BTreeMap;

use serde_json::Value;

/// The first release of Patroni that reports `replication_state`.
const REPORTS_STREAMING: [u32; 3] = [3, 0, 4];

/// Before this release, a replica's annotation gives what it has received, replayed or not.
const PUBLISHES_REPLAY: [u32; 2] = [4, 1];

/// What each member has just said of itself, by its Pod's name. One that did not answer is left
/// out.
pub type Members = BTreeMap<String, MemberState>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct MemberState {
    pub state: String,
    pub role: String,
    pub timeline: Option<i64>,
    /// How far the member has written or replayed the WAL, in bytes.
    pub position: Option<u64>,
    /// The `position` of a replica is only how far it has received the WAL.
    pub hides_replay: bool,
    /// The port on which PostgreSQL listens.
    pub port: Option<u16>,
    pub is_streaming: bool,
    /// False where Patroni is too old to report streaming, or the tag `nostream` forbids it.
    pub should_report_streaming: bool,
    /// Its tags forbid its promotion.
    pub is_barred: bool,
    pub is_paused: bool,
    pub pending_restart: bool,
    /// Parameters that wait for the restart, with their old and new values.
    pub pending_parameters: BTreeMap<String, (String, String)>,

    // Only `GET /patroni` has these.
    pub name: Option<String>,
    pub major_version: Option<u32>,
    pub system_identifier: Option<String>,
    /// How many bytes of WAL a replica has received, and not replayed.
    pub backlog: Option<u64>,
    pub is_synchronous: bool,
    /// As far as this member knows, no one holds the leader lock.
    pub sees_no_leader: bool,
}

impl MemberState {
    pub fn read(json: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let reasons = json["pending_restart_reason"]
            .as_object()
            .into_iter()
            .flatten();
        let positions = [
            &json["replay_lsn"],
            &json["xlog_location"],
            &json["xlog"]["replayed_location"],
            &json["xlog"]["location"],
        ];
        let release = json["version"]
            .as_str()
            .or(json["patroni"]["version"].as_str());
        let numbers = release.iter().flat_map(|release| release.split('.'));
        let numbers: Vec<u32> = numbers.map_while(|number| number.parse().ok()).collect();
        let is_recent = numbers[..] >= REPORTS_STREAMING[..];
        let [received, replayed] =
            ["received_location", "replayed_location"].map(|key| json["xlog"][key].as_u64());
        let address = json["conn_url"]
            .as_str()
            .and_then(|url| url.split('/').nth(2));
        let tags = &json["tags"];
        Self {
            state: text(&json["state"]),
            role: text(&json["role"]),
            timeline: json["timeline"].as_i64(),
            position: positions.into_iter().find_map(Value::as_u64),
            hides_replay: json["xlog_location"].is_u64()
                && json["replay_lsn"].is_null()
                && !numbers.is_empty()
                && numbers[..] < PUBLISHES_REPLAY[..],
            port: address.and_then(|address| address.rsplit_once(':')?.1.parse().ok()),
            backlog: replayed.map(|replayed| received.unwrap_or(0).saturating_sub(replayed)),
            is_streaming: json["replication_state"] == "streaming",
            should_report_streaming: (is_recent || json["replication_state"].is_string())
                && tags["nostream"] != true,
            is_barred: tags["nofailover"].as_bool().unwrap_or_else(|| {
                tags["failover_priority"]
                    .as_i64()
                    .is_some_and(|priority| priority <= 0)
            }),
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
            name: json["patroni"]["name"].as_str().map(str::to_owned),
            major_version: json["server_version"]
                .as_u64()
                .and_then(|version| u32::try_from(version / 10_000).ok())
                .filter(|major| *major > 0),
            system_identifier: json["database_system_identifier"]
                .as_str()
                .filter(|identifier| identifier.parse::<u64>().is_ok())
                .map(str::to_owned),
            is_synchronous: json["sync_standby"] == true || json["quorum_standby"] == true,
            sees_no_leader: json["cluster_unlocked"] == true,
        }
    }

    pub fn is_running(&self) -> bool {
        self.state == "running"
    }

    /// Patroni 3 says `master`.
    pub fn has_leading_role(&self) -> bool {
        matches!(&*self.role, "primary" | "master" | "standby_leader")
    }

    pub fn leads(&self) -> bool {
        self.is_running() && self.has_leading_role()
    }

    pub fn leads_a_standby(&self) -> bool {
        self.is_running() && self.role == "standby_leader"
    }

    /// Whether Patroni has told PostgreSQL to promote, which first replays all that it has.
    pub fn is_being_promoted(&self) -> bool {
        self.role == "promoted"
    }

    /// Whether this replica runs, and is known not to stream.
    pub fn is_cut_off(&self) -> bool {
        self.is_running() && self.should_report_streaming && !self.is_streaming
    }

    /// How many bytes of WAL this replica has yet to replay. The two accounts can be a loop of
    /// Patroni's apart, so a replica can seem to be ahead.
    pub fn lag_behind(&self, leader: &Self) -> Option<u64> {
        let behind = leader.position?.saturating_sub(self.position?);
        match self.backlog {
            _ if !self.hides_replay => Some(behind),
            Some(backlog) => Some(behind.saturating_add(backlog)),
            // That it has received everything says nothing of its replay.
            None => Some(behind).filter(|bytes| *bytes > 0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::yaml;

    #[test]
    fn lag_is_what_is_left_to_replay_in_every_release() {
        let leader = MemberState::read(&yaml("{xlog_location: 900}"));
        for (account, backlog, expected) in [
            (
                "version: 4.1.0, xlog_location: 900, replay_lsn: 100",
                None,
                Some(800),
            ),
            (
                "xlog: {received_location: 900, replayed_location: 100}",
                Some(800),
                Some(800),
            ),
            ("version: 4.0.4, xlog_location: 850", Some(750), Some(800)),
            ("version: 4.0.4, xlog_location: 900", Some(0), Some(0)),
            ("version: 4.0.4, xlog_location: 900", None, None),
        ] {
            let member = MemberState {
                backlog,
                ..MemberState::read(&yaml(&format!("{{{account}}}")))
            };
            assert_eq!(member.lag_behind(&leader), expected, "{account}");
        }
    }

    #[test]
    fn a_replica_is_cut_off_only_where_its_patroni_would_report_streaming() {
        for (account, expected) in [
            ("version: 4.1.5", true),
            ("patroni: {version: 3.0.4}", true),
            ("version: 3.10.0", true),
            ("replication_state: in archive recovery", true),
            ("version: 4.1.5, replication_state: streaming", false),
            ("version: 4.1.5, tags: {nostream: true}", false),
            ("version: 3.0.3", false),
            ("version: next", false),
            ("", false),
        ] {
            let member = MemberState::read(&yaml(&format!("{{state: running, {account}}}")));
            assert_eq!(member.is_cut_off(), expected, "{account}");
        }
    }
}
