//! The operator's settings, read from its Deployment and its configuration.

use crate::support::control_plane::ControlPlane;
use crate::support::lab::*;
use crate::support::operator::{Operator, Release, grant_rights};
use crate::support::*;

const NONE: [&str; 0] = [];

/// `variables` are the inside of a YAML list.
fn deployment(namespace: &str, name: &str, variables: &str) -> String {
    format!(
        "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}, namespace: \
         {namespace}}}, spec: {{selector: {{matchLabels: {{name: {name}}}}}, template: \
         {{metadata: {{labels: {{name: {name}}}}}, spec: {{containers: [{{name: a, image: \
         'postgres-operator:v1.14.0', env: [{variables}]}}]}}}}}}}}"
    )
}

fn config_map(namespace: &str, data: &str) -> String {
    format!(
        "{{kind: ConfigMap, metadata: {{name: settings, namespace: {namespace}}}, data: \
         {{watched_namespace: '*', enable_teams_api: 'false', {data}}}}}"
    )
}

pub fn restart_operator(plane: &ControlPlane) {
    // A start is timed to the second.
    std::thread::sleep(std::time::Duration::from_millis(1100));
    plane.kubectl("-n operator delete pods --all").ok();
    plane.put(
        "{kind: Pod, metadata: {name: first, namespace: operator, labels: {name: first}}, spec: \
         {containers: [{name: a, image: a}]}}",
    );
}

#[test]
fn the_webhook_the_reconciler_and_doctor_follow_the_operator_once_it_has_restarted() {
    let plane = ControlPlane::start();
    let by_map = "{name: CONFIG_MAP_NAME, value: settings}";
    plane.put(
        &[
            "{kind: Namespace, metadata: {name: operator}}".to_owned(),
            config_map("operator", "max_instances: '1'"),
            deployment("operator", "first", by_map),
            // A tenant's look-alike.
            config_map("default", "max_instances: '0'"),
            deployment("default", "first", by_map),
        ]
        .join(", "),
    );
    restart_operator(&plane);
    std::fs::write(
        plane.path().join("config.yaml"),
        "operator: {spilo_fsgroup: 103}",
    )
    .unwrap();
    let mut lab = Lab::on(
        plane,
        Some(Release::Two),
        "--operator-namespace operator --config config.yaml",
    );
    let role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/pgwarden";
    let rules = lab.api.get(role)["rules"].take().to_string();
    let fewer = rules.replace("\"deployments\"", "\"replicasets\"");
    lab.api.patch(role, &format!("rules: {fewer}"));
    lab.server.restart_as(false);
    assert_contains(
        &lab.pgwarden(&lab.server.install_command()).ok(),
        "--operator-namespace operator",
    );
    let doctor = |line: &str| {
        drop(eventually(
            || lab.pgwarden("doctor").stdout,
            |all| all.contains(line),
        ))
    };
    doctor("only warn: cannot list Deployment");

    grant_rights(&lab);
    doctor("ok    operator settings: read from the ConfigMap operator/settings");
    lab.api.patch(role, &format!("rules: {rules}"));
    doctor(
        "--config contradicts the ConfigMap operator/settings, and wins: spilo_fsgroup is 103 and \
         not null",
    );
    let switching = manifest("new", "patroni: {switchover: {enabled: true}}");
    let bounded = [
        "switchover-needs-two-instances spec.numberOfInstances",
        "instances-bounded spec.numberOfInstances",
    ];
    let mut findings = lab.findings(&switching);
    findings.retain(|finding| finding != bounded[1]);
    assert_eq!(findings, ["refused", bounded[0]]);
    assert_eq!(lab.findings(&in_managed_mode(switching.clone())), NONE);
    assert_eq!(
        lab.findings(&manifest(
            "new",
            "numberOfInstances: 1, postgresql: {version: '18'}"
        )),
        ["version-not-in-image spec.dockerImage"]
    );
    lab.pretend_cluster(Release::Two, "db", "");
    lab.await_state("db", "ManifestValid", "True Warnings");

    lab.kubectl("-n operator annotate configmap settings pgwarden.dev/allow=operator-loses-pods")
        .ok();
    lab.put(&config_map(
        "operator",
        "cluster_labels: 'application:postgres'",
    ));
    doctor("the operator has yet to restart");
    assert_eq!(lab.findings(&switching), bounded);
    assert_eq!(state(&lab.stored("db"), "Ready"), "True Running");
    restart_operator(&lab);
    becomes(|| lab.findings(&switching), NONE);
    lab.await_state("db", "ManifestValid", "True NoFindings");
    // Nothing has the new labels yet.
    becomes(|| lab.stored("db")["status"]["readyInstances"].take(), 0);
    lab.kubectl(
        "label --overwrite statefulsets,pods,configmaps -l cluster-name=db application=postgres",
    )
    .ok();
    becomes(|| lab.stored("db")["status"]["readyInstances"].take(), 2);
    assert_contains(
        &lab.pgwarden("status db --operator-namespace operator").ok(),
        "db-1",
    );

    let of_second = merged(
        manifest("new", ""),
        "metadata: {annotations: {acid.zalan.do/controller: second}}",
    );
    assert_eq!(
        lab.findings(&of_second),
        ["no-operator metadata.annotations[acid.zalan.do/controller]"]
    );
    lab.put(
        "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: \
         operatorconfigurations.acid.zalan.do}, spec: {group: acid.zalan.do, scope: Namespaced, \
         names: {kind: OperatorConfiguration, plural: operatorconfigurations}, versions: [{name: \
         v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, \
         x-kubernetes-preserve-unknown-fields: true}}}]}}",
    );
    let configuration = yaml(
        "{apiVersion: acid.zalan.do/v1, kind: OperatorConfiguration, metadata: {name: second}, \
         configuration: {min_instances: 3, kubernetes: {watched_namespace: default}}}",
    );
    let path = "/apis/acid.zalan.do/v1/namespaces/operator/operatorconfigurations";
    becomes(|| lab.api.call("POST", path, &configuration).is_ok(), true);
    lab.put(&deployment(
        "operator",
        "second",
        "{name: POSTGRES_OPERATOR_CONFIGURATION_OBJECT, value: second}, {name: CONTROLLER_ID, \
         value: second}",
    ));
    becomes(|| lab.findings(&of_second), [bounded[1]]);
    assert_eq!(lab.findings(&manifest("new", "")), NONE);

    lab.kubectl("-n operator delete deployments --all").ok();
    doctor("the operator's Deployment is gone");
    assert_eq!(lab.findings(&of_second), [bounded[1]]);
}

