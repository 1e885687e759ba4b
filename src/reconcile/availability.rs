//! Decides the condition Available: whether a client can connect and write, or read from a standby
//! cluster. The operator's word has no part in it.

use super::facts::Facts;
use crate::model::condition::{Condition, ConditionType};
use crate::model::managed::POSTGRES_PORT;
use crate::model::reason::{Reason, Statement};
use crate::model::spec::Spec;
use crate::model::status_fields::StatusFields;
use crate::observe::Workload;
use crate::patroni::member::MemberState;
use crate::postgres::value::patroni_boolean;
use crate::render::zalando::instances::Standby;

fn is_read_only(workload: &Workload) -> bool {
    workload
        .leading_member()
        .is_some_and(MemberState::leads_a_standby)
}

/// By the leader's own word, or else by the manifest. A standby can be promoted by hand.
pub fn runs_as_standby(spec: &Spec, workload: &Workload) -> bool {
    let is_asked_for = || Standby::has_source(spec);
    workload
        .leading_member()
        .map_or_else(is_asked_for, MemberState::leads_a_standby)
}

/// Says so if the manifest no longer asks for a standby cluster, and this still is one.
fn not_promoted(spec: &Spec, workload: &Workload) -> Option<Statement> {
    (is_read_only(workload) && !Standby::has_source(spec)).then(|| {
        Reason::NotPromoted.with(
            "the manifest has no spec.standby with a source, but the leader is still a read-only \
             standby; patronictl edit-config --set standby_cluster=null promotes it",
        )
    })
}

/// Says so if the leader runs, and still no client can write through its Service.
pub fn unusable_leader(spec: &Spec, workload: &Workload) -> Option<Statement> {
    let (pod, leader) = workload.leader.as_ref().zip(workload.leading_instance())?;
    if let Some(port) = leader.stray_port {
        return Some(Reason::WrongPort.with(format!(
            "PostgreSQL listens on port {port}, and the Services lead to {POSTGRES_PORT}; remove \
             the variable PGPORT"
        )));
    }
    let is_in_recovery = workload.database.in_recovery
        || leader
            .live_member()
            .is_some_and(MemberState::is_being_promoted);
    not_promoted(spec, workload).or_else(|| {
        (is_in_recovery && !Standby::has_source(spec)).then(|| {
            Reason::InRecovery.with(format!(
                "the leader {pod} is still in recovery, and takes no write until it has replayed \
                 its WAL"
            ))
        })
    })
}

/// By the server's own setting, or else by the manifest's.
fn commits_alone(spec: &Spec, workload: &Workload) -> bool {
    if workload.database.is_checked() {
        return workload.database.commits_alone;
    }
    spec.postgresql.parameters.iter().any(|(name, value)| {
        let value = value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_lowercase);
        name.eq_ignore_ascii_case("synchronous_commit")
            && (value == "local" || patroni_boolean(&value) == Some(false))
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
    if let Some(statement) = unusable_leader(spec, workload) {
        return Some(statement);
    }
    let is_awaited = workload.failover_settings(&spec.patroni).is_strict
        && !runs_as_standby(spec, workload)
        && !commits_alone(spec, workload)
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

#[cfg(test)]
#[test]
fn a_standby_section_without_a_source_asks_for_no_standby() {
    use crate::testing::{example_cluster, healthy_workload};

    let spec = example_cluster("standby: {standby_host: ''}").spec;
    let mut workload = healthy_workload();
    let mut lead_as = |role: Option<&str>| {
        let member = &mut workload.instances.get_mut("shop-db-0").unwrap().member;
        *member = role.map(|role| MemberState {
            role: role.into(),
            ..member.clone().unwrap()
        });
        (
            runs_as_standby(&spec, &workload),
            unusable_leader(&spec, &workload).map(|it| it.reason),
        )
    };
    assert_eq!(lead_as(Some("primary")), (false, None));
    assert_eq!(
        lead_as(Some("standby_leader")),
        (true, Some(Reason::NotPromoted))
    );
    assert_eq!(lead_as(Some("promoted")), (false, Some(Reason::InRecovery)));
    assert_eq!(lead_as(None), (false, None));
}
