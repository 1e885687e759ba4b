//! `install --no-conversion`.

use serde_json::{Value, json};

use crate::support::control_plane::ControlPlane;
use crate::support::lab::*;
use crate::support::operator::*;
use crate::support::process::Process;
use crate::support::*;

pub fn versions(plane: &ControlPlane) -> Vec<String> {
    let crd = plane.api.get(CRD);
    let versions = crd["spec"]["versions"].as_array().unwrap();
    versions
        .iter()
        .map(|version| text(&version["name"]))
        .collect()
}

/// Makes `flux` own the spec of `name` through v2beta1.
pub fn apply_through_v2beta1(plane: &ControlPlane, name: &str) {
    let object = merged(manifest(name, ""), "apiVersion: acid.zalan.do/v2beta1");
    plane.api.apply_as("flux", &v2beta1(name), &object);
}

pub fn names_v2beta1(plane: &ControlPlane) -> bool {
    json!(plane.api.list(CLUSTERS))
        .to_string()
        .contains("acid.zalan.do/v2beta1")
}

#[test]
fn a_live_installation_switches_both_ways_and_loses_nothing() {
    for release in RELEASES {
        let mut lab = Lab::start(Some(release), "");
        lab.pretend_cluster(release, "db", "patroni: {switchover: {enabled: true}}");
        apply_through_v2beta1(&lab, "db");
        apply_through_v2beta1(&lab, "pending");
        let content = |lab: &Lab| ["spec", "status"].map(|part| lab.stored("db")[part].take());
        let before = content(&lab);

        lab.install_with("--no-conversion");
        assert_eq!(
            (versions(&lab), names_v2beta1(&lab)),
            (vec!["v1".to_owned()], false)
        );
        assert_eq!(
            lab.api.get(CRD)["spec"]["conversion"],
            json!({"strategy": "None"})
        );
        assert_eq!(content(&lab), before);
        assert_eq!(
            lab.stored("pending")["status"],
            json!({"observedGeneration": 0})
        );
        // The manager has kept its fields, so it can change them without a conflict.
        lab.api.apply_as(
            "flux",
            &v1("pending"),
            &manifest("pending", "numberOfInstances: 3"),
        );
        assert_contains(&lab.pgwarden("doctor").ok(), "extended, without v2beta1");
        lab.assert_settles();

        lab.install();
        assert_eq!(versions(&lab), ["v1", "v2beta1"]);
        assert_eq!(content(&lab), before);
        assert_eq!(
            state(&lab.api.get(&v2beta1("pending")), "Ready"),
            "Unknown Pending"
        );
        lab.pgwarden("doctor").ok();
    }
}

#[test]
fn reads_and_deletes_need_no_server_and_uninstall_leaves_no_status_behind() {
    for release in RELEASES {
        let mut lab = Lab::before_install(Some(release), "");
        let original = lab.api.get(CRD)["spec"].take();
        lab.install_with("--no-conversion");
        lab.pretend_cluster(release, "db", "");
        for name in ["untouched", "labelled", "gone"] {
            lab.api.create(CLUSTERS, &manifest(name, ""));
        }
        // A write stores the default.
        lab.kubectl("label pg labelled a=b").ok();
        lab.server.kill();

        lab.kubectl("wait pg db --for=condition=Ready --timeout 100s")
            .ok();
        lab.kubectl("delete pg gone").ok();
        assert_eq!(
            lab.kubectl("get pg -A --no-headers").ok().lines().count(),
            3
        );
        lab.pgwarden("uninstall").ok();
        assert_eq!(lab.api.get(CRD)["spec"], original);
        assert_eq!(
            ["untouched", "labelled", "db"].map(|name| lab.stored(name)["status"].take()),
            [
                Value::Null,
                Value::Null,
                json!({"PostgresClusterStatus": "Running"})
            ]
        );
    }
}

#[test]
fn kubectl_waits_for_the_operator_on_a_create_and_on_an_update() {
    let lab = Lab::start(Some(Release::One), "");
    lab.install_with("--no-conversion");
    lab.add_pretend_workload("db", &["127.0.2.1", "127.0.2.2"]);
    for (team, word) in [("a", "Creating"), ("b", "Updating")] {
        lab.kubectl_with("apply", &manifest("db", &format!("teamId: {team}")))
            .ok();
        let mut command = lab.command("kubectl", "wait pg db --for=condition=Ready --timeout 10m");
        let mut waiting = Process::start(&mut command, lab.path().join("wait.log"));
        stays(2, || waiting.exit_code(), None);
        Operator::new(&lab.api, Release::One, "db")
            .write(word)
            .write("Running");
        becomes(|| waiting.exit_code(), Some(Some(0)));
    }
}

#[test]
fn an_overwritten_crd_gets_no_v2beta1_from_the_hook_or_from_the_reconciler() {
    let mut lab = Lab::before_install(Some(Release::Two), "");
    lab.install_with("--no-conversion");
    let extended = lab.api.get(CRD)["spec"].take();
    let overwrite = |lab: &Lab| {
        let patch =
            json!([{"op": "replace", "path": "/spec", "value": Release::Two.crd()["spec"]}]);
        lab.api.call("PATCH", CRD, &patch).unwrap()["spec"].take()
    };
    assert_eq!(overwrite(&lab), extended);
    lab.server.kill();
    assert_ne!(overwrite(&lab), extended);
    lab.server.start();
    becomes(|| lab.api.get(CRD)["spec"].take(), extended);
}

#[test]
fn managers_are_rewritten_even_if_v2beta1_was_lost_before_the_switch() {
    let mut lab = Lab::start(Some(Release::Two), "");
    lab.pretend_cluster(Release::Two, "db", "");
    apply_through_v2beta1(&lab, "db");
    lab.server.kill();
    let patch = json!([{"op": "replace", "path": "/spec", "value": Release::Two.crd()["spec"]}]);
    lab.api.call("PATCH", CRD, &patch).unwrap();
    let path = "/webhooks/1/clientConfig/url";
    let url = text(lab.api.get(MUTATING).pointer(path).unwrap()) + "/no-conversion";
    let patch = json!([{"op": "replace", "path": path, "value": url}]);
    lab.api.call("PATCH", MUTATING, &patch).unwrap();
    lab.server.start();
    becomes(|| names_v2beta1(&lab), false);
    lab.await_ready("db");
    lab.api.apply_as("flux", &v1("db"), &manifest("db", ""));
}
