//! Upgrades from the previous release, which served the converted version as v2, and rollbacks to
//! it.

use super::chart::{installed, with_operator_crd};
use super::*;
use crate::no_conversion::{apply_through_v2beta1, versions};

fn v2(name: &str) -> String {
    v1(name).replace("/v1/", "/v2/")
}

fn apply_through_v2(plane: &ControlPlane, name: &str) {
    let object = merged(
        manifest(name, "service: {type: NodePort}"),
        "apiVersion: acid.zalan.do/v2",
    );
    eventually(
        || plane.api.call("GET", &v2(""), &Value::Null),
        Result::is_ok,
    )
    .unwrap();
    plane.api.apply_as("flux", &v2(name), &object);
}

/// The versions that the field managers of all resources name.
fn managers_versions(plane: &ControlPlane) -> Vec<String> {
    let mut named = Vec::new();
    for object in plane.api.list(CLUSTERS) {
        let entries = object["metadata"]["managedFields"].as_array().unwrap();
        named.extend(entries.iter().map(|entry| text(&entry["apiVersion"])));
    }
    named.sort();
    named.dedup();
    named
}

#[test]
fn a_resource_that_was_applied_as_v2_comes_through_an_upgrade_and_a_rollback() {
    let mut lab = Lab::before_install(Some(Release::Two), "");
    lab.server.restart_as(true);
    lab.install_previous_release();
    lab.pretend_cluster(Release::Two, "db", "service: {type: NodePort}");
    apply_through_v2(&lab, "db");
    let content = |lab: &Lab| {
        let mut object = lab.stored("db");
        [
            object["spec"].take(),
            without_database_checks(object["status"].take()),
        ]
    };
    let before = content(&lab);
    assert_eq!(
        managers_versions(&lab),
        ["acid.zalan.do/v1", "acid.zalan.do/v2"]
    );

    lab.server.restart_as(false);
    lab.install();
    assert_eq!(versions(&lab), ["v1", "v2beta1"]);
    assert_eq!(managers_versions(&lab), ["acid.zalan.do/v1"]);
    assert_eq!(content(&lab), before);
    assert_eq!(state(&lab.api.get(&v2beta1("db")), "Ready"), "True Running");
    lab.await_healthy();
    // The manager has kept its fields, and needs no conversion for them.
    lab.server.kill();
    lab.api.apply_as(
        "flux",
        &v1("db"),
        &manifest("db", "service: {type: NodePort}"),
    );
    lab.server.start();

    apply_through_v2beta1(&lab, "pending");
    lab.install_with("--no-conversion");
    lab.server.restart_as(true);
    lab.install_previous_release();
    assert_eq!(versions(&lab), ["v1", "v2"]);
    assert_eq!(managers_versions(&lab), ["acid.zalan.do/v1"]);
    assert_eq!(content(&lab), before);
    apply_through_v2(&lab, "pending");
}

#[test]
fn v2beta1_comes_only_after_the_last_old_replica_and_no_served_version_escapes_the_hooks() {
    let plane = with_operator_crd();
    let flags = "--no-bindings --no-managed-mode";
    let [mut leader, mut other] = installed(&plane).start_each(&plane, flags, |number, replica| {
        replica.is_previous_release = true;
        replica.flags += ["", " --no-reconciler"][number];
    });
    becomes(|| versions(&plane), ["v1", "v2"]);
    apply_through_v2(&plane, "db");
    let wrong = yaml("spec: {service: {type: ClusterIP, nodePort: 30432}}");
    let refusal = plane.api.call("PATCH", &v2("db"), &wrong).unwrap_err();
    assert_contains(&refusal.message, "node-port-with-cluster-ip");

    leader.restart_as(false);
    let awaits = |cause: &str| {
        eventually(|| leader.log(), |log| log.contains(cause));
        stays(3, || versions(&plane), ["v1"]);
    };
    awaits("a replica of an earlier release still answers");
    assert_eq!(managers_versions(&plane), ["acid.zalan.do/v1"]);
    assert_contains(
        &plane.pgwarden("doctor").stdout,
        "once no replica of an earlier release is left",
    );

    // An old Pod that answers no more can still take the Lease.
    for hash in ["old", "new"] {
        plane.put(&format!(
            "{{kind: Pod, metadata: {{name: {hash}, namespace: pgwarden, labels: \
             {{app.kubernetes.io/name: pgwarden, pod-template-hash: {hash}}}}}, spec: \
             {{containers: [{{name: a, image: a}}]}}}}"
        ));
    }
    awaits("Pods are still being replaced");
    other.restart_as(false);
    stays(5, || versions(&plane), ["v1"]);
    plane.api.delete("/api/v1/namespaces/pgwarden/pods/old");
    becomes(|| versions(&plane), ["v1", "v2beta1"]);
    plane.await_healthy();
    assert_eq!(
        plane.api.get(&v2beta1("db"))["spec"]["service"]["type"],
        "NodePort"
    );
}
