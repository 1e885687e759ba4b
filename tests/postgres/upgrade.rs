//! This build takes over a cluster in which a released pgwarden stored format version 1.

use serde_json::{Value, json};

use crate::support::formats::*;
use crate::support::lab::*;
use crate::support::*;
use crate::switchover::timeline;

fn recorded_cluster(name: &str) -> Value {
    recorded("postgresql")
        .into_iter()
        .find(|cluster| cluster["metadata"]["name"] == name)
        .unwrap()
}

/// The name and resourceVersion of every child.
fn child_versions(lab: &Lab) -> Vec<String> {
    let children = COLLECTIONS.iter().flat_map(|(_, _, path)| {
        lab.api.list(&format!(
            "{path}?labelSelector=app.kubernetes.io/managed-by=pgwarden"
        ))
    });
    let version = |child: Value| {
        // Kubernetes writes the status of a StatefulSet, and the generation passes over that.
        let metadata = &child["metadata"];
        let version = metadata
            .get("generation")
            .unwrap_or(&metadata["resourceVersion"]);
        format!("{} {version} {}", metadata["name"], metadata["annotations"])
    };
    children.map(version).collect()
}

/// A status without what format version 1 did not have.
fn without_additions(mut status: Value) -> Value {
    let conditions = status["conditions"].as_array_mut().unwrap();
    conditions.retain(|it| it["type"] != "Available" && it["type"] != "Paused");
    for condition in conditions {
        let unchecked = "; Patroni has not answered on port 8008, so the version was not checked";
        condition["message"] = text(&condition["message"]).replace(unchecked, "").into();
    }
    merged(status, "progress: {users: null}")
}

fn pod_uids(lab: &Lab) -> [Value; 2] {
    ["db-0", "db-1"].map(|pod| lab.api.get(&format!("{CORE}/pods/{pod}"))["metadata"]["uid"].take())
}

#[test]
fn an_upgrade_changes_no_child_replaces_no_pod_and_replays_no_trigger() {
    let lab = Lab::before_install(None, "");
    lab.restore_objects();
    lab.add_pretend_members("theirs", &["127.0.2.1", "127.0.2.2"]);
    let mut lab = lab.running_pods();
    let is_streaming = |pod| {
        let pod = lab.api.get(&format!("{CORE}/pods/{pod}"));
        text(&pod["metadata"]["annotations"]["status"]).contains("streaming")
    };
    becomes(|| ["db-0", "db-1"].into_iter().any(is_streaming), true);
    let (children, pods) = (child_versions(&lab), pod_uids(&lab));

    lab.install();
    let recorded_data = recorded_cluster("db")["status"]["patroni"]["systemIdentifier"].take();
    let data = || lab.stored("db")["status"]["patroni"]["systemIdentifier"].take();
    eventually(data, |identifier| *identifier != recorded_data);
    let (primary, _) = lab.await_streaming("db");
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

    assert_eq!((child_versions(&lab), pod_uids(&lab)), (children, pods));
    assert_eq!(timeline(&lab, &primary), 1);
    assert_eq!(
        lab.stored("db")["status"]["patroni"]["switchover"],
        "second"
    );
    for name in ["theirs", "full"] {
        let status = without_additions(lab.stored(name)["status"].take());
        assert_eq!(status, recorded_cluster(name)["status"]);
    }
    let binding = lab.api.get(&format!("{BINDINGS}/shop"));
    assert_eq!(
        binding["status"],
        recorded("PostgresqlBinding")[0]["status"]
    );
}

#[test]
fn the_recorded_spec_hash_still_tells_a_change_that_the_operator_cannot_see() {
    let lab = Lab::before_install(None, "");
    lab.restore_objects();
    lab.add_pretend_members("theirs", &["127.0.2.1", "127.0.2.2"]);
    lab.api
        .patch(&v1("theirs"), "spec: {service: {type: ClusterIP}}");
    lab.install();
    assert_eq!(lab.await_ready("theirs")["status"]["observedGeneration"], 2);
}

#[test]
fn uninstall_restores_the_operators_crd_from_the_recorded_annotation() {
    let lab = Lab::before_install(None, "");
    lab.restore_crds();
    lab.install();
    lab.pgwarden("uninstall").ok();
    let (crd, original) = (lab.api.get(CRD), fixture("operator-crd.json"));
    assert_eq!(
        (&crd["spec"], &crd["metadata"]["annotations"]),
        (&original["spec"], &Value::Null)
    );
}

#[test]
fn a_cluster_comes_back_on_the_notes_that_its_deletion_left_on_the_claims() {
    let lab = Lab::start(None, "");
    for claim in fixture("claims.json").as_array().unwrap() {
        lab.api.create(
            &format!("{CORE}/persistentvolumeclaims"),
            &as_new(claim.clone()),
        );
    }
    lab.api
        .create(CLUSTERS, &in_managed_mode(manifest("db", "")));
    let annotation = |name: &str, key: &str| lab.annotation(&format!("configmaps/{name}"), key);
    let status = recorded_cluster("db")["status"].take();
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

#[test]
fn a_cluster_gets_the_newest_template_only_with_a_change_that_replaces_its_pods() {
    let lab = Lab::before_install(None, "");
    lab.restore_objects();
    let path = "/apis/apps/v1/namespaces/default/statefulsets/db";
    let annotations = || lab.api.get(path)["spec"]["template"]["metadata"]["annotations"].take();
    // Someone else's change makes the stored template differ from the wanted one.
    let grace = |seconds: u32| {
        format!("spec: {{template: {{spec: {{terminationGracePeriodSeconds: {seconds}}}}}}}")
    };
    lab.api.patch(path, &grace(30));
    lab.install();
    becomes(
        || lab.api.get(path)["spec"]["template"]["spec"]["terminationGracePeriodSeconds"].take(),
        300,
    );
    lab.api.patch(&v1("db"), "spec: {numberOfInstances: 3}");
    becomes(|| lab.api.get(path)["spec"]["replicas"].take(), 3);
    assert_eq!(annotations()["pgwarden.dev/template"], Value::Null);

    lab.api.patch(&v1("db"), "spec: {podAnnotations: {a: b}}");
    becomes(|| annotations()["pgwarden.dev/template"].take(), "2");
}
