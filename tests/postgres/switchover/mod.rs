//! Switchovers and failovers of a cluster that the operator runs, on real Patroni.

mod replays;

use serde_json::{Value, json};

use crate::support::lab::*;
use crate::support::operator::*;
use crate::support::*;

const ENABLED: &str = "patroni: {switchover: {enabled: true}}";

fn trigger(lab: &Lab, value: &str) {
    lab.api.patch(
        &v1("db"),
        &format!("metadata: {{annotations: {{pgwarden.dev/trigger-switchover: {value}}}}}"),
    );
}

/// From PostgreSQL itself; it fails unless `pod` is the primary.
#[track_caller]
pub fn timeline(lab: &Lab, pod: &str) -> i64 {
    i64::from_str_radix(
        &lab.sql(pod, "select pg_walfile_name(pg_current_wal_lsn())")
            .unwrap()[..8],
        16,
    )
    .unwrap()
}

#[track_caller]
fn await_handled(lab: &Lab, value: &str) -> (String, String) {
    eventually(
        || lab.stored("db")["status"].take(),
        |status| status["patroni"]["switchover"] == value,
    );
    lab.await_streaming("db")
}

/// While it stands, the API server refuses pgwarden's status writes for which `expression` is true.
/// It also refuses the administrator's dry runs, which shows when it has taken effect.
struct Barrier<'a>(&'a Lab);

impl<'a> Barrier<'a> {
    const POLICIES: &'static str =
        "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies";

