//! However `pgwarden switchover --failover` ends, it leaves no Failover for the next trigger.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::lab::*;
use crate::support::operator::*;
use crate::support::process::Process;
use crate::support::*;

const TRIGGER: &str = "pgwarden.dev/trigger-switchover";

/// A cluster on record, and then a server that does not answer triggers.
fn unanswering() -> Lab {
    let mut lab = Lab::start(Some(Release::Two), "");
    lab.pretend_cluster(Release::Two, "db", "patroni: {switchover: {enabled: true}}");
    lab.server.kill();
    lab.server.flags += " --no-reconciler";
    lab.server.start();
    lab
}

fn request(lab: &Lab) -> Value {
    let object = lab.stored("db");
    json!([
        object["spec"]["patroni"]["switchover"],
        object["metadata"]["annotations"][TRIGGER]
    ])
}

fn start_failover(lab: &Lab) -> Process {
    let before = request(lab);
    let mut command = lab.command("pgwarden", "switchover db --failover --to db-1");
    let process = Process::start(&mut command, lab.path().join("switchover.log"));
    eventually(
        || request(lab),
        |now| now[0]["trigger"] != before[0]["trigger"],
    );
    assert_eq!(request(lab)[0]["type"], "Failover");
    process
}

#[test]
fn a_signal_withdraws_the_request() {
    let lab = unanswering();
    let before = request(&lab);
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let mut command = start_failover(&lab);
        command.signal(signal);
        becomes(|| command.exit_code(), Some(Some(1)));
        assert_eq!(request(&lab), before);
    }
}

#[test]
fn someone_elses_trigger_stays_and_does_not_run_as_the_failover() {
    let lab = unanswering();
    let section = request(&lab)[0].take();
    let mut command = start_failover(&lab);
    lab.api.patch(
        &v1("db"),
        &format!("metadata: {{annotations: {{{TRIGGER}: theirs}}}}"),
    );
    becomes(|| command.exit_code(), Some(Some(1)));
    assert_contains(&command.log(), "someone else has set another trigger");
    assert_eq!(request(&lab), json!([section, "theirs"]));
}

#[test]
fn a_withdrawal_that_fails_is_tried_again() {
    let mut lab = unanswering();
    let before = request(&lab);
    let mut command = start_failover(&lab);
    lab.server.kill();
    command.signal(Signal::INT);
    eventually(|| command.log(), |log| log.contains("trying to withdraw"));
    lab.server.start();
    becomes(|| command.exit_code(), Some(Some(1)));
    assert_eq!(request(&lab), before);
}

#[test]
fn a_failover_that_a_killed_command_has_left_is_not_put_back_by_the_next() {
    let lab = unanswering();
    drop(start_failover(&lab));
    assert_contains(
        &lab.pgwarden("switchover db --timeout 1s").failed(),
        "withdrawn",
    );
    assert_eq!(request(&lab)[0], Value::Null);
}

#[test]
fn someone_elses_trigger_in_the_spec_stays_too() {
    let lab = unanswering();
    let mut command = start_failover(&lab);
    lab.api.patch(
        &v1("db"),
        "spec: {patroni: {switchover: {trigger: theirs}}}",
    );
    becomes(|| command.exit_code(), Some(Some(1)));
    assert_eq!(
        request(&lab),
        json!([{"enabled": true, "trigger": "theirs"}, null])
    );
}

#[test]
fn a_section_that_admission_would_not_take_back_comes_back_disabled() {
    let lab = unanswering();
    let third = "spec: {numberOfInstances: 3, patroni: {switchover: {targetInstance: db-2}}}";
    lab.api.patch(&v1("db"), third);
    lab.api.patch(&v1("db"), "spec: {numberOfInstances: 2}");
    let outcome = lab.pgwarden("switchover db --failover --to db-1 --timeout 1s");
    assert_contains(&outcome.stdout, "put back disabled");
    assert_eq!(
        request(&lab)[0],
        json!({"enabled": false, "targetInstance": "db-2"})
    );
}