#[test]
fn a_stale_deployment_casts_no_doubt_and_unread_settings_change_nothing() {
    let plane = ControlPlane::start();
    let by_map = |name: &str| format!("{{name: CONFIG_MAP_NAME, value: {name}}}");
    let settings = config_map("operator", "cluster_labels: 'application:postgres'");
    plane.put(&format!(
        "{{kind: Namespace, metadata: {{name: operator}}}}, {settings}, {}, {}",
        deployment("operator", "a-stale-one", &by_map("gone")),
        deployment("operator", "first", &by_map("settings")),
    ));
    restart_operator(&plane);
    plane.server_kubeconfig();
    grant_rights(&plane);
    let mut lab = Lab::on(plane, Some(Release::Two), "--operator-namespace operator");
    lab.install();
    lab.api
        .create(CLUSTERS, &manifest("db", "service: {type: ClusterIP}"));
    lab.add_pretend_members("db", &["127.0.2.1", "127.0.2.2"]);
    lab.kubectl(
        "label --overwrite statefulsets,pods,configmaps -l cluster-name=db application=postgres",
    )
    .ok();
    Operator::new(&lab.api, Release::Two, "db")
        .write("Creating")
        .write("Running");
    let cluster = lab.await_ready("db");
    let service = lab.api.get(&format!("{CORE}/services/db-primary"));
    assert_eq!(service["spec"]["selector"]["application"], "postgres");

    lab.server.kill();
    lab.kubectl("-n operator delete configmap settings").ok();
    lab.server.start();
    becomes(|| lab.server.is_leader(), true);
    let look = || {
        [
            lab.stored("db"),
            lab.api.get(&format!("{CORE}/services/db-primary")),
        ]
    };
    stays(5, look, [cluster, service]);
    assert_contains(
        &lab.kubectl_with("apply --dry-run=server", &manifest("new", ""))
            .stderr,
        "not checked: the rules about the operator's settings",
    );
}
