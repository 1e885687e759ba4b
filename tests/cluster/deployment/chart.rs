//! A Helm release with the least rights: what `doctor` says of it, and how it is removed.

use super::*;
use crate::no_conversion::{apply_through_v2beta1, names_v2beta1, versions};

/// The chart is installed, and no replica runs yet.
pub fn installed(plane: &ControlPlane) -> Balancer {
    run(
        &mut plane.helm(
            "install pgwarden CHART --create-namespace --set bindings=false,managedMode=false",
        ),
        "",
    )
    .ok();
    let balancer = Balancer::start();
    balancer.take_over_service(plane);
    balancer
}

pub fn with_operator_crd() -> ControlPlane {
    let plane = ControlPlane::start();
    plane.add_operator_crd(Release::One);
    plane
}

fn running(plane: ControlPlane) -> (Lab, Server) {
    let flags = "--no-bindings --no-managed-mode";
    let [server, second] = installed(&plane).start_replicas(&plane, flags);
    plane.await_healthy();
    (
        Lab {
            kubelet: None,
            server,
            plane,
        },
        second,
    )
}

#[test]
fn doctor_says_that_nothing_is_installed() {
    let plane = with_operator_crd();
    assert_contains(
        &plane.pgwarden("doctor").stdout,
        "FAIL  registrations: there is no ValidatingWebhookConfiguration pgwarden\n      remedy: \
         run pgwarden install",
    );
}

#[test]
fn doctor_names_each_fault_while_no_replica_runs() {
    let plane = with_operator_crd();
    installed(&plane);
    let before = plane.pgwarden("doctor").stdout;
    for fault in [
        "FAIL  bundles: a caBundle is missing",
        "FAIL  dry-run refusal",
        "FAIL  CRD: it is not extended",
        "FAIL  reconciler",
        "ok    RBAC",
    ] {
        assert_contains(&before, fault);
    }
}

#[test]
fn install_does_not_write_over_a_helm_release() {
    let plane = with_operator_crd();
    installed(&plane);
    for path in [VALIDATING, MUTATING] {
        assert_contains(&plane.pgwarden("install").failed(), "use helm upgrade");
        plane.api.delete(path);
    }
    assert_contains(&plane.pgwarden("install").failed(), "use helm upgrade");
}

#[test]
fn a_server_in_another_namespace_does_not_reconcile() {
    let plane = with_operator_crd();
    installed(&plane);
    let stranger = plane.server("--namespace default").started();
    eventually(
        || stranger.log(),
        |log| log.contains("so this server does not reconcile"),
    );
    assert_contains(
        &stranger.plain_get("/metrics").1,
        "pgwarden_reconciler_enabled 0",
    );
}

#[test]
fn the_least_rights_are_enough() {
    let (lab, second) = running(with_operator_crd());
    lab.pretend_cluster(Release::One, "db", "service: {type: ClusterIP}");
    assert!(!(lab.server.log() + &second.log()).contains("forbidden"));
}

#[test]
fn doctor_names_a_missing_right_and_an_operator_that_overwrites_the_crd() {
    let (lab, _second) = running(with_operator_crd());
    lab.kubectl("create deployment operator --image ghcr.io/zalando/postgres-operator")
        .ok();
    lab.kubectl("set env deployment/operator CONFIG_MAP_NAME=operator")
        .ok();
    lab.kubectl("delete rolebinding -n pgwarden pgwarden").ok();
    let after = eventually(
        || lab.pgwarden("doctor").stdout,
        |output| output.contains("FAIL  RBAC"),
    );
    assert_contains(&after, "may not get leases");
    assert_contains(
        &after,
        "warn  operator: by the ConfigMap default/operator, \
         it overwrites the CRD at every start\n      remedy: set enable_crd_registration: false",
    );
}

#[test]
fn helm_uninstall_restores_the_crd_and_the_status() {
    let plane = with_operator_crd();
    let original = plane.api.get(CRD)["spec"].take();
    let (lab, _second) = running(plane);
    lab.pretend_cluster(Release::One, "db", "service: {type: ClusterIP}");

    // The Job's own command runs under the Job's own account, and then the test reports it
    // finished.
    let mut uninstalling = Process::start(
        &mut lab.helm("uninstall pgwarden"),
        lab.path().join("helm.log"),
    );
    let job_path = "/apis/batch/v1/namespaces/pgwarden/jobs/pgwarden-uninstall";
    let pod =
        eventually(|| lab.api.get(job_path), Value::is_object)["spec"]["template"]["spec"].take();
    std::fs::write(
        lab.path().join("job.kubeconfig"),
        lab.api
            .service_account_kubeconfig("pgwarden", &text(&pod["serviceAccountName"]))
            .unwrap(),
    )
    .unwrap();
    run(
        lab.command("pgwarden", &text(&pod["containers"][0]["args"][0]))
            .env("KUBECONFIG", lab.path().join("job.kubeconfig")),
        "",
    )
    .ok();
    // Newer API servers demand the second condition, and older ones refuse it.
    let finish = |conditions: &str| {
        let status = format!(
            "status: {{succeeded: 1, startTime: '2026-01-01T00:00:00Z', \
            completionTime: '2026-01-01T00:00:01Z', conditions: [{conditions}]}}"
        );
        lab.api
            .call("PATCH", &format!("{job_path}/status"), &yaml(&status))
    };
    finish("{type: Complete, status: 'True'}")
        .or_else(|_| {
            finish("{type: Complete, status: 'True'}, {type: SuccessCriteriaMet, status: 'True'}")
        })
        .unwrap();
    becomes(|| uninstalling.exit_code(), Some(Some(0)));
    assert_eq!(
        (
            lab.api.get(CRD)["spec"].take(),
            lab.stored("db")["status"].take()
        ),
        (original, json!({"PostgresClusterStatus": "Running"}))
    );
}

#[test]
fn the_value_conversion_switches_a_running_release_both_ways() {
    let (lab, _second) = running(with_operator_crd());
    apply_through_v2beta1(&lab, "pending");
    let port = lab.api.get(VALIDATING)["webhooks"][0]["clientConfig"]["service"]["port"].take();
    for (conversion, expected) in [(false, &["v1"][..]), (true, &["v1", "v2beta1"])] {
        // The tests' balancer has taken over the Service, so only the hooks are applied.
        let template = format!(
            "template pgwarden CHART -s templates/webhooks.yaml --set conversion={conversion}"
        );
        let hooks = run(&mut lab.helm(&template), "").ok();
        let hooks = hooks.replace("port: 443", &format!("port: {port}"));
        let apply = "apply --server-side --field-manager helm -f -";
        run(&mut lab.command("kubectl", apply), hooks).ok();
        becomes(|| versions(&lab), expected);
        assert!(!names_v2beta1(&lab));
        lab.await_healthy();
    }
}
