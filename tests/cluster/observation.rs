//! The conditions follow what really runs.

use serde_json::json;

use crate::support::lab::*;
use crate::support::operator::*;
use crate::support::process::Process;
use crate::support::*;

#[test]
fn ready_says_what_is_wrong_whatever_the_operator_says_and_each_change_is_one_event() {
    let mut lab = Lab::start(Some(Release::Two), "");
    lab.pretend_cluster(Release::Two, "db", "");
    let table = lab.kubectl("get pg").ok();
    let last_columns: Vec<Vec<&str>> = table
        .lines()
        .map(|line| line.split_whitespace().rev().take(2).collect())
        .collect();
    assert_eq!(last_columns, [["PRIMARY", "READY"], ["db-0", "True"]]);

    lab.api.patch(
        &format!("{CORE}/configmaps/db-leader"),
        "metadata: {annotations: {leader: null}}",
    );
    let leaderless = lab.await_state("db", "Ready", "False NoLeader");
    assert!(leaderless["status"]["primary"].is_null());
    std::thread::sleep(std::time::Duration::from_secs(1));

    let unschedulable = "status: {phase: Pending, conditions: [{type: PodScheduled, \
        status: 'False', reason: Unschedulable, message: 'Insufficient cpu'}]}";
    lab.api
        .patch(&format!("{CORE}/pods/db-1/status"), unschedulable);
    let pending = lab.await_state("db", "Ready", "False PodUnschedulable");
    assert_eq!(
        condition(&pending, "Ready")["message"],
        "the Pod db-1 cannot be scheduled: Insufficient cpu"
    );
    assert_eq!(
        condition(&pending, "Ready")["lastTransitionTime"],
        condition(&leaderless, "Ready")["lastTransitionTime"]
    );
    assert_eq!(
        (
            &pending["status"]["readyInstances"],
            &pending["status"]["PostgresClusterStatus"]
        ),
        (&json!(1), &json!("Running"))
    );

    lab.assert_settles();
    let mut events = lab.events("db");
    events.sort();
    assert_eq!(events, ["Warning NoLeader", "Warning PodUnschedulable"]);
}

#[test]
fn a_lock_that_is_no_longer_renewed_names_no_primary_even_after_a_restart() {
    let mut lab = Lab::start(Some(Release::Two), "");
    lab.pretend_cluster(Release::Two, "db", "");
    let renew = |lab: &Lab, ttl: u32| {
        lab.api.patch(
            &format!("{CORE}/configmaps/db-leader"),
            &format!(
                "metadata: {{annotations: {{ttl: '{ttl}', renewTime: '{}'}}}}",
                jiff::Timestamp::now()
            ),
        )
    };
    renew(&lab, 3600);
    stays(1, || state(&lab.stored("db"), "Ready"), "True Running");
    renew(&lab, 3);
    lab.await_state("db", "Ready", "False NoLeader");
    lab.assert_settles();
    let after_a_plain_renewal = || {
        renew(&lab, 3);
        state(&lab.stored("db"), "Ready")
    };
    becomes(after_a_plain_renewal, "True Running");
    renew(&lab, 3600);
    lab.await_ready("db");
}

#[test]
fn stalled_carries_the_text_of_the_operators_event() {
    let lab = Lab::start(Some(Release::One), "");
    let created = lab.api.create(CLUSTERS, &manifest("db", ""));
    Operator::new(&lab.api, Release::One, "db")
        .write("Creating")
        .write("CreateFailed");
    let about = json!({
        "kind": "postgresql",
        "namespace": "default",
        "name": "db",
        "uid": created["metadata"]["uid"],
    });
    let message = "could not create cluster: exceeded quota";
    lab.api.create(
        &format!("{CORE}/events"),
        &json!({
            "metadata": {"name": "a"},
            "involvedObject": about,
            "type": "Warning",
            "reason": "Create",
            "message": message,
        }),
    );
    becomes(
        || condition(&lab.stored("db"), "Stalled")["message"].clone(),
        message,
    );
    assert_eq!(state(&lab.stored("db"), "Stalled"), "True CreateFailed");
}

#[test]
fn a_finding_in_the_stored_manifest_is_reported_and_nothing_is_touched() {
    let lab = Lab::start(Some(Release::Two), "");
    lab.pretend_cluster(Release::Two, "db", "");
    let allowed = "metadata: {annotations: {pgwarden.dev/allow: failover-needs-target}}, \
        spec: {patroni: {switchover: {enabled: true, type: Failover}}}";
    lab.api.patch(&v1("db"), allowed);
    let spec = lab.api.patch(&v1("db"), "metadata: {annotations: null}")["spec"].take();
    let object = lab.await_state("db", "ManifestValid", "False WouldBeRefused");
    assert_contains(
        &text(&condition(&object, "ManifestValid")["message"]),
        "[failover-needs-target]",
    );
    assert_eq!(lab.await_ready("db")["spec"], spec);
}

