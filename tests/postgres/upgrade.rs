//! This build takes over a cluster from a released pgwarden, or from what one has stored.

use serde_json::{Value, json};

use crate::managed::synchronous::synchronous_standbys;
use crate::managed::{assert_patroni_needs_tls_and_a_password, managed_manifest};
use crate::support::formats::*;
use crate::support::lab::*;
use crate::support::process::{run, tool};
use crate::support::*;
use crate::switchover::timeline;

fn recorded_cluster(format: Format, name: &str) -> Value {
    let mut clusters = format.recorded("postgresql").into_iter();
    clusters
        .find(|cluster| cluster["metadata"]["name"] == name)
        .unwrap()
}

fn secrets(lab: &Lab) -> Vec<Value> {
    let all = lab.api.list(&format!("{CORE}/secrets"));
    all.iter().map(|secret| secret["data"].clone()).collect()
}

/// A status without what format version 1 did not have.
fn without_additions(status: Value) -> Value {
    let mut status = without_database_checks(status);
    let conditions = status["conditions"].as_array_mut().unwrap();
    conditions.retain(|it| it["type"] != "Available" && it["type"] != "Paused");
    for condition in conditions {
        let unchecked = "; Patroni has not answered on port 8008, so the version was not checked";
        condition["message"] = text(&condition["message"]).replace(unchecked, "").into();
    }
    merged(status, "progress: {users: null}")
}

/// Writes a row to `primary`, runs `upgrade`, and waits for the roll that follows. Returns the new
/// primary.
fn assert_comes_through(lab: &mut Lab, primary: &str, upgrade: impl FnOnce(&mut Lab)) -> String {
    lab.sql(primary, "create table orders as select 7 as n")
        .unwrap();
    let before = secrets(lab);
    upgrade(lab);

    let has_new_template = |pod: &Value| {
        pod["spec"]["containers"][0]["readinessProbe"]["exec"].is_object()
            && condition(pod, "Ready")["status"] == "True"
    };
    for pod in ["db-0", "db-1"] {
        eventually(
            || lab.api.get(&format!("{CORE}/pods/{pod}")),
            has_new_template,
        );
    }
    let (primary, replica) = lab.await_streaming("db");
    for pod in [&primary, &replica] {
        assert_eq!(lab.sql(pod, "select n from orders").unwrap(), "7");
        assert_patroni_needs_tls_and_a_password(lab, pod);
    }
    becomes(|| synchronous_standbys(lab, &primary), [replica]);
    assert_eq!(secrets(lab), before);
    // The roll has moved the primary once.
    assert_eq!(timeline(lab, &primary), 2);
    primary
}

#[test]
fn a_cluster_of_the_previous_release_is_rolled_and_keeps_its_data() {
    let mut lab = Lab::before_install(None, "");
    lab.server.restart_as(true);
    lab.install_previous_release();
    let mut lab = lab.running_pods();
    lab.api.create(CLUSTERS, &managed_manifest(""));
    let (primary, _) = lab.await_streaming("db");
    assert_comes_through(&mut lab, &primary, |lab| {
        lab.server.restart_as(false);
        lab.install();
    });
}

/// The data is new, and the release that would have set the superuser's password does not run.
fn set_recorded_password(lab: &Lab, pod: &str) {
    let pod = lab.api.get(&format!("{CORE}/pods/{pod}"));
    if pod["status"]["podIP"].is_string() {
        let script =
            r#""$0" -h "$PWD/run" -U postgres -c "alter role postgres password 'example'""#;
        let mut shell = lab.node().command_in(&lab.api, &pod, "/bin/sh".into());
        run(shell.args(["-c", script]).arg(tool("psql")), "");
    }
}

