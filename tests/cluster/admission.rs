//! Refusals and warnings, as kubectl shows them.

use serde_json::{Value, json};

use crate::support::lab::*;
use crate::support::operator::*;
use crate::support::*;

/// Rule, path, a spec that breaks it, and the nearest that does not.
const RULES: [(&str, &str, &str, &str); 3] = [
    (
        "failover-needs-target",
        "spec.patroni.switchover.targetInstance",
        "patroni: {switchover: {enabled: true, type: Failover}}",
        "patroni: {switchover: {enabled: true, type: Failover, targetInstance: db-1}}",
    ),
    (
        "node-port-with-cluster-ip",
        "spec.service.nodePort",
        "service: {nodePort: 30432}",
        "service: {type: NodePort, nodePort: 30432}",
    ),
    (
        "switchover-needs-two-instances",
        "spec.numberOfInstances",
        "numberOfInstances: 1, patroni: {switchover: {enabled: true}}",
        "numberOfInstances: 2, patroni: {switchover: {enabled: true}}",
    ),
];

#[track_caller]
pub fn rejects(lab: &Lab, verb: &str, object: &Value, rule: &str, path: &str) -> String {
    let error = lab.kubectl_with(verb, object).failed();
    assert!(
        error
            .lines()
            .any(|line| line.contains(&format!("{path}: ")) && line.contains(&format!("[{rule}]"))),
        "{verb}: {error}"
    );
    error
}

#[track_caller]
pub fn accepts(lab: &Lab, verb: &str, object: &Value) {
    let outcome = lab.kubectl_with(verb, object);
    assert_eq!((outcome.code, &*outcome.stderr), (Some(0), ""), "{verb}");
}

#[test]
fn each_rule_refuses_and_admits_its_neighbour_in_both_versions_and_every_way_of_writing() {
    let lab = Lab::start(Some(Release::Two), "");
    for (version, (rule, path, bad, good)) in ["v1", "v2beta1"]
        .into_iter()
        .flat_map(|version| RULES.map(|rule| (version, rule)))
    {
        let object = |spec| {
            merged(
                manifest("db", spec),
                &format!("apiVersion: acid.zalan.do/{version}"),
            )
        };
        for verb in ["apply", "apply --server-side"] {
            let dry_run = format!("{verb} --dry-run=server");
            for verb in [verb, &dry_run] {
                assert_contains(
                    &rejects(&lab, verb, &object(bad), rule, path),
                    "The postgresql \"db\" is invalid",
                );
            }
            accepts(&lab, &dry_run, &object(good));
            assert_eq!(lab.stored("db"), Value::Null);

            accepts(&lab, verb, &object(""));
            for verb in [verb, &dry_run] {
                assert_contains(
                    &rejects(&lab, verb, &object(bad), rule, path),
                    "Error from server (Forbidden)",
                );
            }
            accepts(&lab, verb, &object(good));
            assert_eq!(lab.stored("db")["spec"], object(good)["spec"]);
            lab.api.delete(&v1("db"));
        }
    }
}

#[test]
fn a_refused_apply_with_force_leaves_the_object_in_place() {
    let lab = Lab::start(Some(Release::One), "");
    accepts(&lab, "apply", &manifest("db", ""));
    let uid = lab.stored("db")["metadata"]["uid"].take();
    let unknown_type = (
        "service-type-unknown",
        "spec.service.type",
        "service: {type: Nodeport}",
        "",
    );
    for (rule, path, bad, _) in RULES.into_iter().chain([unknown_type]) {
        rejects(&lab, "apply --force", &manifest("db", bad), rule, path);
        assert_eq!(lab.stored("db")["metadata"]["uid"], uid);
    }
}

