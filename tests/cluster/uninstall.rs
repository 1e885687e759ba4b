//! An outage of pgwarden, and `pgwarden uninstall`.

use serde_json::{Value, json};

use crate::admission::{accepts, rejects};
use crate::support::lab::*;
use crate::support::operator::*;
use crate::support::*;

fn is_v2beta1(object: &Value) -> bool {
    object["metadata"]["managedFields"]
        .to_string()
        .contains("acid.zalan.do/v2beta1")
}

/// Uses pgwarden through both versions, and then kills it. Returns the operator of the cluster
/// `db`.
fn use_and_kill(lab: &mut Lab, release: Release) -> Operator {
    let operator =
        lab.pretend_cluster(release, "db", "users: {app: []}, service: {type: NodePort}");
    lab.pretend_cluster(release, "settled", "");
    lab.kubectl("annotate postgresqls.v2beta1.acid.zalan.do db note=through-v2beta1")
        .ok();
    becomes(|| is_v2beta1(&lab.stored("db")), false);
    accepts(
        lab,
        "apply --server-side",
        &merged(manifest("applied", ""), "apiVersion: acid.zalan.do/v2beta1"),
    );
    accepts(
        lab,
        "apply",
        &merged(
            manifest("leaving", ""),
            "metadata: {finalizers: [example.com/keep]}",
        ),
    );
    rejects(
        lab,
        "apply",
        &manifest("new", "service: {nodePort: 30000}"),
        "node-port-with-cluster-ip",
        "spec.service.nodePort",
    );

    lab.server.kill();
    operator
}

#[test]
fn with_pgwarden_killed_the_operator_goes_on_and_only_what_needs_a_review_is_blocked() {
    for release in RELEASES {
        let mut lab = Lab::start(Some(release), "");
        let mut operator = use_and_kill(&mut lab, release);
        // These go by discovery, as the deletion of a namespace and Argo CD do.
        for command in ["get pg", "get all", "label pg settled a=b"] {
            assert_contains(&lab.kubectl(command).ok(), "settled");
        }
        operator.notice().write("Updating").write("Running");
        lab.api
            .patch(&v1("db"), "metadata: {labels: {a: b}, annotations: {c: d}}");
        lab.api.delete(&v1("leaving"));
        lab.api
            .patch(&v1("leaving"), "metadata: {finalizers: null}");
        assert_eq!(lab.stored("leaving"), Value::Null);
        for blocked in [
            json!({"spec": {"teamId": "other"}}),
            json!({"metadata": {"annotations": {"pgwarden.dev/trigger-switchover": "a"}}}),
        ] {
            assert_contains(
                &lab.api
                    .call("PATCH", &v1("db"), &blocked)
                    .unwrap_err()
                    .message,
                "failed calling webhook",
            );
        }
    }
}

#[test]
fn with_pgwarden_killed_uninstall_leaves_a_working_cluster() {
    for release in RELEASES {
        let mut lab = Lab::before_install(Some(release), "");
        let original = lab.api.get(CRD);
        lab.install();
        use_and_kill(&mut lab, release)
            .notice()
            .write("Updating")
            .write("Running");

        let crd = lab.api.get(CRD);
        lab.pgwarden("uninstall --dry-run").ok();
        assert_eq!(
            (lab.api.get(CRD), lab.api.get(MUTATING).is_null()),
            (crd, false)
        );
        let said = lab.pgwarden("uninstall").ok();
        assert_contains(&said, "default/db uses spec.service");
        lab.kubectl("get pg db").ok();
        assert_eq!(
            [lab.api.get(MUTATING), lab.api.get(VALIDATING)],
            [Value::Null, Value::Null]
        );
        let restored = lab.api.get(CRD);
        assert_eq!(
            (&restored["spec"], &restored["metadata"]["annotations"]),
            (&original["spec"], &original["metadata"]["annotations"])
        );
        for (name, spec, status) in [
            ("db", "users: {app: []}", Some("Running")),
            ("settled", "", Some("Running")),
            ("applied", "", None),
        ] {
            let stored = lab.stored(name);
            assert_eq!(stored["spec"], manifest(name, spec)["spec"]);
            assert_eq!(
                stored["status"],
                status.map_or(Value::Null, |word| json!({"PostgresClusterStatus": word}))
            );
            assert!(!is_v2beta1(&stored));
            accepts(
                &lab,
                "apply --server-side --force-conflicts",
                &manifest(name, "numberOfInstances: 3"),
            );
        }
        lab.pgwarden("uninstall").ok();
    }
}

#[test]
fn uninstall_refuses_while_a_managed_cluster_exists() {
    let lab = Lab::start(None, "");
    lab.api
        .create(CLUSTERS, &in_managed_mode(manifest("ours", "")));
    assert_contains(&lab.pgwarden("uninstall").failed(), "default/ours");
    assert!(lab.api.get(MUTATING).is_object());
    lab.kubectl("delete pg ours").ok();
    lab.pgwarden("uninstall").ok();
}

#[test]
fn uninstall_stops_a_running_reconciler() {
    let lab = Lab::start(None, "");
    lab.pretend_cluster(Release::One, "db", "");
    lab.pgwarden("uninstall").ok();
    stays(
        3,
        || {
            (
                lab.api.get(CRD)["spec"]["versions"][1].clone(),
                lab.stored("db")["status"].take(),
            )
        },
        (Value::Null, json!({"PostgresClusterStatus": "Running"})),
    );
    assert!(!lab.server.is_leader());
}

/// Starts `uninstall` during an update of `db`, and returns once it waits for the operator.
fn begin_uninstall(lab: &Lab) -> (process::Process, Operator) {
    let mut operator = lab.pretend_cluster(Release::Two, "db", "");
    operator.write("Updating");
    let process = process::Process::start(
        &mut lab.command("pgwarden", "uninstall"),
        lab.path().join("uninstall.log"),
    );
    eventually(
        || process.log(),
        |said| said.contains("operator to finish default/db"),
    );
    (process, operator)
}

#[test]
fn uninstall_waits_for_an_update_so_that_its_end_does_not_conflict() {
    let lab = Lab::start(Some(Release::Two), "");
    let (mut uninstalling, mut operator) = begin_uninstall(&lab);
    stays(2, || lab.api.get(MUTATING).is_object(), true);
    operator.write("Running");
    becomes(|| uninstalling.exit_code(), Some(Some(0)));
    assert_eq!(
        lab.stored("db")["status"],
        json!({"PostgresClusterStatus": "Running"})
    );
}

#[test]
fn a_waiting_uninstall_gives_up_when_a_managed_cluster_appears() {
    let lab = Lab::start(Some(Release::Two), "");
    let (mut overtaken, _) = begin_uninstall(&lab);
    lab.api
        .create(CLUSTERS, &in_managed_mode(manifest("ours", "")));
    becomes(|| overtaken.exit_code(), Some(Some(1)));
    assert_contains(&overtaken.log(), "no one to run them: default/ours");
    assert!(lab.api.get(MUTATING).is_object());
}
