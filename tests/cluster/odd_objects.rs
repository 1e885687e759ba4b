//! Whatever one tenant stores costs at most that object, and a watch that breaks is reported.

use serde_json::{Value, json};

use crate::support::lab::*;
use crate::support::operator::*;
use crate::support::*;

const LAST_SECOND: &str = "9999-12-31T23:59:59Z";

/// The API server believes the writer about which fields it has set.
fn odd_managers(api_version: &str) -> Value {
    let deep = (0..130).fold(json!({}), |inner, _| json!({"f:a": inner}));
    json!([{
        "manager": "odd",
        "operation": "Update",
        "apiVersion": api_version,
        "time": LAST_SECOND,
        "fieldsType": "FieldsV1",
        "fieldsV1": {"f:NOT_UTF8": {}, "f:deep": deep},
    }])
}

#[test]
fn odd_events_and_labelled_objects_stop_no_other_cluster_even_after_a_restart() {
    let mut lab = Lab::start(Some(Release::Two), "");
    lab.pretend_cluster(Release::Two, "db", "");
    let about = "involvedObject: {kind: postgresql, namespace: default, name: other}";
    let event = format!(
        "{{metadata: {{name: odd}}, {about}, type: Warning, lastTimestamp: '{LAST_SECOND}'}}"
    );
    lab.api.create(&format!("{CORE}/events"), &yaml(&event));

    let labels =
        "{application: spilo, cluster-name: other, app.kubernetes.io/managed-by: pgwarden}";
    let pod = "{containers: [{name: a, image: a}]}";
    let workload = format!(
        "spec: {{selector: {{matchLabels: {labels}}}, template: {{metadata: {{labels: {labels}, \
         creationTimestamp: '{LAST_SECOND}'}}, spec: {pod}}}}}"
    );
    for (path, api_version, rest) in [
        (format!("{CORE}/configmaps"), "v1", String::new()),
        (format!("{CORE}/endpoints"), "v1", String::new()),
        (format!("{CORE}/secrets"), "v1", String::new()),
        (format!("{CORE}/pods"), "v1", format!("spec: {pod}")),
        (STATEFUL_SETS.to_owned(), "apps/v1", workload.clone()),
        (
            STATEFUL_SETS.replace("statefulsets", "deployments"),
            "apps/v1",
            workload,
        ),
    ] {
        let mut object = yaml(&format!(
            "{{metadata: {{name: other-0, labels: {labels}}}, {rest}}}"
        ));
        object["metadata"]["managedFields"] = odd_managers(api_version);
        let json = object.to_string();
        let (before, after) = json.split_once("NOT_UTF8").unwrap();
        let body = [before.as_bytes(), b"\xff", after.as_bytes()].concat();
        let outcome = lab.api.send_bytes("POST", &path, "application/json", body);
        // The answer is as odd as the object, so only a refusal counts as a failure.
        assert!(
            outcome
                .as_ref()
                .err()
                .is_none_or(|failure| failure.code == 0),
            "{outcome:?}"
        );
    }

    let set_leader = |lab: &Lab, leader: &str| {
        let change = format!("metadata: {{annotations: {{leader: {leader}}}}}");
        lab.api
            .patch(&format!("{CORE}/configmaps/db-leader"), &change);
    };
    set_leader(&lab, "null");
    lab.await_state("db", "Ready", "False NoLeader");
    lab.server.kill();
    lab.server.start();
    set_leader(&lab, "db-0");
    lab.await_ready("db");
    let metrics = lab.server.plain_get("/metrics").1;
    assert_contains(
        &metrics,
        "pgwarden_unreadable_objects_total{kind=\"Event\"} 2",
    );
    lab.pgwarden("doctor").ok();
}

