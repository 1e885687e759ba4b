//! What stands in managed mode's way is named in the status or at admission, and the work goes on
//! once it is gone.

use super::*;

#[track_caller]
fn await_failed_creation(lab: &Lab, reason: &str, cause: &str) {
    let object = lab.await_state("db", "Stalled", &format!("True {reason}"));
    assert_contains(&text(&condition(&object, "Stalled")["message"]), cause);
    assert_eq!(object["status"]["PostgresClusterStatus"], "CreateFailed");
}

#[test]
fn a_name_that_is_taken_stalls_and_the_object_is_left_alone() {
    let lab = Lab::start(None, "");
    let theirs = [
        (
            "services",
            "{metadata: {name: db-repl}, spec: {ports: [{port: 1}]}}",
        ),
        ("configmaps", "metadata: {name: db-config}"),
    ];
    let theirs =
        theirs.map(|(plural, object)| lab.api.create(&format!("{CORE}/{plural}"), &yaml(object)));
    lab.kubectl_with("apply", &managed_manifest("")).ok();
    let stalled_on = |name: &str| {
        eventually(
            || lab.await_state("db", "Stalled", "True NameTaken"),
            |object| text(&condition(object, "Stalled")["message"]).contains(name),
        )
    };
    assert_eq!(
        stalled_on("ConfigMap db-config")["status"]["PostgresClusterStatus"],
        "CreateFailed"
    );
    lab.api.delete(&format!("{CORE}/configmaps/db-config"));
    stalled_on("Service db-repl");
    assert_eq!(lab.api.get(&format!("{CORE}/services/db-repl")), theirs[0]);

    lab.api.delete(&format!("{CORE}/services/db-repl"));
    becomes(
        || lab.stored("db")["status"]["PostgresClusterStatus"].take(),
        "Creating",
    );
}

#[test]
fn admission_refuses_a_field_that_managed_mode_does_not_carry_out() {
    let lab = Lab::start(None, "");
    assert_contains(
        &lab.kubectl_with("apply", &managed_manifest("enableConnectionPooler: true"))
            .failed(),
        "spec.enableConnectionPooler: managed mode does not carry out",
    );
}

#[test]
fn admission_holds_the_mode_and_the_version_of_a_cluster_that_has_started() {
    let lab = Lab::start(None, "");
    lab.kubectl_with("apply", &managed_manifest("")).ok();
    becomes(
        || lab.stored("db")["status"]["PostgresClusterStatus"].take(),
        "Creating",
    );
    assert_contains(
        &lab.kubectl_with("apply", &managed_manifest("postgresql: {version: '17'}"))
            .failed(),
        "spec.postgresql.version: the major version of a cluster that has started cannot change",
    );
    assert_contains(
        &lab.kubectl("annotate pg db acid.zalan.do/controller-")
            .failed(),
        "[mode-changed]",
    );
}

#[test]
fn an_outage_of_another_webhook_reads_retrying() {
    let lab = Lab::with_pods(None, "");
    let rule = "{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [secrets]}";
    let dead = format!(
        "{{name: dead.example.com, clientConfig: {{url: 'https://127.0.0.1:{}'}}, rules: [{rule}], \
         sideEffects: None, admissionReviewVersions: [v1]}}",
        process::free_port()
    );
    let hooks = VALIDATING.rsplit_once('/').unwrap().0;
    lab.api.create(
        hooks,
        &yaml(&format!("{{metadata: {{name: dead}}, webhooks: [{dead}]}}")),
    );
    lab.await_refusal_of_secrets();
    lab.kubectl_with("apply", &managed_manifest("numberOfInstances: 1"))
        .ok();
    assert_eq!(
        lab.await_state("db", "Ready", "False Retrying")["status"]["PostgresClusterStatus"],
        "Creating"
    );

    lab.api.delete(&format!("{hooks}/dead"));
    lab.await_ready("db");
}

#[test]
fn a_child_that_a_policy_refuses_stalls() {
    let lab = Lab::with_pods(None, "");
    let ban = lab.forbid_secrets();
    lab.kubectl_with("apply", &managed_manifest("numberOfInstances: 1"))
        .ok();
    await_failed_creation(&lab, "ObjectRefused", "no Secrets here");
    lab.api.delete(&ban);
    lab.await_ready("db");
}

#[test]
fn a_statement_that_fails_stalls() {
    let lab = Lab::with_pods(None, "");
    let allowed = "metadata: {annotations: {pgwarden.dev/allow: database-owner-unknown}}";
    lab.kubectl_with(
        "apply",
        &merged(
            managed_manifest("numberOfInstances: 1, databases: {shop: by_hand}"),
            allowed,
        ),
    )
    .ok();
    await_failed_creation(&lab, "SqlFailed", r#"role "by_hand" does not exist"#);
    lab.sql("db-0", "create role by_hand").unwrap();
    lab.await_ready("db");
}

#[test]
fn a_stalled_cluster_still_switches_over_and_still_drops_a_withdrawn_trigger() {
    let (lab, _, replica) = start_cluster("patroni: {switchover: {enabled: true}}");
    lab.api.patch(
        REPLICA_SERVICE,
        "metadata: {ownerReferences: null, annotations: {pgwarden.dev/owner: null}}",
    );
    lab.await_state("db", "Stalled", "True NameTaken");
    lab.pgwarden(&format!("switchover db --to {replica}")).ok();
    lab.api.patch(
        &v1("db"),
        "metadata: {annotations: {pgwarden.dev/trigger-switchover: withdrawn, \
         pgwarden.dev/allow: switchover-target-unknown}},
         spec: {patroni: {switchover: {targetInstance: db-9}}}",
    );
    let attempt = || lab.stored("db")["status"]["patroni"]["switchoverAttempt"]["trigger"].take();
    becomes(attempt, "withdrawn");
    lab.api
        .patch(&v1("db"), "spec: {patroni: {switchover: {enabled: false}}}");
    becomes(attempt, Value::Null);
    lab.api.delete(REPLICA_SERVICE);
    lab.await_streaming("db");
}
