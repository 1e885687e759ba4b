//! One cluster's Pods and Patroni's state at one moment.

use std::collections::BTreeMap;
use std::time::Duration;

use super::pods::Instance;
use super::stateful_sets::StatefulSetState;
use crate::model::record::Record;
use crate::patroni::published::ClusterState;

#[derive(Clone, Debug, Default)]
pub struct Workload {
    pub stateful_set: Option<StatefulSetState>,
    /// Each Pod by its name.
    pub instances: BTreeMap<String, Instance>,
    /// The holder of an unexpired leader lock, if its Pod exists. The Pods' own labels and
    /// annotations are not used, because they go stale.
    pub leader: Option<String>,
    /// No watch reports that a lock has expired, so this is when to look again.
    pub lock_expires_in: Option<Duration>,
    pub state: ClusterState,
    /// The synchronous standbys that the present leader has named.
    pub sync_standbys: Vec<String>,
}

impl Workload {
    /// How many Pods the StatefulSet asks for, or 0 if there is none.
    pub fn replicas(&self) -> i64 {
        self.stateful_set.as_ref().map_or(0, |set| set.replicas)
    }

    pub fn ready_instances(&self) -> i64 {
        self.instances
            .values()
            .filter(|instance| instance.is_ready())
            .count() as i64
    }

    pub fn is_leader(&self, pod: &str) -> bool {
        self.leader.as_deref() == Some(pod)
    }

    pub fn leading_instance(&self) -> Option<&Instance> {
        self.instances.get(self.leader.as_ref()?)
    }

    pub fn timeline(&self) -> Option<i64> {
        self.leading_instance()
            .and_then(|leader| leader.member.as_ref()?.timeline)
            .max(self.state.timeline)
    }

    /// The Pod with the latest data, even while no Pod runs. Patroni's history is preferred to the
    /// record where it shows a failover that pgwarden did not see.
    pub fn last_primary(&self, record: &Record) -> Option<String> {
        let recorded_timeline = record.patroni.as_ref().and_then(|patroni| patroni.timeline);
        let promoted = self
            .state
            .promoted
            .as_ref()
            .filter(|_| self.state.timeline > recorded_timeline);
        self.leader
            .as_ref()
            .or(promoted)
            .or(record.progress.last_primary.as_ref())
            .cloned()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn patronis_history_tells_of_a_failover_that_the_record_has_missed() {
        let record = Record::read(&json!({
            "progress": {"lastPrimary": "shop-db-0"},
            "patroni": {"timeline": 3},
        }));
        for (ended, expected) in [(2, "shop-db-0"), (3, "shop-db-1")] {
            let cause = "no recovery target specified";
            let history = json!([[ended, 1, cause, "2026-06-01T00:00:00Z", "shop-db-1"]]);
            let state = ClusterState::read(&[("history".into(), history.to_string())].into());
            let workload = Workload {
                state,
                ..Workload::default()
            };
            assert_eq!(workload.last_primary(&record).unwrap(), expected);
        }
    }
}