#[test]
fn an_odd_resource_is_listed_judged_protected_and_cleaned_like_any_other() {
    let mut lab = Lab::start(Some(Release::One), "");
    let raw_value = "podAnnotations: {$serde_json::private::RawValue: x}, \
        postgresql: {parameters: {$serde_json::private::RawValue: x}}";
    let allowed = "metadata: {annotations: {pgwarden.dev/allow: \
        'parameter-name-malformed,annotation-key-invalid'}}";
    lab.api
        .create(CLUSTERS, &merged(manifest("key", raw_value), allowed));
    Operator::new(&lab.api, Release::One, "key")
        .write("Creating")
        .write("Running");
    lab.bare_cluster(Release::One, "deep", "");
    let metadata = json!({
        "annotations": {"pgwarden.dev/protect": "true"},
        "managedFields": odd_managers("acid.zalan.do/v2beta1"),
    });
    lab.api
        .call("PATCH", &v1("deep"), &json!({"metadata": metadata}))
        .unwrap();
    assert_contains(
        &lab.kubectl("get pg deep -o json --show-managed-fields")
            .ok(),
        "f:deep",
    );

    assert_contains(
        &lab.kubectl("delete pg deep").failed(),
        "[delete-protected]",
    );
    let shrunk = lab
        .api
        .call("PATCH", &v1("deep"), &yaml("spec: {volume: {size: 1Gi}}"));
    assert_contains(&shrunk.unwrap_err().message, "spec.volume.size");
    assert_eq!(
        lab.kubectl("get pg -A --no-headers").ok().lines().count(),
        2
    );

    lab.server.kill();
    lab.server.start();
    lab.pretend_cluster(Release::One, "db", "");
    lab.pgwarden("doctor").ok();
    assert_contains(&lab.pgwarden("uninstall").ok(), "cleaned 3 resources");
    let left = lab
        .kubectl("get postgresqls.v1.acid.zalan.do -o json --show-managed-fields")
        .ok();
    assert!(
        !left.contains("acid.zalan.do/v2beta1") && !left.contains("conditions\": ["),
        "{left}"
    );
    assert_contains(&left, "\"$serde_json::private::RawValue\": \"x\"");
}

#[test]
fn a_watch_that_stays_broken_shows_in_the_metrics_and_in_doctor_until_it_works_again() {
    let mut lab = Lab::start(Some(Release::Two), "");
    let path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/pgwarden";
    let rules = lab.api.get(path)["rules"].take();
    let without_events = rules.to_string().replace("\"events\"", "\"limitranges\"");
    lab.api.patch(path, &format!("rules: {without_events}"));
    lab.server.kill();
    lab.server.start();
    let shows = |count: u8| {
        let line = format!("pgwarden_broken_watches{{kind=\"Event\"}} {count}");
        lab.server.plain_get("/metrics").1.contains(&line)
    };
    // One watch is for the operator's Events, and one for those of Kubernetes.
    becomes(|| shows(2), true);
    let report = eventually(
        || lab.pgwarden("doctor"),
        |doctor| doctor.stdout.contains("cannot watch"),
    );
    assert_eq!(report.code, Some(1));
    assert_contains(&report.stdout, "Event: events is forbidden");

    lab.api.patch(path, &format!("rules: {rules}"));
    becomes(|| shows(0), true);
    becomes(|| lab.pgwarden("doctor").code, Some(0));
}

#[test]
fn ready_counts_instances_by_the_annotation_that_lifts_the_operators_limits() {
    let folder = tempfile::TempDir::new().unwrap();
    let config = folder.path().join("config.yaml");
    let settings = "operator: {min_instances: 3, ignore_instance_limits_annotation_key: unlimited}";
    std::fs::write(&config, settings).unwrap();
    let lab = Lab::start(
        Some(Release::Two),
        &format!("--config {}", config.display()),
    );
    lab.bare_cluster(Release::Two, "db", "");
    lab.add_pretend_workload("db", &["127.0.0.2", "127.0.0.3"]);
    lab.await_state("db", "Ready", "False InstancesMissing");
    lab.api
        .patch(&v1("db"), "metadata: {annotations: {unlimited: 'true'}}");
    lab.await_ready("db");
}
