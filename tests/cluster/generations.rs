//! `observedGeneration`, beside each release's way of writing status.

use serde_json::{Value, json};

use crate::support::lab::*;
use crate::support::operator::*;
use crate::support::process::Process;
use crate::support::*;

#[test]
fn objects_stored_before_the_install_read_as_v2beta1_for_every_legacy_value() {
    let table = [
        ("", "Unknown Pending", "True", "False", 0),
        ("Creating", "False Creating", "True", "False", 1),
        ("Updating", "False Updating", "True", "False", 1),
        ("Running", "True Running", "False", "False", 1),
        ("CreateFailed", "False CreateFailed", "False", "True", 1),
        ("UpdateFailed", "False UpdateFailed", "False", "True", 1),
        ("SyncFailed", "False SyncFailed", "False", "True", 1),
        ("Invalid", "False Invalid", "False", "True", 1),
        ("Dozing", "Unknown UnknownStatus", "False", "False", 1),
    ];
    for release in RELEASES {
        let lab = Lab::before_install(Some(release), "--no-reconciler");
        let name = |word: &str| format!("db{}", word.to_lowercase());
        for (word, ..) in table {
            lab.api.create(CLUSTERS, &manifest(&name(word), ""));
            if !word.is_empty() {
                Operator::new(&lab.api, release, &name(word)).write(word);
            }
        }
        let mut before = lab.api.list(CLUSTERS);
        // Helm and Flux read v1, and would take a status without this for healthy.
        for object in &mut before {
            object["status"]["observedGeneration"] = 0.into();
        }
        lab.install();
        let list = yaml(
            &lab.kubectl("get postgresqls.v2beta1.acid.zalan.do -o json")
                .ok(),
        );
        for (word, ready, reconciling, stalled, generation) in table {
            let object = list["items"]
                .as_array()
                .unwrap()
                .iter()
                .find(|item| item["metadata"]["name"] == name(word))
                .unwrap();
            assert_eq!(
                (text(&object["apiVersion"]), state(object, "Ready")),
                ("acid.zalan.do/v2beta1".into(), ready.into())
            );
            assert_eq!(
                [
                    &condition(object, "Reconciling")["status"],
                    &condition(object, "Stalled")["status"]
                ],
                [reconciling, stalled]
            );
            assert_eq!(
                (
                    &object["status"]["observedGeneration"],
                    text(&object["status"]["PostgresClusterStatus"])
                ),
                (&json!(generation), word.into())
            );
            assert_eq!(object["spec"], manifest("db", "")["spec"]);
        }
        assert_eq!(lab.api.list(CLUSTERS), before);
    }
}

#[test]
fn a_status_that_is_written_past_the_hook_does_not_pass_for_finished() {
    for flags in ["", "--no-conversion"] {
        let mut lab = Lab::before_install(Some(Release::Two), "");
        lab.install_with(flags);
        let mut operator = lab.pretend_cluster(Release::Two, "db", "");
        lab.server.kill();
        operator.notice().write("Updating");
        assert_eq!(
            lab.stored("db")["status"],
            json!({"PostgresClusterStatus": "Updating", "observedGeneration": 0})
        );
    }
}

fn wait_for_ready(lab: &Lab) -> Process {
    Process::start(
        &mut lab.command("kubectl", "wait --for=condition=Ready pg/db --timeout=100s"),
        lab.path().join("wait.log"),
    )
}

#[test]
fn kubectl_wait_returns_only_when_the_writer_has_finished_that_generation() {
    for (release, flags) in RELEASES
        .into_iter()
        .flat_map(|release| [(release, ""), (release, "--no-reconciler")])
    {
        let lab = Lab::start(Some(release), flags);
        lab.add_pretend_workload("db", &["127.0.2.1", "127.0.2.2"]);
        let mut operator = lab.bare_cluster(release, "db", "");
        lab.await_state("db", "Ready", "True Running");

        lab.kubectl_with("apply", &manifest("db", "users: {app: []}"))
            .ok();
        let mut waiting = wait_for_ready(&lab);
        stays(1, || waiting.exit_code(), None);
        operator.notice().write("Updating");
        stays(1, || waiting.exit_code(), None);

        // The user changes it again, so the operator's next Running is about an earlier generation.
        lab.kubectl_with("apply", &manifest("db", "users: {app: [], other: []}"))
            .ok();
        assert_eq!(
            operator
                .try_write("Running")
                .map_err(|failure| failure.code)
                .err(),
            (release == Release::Two).then_some(409)
        );
        stays(1, || waiting.exit_code(), None);
        assert_eq!(lab.stored("db")["status"]["observedGeneration"], 2);

        operator.notice().write("Updating").write("Running");
        becomes(|| waiting.exit_code(), Some(Some(0)));
        assert_eq!(lab.stored("db")["status"]["observedGeneration"], 3);
        lab.kubectl("wait --for=jsonpath={.status.observedGeneration}=3 pg/db")
            .ok();
    }
}

