//! Keeps a switchover from a replica that is far behind in replay. Patroni goes by what a replica
//! has received, and the new primary takes no write until it has replayed all of that.

use crate::model::reason::{Reason, Statement};
use crate::observe::Workload;
use crate::patroni::client::Action;
use crate::patroni::member::Members;
use crate::text::listed;

/// One segment of WAL, which a replica replays in about a second.
const MAX_BACKLOG: u64 = 16 << 20;

/// The `action`, with a candidate where Patroni might choose one that is behind, or else what to
/// wait for. A failover never waits.
pub fn with_replay_in_mind(
    action: Action,
    workload: &Workload,
    members: &Members,
) -> Result<Action, Statement> {
    let Action::Switchover { leader, candidate } = &action else {
        return Ok(action);
    };
    let standbys = &workload.sync_standbys;
    let may_take_over = |pod: &String| match candidate {
        Some(candidate) => pod == candidate,
        None => pod != leader && (standbys.is_empty() || standbys.contains(pod)),
    };
    let fit = members
        .iter()
        .filter(|(pod, member)| may_take_over(pod) && member.is_running() && !member.is_barred);
    let (behind, caught_up): (Vec<_>, Vec<_>) =
        fit.partition(|(_, member)| member.backlog > Some(MAX_BACKLOG));
    let Some(pods) = listed(behind.iter().map(|(pod, _)| pod)) else {
        return Ok(action);
    };
    let streaming = caught_up
        .into_iter()
        .filter(|(_, member)| !member.is_cut_off());
    match streaming.max_by_key(|(_, member)| member.position) {
        Some((pod, _)) => Ok(Action::Switchover {
            leader: leader.clone(),
            candidate: Some(pod.clone()),
        }),
        None => Err(Reason::WaitingForReplay.with(format!(
            "{leader} stays the primary while {pods} has more than 16 MiB of WAL left to replay, \
             since every write would fail until that is done"
        ))),
    }
}

#[cfg(test)]
#[test]
fn the_replica_that_has_replayed_is_chosen_and_without_one_the_switchover_waits() {
    use crate::patroni::member::MemberState;

    for (backlogs, target, standby, expected) in [
        ([0, 0], None, None, Ok(None)),
        ([99, 0], None, None, Ok(Some("db-2"))),
        ([99, 0], Some("db-2"), None, Ok(Some("db-2"))),
        ([99, 0], Some("db-1"), None, Err(())),
        ([99, 0], None, Some("db-1"), Err(())),
        ([99, 17], None, None, Err(())),
    ] {
        let member = |megabytes: u64| MemberState {
            state: "running".into(),
            backlog: Some(megabytes << 20),
            ..MemberState::default()
        };
        let members = ["db-1", "db-2"]
            .map(String::from)
            .into_iter()
            .zip(backlogs.map(member));
        let workload = Workload {
            sync_standbys: standby.into_iter().map(String::from).collect(),
            ..Workload::default()
        };
        let to = |pod: Option<&str>| Action::Switchover {
            leader: "db-0".into(),
            candidate: pod.map(String::from),
        };
        let chosen = with_replay_in_mind(to(target), &workload, &members.collect());
        assert_eq!(
            chosen.map_err(drop),
            expected.map(to),
            "{backlogs:?} {target:?}"
        );
    }
}