#[test]
fn a_mistake_from_before_the_install_warns_and_blocks_neither_updates_nor_deletion() {
    let lab = Lab::start(None, "");
    lab.api.delete(VALIDATING);
    let (rule, path, bad, _) = RULES[1];
    let old = merged(
        manifest("db", bad),
        "metadata: {finalizers: [example.com/keep]}",
    );
    eventually(|| lab.api.call("POST", CLUSTERS, &old), Result::is_ok).unwrap();
    lab.install();

    let outcome = lab.kubectl_with(
        "apply",
        &merged(old.clone(), "spec: {numberOfInstances: 3}"),
    );
    assert_contains(&outcome.stderr, &format!("Warning: {path}: "));
    assert_contains(&outcome.stderr, rule);
    outcome.ok();
    rejects(
        &lab,
        "apply",
        &merged(old, &format!("spec: {{{}}}", RULES[0].2)),
        RULES[0].0,
        RULES[0].1,
    );

    lab.kubectl("delete pg db --wait=false").ok();
    lab.api.patch(
        &v1("db"),
        &format!("metadata: {{finalizers: null}}, spec: {{{}}}", RULES[0].2),
    );
    assert_eq!(lab.stored("db"), Value::Null);
}

#[test]
fn a_protected_cluster_survives_delete_and_deletecollection() {
    let mut lab = Lab::start(Some(Release::Two), "--no-reconciler");
    for name in ["guarded", "kept"] {
        accepts(
            &lab,
            "apply",
            &merged(
                manifest(name, ""),
                "metadata: {annotations: {pgwarden.dev/protect: 'true'}}",
            ),
        );
    }
    accepts(&lab, "apply", &manifest("open", ""));
    assert_contains(
        &lab.kubectl("delete pg guarded").failed(),
        "metadata.annotations[pgwarden.dev/protect]: this cluster is protected",
    );
    let failure = lab.api.call("DELETE", CLUSTERS, &Value::Null).unwrap_err();
    assert_eq!(failure.code, 403);
    assert_contains(&failure.message, "[delete-protected]");
    lab.kubectl("annotate pg.v1.acid.zalan.do guarded pgwarden.dev/protect-")
        .ok();

    lab.server.kill();
    lab.api.delete(&v1("guarded"));
    assert_contains(
        &lab.api
            .call("DELETE", &v1("kept"), &Value::Null)
            .unwrap_err()
            .message,
        "failed calling webhook",
    );
}

#[test]
fn a_namespace_selector_limits_where_manifests_are_judged() {
    let lab = Lab::before_install(Some(Release::Two), "");
    let bad = manifest("db", "users: {ShopApp: []}");
    lab.kubectl("label namespace kube-public pgwarden=on").ok();
    lab.pgwarden(&format!(
        "{} --namespace-selector pgwarden=on",
        lab.server.install_command()
    ))
    .ok();
    accepts(&lab, "apply", &bad);
    rejects(
        &lab,
        "apply -n kube-public",
        &bad,
        "user-name-invalid",
        "spec.users[ShopApp]",
    );
}

#[test]
fn warn_only_mode_turns_a_refusal_into_a_warning() {
    let mut lab = Lab::before_install(Some(Release::Two), "");
    lab.pgwarden(&format!(
        "{} --namespace-selector pgwarden=on",
        lab.server.install_command()
    ))
    .ok();
    std::fs::write(lab.path().join("config.yaml"), "warnOnly: true").unwrap();
    lab.server.kill();
    lab.server.flags += " --config config.yaml";
    lab.server.start();
    lab.pgwarden(&format!(
        "{} --namespace-selector=",
        lab.server.install_command()
    ))
    .ok();
    let warned = eventually(
        || {
            lab.kubectl_with(
                "create --dry-run=server",
                &manifest("other", "users: {ShopApp: []}"),
            )
        },
        |outcome| !outcome.stderr.is_empty(),
    );
    assert_contains(&warned.stderr, "warn-only mode) [user-name-invalid]");
    warned.ok();
}

