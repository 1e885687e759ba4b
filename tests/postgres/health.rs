//! Ready, Available and Paused, on real Patroni and PostgreSQL. The tests play the operator's part
//! as the real one was seen to play it.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::lab::*;
use crate::support::operator::*;
use crate::support::*;
use crate::switchover::timeline;

const ROLL: &str = "zalando-postgres-operator-rolling-update-required";

fn start(spec_change: &str, environment: &str) -> (Lab, String, String) {
    let lab = Lab::with_pods(Some(Release::Two), "");
    let spec = format!("postgresql: {{version: '18'}}, {spec_change}");
    let (primary, replica) = lab.real_cluster("db", &spec, environment);
    (lab, primary, replica)
}

/// The user changes the spec, and the operator does `work` and reports success.
fn update(lab: &Lab, spec: &str, work: impl FnOnce()) {
    lab.api.patch(&v1("db"), &format!("spec: {{{spec}}}"));
    let mut operator = Operator::new(&lab.api, Release::Two, "db");
    operator.write("Updating");
    work();
    operator.write("Running");
}

/// Ready goes from the operator's word to `expected`, and is never True on the way.
#[track_caller]
fn await_unready(lab: &Lab, expected: &str) -> Value {
    let look = || {
        let object = lab.stored("db");
        assert_ne!(condition(&object, "Ready")["status"], "True");
        object
    };
    eventually(look, |object| state(object, "Ready") == expected)
}

/// Ends replication, and keeps it from starting again.
pub fn cut_off_replicas(lab: &Lab, primary: &str) {
    // In one transaction, a replica could log in again before the role has changed.
    for query in [
        "set synchronous_commit = local; alter role standby nologin",
        "select pg_terminate_backend(pid) from pg_stat_replication",
    ] {
        lab.sql(primary, query).unwrap();
    }
}

pub fn reconnect_replicas(lab: &Lab, primary: &str) {
    lab.sql(
        primary,
        "set synchronous_commit = local; alter role standby login",
    )
    .unwrap();
}

fn write_megabytes(lab: &Lab, primary: &str, count: u32) {
    let query = format!("select pg_logical_emit_message(true, '', repeat('x', {count} << 20))");
    lab.sql(primary, &query).unwrap();
}

#[test]
fn a_change_that_waits_for_a_roll_or_a_restart_has_not_taken_effect() {
    let (lab, primary, replica) = start("", CONFIG_MAPS);
    let pod = |name: &str| format!("{CORE}/pods/{name}");
    update(&lab, "resources: {limits: {memory: 600Mi}}", || {
        lab.api.patch(
            &pod(&replica),
            &format!("metadata: {{annotations: {{{ROLL}: 'true'}}}}"),
        );
    });
    let put_off = await_unready(&lab, "False RollPending");
    assert_contains(&message(&put_off, "Ready"), &replica);
    assert_eq!(state(&put_off, "Available"), "True Running");
    lab.api.delete(&pod(&replica));
    lab.await_streaming("db");

    update(
        &lab,
        "postgresql: {parameters: {max_connections: '120'}}",
        || {
            lab.configure_patroni(&primary, "postgresql: {parameters: {max_connections: 120}}");
            for name in [&primary, &replica] {
                let status = || text(&lab.annotation(&format!("pods/{name}"), "status"));
                eventually(status, |status| status.contains("pending_restart"));
            }
        },
    );
    let waiting = await_unready(&lab, "False RestartPending");
    assert_contains(&message(&waiting, "Ready"), "to apply max_connections");
    for name in [&replica, &primary] {
        let patroni = (lab.pod_address(name), 8008);
        assert_eq!(server::plain_http(patroni, "POST /restart", "{}").0, 200);
    }
    lab.await_ready("db");
    assert_eq!(lab.sql(&primary, "show max_connections").unwrap(), "120");
}