fn assert_keeps_data_and_statuses_and_replays_no_trigger(format: Format) {
    let lab = Lab::before_install(None, "");
    lab.restore_objects(format);
    lab.add_pretend_members("theirs", &["127.0.2.1", "127.0.2.2"]);
    let mut lab = lab.running_pods();
    let has_standby = |pod: &&str| {
        set_recorded_password(&lab, pod);
        let query = "select count(*) from pg_stat_replication where state = 'streaming'";
        lab.sql(pod, query) == Ok("1".into())
    };
    let primary = eventually(
        || ["db-0", "db-1"].into_iter().find(has_standby),
        Option::is_some,
    );

    let primary = assert_comes_through(&mut lab, primary.unwrap(), |lab| lab.install());
    let uri = lab.secret_value("shop", "uri");
    eventually(
        || lab.psql(&uri, &lab.pod_address(&primary), "select 1"),
        Result::is_ok,
    )
    .unwrap();
    // The release ran this trigger before the one that stands, and kept only its fingerprint.
    lab.api.patch(
        &v1("db"),
        "metadata: {annotations: {pgwarden.dev/trigger-switchover: first}}",
    );
    lab.assert_settles();

    assert_eq!(timeline(&lab, &primary), 2);
    assert_eq!(
        lab.stored("db")["status"]["patroni"]["switchover"],
        "second"
    );
    let times = regex::Regex::new(r#""lastTransitionTime":"[^"]*""#).unwrap();
    for name in ["theirs", "full"] {
        let statuses = [lab.stored(name), recorded_cluster(format, name)];
        let [now, then] = statuses.map(|mut it| without_additions(it["status"].take()));
        // The managed one has been Updating, for its new Pod template.
        let content = |status: &Value| times.replace_all(&status.to_string(), "").into_owned();
        assert_eq!(content(&now), content(&then));
        assert!(name == "full" || now == then);
    }
    let binding = lab.api.get(&format!("{BINDINGS}/shop"));
    assert_eq!(
        binding["status"],
        format.recorded("PostgresqlBinding")[0]["status"]
    );
}

#[test]
fn a_cluster_of_format_1_comes_through_whole() {
    assert_keeps_data_and_statuses_and_replays_no_trigger(Format(1));
}

#[test]
fn a_cluster_of_format_2_comes_through_whole() {
    assert_keeps_data_and_statuses_and_replays_no_trigger(Format(2));
}

#[test]
fn the_recorded_spec_hash_still_tells_a_change_that_the_operator_cannot_see() {
    for format in FORMATS {
        let lab = Lab::before_install(None, "");
        lab.restore_objects(format);
        lab.add_pretend_members("theirs", &["127.0.2.1", "127.0.2.2"]);
        lab.api
            .patch(&v1("theirs"), "spec: {service: {type: ClusterIP}}");
        lab.install();
        assert_eq!(lab.await_ready("theirs")["status"]["observedGeneration"], 2);
    }
}

#[test]
fn uninstall_restores_the_operators_crd_from_the_recorded_annotation() {
    for format in FORMATS {
        let lab = Lab::before_install(None, "");
        lab.restore_crds(format);
        lab.install();
        lab.pgwarden("uninstall").ok();
        let (crd, original) = (lab.api.get(CRD), format.fixture("operator-crd.json"));
        assert_eq!(
            (&crd["spec"], &crd["metadata"]["annotations"]),
            (&original["spec"], &Value::Null)
        );
    }
}

#[test]
fn a_cluster_comes_back_on_the_notes_that_its_deletion_left_on_the_claims() {
    for format in FORMATS {
        let lab = Lab::start(None, "");
        for claim in format.fixture("claims.json").as_array().unwrap() {
            lab.api.create(
                &format!("{CORE}/persistentvolumeclaims"),
                &as_new(claim.clone()),
            );
        }
        lab.api
            .create(CLUSTERS, &in_managed_mode(manifest("db", "")));
        let annotation = |name: &str, key: &str| lab.annotation(&format!("configmaps/{name}"), key);
        let status = recorded_cluster(format, "db")["status"].take();
        becomes(
            || {
                json!([
                    annotation("db-config", "initialize"),
                    annotation("db-leader", "leader")
                ])
            },
            json!([status["patroni"]["systemIdentifier"], status["primary"]]),
        );
    }
}
