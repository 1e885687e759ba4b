use jiff::SignedDuration;

use super::*;
use crate::model::metadata::TRIGGER_ANNOTATION;

struct Case {
    cluster: Cluster,
    record: Record,
    workload: Workload,
    live: Live,
    now: Timestamp,
}

fn triggered(section: &str) -> Case {
    let workload = Workload::healthy();
    let mut case = Case {
        cluster: Cluster::example(&format!(
            "patroni: {{switchover: {{enabled: true, {section}}}}}"
        )),
        record: Record {
            patroni: Some(PatroniRecord::default()),
            ..Record::default()
        },
        live: workload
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
        decide(
            &self.cluster,
            &mut self.record,
            &self.workload,
            &self.live,
            self.now,
        )
    }

    fn calls(&mut self, seconds_later: i64) -> bool {
        matches!(self.step(seconds_later), Step::Call { .. })
    }

    /// The members know of the promotion, and the watches do not yet.
    fn promote(&mut self, role: &str, timeline: i64) -> &mut Self {
        self.live.remove("shop-db-0");
        let member = self.live.get_mut("shop-db-1").unwrap();
        (member.role, member.timeline) = (role.into(), Some(timeline));
        self
    }

    fn set_section(&mut self, section: Value) -> &mut Self {
        self.cluster.spec["patroni"]["switchover"] = section;
        self.cluster.generation += 1;
        self
    }

    fn reason(&self) -> &str {
        &self.record.conditions.get(SWITCHOVER).unwrap().reason
    }

    fn patroni(&self) -> &PatroniRecord {
        self.record.patroni.as_ref().unwrap()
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
        assert_eq!(
            case.step(0),
            Step::Call {
                address: [127, 0, 1, via].into(),
                path,
                body
            }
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
    let table: [(&str, Damage, &str); 9] = [
        ("targetInstance: other-1", |_| {}, reason::UNKNOWN_TARGET),
        ("targetInstance: shop-db-2", |_| {}, reason::UNKNOWN_TARGET),
        (
            "targetInstance: shop-db-1",
            stop_replica,
            reason::NO_RUNNING_POD,
        ),
        ("", stop_replica, reason::NO_RUNNING_POD),
        ("targetInstance: shop-db-0", |_| {}, reason::ALREADY_PRIMARY),
        ("type: Failover", |_| {}, reason::INVALID),
        ("", |case| case.workload.leader = None, reason::NO_PRIMARY),
        ("", |case| case.live.clear(), reason::UNREACHABLE),
        (
            "type: Failover, targetInstance: shop-db-1",
            |case| case.live.get_mut("shop-db-0").unwrap().role = "replica".into(),
            reason::NO_PRIMARY,
        ),
    ];
    for (section, damage, expected) in table {
        let mut case = triggered(section);
        damage(&mut case);
        assert!(!case.calls(0), "{expected}");
        assert_eq!(
            (case.reason(), case.patroni().switchover_timeline),
            (expected, None)
        );
        assert_eq!(
            is_pending(&case.cluster, &case.record),
            expected != reason::ALREADY_PRIMARY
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
        (reason::COMPLETED, Some("a"), Some(4))
    );
    assert_eq!(case.step(999), Step::Rest);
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
        note_answer(
            &case.cluster,
            &mut case.record,
            Err(CallError::Refused {
                code: 412,
                text: "no".into(),
            }),
            case.now,
        );
        assert!(!case.calls(pause - 1));
        assert!(case.calls(1));
        assert_eq!(case.reason(), reason::REFUSED);
    }
}

#[test]
fn a_call_with_no_result_is_made_again_only_if_the_timeline_has_not_moved() {
    for has_moved in [false, true] {
        let mut case = triggered("");
        assert!(case.calls(0));
        note_answer(
            &case.cluster,
            &mut case.record,
            Err(CallError::NoResult("no answer".into())),
            case.now,
        );
        let condition = case.record.conditions.get(SWITCHOVER).unwrap();
        assert_eq!(
            (condition.status, &*condition.reason),
            (Truth::Unknown, reason::OUTCOME_UNKNOWN)
        );
        if has_moved {
            case.promote("primary", 4);
        }
        assert_eq!(case.calls(999), !has_moved);
        assert_eq!(case.reason() == reason::COMPLETED, has_moved);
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
        assert_eq!(case.trigger(earlier).step(999), Step::Rest);
    }
}

#[test]
fn a_trigger_found_with_no_record_is_reported_and_not_run() {
    let mut case = triggered("");
    case.record = Record::default();
    begin_record(&case.cluster, &mut case.record, case.now);
    assert_eq!((case.step(0), case.reason()), (Step::Rest, reason::NOT_RUN));
}

#[test]
fn disabling_abandons_the_attempt_and_enabling_retries_it() {
    let mut case = triggered("");
    assert!(case.calls(0));
    case.set_section(json!({"enabled": false})).step(0);
    assert_eq!(
        (case.reason(), case.patroni()),
        (reason::ABANDONED, &PatroniRecord::default())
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
    case.cluster.spec["patroni"] = json!({});
    assert_eq!(
        (case.step(0), case.patroni().switchover_timeline),
        (Step::Rest, Some(3))
    );
}

#[test]
fn a_replica_on_a_higher_timeline_does_not_cause_a_second_move() {
    let mut case = triggered("");
    case.live.insert(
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
    case.live.get_mut("shop-db-0").unwrap().timeline = Some(4);
    assert!(!case.calls(999));
    assert_eq!(
        (case.reason(), case.patroni().switchover.as_deref()),
        (reason::OTHER_PRIMARY, Some("a"))
    );
}
