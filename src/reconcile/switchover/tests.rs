//! A trigger's way through the status, with Patroni's answers given by hand.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::*;
use crate::model::cluster::Cluster;
use crate::model::condition::{ConditionType, Truth};
use crate::model::metadata::TRIGGER_ANNOTATION;
use crate::model::reason::Reason;
use crate::model::status_fields::{PatroniStatus, StatusFields};
use crate::observe::Workload;
use crate::patroni::client::CallError;
use crate::patroni::member::{MemberState, Members};
use crate::testing::{change_spec, example_cluster, healthy_workload};

struct Case {
    cluster: Cluster,
    status_fields: StatusFields,
    workload: Workload,
    members: Members,
    now: Timestamp,
}

fn triggered(section: &str) -> Case {
    let workload = healthy_workload();
    let mut case = Case {
        cluster: example_cluster(&format!(
            "patroni: {{switchover: {{enabled: true, {section}}}}}"
        )),
        status_fields: StatusFields {
            patroni: Some(PatroniStatus::default()),
            ..StatusFields::default()
        },
        members: workload
            .instances
            .iter()
            .map(|(pod, instance)| (pod.clone(), instance.member.clone().unwrap()))
            .collect(),
        workload,
        now: "2026-06-01T00:00:00Z".parse().unwrap(),
    };
    case.trigger("a");
    case
}

impl Case {
    fn trigger(&mut self, value: &str) -> &mut Self {
        self.cluster
            .annotations
            .insert(TRIGGER_ANNOTATION.into(), value.into());
        self
    }

    fn step(&mut self, seconds_later: i64) -> Step {
        self.now += SignedDuration::from_secs(seconds_later);
        let request = Request::of(&self.cluster);
        let decision = next_step(
            &request,
            self.status_fields.clone(),
            &self.workload,
            &self.members,
            self.now,
        );
        self.status_fields = decision.status_fields;
        decision.step
    }

    fn is_answered_with(&mut self, error: CallError) {
        let request = Request::of(&self.cluster);
        self.status_fields = with_answer(
            &request,
            self.status_fields.clone(),
            Err(error),
            None,
            self.now,
        );
    }

    fn calls(&mut self, seconds_later: i64) -> bool {
        matches!(self.step(seconds_later), Step::Call { .. })
    }

    /// The members know of the promotion, and the watches do not yet.
    fn promote(&mut self, role: &str, timeline: i64) -> &mut Self {
        self.members.remove("shop-db-0");
        let member = self.members.get_mut("shop-db-1").unwrap();
        (member.role, member.timeline) = (role.into(), Some(timeline));
        self
    }

    fn set_section(&mut self, section: Value) -> &mut Self {
        self.cluster.stored_spec["patroni"]["switchover"] = json!({});
        change_spec(
            &mut self.cluster,
            &json!({"patroni": {"switchover": section}}),
        );
        self
    }

    fn reason(&self) -> Reason {
        self.status_fields
            .conditions
            .get(ConditionType::SwitchoverSuccessful)
            .unwrap()
            .reason
            .clone()
    }

    fn patroni(&self) -> &PatroniStatus {
        self.status_fields.patroni.as_ref().unwrap()
    }
}

#[test]
fn the_timeline_is_recorded_with_the_call() {
    for (section, via, path, body) in [
        ("", 0, "/switchover", json!({"leader": "shop-db-0"})),
        (
            "targetInstance: shop-db-1",
            0,
            "/switchover",
            json!({"leader": "shop-db-0", "candidate": "shop-db-1"}),
        ),
        (
            "type: Failover, targetInstance: shop-db-1",
            1,
            "/failover",
            json!({"candidate": "shop-db-1"}),
        ),
    ] {
        let mut case = triggered(section);
        let Step::Call { address, action } = case.step(0) else {
            panic!("no call for {section}")
        };
        assert_eq!(
            (address, action.path(), json!(action)),
            (crate::testing::address(via), path, body)
        );
        assert_eq!(case.patroni().switchover_timeline, Some(3));
    }
}