#[test]
fn a_version_that_a_maintenance_window_holds_back_has_not_taken_effect() {
    let mut lab = Lab::with_pods(Some(Release::Two), "");
    let environment = format!("{CONFIG_MAPS}, {{name: PGVERSION, value: '14'}}");
    lab.real_cluster("db", "postgresql: {version: '14'}", &environment);
    assert_eq!(lab.stored("db")["status"]["postgresVersion"], 14);

    let day = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(72);
    let window = day.strftime("%a:01:00-02:00");
    update(
        &lab,
        &format!("postgresql: {{version: '18'}}, maintenanceWindows: ['{window}']"),
        || {},
    );
    let held_back = await_unready(&lab, "False VersionMismatch");
    let opening = format!(
        "{window}, which next opens at {}",
        day.strftime("%FT01:00:00Z")
    );
    assert_contains(&message(&held_back, "Ready"), &opening);
    assert_eq!(state(&held_back, "Available"), "True Running");
    lab.assert_settles();

    // With nothing on record, the command asks Patroni itself.
    lab.pgwarden("uninstall").ok();
    let summary = lab.summary("db");
    assert_eq!(summary["reason"], "VersionMismatch");
    assert_eq!(summary["version"], json!({"wanted": 18, "running": 14}));
}

#[test]
fn load_and_a_short_break_cause_no_write_but_a_replica_that_stays_cut_off_ends_ready() {
    let (mut lab, primary, replica) = start("", CONFIG_MAPS);
    lab.assert_settles();
    let (writes, lag) = (lab.server_writes(), || {
        lab.server.gauge("replication_lag_bytes", "db")
    });
    cut_off_replicas(&lab, &primary);
    write_megabytes(&lab, &primary, 5);
    eventually(lag, |lag| *lag > Some(4 << 20));
    reconnect_replicas(&lab, &primary);
    let under_load = || {
        write_megabytes(&lab, &primary, 1);
        text(&lab.annotation(&format!("pods/{replica}"), "status"))
    };
    eventually(under_load, |status| status.contains("streaming"));
    stays(3, || (under_load(), lab.server_writes()).1, writes);

    cut_off_replicas(&lab, &primary);
    write_megabytes(&lab, &primary, 86);
    eventually(lag, |lag| *lag > Some(85 << 20));
    let refused = lab.pgwarden("switchover db");
    assert_contains(
        &refused.stdout,
        &format!("the likely cause: {replica} lags by 8"),
    );
    let object = lab.await_state("db", "Ready", "False ReplicaNotStreaming");
    assert_eq!(state(&object, "Available"), "True Running");
    lab.assert_settles();
    reconnect_replicas(&lab, &primary);
    lab.await_ready("db");
}

#[test]
fn a_pause_is_told_and_leaves_ready_alone() {
    let (lab, primary, _) = start("", CONFIG_MAPS);
    lab.configure_patroni(&primary, "pause: true");
    let paused = lab.await_state("db", "Paused", "True Paused");
    assert_eq!(state(&paused, "Ready"), "True Running");
    becomes(|| lab.count_events("db", "Warning Paused"), 1);
    assert_eq!(lab.summary("db")["paused"], true);
    assert_contains(
        &lab.pgwarden("switchover db").stdout,
        "the likely cause: Patroni is paused",
    );
    lab.configure_patroni(&primary, "pause: null");
    lab.await_state("db", "Paused", "False NotPaused");
}

