//! The order in which a rollout disturbs members, and its dealings with a user's trigger.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::order::{Members, Step, next_step};
use super::{awaited_sync_standby, handover};
use crate::model::cluster::Cluster;
use crate::model::condition::{Condition, ConditionType};
use crate::model::reason::{Reason, Statement};
use crate::model::status_fields::{Disruption, FailedHandovers, StatusFields};
use crate::observe::{Instance, Workload};
use crate::reconcile::switchover::Request;
use crate::testing::{example_cluster, healthy_workload};

type Change = fn(&mut Workload);

fn pod(workload: &mut Workload, ordinal: u8) -> &mut Instance {
    workload
        .instances
        .get_mut(&format!("shop-db-{ordinal}"))
        .unwrap()
}

fn pending(workload: &mut Workload, new_value: &str) {
    for member in workload
        .instances
        .values_mut()
        .filter_map(|instance| instance.member.as_mut())
    {
        member.pending_restart = true;
        member
            .pending_parameters
            .insert("max_connections".into(), ("100".into(), new_value.into()));
    }
}

fn new_template(workload: &mut Workload) {
    workload.stateful_set.as_mut().unwrap().revision = Some("new".into());
}

fn step(change: Change, wanted: i64, last: &mut Option<Disruption>, seconds: i64) -> Step {
    let mut workload = healthy_workload();
    change(&mut workload);
    let members = Members {
        cluster_name: "shop-db",
        wanted,
        patroni: &example_cluster("").spec.patroni,
        workload: &workload,
        timeout: Duration::from_secs(300),
        now: Timestamp::UNIX_EPOCH + SignedDuration::from_secs(seconds),
    };
    let (step, remaining) = next_step(members, last.take());
    *last = remaining;
    step
}

fn holds_trigger(
    cluster: &Cluster,
    workload: &Workload,
    status_fields: &StatusFields,
    is_changing: bool,
) -> bool {
    handover::holds_trigger(&Request::of(cluster), workload, status_fields, is_changing)
}

#[test]
fn members_are_touched_in_a_safe_order() {
    let to_replica = || Step::Switchover {
        via: "shop-db-1".into(),
        candidate: Some("shop-db-1".into()),
    };
    let table: [(Change, Step); 8] = [
        (|_| {}, Step::Nothing),
        (
            |workload| pending(workload, "200"),
            Step::Restart("shop-db-1".into()),
        ),
        (
            |workload| pending(workload, "50"),
            Step::Restart("shop-db-0".into()),
        ),
        (
            |workload| {
                pending(workload, "200");
                pod(workload, 1).address = None
            },
            Step::Restart("shop-db-0".into()),
        ),
        (new_template, Step::Replace("shop-db-1".into())),
        (
            |workload| {
                new_template(workload);
                pod(workload, 1).revision = Some("new".into())
            },
            to_replica(),
        ),
        (
            |workload| {
                new_template(workload);
                (workload.leader, pod(workload, 1).member) = (None, None)
            },
            Step::Replace("shop-db-1".into()),
        ),
        (
            |workload| {
                new_template(workload);
                (pod(workload, 1).revision, pod(workload, 1).is_pod_ready) =
                    (Some("new".into()), false)
            },
            Step::Wait(
                Reason::WaitingForMember
                    .with("waiting for shop-db-1, before another member is touched"),
            ),
        ),
    ];
    for (change, expected) in table {
        assert_eq!(step(change, 2, &mut None, 0), expected);
    }
}

#[test]
fn a_member_that_does_not_come_back_stops_the_others_being_touched() {
    let mut last = Some(Disruption {
        pod: "shop-db-1".into(),
        ..Disruption::default()
    });
    let broken: Change = |workload| {
        pending(workload, "200");
        pod(workload, 1).member = None
    };
    assert!(matches!(step(broken, 2, &mut last, 299), Step::Wait(_)));
    assert!(matches!(
        step(broken, 2, &mut last, 300),
        Step::Stalled(Statement {
            reason: Reason::MemberNotBack,
            ..
        })
    ));
    assert_eq!(
        (step(|_| {}, 2, &mut last, 301), last),
        (Step::Nothing, None)
    );
}

#[test]
fn scaling_down_moves_a_primary_whose_pod_has_to_go() {
    let led_by_the_last: Change = |workload| {
        workload.leader = Some("shop-db-1".into());
        workload.state.system_identifier = Some("7".into());
        pod(workload, 0).member.as_mut().unwrap().is_streaming = true;
    };
    assert_eq!(
        step(led_by_the_last, 1, &mut None, 0),
        Step::Switchover {
            via: "shop-db-0".into(),
            candidate: Some("shop-db-0".into())
        }
    );
}

#[test]
fn a_broken_template_goes_to_no_second_pod_and_its_victim_is_replaced_once_it_is_undone() {
    let mut last = Some(Disruption {
        pod: "shop-db-1".into(),
        ..Disruption::default()
    });
    let primary_crashes: Change = |workload| {
        new_template(workload);
        (
            pod(workload, 1).revision,
            pod(workload, 1).member,
            workload.leader,
        ) = (Some("new".into()), None, None);
        pod(workload, 0).member.as_mut().unwrap().state = "crashed".into();
    };
    assert!(matches!(
        step(primary_crashes, 2, &mut last, 300),
        Step::Stalled(_)
    ));
    let undone: Change = |workload| {
        new_template(workload);
        pod(workload, 1).member.as_mut().unwrap().is_streaming = false;
    };
    assert_eq!(
        step(undone, 2, &mut last, 300),
        Step::Replace("shop-db-1".into())
    );
}