#[test]
fn each_obstacle_has_its_own_reason_and_causes_no_call() {
    type Damage = fn(&mut Case);
    let stop_replica: Damage = |case| {
        case.workload
            .instances
            .get_mut("shop-db-1")
            .unwrap()
            .address = None
    };
    let table: [(&str, Damage, Reason); 9] = [
        ("targetInstance: other-1", |_| {}, Reason::UnknownTarget),
        ("targetInstance: shop-db-2", |_| {}, Reason::UnknownTarget),
        (
            "targetInstance: shop-db-1",
            stop_replica,
            Reason::NoRunningPod,
        ),
        ("", stop_replica, Reason::NoRunningPod),
        (
            "targetInstance: shop-db-0",
            |_| {},
            Reason::TargetAlreadyPrimary,
        ),
        ("type: Failover", |_| {}, Reason::InvalidRequest),
        ("", |case| case.workload.leader = None, Reason::NoPrimary),
        ("", |case| case.members.clear(), Reason::PatroniUnreachable),
        (
            "type: Failover, targetInstance: shop-db-1",
            |case| case.members.get_mut("shop-db-0").unwrap().role = "replica".into(),
            Reason::NoPrimary,
        ),
    ];
    for (section, damage, expected) in table {
        let mut case = triggered(section);
        damage(&mut case);
        assert!(!case.calls(0), "{expected:?}");
        assert_eq!(
            (case.reason(), case.patroni().switchover_timeline),
            (expected.clone(), None)
        );
        assert_eq!(
            Request::of(&case.cluster).is_pending(&case.status_fields),
            expected != Reason::TargetAlreadyPrimary
        );
    }
}

#[test]
fn a_timeline_that_has_moved_on_means_done() {
    let mut case = triggered("");
    assert!(case.calls(0));
    assert_eq!(
        case.promote("primary", 4).step(999),
        Step::Finished {
            primary: Some("shop-db-1".into())
        }
    );
    assert_eq!(
        (
            case.reason(),
            case.patroni().switchover.as_deref(),
            case.patroni().timeline
        ),
        (Reason::SwitchoverCompleted, Some("a"), Some(4))
    );
    assert_eq!(case.step(999), Step::Nothing);
}

#[test]
fn there_is_no_second_call_while_the_new_timeline_has_no_known_leader() {
    let mut case = triggered("type: Failover, targetInstance: shop-db-1");
    assert!(case.calls(0));
    case.promote("replica", 4).workload.leader = None;
    assert!(!case.calls(999));
}

#[test]
fn a_standby_cluster_is_done_when_its_leader_has_changed() {
    let mut case = triggered("");
    assert!(case.calls(0));
    assert!(matches!(
        case.promote("standby_leader", 3).step(999),
        Step::Finished { .. }
    ));
}

#[test]
fn a_refusal_is_retried_later_and_later() {
    let mut case = triggered("");
    assert!(case.calls(0));
    for pause in [2, 4, 8] {
        case.is_answered_with(CallError::Refused {
            code: 412,
            text: "no".into(),
        });
        assert!(!case.calls(pause - 1));
        assert!(case.calls(1));
        assert_eq!(case.reason(), Reason::PatroniRefused);
    }
}

#[test]
fn a_call_with_no_result_is_made_again_only_if_the_timeline_has_not_moved() {
    for has_moved in [false, true] {
        let mut case = triggered("");
        assert!(case.calls(0));
        case.is_answered_with(CallError::NoResult("no answer".into()));
        let condition = case
            .status_fields
            .conditions
            .get(ConditionType::SwitchoverSuccessful)
            .unwrap();
        assert_eq!(
            (condition.status, condition.reason.clone()),
            (Truth::Unknown, Reason::OutcomeUnknown)
        );
        if has_moved {
            case.promote("primary", 4);
        }
        assert_eq!(case.calls(999), !has_moved);
        assert_eq!(case.reason() == Reason::SwitchoverCompleted, has_moved);
    }
}

#[test]
fn a_reverted_or_superseded_trigger_is_not_run() {
    let mut case = triggered("targetInstance: shop-db-9");
    case.step(0);
    case.set_section(json!({"enabled": true, "targetInstance": "shop-db-0"}));
    case.trigger("b").step(0);
    case.trigger("c").step(0);
    case.set_section(json!({"enabled": true}));
    for earlier in ["a", "b", "c"] {
        assert_eq!(case.trigger(earlier).step(999), Step::Nothing);
    }
}

