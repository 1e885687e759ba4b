//! The status of a cluster that the operator runs, through a series of passes.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::*;
use crate::crd::spec_hash::spec_hash;
use crate::model::cluster::Cluster;
use crate::model::condition::ConditionType;
use crate::model::phase::Phase;
use crate::model::status_fields::StatusFields;
use crate::observe::{Failure, Fault, Instance, Trouble, Workload};
use crate::patroni::member::MemberState;
use crate::reconcile::availability::outage;
use crate::reconcile::facts::Facts;
use crate::reconcile::grace_periods::GracePeriods;
use crate::reconcile::settings::Patience;
use crate::reconcile::status_fields::recovered;
use crate::rules::Policy;
use crate::testing::{change_spec, example_cluster, healthy_workload};

struct Case {
    cluster: Cluster,
    workload: Workload,
    failures: Vec<Failure>,
    status_fields: StatusFields,
    wait: Option<Wait>,
    grace_periods: GracePeriods,
    /// Whether the last assessment would have been written.
    has_written: bool,
    now: Timestamp,
}

fn running(change: &str) -> Case {
    let mut cluster = example_cluster(change);
    cluster.phase = Phase::Running;
    let now = "2026-06-01T00:00:00Z".parse().unwrap();
    Case {
        status_fields: recovered(&cluster, None, now),
        cluster,
        workload: healthy_workload(),
        failures: Vec::new(),
        wait: None,
        grace_periods: GracePeriods::default(),
        has_written: false,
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
            evidence: Default::default(),
            wait: self.wait,
            patience: Patience {
                answer_time: Duration::from_secs(60),
                resync_period: Duration::from_secs(1800),
            },
        };
        let is_down = outage(&self.cluster.spec, &self.workload).is_some();
        self.grace_periods
            .follow(&self.workload, is_down, &self.status_fields, self.now);
        let facts = Facts {
            grace_periods: &self.grace_periods,
            cluster: &self.cluster,
            workload: &self.workload,
            policy: &Policy::default(),
            now: self.now,
        };
        let assessment = assess(self.status_fields.clone(), &operator, facts);
        self.has_written = assessment.status_fields != self.status_fields;
        (self.status_fields, self.wait) = (assessment.status_fields, assessment.wait);
        let ready = self
            .status_fields
            .conditions
            .get(ConditionType::Ready)
            .unwrap();
        format!(
            "{} {} {:?} {}",
            assessment.is_operator_at_rest,
            self.status_fields.observed_generation.unwrap(),
            ready.status,
            ready.reason.as_ref()
        )
    }

    /// The status and reason of Available.
    fn available_after(&mut self, seconds: i64) -> String {
        self.after(seconds);
        let available = self.status_fields.conditions.get(ConditionType::Available);
        available.map_or_else(String::new, |it| {
            format!("{:?} {}", it.status, it.reason.as_ref())
        })
    }

    fn member(&mut self) -> &mut MemberState {
        self.replica().member.as_mut().unwrap()
    }

    fn lead_as_standby(&mut self) {
        let leader = self.workload.instances.get_mut("shop-db-0").unwrap();
        leader.member.as_mut().unwrap().role = "standby_leader".into();
    }

    fn cut_off(&mut self) {
        (
            self.member().is_streaming,
            self.member().should_report_streaming,
        ) = (false, true);
    }

    fn await_restart(&mut self, in_force: &str) {
        let change = (in_force.to_owned(), "300".to_owned());
        self.member().pending_parameters = [("max_connections".to_owned(), change)].into();
    }

    fn replica(&mut self) -> &mut Instance {
        self.workload.instances.get_mut("shop-db-1").unwrap()
    }
}