#[test]
fn no_write_of_ours_makes_the_writer_conflict_or_is_lost_to_it() {
    for release in RELEASES {
        let lab = Lab::start(Some(release), "");
        // The operator still holds the version from its own Running, and the reconciler has written
        // since.
        let mut operator = lab.pretend_cluster(release, "db", "");
        operator.write("Updating");
        let status = lab.stored("db")["status"].take();
        assert_eq!(
            (&status["primary"], &status["patroni"]["systemIdentifier"]),
            (&json!("db-0"), &json!("7000"))
        );

        // A change of our fields alone is no event to the operator, which would never try again.
        lab.api
            .patch(&v1("db"), "spec: {patroni: {switchover: {enabled: true}}}");
        operator.write("Running");
        assert_eq!(
            lab.await_ready("db")["spec"]["patroni"]["switchover"]["enabled"],
            true
        );
    }
}

#[test]
fn nothing_is_written_to_a_resource_that_is_pending_creating_or_updating() {
    let lab = Lab::start(Some(Release::Two), "");
    becomes(|| lab.server.is_leader(), true);
    lab.add_pretend_workload("db", &["127.0.2.1", "127.0.2.2"]);
    lab.api.create(CLUSTERS, &manifest("db", ""));
    let mut operator = Operator::new(&lab.api, Release::Two, "db");
    let version = || lab.stored("db")["metadata"]["resourceVersion"].take();
    stays(2, version, version());
    operator.write("Creating");
    stays(2, version, version());
    operator.write("Running");
    lab.await_ready("db");
    operator.write("Updating");
    let during_update = version();
    lab.api.delete(&format!("{CORE}/pods/db-1"));
    stays(2, version, during_update);
}

fn observed_generation(lab: &Lab) -> Value {
    lab.stored("db")["status"]["observedGeneration"].take()
}

/// A cluster from before the install, for which the reconciler has recorded a baseline.
fn with_baseline() -> Lab {
    let lab = Lab::before_install(Some(Release::One), "");
    lab.add_pretend_workload("db", &["127.0.2.1", "127.0.2.2"]);
    lab.bare_cluster(Release::One, "db", "");
    lab.install();
    becomes(|| observed_generation(&lab), 1);
    lab
}

#[test]
fn a_change_that_the_operator_cannot_see_is_observed_without_it() {
    let lab = with_baseline();
    lab.api.patch(
        &v1("db"),
        "spec: {enableLogicalBackup: false, patroni: {switchover: {enabled: true}}}",
    );
    becomes(|| observed_generation(&lab), 2);
}

#[test]
fn an_erased_record_is_put_back_with_its_own_generation() {
    let lab = with_baseline();
    let generation = || observed_generation(&lab);
    lab.api.patch(&v1("db"), "spec: {users: {app: []}}");
    stays(2, generation, 1);
    lab.overwrite_status("db", json!({"PostgresClusterStatus": "Running"}));
    assert_eq!(eventually(generation, |it| it.as_i64() > Some(0)), 1);
    assert_eq!(lab.stored("db")["metadata"]["annotations"], Value::Null);
}

#[test]
fn a_generation_that_the_operator_never_answers_waits_and_is_then_inferred() {
    let lab = Lab::start(
        Some(Release::Two),
        "--operator-answer-time 1s --operator-resync-period 6s",
    );
    lab.pretend_cluster(Release::Two, "db", "");
    lab.api.patch(&v1("db"), "spec: {users: {app: []}}");
    let waiting = eventually(
        || lab.stored("db"),
        |object| state(object, "Ready") == "False WaitingForOperator",
    );
    assert_eq!(waiting["status"]["observedGeneration"], 1);
    lab.await_state("db", "Ready", "True InferredFromWorkload");
}

#[test]
fn update_entries_of_v2beta1_are_rewritten_and_apply_entries_stay() {
    let lab = Lab::start(Some(Release::Two), "");
    lab.pretend_cluster(Release::Two, "db", "");
    lab.kubectl("annotate pg.v1.acid.zalan.do db first=1").ok();
    lab.kubectl("annotate postgresqls.v2beta1.acid.zalan.do db second=2")
        .ok();
    lab.kubectl_with(
        "apply --server-side --field-manager flux",
        &merged(manifest("db", ""), "apiVersion: acid.zalan.do/v2beta1"),
    )
    .ok();
    let entries = || {
        lab.stored("db")["metadata"]["managedFields"]
            .as_array()
            .unwrap()
            .clone()
    };
    becomes(
        || {
            entries()
                .iter()
                .filter(|entry| entry["apiVersion"] == "acid.zalan.do/v2beta1")
                .map(|entry| text(&entry["manager"]))
                .collect::<Vec<_>>()
        },
        ["flux"],
    );
    let annotate = entries()
        .into_iter()
        .find(|entry| entry["manager"] == "kubectl-annotate")
        .unwrap();
    assert_eq!(
        annotate["fieldsV1"]["f:metadata"]["f:annotations"],
        yaml("{.: {}, 'f:first': {}, 'f:second': {}}")
    );
}