#[test]
fn a_trigger_found_with_no_record_is_reported_and_not_run() {
    let mut case = triggered("");
    case.status_fields = with_baseline(
        &Request::of(&case.cluster),
        StatusFields::default(),
        case.now,
    );
    assert_eq!(
        (case.step(0), case.reason()),
        (Step::Nothing, Reason::TriggerNotRun)
    );
}

#[test]
fn disabling_abandons_the_attempt_and_enabling_retries_it() {
    let mut case = triggered("");
    assert!(case.calls(0));
    case.set_section(json!({"enabled": false})).step(0);
    assert_eq!(
        (case.reason(), case.patroni()),
        (Reason::SwitchoverAbandoned, &PatroniStatus::default())
    );
    assert!(case.set_section(json!({"enabled": true})).calls(0));
}

#[test]
fn an_attempt_that_took_effect_is_handled_even_if_it_was_disabled_since() {
    let mut case = triggered("");
    assert!(case.calls(0));
    case.promote("primary", 4)
        .set_section(json!({"enabled": false}))
        .step(0);
    assert_eq!(case.patroni().switchover.as_deref(), Some("a"));
}

#[test]
fn a_section_that_vanishes_without_a_new_generation_abandons_nothing() {
    let mut case = triggered("");
    assert!(case.calls(0));
    case.cluster.spec.patroni.switchover = None;
    assert_eq!(
        (case.step(0), case.patroni().switchover_timeline),
        (Step::Nothing, Some(3))
    );
}

#[test]
fn a_replica_on_a_higher_timeline_does_not_cause_a_second_move() {
    let mut case = triggered("");
    case.members.insert(
        "shop-db-2".into(),
        MemberState {
            timeline: Some(4),
            ..MemberState::default()
        },
    );
    assert!(case.calls(0));
    assert!(matches!(
        case.promote("primary", 4).step(999),
        Step::Finished { .. }
    ));
}

#[test]
fn a_new_timeline_under_the_old_primary_is_no_success() {
    let mut case = triggered("");
    assert!(case.calls(0));
    case.members.get_mut("shop-db-0").unwrap().timeline = Some(4);
    assert!(!case.calls(999));
    assert_eq!(
        (case.reason(), case.patroni().switchover.as_deref()),
        (Reason::OtherInstancePromoted, Some("a"))
    );
}

#[test]
fn a_watcher_follows_its_own_trigger_and_no_earlier_one() {
    let mut case = triggered("");
    assert!(case.calls(0));
    case.promote("primary", 4).step(999);
    case.workload.leader = Some("shop-db-1".into());

    let mut watcher = Watcher::new("b", &case.status_fields, case.now);
    assert_eq!(
        watcher.look(&case.status_fields, true),
        (Progress::Unanswered, None)
    );
    case.set_section(json!({"enabled": true, "targetInstance": "shop-db-1"}));
    case.trigger("b").step(0);
    let news = "TargetAlreadyPrimary: shop-db-1 is the primary already, so nothing was moved";
    assert_eq!(
        watcher.look(&case.status_fields, true),
        (Progress::Succeeded, Some(news.into()))
    );
    assert_eq!(
        watcher.look(&case.status_fields, true),
        (Progress::Succeeded, None)
    );
}

#[test]
fn a_watcher_sits_out_only_the_lack_of_a_candidate_and_only_while_there_is_time() {
    for (code, seconds, expected) in [
        (412, 60, Progress::Underway),
        (412, 1, Progress::Failed),
        (403, 60, Progress::Failed),
    ] {
        let mut case = triggered("");
        let mut watcher = Watcher::new(
            "a",
            &case.status_fields,
            case.now + SignedDuration::from_secs(seconds),
        );
        assert!(case.calls(0));
        assert_eq!(
            watcher.look(&case.status_fields, true).0,
            Progress::Underway
        );
        case.is_answered_with(CallError::Refused {
            code,
            text: "no".into(),
        });
        assert_eq!(
            watcher.look(&case.status_fields, true).0,
            expected,
            "{code}, {seconds} s"
        );
    }
}