#[test]
fn ready_follows_the_workload_whatever_the_operator_says() {
    type Damage = fn(&mut Case);
    let parameter = "postgresql: {parameters: {Max_Connections: '200'}}";
    let table: [(&str, Damage, &str); 19] = [
        ("", Case::lead_as_standby, "False NotPromoted"),
        (
            "",
            |case| case.replica().awaits_roll = true,
            "False RollPending",
        ),
        (
            "",
            |case| case.workload.version = Some(13),
            "False VersionMismatch",
        ),
        (
            parameter,
            |case| case.await_restart("100"),
            "False RestartPending",
        ),
        (parameter, |case| case.await_restart("200"), "True Running"),
        ("", |case| case.await_restart("100"), "True Running"),
        ("", |case| case.member().is_paused = true, "True Running"),
        ("", |_| {}, "True Running"),
        (
            "standby: {standby_host: a}",
            Case::lead_as_standby,
            "True Standby",
        ),
        (
            "env: [{name: STANDBY_HOST, value: a}]",
            Case::lead_as_standby,
            "True Standby",
        ),
        // It has been promoted by hand.
        ("standby: {standby_host: a}", |_| {}, "True Running"),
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
            |case| {
                case.replica().trouble = Some(Box::new(Trouble::new(
                    Fault::Unschedulable,
                    "",
                    Some(&"full".into()),
                )))
            },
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
    let settled = case.status_fields.clone();
    case.after(9999);
    assert_eq!(case.status_fields, settled);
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
        recovered(&case.cluster, Some(&case.status_fields), case.now).observed_generation,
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
    case.status_fields.progress.started_at = Some(case.now);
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
            case.status_fields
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
    case.status_fields.observed_generation = Some(3);
    case.status_fields.progress.spec_hash = Some(spec_hash(&case.cluster.stored_spec));
    assert_eq!(case.after(1), "true 4 True Running");
}

#[test]
fn a_replica_must_not_stream_for_30_s_and_a_restart_of_pgwarden_takes_nothing_back() {
    let mut case = running("");
    for _ in 0..2 {
        case.member().is_streaming = true;
        case.after(0);
        case.cut_off();
        assert_eq!([case.after(0), case.after(29)], ["true 2 True Running"; 2]);
    }
    assert_eq!(case.after(1), "true 2 False ReplicaNotStreaming");
    case.grace_periods = GracePeriods::default();
    case.replica().is_pod_ready = false;
    assert_eq!(case.after(0), "true 2 False ReplicaNotStreaming");
}

#[test]
fn the_version_on_record_holds_while_patroni_is_silent_until_the_data_is_another() {
    let mut case = running("");
    case.workload.state.system_identifier = Some("1".into());
    case.workload.version = Some(13);
    case.after(0);
    case.workload.version = None;
    assert_eq!(case.after(0), "true 2 False VersionMismatch");
    case.workload.state.system_identifier = Some("2".into());
    assert_eq!(case.after(0), "true 2 True Running");
    let ready = case
        .status_fields
        .conditions
        .get(ConditionType::Ready)
        .unwrap();
    assert!(ready.message.ends_with("the version was not checked"));
    assert_eq!(case.status_fields.postgres_version, None);
}

#[test]
fn available_turns_false_after_15_s_whatever_the_operator_says() {
    type Damage = fn(&mut Case);
    let strict = "patroni: {synchronous_mode: true, synchronous_mode_strict: true}";
    let table: [(&str, Damage, &str); 9] = [
        ("", Case::lead_as_standby, "False NotPromoted"),
        (
            "env: [{name: STANDBY_HOST, value: a}]",
            Case::lead_as_standby,
            "True Standby",
        ),
        (
            strict,
            |case| case.replica().is_pod_ready = false,
            "False NoSynchronousStandby",
        ),
        ("", |case| case.workload.leader = None, "False NoLeader"),
        (
            "",
            |case| {
                case.workload
                    .instances
                    .get_mut("shop-db-0")
                    .unwrap()
                    .is_pod_ready = false
            },
            "False LeaderNotReady",
        ),
        (
            "",
            |case| case.replica().is_pod_ready = false,
            "True Running",
        ),
        (
            strict,
            |case| case.workload.sync_standbys.clear(),
            "False NoSynchronousStandby",
        ),
        (strict, Case::cut_off, "False NoSynchronousStandby"),
        (
            "patroni: {synchronous_mode: true}",
            Case::cut_off,
            "True Running",
        ),
    ];
    for phase in [Phase::Running, Phase::Updating, Phase::UpdateFailed] {
        for (change, damage, expected) in table {
            let mut case = running(change);
            case.workload.sync_standbys = vec!["shop-db-1".into()];
            case.after(0);
            case.cluster.phase = phase.clone();
            damage(&mut case);
            let seen = [0, 14, 1].map(|seconds| case.available_after(seconds));
            let is_true = |state: &str| state.starts_with("True");
            assert!(is_true(&seen[0]) && is_true(&seen[1]), "{seen:?} {phase:?}");
            // During an update, a new reason alone is not written.
            let is_left = phase == Phase::Updating && is_true(expected);
            assert_eq!(seen[2], if is_left { "True Running" } else { expected });
        }
    }
}

#[test]
fn during_an_update_the_record_changes_only_with_available() {
    let mut case = running("");
    case.after(0);
    let mut case = case.change(json!({"dockerImage": "spilo:new"}));
    case.cluster.phase = Phase::Updating;
    let mut writes = Vec::new();
    let (first, second) = (Some("shop-db-0"), Some("shop-db-1"));
    for (seconds, leader) in [
        (0, None),
        (9, second),
        (9, None),
        (15, None),
        (9, None),
        (9, first),
    ] {
        case.workload.leader = leader.map(Into::into);
        case.after(seconds);
        writes.push(case.has_written);
    }
    assert_eq!(writes, [false, false, false, true, false, true]);
}

#[test]
fn a_cluster_without_instances_is_unavailable_at_once_and_makes_no_warning() {
    let mut case = running("");
    case.after(0);
    let mut case = case.change(json!({"numberOfInstances": 0}));
    let before = case.status_fields.clone();
    case.workload = Workload::default();
    assert_eq!(case.available_after(0), "False ScaledToZero");
    assert_eq!(
        crate::reconcile::events::between(&before, &case.status_fields),
        []
    );
}