#[test]
fn a_pending_restart_is_reported() {
    let lab = Lab::start(Some(Release::Two), "");
    lab.pretend_cluster(Release::Two, "db", "");
    let state = json!({
        "state": "running",
        "role": "replica",
        "pending_restart": true,
        "pending_restart_reason": {"max_connections": {}},
    });
    lab.api.patch(
        &format!("{CORE}/pods/db-1"),
        &format!("metadata: {{annotations: {{status: '{state}'}}}}"),
    );
    let object = lab.await_state("db", "RestartPending", "True SettingsChanged");
    assert_eq!(
        condition(&object, "RestartPending")["message"],
        "db-1 must restart to apply max_connections"
    );
    lab.await_ready("db");
}

#[test]
fn an_unreadable_resource_holds_up_no_other_cluster() {
    let lab = Lab::start(None, "");
    let mut odd = merged(manifest("odd", ""), "metadata: {annotations: {a: b}}");
    odd["spec"]["deep"] = (0..200).fold(json!(1), |inner, _| json!([inner]));
    lab.api.delete(VALIDATING);
    eventually(
        || lab.api.call("POST", CLUSTERS, &odd).map(drop),
        Result::is_ok,
    )
    .unwrap();
    lab.overwrite_status("odd", json!({"PostgresClusterStatus": "Running"}));

    lab.pretend_cluster(Release::One, "db", "");
    let command = "get pg odd -o jsonpath={.status.conditions[*].message}";
    eventually(
        || lab.kubectl(command).ok(),
        |messages| messages.contains("nested too deeply, so it cannot be read"),
    );
}

#[test]
fn a_hanging_patroni_holds_up_no_other_cluster() {
    let lab = Lab::start(None, "");
    // It accepts connections and never answers.
    let (address, _reservation) = pod::free_address();
    let hanging = std::net::TcpListener::bind((&*address, 8008)).unwrap();
    lab.add_pretend_workload("hanging", &[&address, &address]);
    lab.bare_cluster(
        Release::One,
        "hanging",
        "patroni: {switchover: {enabled: true}}",
    );
    lab.await_ready("hanging");
    lab.api.patch(
        &v1("hanging"),
        "metadata: {annotations: {pgwarden.dev/trigger-switchover: a}}",
    );
    let _held = hanging.accept().unwrap();

    lab.pretend_cluster(Release::One, "db", "");
    lab.await_state(
        "hanging",
        "SwitchoverSuccessful",
        "False PatroniUnreachable",
    );
    assert_eq!(
        state(&lab.stored("hanging"), "Ready"),
        "False SwitchoverPending"
    );
}

#[test]
fn helm_waits_for_ready_and_fails_early_on_create_failed() {
    assert_helm_waits(&Lab::start(Some(Release::Two), ""));
}

#[test]
fn helm_waits_without_conversion_too() {
    let lab = Lab::start(Some(Release::Two), "");
    lab.install_with("--no-conversion");
    assert_helm_waits(&lab);
}

fn assert_helm_waits(lab: &Lab) {
    let chart = lab.path().join("chart");
    std::fs::create_dir_all(chart.join("templates")).unwrap();
    std::fs::write(
        chart.join("Chart.yaml"),
        "{apiVersion: v2, name: db, version: 1.0.0}",
    )
    .unwrap();
    let template = manifest("NAME", "teamId: TEAM")
        .to_string()
        .replace("NAME", "{{ .Release.Name }}")
        .replace("TEAM", "{{ .Values.team }}");
    std::fs::write(chart.join("templates/db.yaml"), template).unwrap();
    let helm = |arguments: &str| {
        let mut command = lab.command(
            "helm",
            &format!("{arguments} {} --wait --timeout 10m", chart.display()),
        );
        Process::start(&mut command, lab.path().join("helm.log"))
    };
    let operator_of = |name: &str, generation: i64| {
        becomes(
            || lab.stored(name)["metadata"]["generation"].take(),
            generation,
        );
        Operator::new(&lab.api, Release::Two, name)
    };

    lab.add_pretend_workload("db", &["127.0.2.1", "127.0.2.2"]);
    for (command, generation, word) in [
        ("install --set team=a db", 1, "Creating"),
        ("upgrade --set team=b db", 2, "Updating"),
    ] {
        let mut waiting = helm(command);
        let mut operator = operator_of("db", generation);
        stays(2, || waiting.exit_code(), None);
        operator.write(word);
        stays(2, || waiting.exit_code(), None);
        operator.write("Running");
        becomes(|| waiting.exit_code(), Some(Some(0)));
    }
    let mut failing = helm("install --set team=a broken");
    operator_of("broken", 1)
        .write("Creating")
        .write("CreateFailed");
    becomes(|| failing.exit_code(), Some(Some(1)));
    assert_contains(&failing.log(), "Failed");
}