#[test]
fn a_raise_goes_to_the_replicas_first_even_beside_a_lowering_and_a_pause_holds_everything() {
    let mixed: Change = |workload| {
        pending(workload, "50");
        pod(workload, 1)
            .member
            .as_mut()
            .unwrap()
            .pending_parameters
            .insert("max_wal_senders".into(), ("10".into(), "20".into()));
    };
    assert_eq!(
        step(mixed, 2, &mut None, 0),
        Step::Restart("shop-db-1".into())
    );
    let paused: Change = |workload| {
        new_template(workload);
        pod(workload, 0).member.as_mut().unwrap().is_paused = true;
    };
    assert!(matches!(
        step(paused, 2, &mut None, 0),
        Step::Wait(Statement {
            reason: Reason::Paused,
            ..
        })
    ));
}

#[test]
fn in_synchronous_mode_the_primary_stays_until_patroni_has_named_a_standby_that_is_up() {
    let cluster = example_cluster("patroni: {synchronous_mode: true}");
    let mut workload = healthy_workload();
    new_template(&mut workload);
    pod(&mut workload, 1).revision = Some("new".into());
    let step = |workload: &Workload| {
        let members = Members {
            cluster_name: "shop-db",
            wanted: 2,
            patroni: &cluster.spec.patroni,
            workload,
            timeout: Duration::MAX,
            now: Timestamp::UNIX_EPOCH,
        };
        next_step(members, None).0
    };
    for standbys in [vec![], vec!["shop-db-2".to_owned()]] {
        workload.sync_standbys = standbys;
        assert!(matches!(
            step(&workload),
            Step::Wait(Statement {
                reason: Reason::NoSynchronousStandby,
                ..
            })
        ));
    }
    let switchover = |candidate: Option<&str>| Step::Switchover {
        via: "shop-db-1".into(),
        candidate: candidate.map(str::to_owned),
    };
    // Patroni could choose the third, which is one too many.
    workload.sync_standbys.push("shop-db-1".into());
    assert_eq!(step(&workload), switchover(Some("shop-db-1")));
    workload.sync_standbys.remove(0);
    assert_eq!(step(&workload), switchover(None));
}

#[test]
fn no_synchronous_standby_is_awaited_where_there_can_be_none() {
    let cluster = example_cluster("patroni: {synchronous_mode: true, synchronous_node_count: 0}");
    let mut workload = healthy_workload();
    assert!(
        awaited_sync_standby(&cluster.spec.patroni, &workload).is_some(),
        "0 means Patroni's default of 1"
    );
    workload.instances.remove("shop-db-1");
    assert_eq!(awaited_sync_standby(&cluster.spec.patroni, &workload), None);
}

#[test]
fn a_trigger_waits_for_a_roll_unless_it_is_a_failover_or_the_roll_is_stalled() {
    let (cluster, mut workload, mut status_fields) = (
        example_cluster(""),
        healthy_workload(),
        StatusFields::default(),
    );
    assert!(!holds_trigger(&cluster, &workload, &status_fields, false));
    assert!(holds_trigger(&cluster, &workload, &status_fields, true));
    new_template(&mut workload);
    assert!(holds_trigger(&cluster, &workload, &status_fields, false));
    assert!(!holds_trigger(
        &example_cluster("patroni: {switchover: {type: Failover}}"),
        &workload,
        &status_fields,
        false
    ));
    let stalled = Condition::new(ConditionType::Stalled, true, Reason::MemberNotBack.with(""));
    status_fields.conditions.0.push(stalled);
    assert!(!holds_trigger(&cluster, &workload, &status_fields, false));
}

#[test]
fn a_trigger_does_not_wait_for_a_roll_that_waits_for_a_member_which_it_has_not_disturbed() {
    let (cluster, mut workload, mut status_fields) = (
        example_cluster(""),
        healthy_workload(),
        StatusFields::default(),
    );
    new_template(&mut workload);
    pod(&mut workload, 1).member.as_mut().unwrap().is_streaming = false;
    assert!(!holds_trigger(&cluster, &workload, &status_fields, false));
    status_fields.progress.disruption = Some(Disruption::default());
    assert!(holds_trigger(&cluster, &workload, &status_fields, false));
}

#[test]
fn the_roll_makes_its_own_handover_only_once_the_trigger_would_notice_it_or_keeps_failing() {
    for (timeline, failures, expected) in [(None, 1, true), (None, 4, false), (Some(3), 1, false)] {
        let patroni =
            json!({"switchoverTimeline": timeline, "switchoverAttempt": {"failures": failures}});
        assert_eq!(
            handover::is_left_to_trigger(&StatusFields::read(&json!({"patroni": patroni}))),
            expected
        );
    }
}

#[test]
fn the_third_failed_handover_is_the_last() {
    let after = |count| {
        handover::given_up(&FailedHandovers {
            count,
            ..Default::default()
        })
        .map(|statement| statement.reason)
    };
    assert_eq!([after(2), after(3)], [None, Some(Reason::HandoverFailed)]);
}
