//! The status of a cluster that the operator runs, through a series of passes.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::*;
use crate::model::cluster::Cluster;
use crate::model::condition::ConditionType;
use crate::model::phase::Phase;
use crate::model::record::Record;
use crate::observe::{Failure, Instance, Workload};
use crate::reconcile::record::{Facts, recovered};
use crate::reconcile::settings::Patience;
use crate::rules::Policy;
use crate::status::spec_hash::spec_hash;
use crate::testing::{change_spec, example_cluster, healthy_workload};

struct Case {
    cluster: Cluster,
    workload: Workload,
    failures: Vec<Failure>,
    record: Record,
    wait: Option<Wait>,
    now: Timestamp,
}

fn running(change: &str) -> Case {
    let mut cluster = example_cluster(change);
    cluster.phase = Phase::Running;
    let now = "2026-06-01T00:00:00Z".parse().unwrap();
    Case {
        record: recovered(&cluster, None, now),
        cluster,
        workload: healthy_workload(),
        failures: Vec::new(),
        wait: None,
        now,
    }
}

impl Case {
    fn change(mut self, spec: serde_json::Value) -> Self {
        change_spec(&mut self.cluster, &spec);
        self
    }

    /// Whether the operator is at rest, then observedGeneration, and Ready's status and reason.
    fn after(&mut self, seconds: i64) -> String {
        self.now += SignedDuration::from_secs(seconds);
        let operator = OperatorFacts {
            failures: &self.failures,
            service: None,
            wait: self.wait,
            patience: Patience {
                answer_time: Duration::from_secs(60),
                resync_period: Duration::from_secs(1800),
            },
        };
        let facts = Facts {
            cluster: &self.cluster,
            workload: &self.workload,
            policy: &Policy::default(),
            now: self.now,
        };
        let assessment = assess(self.record.clone(), &operator, facts);
        (self.record, self.wait) = (assessment.record, assessment.wait);
        let ready = self.record.conditions.get(ConditionType::Ready).unwrap();
        format!(
            "{} {} {:?} {}",
            assessment.is_operator_at_rest,
            self.record.observed_generation.unwrap(),
            ready.status,
            ready.reason.as_ref()
        )
    }

    fn replica(&mut self) -> &mut Instance {
        self.workload.instances.get_mut("shop-db-1").unwrap()
    }
}

#[test]
fn ready_follows_the_workload_whatever_the_operator_says() {
    type Damage = fn(&mut Case);
    let table: [(&str, Damage, &str); 10] = [
        ("", |_| {}, "True Running"),
        ("standby: {standby_host: a}", |_| {}, "True Standby"),
        ("", |case| case.workload.leader = None, "False NoLeader"),
        (
            "",
            |case| case.workload = Workload::default(),
            "False InstancesMissing",
        ),
        ("numberOfInstances: 3", |_| {}, "False InstancesMissing"),
        (
            "",
            |case| case.replica().member = None,
            "False InstancesNotReady",
        ),
        (
            "",
            |case| case.replica().is_pod_ready = false,
            "False InstancesNotReady",
        ),
        (
            "",
            |case| case.replica().unschedulable = Some("full".into()),
            "False PodUnschedulable",
        ),
        ("numberOfInstances: 0", |_| {}, "False ScalingDown"),
        (
            "numberOfInstances: 0",
            |case| case.workload = Workload::default(),
            "True ScaledToZero",
        ),
    ];
    for (change, damage, expected) in table {
        let mut case = running(change);
        damage(&mut case);
        assert_eq!(case.after(0), format!("true 2 {expected}"));
    }
}

#[test]
fn a_settled_record_does_not_change_with_time() {
    let mut case = running("");
    case.after(0);
    let settled = case.record.clone();
    case.after(9999);
    assert_eq!(case.record, settled);
}

#[test]
fn a_change_that_the_operator_cannot_see_is_observed_at_once() {
    assert_eq!(
        running("")
            .change(json!({"patroni": {"switchover": {"enabled": true}}}))
            .after(0),
        "true 3 True Running"
    );
}

#[test]
fn an_unanswered_generation_waits_and_is_inferred_only_when_the_workload_bears_it_out() {
    let mut case = running("").change(json!({"dockerImage": "spilo:new"}));
    assert_eq!(case.after(0), "false 2 True Running");
    assert_eq!(case.after(59), "false 2 True Running");
    assert_eq!(case.after(1), "true 2 False WaitingForOperator");
    case.wait = None;
    assert_eq!(case.after(1740), "true 2 False WaitingForOperator");
    case.workload.stateful_set.as_mut().unwrap().image = Some("spilo:new".into());
    assert_eq!(case.after(0), "true 3 True InferredFromWorkload");
}

#[test]
fn an_erased_record_comes_back_with_its_own_generation() {
    let case = running("").change(json!({"numberOfInstances": 3}));
    assert_eq!(
        recovered(&case.cluster, Some(&case.record), case.now).observed_generation,
        Some(2)
    );
    assert_eq!(
        recovered(&case.cluster, None, case.now).observed_generation,
        Some(3)
    );
}

#[test]
fn stalled_quotes_the_operators_event_of_this_attempt_and_keeps_it_after_the_event_expires() {
    let mut case = running("");
    case.cluster.phase = Phase::SyncFailed;
    case.record.progress.started_at = Some(case.now);
    let failure = |uid: &str, age: i64, text: &str| Failure {
        cluster_uid: Some(uid.into()),
        time: case.now - SignedDuration::from_secs(age),
        text: text.into(),
    };
    let (stale, current) = (
        vec![failure("u", 60, "earlier"), failure("namesake", 0, "other")],
        vec![failure("u", 0, "no disk")],
    );
    for (failures, expected) in [
        (stale, "its log has the cause"),
        (current, "no disk"),
        (Vec::new(), "no disk"),
    ] {
        case.failures = failures;
        assert_eq!(case.after(0), "true 2 False SyncFailed");
        assert!(
            case.record
                .conditions
                .get(ConditionType::Stalled)
                .unwrap()
                .message
                .ends_with(expected)
        );
    }
}

#[test]
fn going_back_from_an_unanswered_generation_waits_for_the_operator_too() {
    let mut case = running("").change(json!({"dockerImage": "spilo:new"}));
    case.after(0);
    let mut case = case.change(json!({"dockerImage": null}));
    assert_eq!(case.after(1), "false 2 True Running");
    assert_eq!(case.after(60), "true 2 False WaitingForOperator");
}

#[test]
fn a_late_answer_covers_a_later_change_that_the_operator_cannot_see() {
    let mut case = running("")
        .change(json!({"dockerImage": "spilo:new"}))
        .change(json!({"service": {}}));
    assert_eq!(case.after(0), "false 2 True Running");
    case.record.observed_generation = Some(3);
    case.record.progress.spec_hash = Some(spec_hash(&case.cluster.stored_spec));
    assert_eq!(case.after(1), "true 4 True Running");
}