#[test]
fn a_planned_handover_leaves_available_alone_and_only_a_failover_is_a_warning() {
    let (lab, first, second) = start("", CONFIG_MAPS);
    let since = |lab: &Lab| condition(&lab.stored("db"), "Available")["lastTransitionTime"].clone();
    let available_since = since(&lab);
    let earlier = lab.events("db").len();
    let dormant = json!({"pgwarden.dev/trigger-switchover": "dormant"});
    lab.api
        .patch(&v1("db"), &format!("metadata: {{annotations: {dormant}}}"));
    lab.pgwarden("switchover db").ok();
    assert_eq!(lab.await_streaming("db").0, second);
    assert_eq!(lab.stored("db")["metadata"]["annotations"], dormant);

    // As the operator and patronictl ask for one.
    let ask = || {
        let request = json!({"leader": second, "member": first}).to_string();
        server::plain_http(
            (lab.pod_address(&second), 8008),
            "POST /switchover",
            &request,
        )
        .0
    };
    becomes(ask, 200);
    becomes(|| lab.await_streaming("db").0, first.clone());
    assert_eq!((timeline(&lab, &first), since(&lab)), (3, available_since));
    let events = lab.events("db");
    assert!(
        !events[earlier..].iter().any(|it| it.starts_with("Warning")),
        "{events:?}"
    );

    let status = || text(&lab.annotation(&format!("pods/{second}"), "status"));
    eventually(status, |status| status.contains("streaming"));
    lab.node().kill(&first);
    becomes(|| lab.count_events("db", "Warning PrimaryChanged"), 1);
}

#[test]
fn in_strict_synchronous_mode_the_loss_of_the_standby_is_an_outage() {
    let (lab, primary, replica) = start("", CONFIG_MAPS);
    lab.configure_patroni(
        &primary,
        "synchronous_mode: true, synchronous_mode_strict: true",
    );
    becomes(
        || lab.annotation("configmaps/db-sync", "sync_standby"),
        replica,
    );
    cut_off_replicas(&lab, &primary);
    lab.await_state("db", "Available", "False NoSynchronousStandby");
    reconnect_replicas(&lab, &primary);
    lab.await_state("db", "Available", "True Running");
    lab.sql(&primary, "create table orders ()").unwrap();
    assert_eq!(lab.count_events("db", "Warning Unavailable"), 1);
}

#[test]
fn a_switchover_waits_for_a_replica_that_is_far_behind_in_replay() {
    let (lab, primary, replica) = start("patroni: {switchover: {enabled: true}}", CONFIG_MAPS);
    let replaying = "select pid from pg_stat_activity where backend_type = 'startup'";
    let pid = lab.sql(&replica, replaying).unwrap().parse().unwrap();
    process::signal(pid, Signal::STOP);
    write_megabytes(&lab, &primary, 40);
    eventually(
        || lab.summary("db")["members"].to_string(),
        |it| it.contains("\"lagBytes\":4"),
    );
    let received = "select pg_last_wal_receive_lsn() - pg_last_wal_replay_lsn() > 40e6";
    becomes(|| lab.sql(&replica, received).unwrap(), "t");

    lab.api
        .patch(&v1("db"), "spec: {patroni: {switchover: {trigger: now}}}");
    let waiting = lab.await_state("db", "SwitchoverSuccessful", "Unknown WaitingForReplay");
    assert_contains(&message(&waiting, "SwitchoverSuccessful"), &replica);
    stays(3, || timeline(&lab, &primary), 1);
    process::signal(pid, Signal::CONT);
    lab.await_state("db", "SwitchoverSuccessful", "True SwitchoverCompleted");
    assert_eq!(timeline(&lab, &replica), 2);
}

#[test]
fn with_etcd_the_members_are_asked() {
    let mut lab = Lab::with_pods(Some(Release::Two), "");
    let environment = format!(
        "{{name: ETCD_HOST, value: '{}'}}",
        lab.api_server().etcd_host()
    );
    let (primary, replica) = lab.real_cluster("db", "postgresql: {version: '18'}", &environment);
    let object = lab.stored("db");
    assert!(lab.api.list(&format!("{CORE}/configmaps")).is_empty());
    assert_eq!(state(&object, "Available"), "True Running");
    assert_eq!(object["status"]["postgresVersion"], 18);
    assert_eq!(lab.summary("db")["primary"], primary);

    lab.pgwarden("switchover db").ok();
    assert_eq!(lab.await_streaming("db").0, replica);
    assert_eq!(timeline(&lab, &replica), 2);
    lab.assert_settles();
    assert_eq!(lab.count_events("db", "Warning PrimaryChanged"), 0);

    lab.configure_patroni(&replica, "pause: true");
    lab.await_state("db", "Paused", "True Paused");
}
