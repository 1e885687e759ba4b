//! Chooses the call to Patroni for a request, or says why none can be made.

use super::replay::with_replay_in_mind;
use super::request::Request;
use crate::model::managed::PATRONI_PORT;
use crate::model::reason::{Reason, Statement};
use crate::model::spec::SwitchoverType;
use crate::observe::Workload;
use crate::patroni::client::{Action, Address};
use crate::patroni::member::Members;
use crate::text::Quoted;

pub enum Plan {
    /// `timeline` is the one on which the cluster is before the call.
    Call {
        address: Address,
        action: Action,
        timeline: i64,
    },
    AlreadyPrimary(String),
    /// Nothing has failed, and the call is to be made later.
    Wait(Statement),
}

/// The highest timeline of which a member or a watch knows.
pub fn highest_timeline(workload: &Workload, members: &Members) -> Option<i64> {
    let timelines = members.values().filter_map(|member| member.timeline);
    timelines.chain(workload.timeline()).max()
}

pub fn plan(
    request: &Request<'_>,
    workload: &Workload,
    members: &Members,
) -> Result<Plan, Statement> {
    let failover_target = failover_target(request)?;
    check_candidate(request, workload)?;

    let no_primary = || {
        Reason::NoPrimary.with(
            "the cluster has no running primary to hand over; wait for one, or use type Failover",
        )
    };
    // A failover is asked of its target, since the primary may be gone.
    let asked = failover_target
        .or(workload.leader.as_deref())
        .ok_or_else(no_primary)?;
    let address = address_of(workload, asked).ok_or_else(no_primary)?;
    let Some(member) = members.get(asked) else {
        let message = format!("Patroni in the Pod {asked} does not answer on port {PATRONI_PORT}");
        return Err(Reason::PatroniUnreachable.with(message));
    };
    if is_lock_changing_hands(workload, members) {
        return Err(Reason::NoPrimary.with("the leader lock is changing hands"));
    }
    if request.target() == Some(asked) && member.leads() {
        return Ok(Plan::AlreadyPrimary(asked.to_owned()));
    }
    let action = match failover_target {
        Some(target) => Action::Failover {
            candidate: target.to_owned(),
        },
        None if member.leads() => Action::Switchover {
            leader: asked.to_owned(),
            candidate: request.target().map(str::to_owned),
        },
        None => return Err(no_primary()),
    };
    let action = match with_replay_in_mind(action, workload, members) {
        Ok(action) => action,
        Err(statement) => return Ok(Plan::Wait(statement)),
    };
    match member.timeline.and(highest_timeline(workload, members)) {
        Some(timeline) => Ok(Plan::Call {
            address,
            action,
            timeline,
        }),
        None => {
            let message = format!("PostgreSQL in the Pod {asked} is not running");
            Err(Reason::NoRunningPod.with(message))
        }
    }
}

/// The target of a failover, or `None` for a switchover.
fn failover_target<'a>(request: &Request<'a>) -> Result<Option<&'a str>, Statement> {
    let message = match (request.kind(), request.target()) {
        (SwitchoverType::Switchover, _) => return Ok(None),
        (SwitchoverType::Failover, Some(target)) => return Ok(Some(target)),
        (SwitchoverType::Failover, None) => {
            "a Failover needs spec.patroni.switchover.targetInstance".to_owned()
        }
        (SwitchoverType::Unknown(word), _) => format!(
            "{} is not a type of switchover; use Switchover or Failover",
            Quoted(word)
        ),
    };
    Err(Reason::InvalidRequest.with(message))
}

/// Fails unless the target runs or, where none is named, some replica does.
fn check_candidate(request: &Request<'_>, workload: &Workload) -> Result<(), Statement> {
    let runs = |pod: &str| address_of(workload, pod).is_some();
    let mut replicas = workload
        .instances
        .keys()
        .filter(|pod| !workload.is_leader(pod));
    match request.target() {
        Some(target) if !workload.instances.contains_key(target) && !request.expects(target) => {
            let message = format!("{} is not a Pod of this cluster", Quoted(target));
            Err(Reason::UnknownTarget.with(message))
        }
        Some(target) if !runs(target) => {
            Err(Reason::NoRunningPod.with(format!("the Pod {target} is not running")))
        }
        None if !replicas.any(|pod| runs(pod)) => {
            Err(Reason::NoRunningPod.with("no replica's Pod is running"))
        }
        _ => Ok(()),
    }
}

fn address_of(workload: &Workload, pod: &str) -> Option<Address> {
    workload.instances.get(pod)?.rest_address()
}

/// Whether the members' own word contradicts the lock, as the watch shows it.
fn is_lock_changing_hands(workload: &Workload, members: &Members) -> bool {
    let Some(holder) = &workload.leader else {
        return false;
    };
    let has_stepped_down = members
        .get(holder)
        .is_some_and(|member| member.is_running() && !member.leads());
    has_stepped_down
        || members
            .iter()
            .any(|(pod, member)| member.leads() && pod != holder)
}
