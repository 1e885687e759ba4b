//! Decides the condition Available: whether a client can connect and write, or read from a standby
//! cluster. The operator's word has no part in it.

use super::facts::Facts;
use crate::model::condition::{Condition, ConditionType};
use crate::model::reason::{Reason, Statement};
use crate::model::spec::Spec;
use crate::model::status_fields::StatusFields;
use crate::observe::Workload;
use crate::patroni::member::MemberState;
use crate::render::zalando::instances::Standby;

fn is_read_only(workload: &Workload) -> bool {
    workload
        .leading_member()
        .is_some_and(MemberState::leads_a_standby)
}

/// By the leader's own word, or else by the manifest. A standby can be promoted by hand.
pub fn runs_as_standby(spec: &Spec, workload: &Workload) -> bool {
    let is_asked_for = || Standby::in_spec(spec).is_asked_for();
    workload
        .leading_member()
        .map_or_else(is_asked_for, MemberState::leads_a_standby)
}

/// Says so if the manifest no longer asks for a standby cluster, and this still is one.
pub fn not_promoted(spec: &Spec, workload: &Workload) -> Option<Statement> {
    (is_read_only(workload) && !Standby::in_spec(spec).is_asked_for()).then(|| {
        Reason::NotPromoted.with(
            "the manifest has no spec.standby, but the leader is still a read-only standby; \
             patronictl edit-config --set standby_cluster=null promotes it",
        )
    })
}

/// Why the cluster serves no one just now, if that is so.
pub fn outage(spec: &Spec, workload: &Workload) -> Option<Statement> {
    let Some((pod, leader)) = workload.leader.as_ref().zip(workload.leading_instance()) else {
        return Some(Reason::NoLeader.with("no instance holds Patroni's leader lock"));
    };
    if !leader.is_ready() {
        let message = format!("the leader {pod} {}", leader.why_unready());
        return Some(Reason::LeaderNotReady.with(message));
    }
    if is_read_only(workload) {
        return not_promoted(spec, workload);
    }
    let is_awaited = workload.failover_settings(&spec.patroni).is_strict
        && !runs_as_standby(spec, workload)
        && workload.unheard().is_empty();
    // Patroni names the standbys anew only in its next loop, and not at all while it is paused.
    let confirms_commits = |standby: &String| {
        let ready = workload.instances.get(standby).filter(|it| it.is_pod_ready);
        let member = ready.and_then(|instance| instance.live_member());
        member.is_some_and(|member| member.is_running() && !member.is_cut_off())
    };
    (is_awaited && !workload.sync_standbys.iter().any(confirms_commits)).then(|| {
        Reason::NoSynchronousStandby
            .with("no replica is synchronous, and in strict mode every commit waits for one")
    })
}

/// The condition as it is to stand. A cluster that has never served has none while it is created,
/// so that a create raises no alarm.
pub fn condition(status_fields: &StatusFields, facts: Facts<'_>) -> Option<Condition> {
    let (cluster, old) = (
        facts.cluster,
        status_fields.conditions.get(ConditionType::Available),
    );
    let available =
        |holds: bool, statement| Condition::new(ConditionType::Available, holds, statement);
    // The message names no Pod, so that a handover leaves it alone.
    let Some(outage) = outage(&cluster.spec, facts.workload) else {
        let statement = match runs_as_standby(&cluster.spec, facts.workload) {
            true => Reason::Standby.with("the leader of this standby cluster accepts reads"),
            false => Reason::Running.with("the primary accepts connections and writes"),
        };
        return Some(available(true, statement));
    };
    if facts.instances() == 0 {
        let statement = Reason::ScaledToZero.with("numberOfInstances is 0");
        return Some(available(false, statement));
    }
    let has_lasted = facts.grace_periods.has_outage_lasted(facts.now);
    let is_told = match status_fields.conditions.holds(ConditionType::Available) {
        Some(was_available) => has_lasted || !was_available,
        None if cluster.phase.awaits_creation() => false,
        None => has_lasted || !cluster.phase.is_in_progress(),
    };
    if is_told {
        Some(available(false, outage))
    } else {
        old.cloned()
    }
}
