use serde_json::Value;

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
        error.lines().any(|line| line.contains(&format!("{path}: ")) && line.contains(&format!("[{rule}]"))),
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
    for (version, (rule, path, bad, good)) in
        ["v1", "v2"].into_iter().flat_map(|version| RULES.map(|rule| (version, rule)))
    {
        let object = |spec| merged(manifest("db", spec), &format!("apiVersion: acid.zalan.do/{version}"));
        for verb in ["apply", "apply --server-side"] {
            let dry_run = format!("{verb} --dry-run=server");
            for verb in [verb, &dry_run] {
                assert_contains(&rejects(&lab, verb, &object(bad), rule, path), "The postgresql \"db\" is invalid");
            }
            accepts(&lab, &dry_run, &object(good));
            assert_eq!(lab.stored("db"), Value::Null);

            accepts(&lab, verb, &object(""));
            for verb in [verb, &dry_run] {
                assert_contains(&rejects(&lab, verb, &object(bad), rule, path), "Error from server (Forbidden)");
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
    let unknown_type = ("service-type-unknown", "spec.service.type", "service: {type: Nodeport}", "");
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
    let old = merged(manifest("db", bad), "metadata: {finalizers: [example.com/keep]}");
    eventually(|| lab.api.call("POST", CLUSTERS, &old), Result::is_ok).unwrap();
    lab.install();

    let outcome = lab.kubectl_with("apply", &merged(old.clone(), "spec: {numberOfInstances: 3}"));
    assert_contains(&outcome.stderr, &format!("Warning: {path}: "));
    assert_contains(&outcome.stderr, rule);
    outcome.ok();
    rejects(&lab, "apply", &merged(old, &format!("spec: {{{}}}", RULES[0].2)), RULES[0].0, RULES[0].1);

    lab.kubectl("delete pg db --wait=false").ok();
    lab.api.patch(&v1("db"), &format!("metadata: {{finalizers: null}}, spec: {{{}}}", RULES[0].2));
    assert_eq!(lab.stored("db"), Value::Null);
}