#[test]
fn crunchy_clusters_are_validated_under_a_crd_without_a_schema() {
    let versions = ["v1", "v1beta1"].map(|name| {
        let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        json!({
            "name": name,
            "served": true,
            "storage": name == "v1beta1",
            "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": schema},
        })
    });
    assert_crunchy_is_validated_and_left_alone(&json!({
        "metadata": {"name": "postgresclusters.postgres-operator.crunchydata.com"},
        "spec": {
            "group": "postgres-operator.crunchydata.com",
            "scope": "Namespaced",
            "names": {"kind": "PostgresCluster", "plural": "postgresclusters"},
            "versions": versions,
        },
    }));
}

#[test]
#[ignore = "needs Crunchy's real CRD in PGWARDEN_TEST_DATA"]
fn crunchy_clusters_are_validated_under_their_real_crd() {
    let crd = read_yaml(outside_data("crds/crunchy-6.0.3.yaml"));
    assert_crunchy_is_validated_and_left_alone(&crd);
}

fn assert_crunchy_is_validated_and_left_alone(crd: &Value) {
    let lab = Lab::start(None, "--no-reconciler");
    let created = lab.api.create(CRD.rsplit_once('/').unwrap().0, crd);
    assert_eq!(created["spec"]["conversion"]["strategy"], "None");
    eventually(
        || lab.kubectl("get postgresclusters.v1beta1.postgres-operator.crunchydata.com"),
        |outcome| outcome.code == Some(0),
    );

    for version in ["v1beta1", "v1"] {
        let claim = "{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}";
        let base = yaml(&format!(
            "{{apiVersion: postgres-operator.crunchydata.com/{version}, \
            kind: PostgresCluster, metadata: {{name: {version}}},
            spec: {{postgresVersion: 17, instances: [{{name: a, \
            dataVolumeClaimSpec: {claim}}}]}}}}"
        ));
        rejects(
            &lab,
            "apply",
            &merged(base.clone(), "spec: {service: {nodePort: 30432}}"),
            "node-port-with-cluster-ip",
            "spec.service.nodePort",
        );
        let idle = merged(
            base,
            "spec: {patroni: {switchover: {enabled: true, type: Failover}}}",
        );
        let warned = lab.kubectl_with("apply", &idle);
        assert_contains(
            &warned.stderr,
            "Warning: spec.patroni.switchover.targetInstance: ",
        );
        warned.ok();
        let triggered = merged(
            idle.clone(),
            "metadata: {annotations: {postgres-operator.crunchydata.com/trigger-switchover: a}}",
        );
        rejects(
            &lab,
            "apply",
            &triggered,
            "failover-needs-target",
            "spec.patroni.switchover.targetInstance",
        );
        rejects(
            &lab,
            "apply",
            &triggered,
            "switchover-needs-two-instances",
            "spec.instances",
        );
        let renamed = merged(
            idle,
            &format!("spec: {{instances: [{{name: b, dataVolumeClaimSpec: {claim}}}]}}"),
        );
        rejects(
            &lab,
            "apply --force",
            &renamed,
            "pgo-all-instance-sets-replaced",
            "spec.instances",
        );
    }
}

#[test]
fn every_example_does_what_its_folder_says() {
    let lab = Lab::start(None, "--no-reconciler");
    let examples = in_repository("manifests/examples");
    let outcome = lab.kubectl(&format!(
        "apply --dry-run=server -f {}",
        examples.join("good").display()
    ));
    // A dry run stores no cluster for the bindings to find.
    let is_expected = |line: &str| line.ends_with("[binding-cluster-unknown]");
    assert!(
        outcome.code == Some(0) && outcome.stderr.lines().all(is_expected),
        "{outcome:?}"
    );
    for file in std::fs::read_dir(examples.join("bad"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        assert_contains(
            &lab.kubectl(&format!("apply -f {}", file.display()))
                .failed(),
            &format!("[{}]", file.file_stem().unwrap().display()),
        );
    }
}