#[test]
fn a_watcher_sits_out_a_refusal_for_which_an_older_reconciler_has_recorded_no_code() {
    let mut case = triggered("");
    let mut watcher = Watcher::new(
        "a",
        &case.status_fields,
        case.now + SignedDuration::from_secs(60),
    );
    assert!(case.calls(0));
    case.is_answered_with(CallError::Refused {
        code: 412,
        text: "no".into(),
    });
    let patroni = case.status_fields.patroni.as_mut().unwrap();
    patroni.switchover_attempt.as_mut().unwrap().refused_with = None;
    assert_eq!(
        watcher.look(&case.status_fields, true).0,
        Progress::Underway
    );
}

#[test]
fn a_watcher_reports_that_its_trigger_was_taken_away() {
    let mut case = triggered("");
    let mut watcher = Watcher::new("a", &case.status_fields, case.now);
    assert!(case.calls(0));
    watcher.look(&case.status_fields, true);
    case.trigger("").step(0);
    assert_eq!(watcher.look(&case.status_fields, false).0, Progress::Failed);
}

#[test]
fn a_failover_from_a_hung_primary_ends_the_trigger_even_though_no_call_was_made() {
    for (section, has_lock_expired, expected) in [
        ("", false, Reason::SwitchoverCompleted),
        ("", true, Reason::SwitchoverCompleted),
        (
            "targetInstance: shop-db-1",
            false,
            Reason::SwitchoverCompleted,
        ),
        (
            "targetInstance: shop-db-0",
            false,
            Reason::OtherInstancePromoted,
        ),
    ] {
        let mut case = triggered(section);
        let hung = case.members.remove("shop-db-0").unwrap();
        case.workload.leader.take_if(|_| has_lock_expired);
        assert!(!case.calls(0));

        case.promote("primary", 4).workload.leader = Some("shop-db-1".into());
        case.members.insert(
            "shop-db-0".into(),
            MemberState {
                role: "replica".into(),
                ..hung
            },
        );
        assert!(needs_members(
            &Request::of(&case.cluster),
            &case.status_fields,
            &case.workload,
            case.now
        ));
        assert_eq!(
            case.step(0),
            Step::Finished {
                primary: Some("shop-db-1".into())
            }
        );
        assert_eq!(case.reason(), expected, "{section}");
        assert!(!case.calls(600));
    }
}

#[test]
fn a_primary_that_comes_back_from_a_hang_is_still_moved() {
    let mut case = triggered("");
    let hung = case.members.remove("shop-db-0").unwrap();
    assert!(!case.calls(0));
    case.members.insert("shop-db-0".into(), hung);
    assert!(case.calls(60));
}

/// Naming the primary as the target ends a trigger in one step.
fn with_spec_trigger(case: &mut Case, value: &str) -> Step {
    let section = json!({"enabled": true, "targetInstance": "shop-db-0", "trigger": value});
    case.set_section(section).step(0)
}

#[test]
fn two_new_values_at_once_are_one_switchover_and_a_baseline_covers_both() {
    let mut case = triggered("trigger: b");
    assert!(case.calls(0));
    case.promote("primary", 4).step(999);
    assert_eq!(case.patroni().switchover.as_deref(), Some("b"));
    assert_eq!(case.step(999), Step::Nothing);

    let mut case = triggered("trigger: b");
    case.status_fields = with_baseline(
        &Request::of(&case.cluster),
        StatusFields::default(),
        case.now,
    );
    assert_eq!(case.step(0), Step::Nothing);
}

#[test]
fn a_new_annotation_takes_the_place_of_an_attempt_for_the_specs_trigger() {
    let mut case = triggered("trigger: b, targetInstance: shop-db-9");
    case.step(0);
    for _ in 0..2 {
        case.trigger("c").step(999);
        assert_eq!(
            case.status_fields.switchover_attempt().unwrap().trigger,
            "c"
        );
    }
}

#[test]
fn a_value_that_stands_is_remembered_however_many_others_have_run() {
    let mut case = triggered("");
    with_spec_trigger(&mut case, "in-git");
    for round in 0..200 {
        // As `pgwarden switchover` does, this puts the earlier value back afterwards.
        assert_ne!(
            with_spec_trigger(&mut case, &round.to_string()),
            Step::Nothing
        );
        assert_eq!(
            with_spec_trigger(&mut case, "in-git"),
            Step::Nothing,
            "{round}"
        );
    }
}