    fn raise(lab: &'a Lab, expression: &str) -> Self {
        let rule = yaml(
            "{apiGroups: [acid.zalan.do], apiVersions: [v1], operations: [UPDATE], \
            resources: [postgresqls/status]}",
        );
        let expression =
            format!("request.dryRun ? request.userInfo.username != 'admin' : !({expression})");
        let validation = json!({"expression": expression, "message": "the barrier is up"});
        lab.api.create(Self::POLICIES, &json!({
            "metadata": {"name": "barrier"},
            "spec": {"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]},
        }));
        let binding = yaml(
            "{metadata: {name: barrier}, spec: {policyName: barrier, validationActions: [Deny]}}",
        );
        let _ = lab.api.call(
            "POST",
            "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings",
            &binding,
        );
        let barrier = Self(lab);
        becomes(|| barrier.is_up(), true);
        barrier
    }

    fn is_up(&self) -> bool {
        self.0
            .api
            .call(
                "PATCH",
                &format!("{}/status?dryRun=All", v1("db")),
                &json!({}),
            )
            .is_err_and(|failure| failure.message.contains("barrier"))
    }

    fn await_arrival(&self, earlier: usize) {
        eventually(
            || self.0.server.log().matches("the barrier is up").count(),
            |count| *count > earlier,
        );
    }

    fn lower(lab: &Lab) {
        lab.api.delete(&format!("{}/barrier", Self::POLICIES));
        becomes(|| Barrier(lab).is_up(), false);
    }
}

#[test]
fn the_timeline_rises_by_exactly_one_wherever_pgwarden_is_killed() {
    let mut lab = Lab::with_pods(Some(Release::Two), "");
    let (mut primary, mut replica) = lab.real_cluster("db", ENABLED, CONFIG_MAPS);
    for (step, expected) in [
        "before-the-record",
        "after-the-record",
        "during-the-call",
        "before-the-final-write",
    ]
    .into_iter()
    .zip(2..)
    {
        let arrivals = lab.server.log().matches("the barrier is up").count();
        let recorded = || lab.stored("db")["status"]["patroni"]["switchoverTimeline"].take();
        match step {
            "during-the-call" => {
                trigger(&lab, step);
                let is_asked = || lab.annotation("configmaps/db-failover", "leader");
                eventually(is_asked, Value::is_string);
                lab.server.kill();
            }
            "before-the-final-write" => {
                let barrier = Barrier::raise(
                    &lab,
                    &format!("object.status.patroni.?switchover.orValue('') == '{step}'"),
                );
                trigger(&lab, step);
                barrier.await_arrival(arrivals);
                assert_eq!(
                    (timeline(&lab, &replica), recorded()),
                    (expected, json!(expected - 1))
                );
                lab.server.kill();
                Barrier::lower(&lab);
            }
            _ => {
                let barrier = Barrier::raise(&lab, "has(object.status.patroni.switchoverTimeline)");
                trigger(&lab, step);
                barrier.await_arrival(arrivals);
                assert_eq!(
                    (timeline(&lab, &primary), recorded()),
                    (expected - 1, Value::Null)
                );
                lab.server.kill();
                Barrier::lower(&lab);
                if step == "after-the-record" {
                    // The call follows the record within a millisecond, so the refused write is
                    // made in its place.
                    let attempt = format!(
                        "switchoverTimeline: {}, switchoverAttempt: {{trigger: {step}, \
                         generation: 1, from: {primary}}}",
                        expected - 1
                    );
                    lab.overwrite_status(
                        "db",
                        merged(
                            lab.stored("db")["status"].take(),
                            &format!("patroni: {{{attempt}}}"),
                        ),
                    );
                }
            }
        }
        lab.server.start();
        assert_eq!(await_handled(&lab, step).0, replica, "{step}");
        (primary, replica) = (replica, primary);
        stays(2, || timeline(&lab, &primary), expected);
    }
}

#[test]
fn a_trigger_does_not_move_the_primary_again_after_patroni_has_replaced_a_hung_one() {
    let lab = Lab::with_pods(Some(Release::Two), "");
    let (primary, replica) = lab.real_cluster("db", ENABLED, CONFIG_MAPS);
    lab.node().signal(&primary, rustix::process::Signal::STOP);
    trigger(&lab, "a");
    lab.await_state("db", "SwitchoverSuccessful", "False PatroniUnreachable");
    lab.await_state("db", "SwitchoverSuccessful", "True SwitchoverCompleted");

    lab.node().kill(&primary);
    lab.node().revive(&primary);
    assert_eq!(await_handled(&lab, "a").0, replica);
    stays(3, || timeline(&lab, &replica), 2);
}

#[test]
fn the_command_waits_out_a_moment_in_which_no_member_can_take_over() {
    let lab = Lab::with_pods(Some(Release::Two), "");
    let (primary, replica) = lab.real_cluster("db", "", CONFIG_MAPS);
    lab.configure_patroni(
        &primary,
        "synchronous_mode: true, synchronous_node_count: 0",
    );
    let outcome = std::thread::scope(|scope| {
        let command = scope.spawn(|| lab.pgwarden("switchover db"));
        lab.await_state("db", "SwitchoverSuccessful", "False PatroniRefused");
        lab.configure_patroni(&primary, "synchronous_node_count: 1");
        command.join().unwrap()
    });
    let output = outcome.ok();
    assert_contains(&output, "can not find sync_standby");
    assert_contains(&output, "the likely cause: there is no synchronous standby");
    assert_contains(&output, &format!("{replica} is now the primary"));
    assert_eq!(timeline(&lab, &replica), 2);
}

/// A cluster whose Patroni keeps its state in Endpoints, and is paused. So it refuses to choose a
/// candidate, and promotes no one by itself. Returns the lab, the primary and the replica.
fn paused_cluster() -> (Lab, String, String) {
    let lab = Lab::with_pods(Some(Release::One), "");
    let (primary, replica) = lab.real_cluster(
        "db",
        "service: {type: ClusterIP}",
        "{name: KUBERNETES_LEADER_LABEL_VALUE, value: primary}",
    );
    lab.sql(&primary, "create table orders as select 'before' as note")
        .unwrap();

    lab.configure_patroni(&primary, "pause: true");
    eventually(
        || text(&lab.annotation(&format!("pods/{replica}"), "status")),
        |status| status.contains("pause"),
    );
    (lab, primary, replica)
}

#[test]
fn a_refusal_is_reported_and_the_request_is_withdrawn() {
    let (lab, ..) = paused_cluster();
    let refused = lab.pgwarden("switchover db");
    assert_contains(&refused.stdout, "PatroniRefused");
    assert_contains(&refused.failed(), "withdrawn");
    assert_eq!(
        lab.await_ready("db")["spec"]["patroni"]["switchover"],
        Value::Null
    );
}

#[test]
fn with_endpoints_a_failover_works_with_the_leader_dead() {
    let (lab, primary, replica) = paused_cluster();
    assert_eq!(
        lab.api.get(&format!("{CORE}/services/db-primary"))["spec"]["selector"]["spilo-role"],
        "primary"
    );
    lab.node().kill(&primary);
    assert_contains(
        &lab.pgwarden(&format!("switchover db --failover --to {replica}"))
            .ok(),
        &format!("{replica} is now the primary"),
    );
    assert_eq!(
        (
            lab.sql(&replica, "select note from orders").unwrap(),
            timeline(&lab, &replica)
        ),
        ("before".into(), 2)
    );
    // The dead Pod still carries the leader's label.
    assert_eq!(
        lab.api.get(&format!("{CORE}/pods/{primary}"))["metadata"]["labels"]["spilo-role"],
        "primary"
    );
    assert_eq!(lab.stored("db")["status"]["primary"], replica);
}
