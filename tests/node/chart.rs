//! The chart's Deployment, behind its Service.

use serde_json::Value;

use crate::isolation::on_a_node;
use crate::support::lab::{CRD, MUTATING, VALIDATING, v1};
use crate::support::operator::{Operator, Release};
use crate::support::traffic::{assert_no_request_fails, rotate_authority};
use crate::support::*;

#[test]
fn it_refuses_through_the_service_and_uninstalls_without_a_trace() {
    on_a_node(|node| {
        node.add_operator_crd(Release::Two);
        let original = node.api.get(CRD)["spec"].take();
        node.install_chart("");

        for (rule, path) in [
            ("failover-needs-target", "patroni.switchover.targetInstance"),
            ("node-port-with-cluster-ip", "service.nodePort"),
            ("switchover-needs-two-instances", "numberOfInstances"),
        ] {
            let manifest = read_yaml(in_repository(&format!(
                "manifests/examples/bad/{rule}.yaml"
            )));
            assert_eq!(
                node.findings(&manifest),
                ["refused".to_owned(), format!("{rule} spec.{path}")]
            );
        }
        node.kubectl_with("apply", &manifest("db", "")).ok();
        Operator::new(&node.api, Release::Two, "db").write("Running");
        becomes(
            || state(&node.api.get(&v1("db")), "Ready"),
            "False InstancesMissing",
        );
        assert_contains(
            &node
                .kubectl("exec --namespace pgwarden deployment/pgwarden -- /bin/sh -c true")
                .failed(),
            "no such file or directory",
        );

        node.uninstall_chart().ok();
        node.await_no_replicas();
        assert_eq!(node.api.get(CRD)["spec"], original);
        for hooks in [VALIDATING, MUTATING] {
            assert_eq!(node.api.get(hooks), Value::Null);
        }
        let stored = node.api.patch(&v1("db"), "spec: {numberOfInstances: 3}");
        assert_eq!(stored["status"], yaml("PostgresClusterStatus: Running"));
    });
}

#[test]
fn no_request_fails_through_a_rolling_restart_and_a_new_authority() {
    on_a_node(|node| {
        node.install_chart("--set extraArgs={--cert-overlap=5s}");
        assert_no_request_fails(node, || {
            rotate_authority(node);
            // The API server keeps its connections, so only new Pods show that it trusts the new
            // certificate.
            let old = node.replicas();
            assert_eq!(old.len(), 2);
            for step in ["restart", "status --timeout 2m"] {
                node.kubectl(&format!(
                    "rollout {step} --namespace pgwarden deployment/pgwarden"
                ))
                .ok();
            }
            eventually(
                || node.replicas(),
                |pods| pods.len() == 2 && pods.iter().all(|pod| !old.contains(pod)),
            );
        });
    });
}
