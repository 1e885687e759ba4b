//! The cause of a failure, from what the scheduler, the kubelet and the controllers say. Their
//! words are those of Kubernetes 1.34.

use serde_json::{Value, json};

use crate::support::lab::*;
use crate::support::operator::*;
use crate::support::*;

const SPEC: &str = "numberOfInstances: 1, dockerImage: spilo, schedulerName: other,
    resources: {requests: {cpu: '64'}, limits: {cpu: '64', memory: 1Gi}},
    env: [{name: A, valueFrom: {secretKeyRef: {name: keys, key: a}}}],
    initContainers: [{name: first, image: a, command: [login hunter2]}],
    additionalVolumes: [{name: scratch, mountPath: /a, volumeSource: {emptyDir: {}}}]";

fn warn_about(lab: &Lab, object: &Value, reason: &str, message: &str) {
    let [name, uid] = ["name", "uid"].map(|key| &object["metadata"][key]);
    let about = json!({"kind": object["kind"], "namespace": "default", "name": name, "uid": uid});
    let event = json!({
        "metadata": {"generateName": "event-"},
        "involvedObject": about,
        "type": "Warning",
        "reason": reason,
        "message": message,
        "count": 3,
    });
    lab.api.create(&format!("{CORE}/events"), &event);
}

/// A cluster that the operator is creating, whose only Pod has this `status`.
fn creating(lab: &Lab, name: &str, status: &str) -> Value {
    lab.add_pretend_workload(name, &["127.0.2.1"]);
    let path = format!("{CORE}/pods/{name}-0");
    lab.api.patch(&path, "metadata: {annotations: null}");
    let pending = "phase: Pending, conditions: [{type: PodScheduled, status: 'True'}]";
    let status = json!({"status": merged(yaml(&format!("{{{pending}}}")), status)});
    let pod = lab
        .api
        .call("PATCH", &format!("{path}/status"), &status)
        .unwrap();
    lab.api.create(CLUSTERS, &manifest(name, SPEC));
    Operator::new(&lab.api, Release::Two, name).write("Creating");
    pod
}

fn container(list: &str, name: &str, state: &str) -> String {
    format!(
        "{list}: [{{name: {name}, image: a, imageID: a, ready: false, restartCount: 1, {state}}}]"
    )
}

/// The message of the one Warning with this `reason`.
#[track_caller]
fn warning(lab: &Lab, name: &str, reason: &str) -> String {
    let selector =
        format!("involvedObject.name={name},source=pgwarden,reason={reason},type=Warning");
    let look = || {
        lab.api
            .list(&format!("{CORE}/events?fieldSelector={selector}"))
    };
    let events = eventually(look, |events| !events.is_empty());
    assert_eq!(events.len(), 1, "{events:?}");
    text(&events[0]["message"])
}

#[test]
fn a_cause_is_told_with_its_field_while_the_operator_still_creates_the_cluster() {
    let lab = Lab::start(Some(Release::Two), "");
    let of_postgres = |state: &str| container("containerStatuses", "postgres", state);
    let waiting = |reason: &str, message: &str| {
        of_postgres(&format!(
            "state: {{waiting: {{reason: {reason}, message: '{message}'}}}}"
        ))
    };
    let crashed = |end: &str| {
        of_postgres(&format!(
            "state: {{waiting: {{reason: CrashLoopBackOff}}}}, lastState: {{terminated: {{{end}}}}}"
        ))
    };
    let no_program = "state: {terminated: {exitCode: 128, reason: StartError, message: 'runc \
        create failed: unable to start container process: exec: \"login hunter2\": stat login \
        hunter2: no such file or directory: unknown'}}";
    let unscheduled = "conditions: [{type: PodScheduled, status: 'False', message: '0/1 nodes are \
        available: 1 Insufficient cpu.'}]";
    let cases = [
        (
            unscheduled.to_owned(),
            "PodUnschedulable",
            "Insufficient cpu; see spec.resources.requests.cpu",
        ),
        (
            "conditions: null".to_owned(),
            "PodUnschedulable",
            "; see spec.schedulerName",
        ),
        (
            waiting("ErrImagePull", "spilo: not found"),
            "ImageNotPulled",
            "not found; see spec.dockerImage",
        ),
        (
            waiting("CreateContainerConfigError", "secret \"keys\" not found"),
            "ContainerNotStarted",
            "see spec.env[0].valueFrom.secretKeyRef.name",
        ),
        (
            container("initContainerStatuses", "first", no_program),
            "ContainerNotStarted",
            "no such file or directory; see spec.initContainers[0]",
        ),
        (
            crashed("exitCode: 137, reason: OOMKilled"),
            "OutOfMemory",
            "see spec.resources.limits.memory",
        ),
        (
            crashed("exitCode: 1, reason: Error, message: hunter2"),
            "ContainerEnded",
            "the exit code 1",
        ),
        (
            waiting("ContainerCreating", ""),
            "ContainerNotStarted",
            "medium \"memory\"; see spec.additionalVolumes[0]",
        ),
    ];
    for (index, (status, ..)) in cases.iter().enumerate() {
        let pod = creating(&lab, &format!("db{index}"), status);
        if status.contains("ContainerCreating") {
            let message = "MountVolume.SetUp failed for volume \"scratch\" : unknown storage \
                           medium \"memory\"";
            warn_about(&lab, &pod, "FailedMount", message);
        }
    }
    creating(&lab, "quota", "");
    lab.api.delete(&format!("{CORE}/pods/quota-0"));
    let refusal = "create Pod quota-0 in StatefulSet quota failed error: pods \"quota-0\" is \
                   forbidden: exceeded quota: small";
    warn_about(
        &lab,
        &lab.api.get(&format!("{STATEFUL_SETS}/quota")),
        "FailedCreate",
        refusal,
    );
    creating(&lab, "claim", "");
    let claim = crate::companions::put_claim(&lab, "claim", "5Gi", "phase: Pending");
    warn_about(
        &lab,
        &claim,
        "ProvisioningFailed",
        "storageclass \"fast\" not found",
    );
    lab.api.create(CLUSTERS, &manifest("nothing", ""));
    Operator::new(&lab.api, Release::Two, "nothing").write("Creating");

    let of_pods = cases
        .iter()
        .enumerate()
        .map(|(index, (_, reason, words))| (format!("db{index}"), *reason, *words));
    let others = [
        (
            "quota",
            "PodsNotCreated",
            "exceeded quota: small; see spec.resources",
        ),
        (
            "claim",
            "ClaimNotBound",
            "\"fast\" not found; see spec.volume",
        ),
        (
            "nothing",
            "PodsNotCreated",
            "the StatefulSet nothing does not exist",
        ),
    ];
    for (name, reason, words) in
        of_pods.chain(others.map(|(name, reason, words)| (name.to_owned(), reason, words)))
    {
        let (told, page) = (
            warning(&lab, &name, reason),
            lab.pgwarden(&format!("status {name}")).ok(),
        );
        assert_contains(&told, words);
        assert_contains(&text(&lab.summary(&name)["message"]), words);
        assert!(
            !page.contains("hunter2") && !page.contains("OPERATOR-NAMESPACE"),
            "{page}"
        );
        let has_run = matches!(reason, "OutOfMemory" | "ContainerEnded");
        assert_eq!(page.contains(&format!("logs {name}-0")), has_run, "{page}");
    }
    // Any write to the resource could cost the operator its own.
    assert!(
        !lab.server_writes()
            .iter()
            .any(|it| it.contains("/postgresqls/"))
    );

    Operator::new(&lab.api, Release::Two, "db2").write("CreateFailed");
    let ready = || message(&lab.stored("db2"), "Ready");
    eventually(ready, |it| it.ends_with("not found; see spec.dockerImage"));
}

#[test]
fn a_planned_roll_causes_no_warning_and_the_same_states_without_one_do() {
    let lab = Lab::start(Some(Release::Two), "");
    for (name, mark, expected) in [
        ("rolled", "'true'", "Normal"),
        ("broken", "null", "Warning"),
    ] {
        lab.pretend_cluster(Release::Two, name, "");
        let mark = format!(
            "metadata: {{annotations: {{zalando-postgres-operator-rolling-update-required: \
             {mark}}}}}"
        );
        lab.api.patch(&format!("{CORE}/pods/{name}-0"), &mark);
        lab.publish_member(&format!("{name}-1"), "state: starting, role: replica");
        becomes(
            || lab.count_events(name, &format!("{expected} InstancesNotReady")),
            1,
        );
    }
    assert!(
        lab.events("rolled")
            .iter()
            .all(|it| it.starts_with("Normal"))
    );

    let pod = lab.api.get(&format!("{CORE}/pods/rolled-1"));
    warn_about(&lab, &pod, "Unhealthy", "Liveness probe failed: hunter2");
    assert!(!warning(&lab, "rolled", "ContainerEnded").contains("hunter2"));
}

#[test]
fn a_leader_that_no_service_leads_to_is_not_available() {
    let lab = Lab::start(Some(Release::Two), "");
    lab.pretend_cluster(Release::Two, "db", "");
    let at_port =
        |port| format!("state: running, role: primary, conn_url: 'postgres://a:{port}/postgres'");
    lab.publish_member("db-0", &at_port(5433));
    assert_contains(
        &message(&lab.await_state("db", "Ready", "False WrongPort"), "Ready"),
        "PGPORT",
    );
    assert_eq!(lab.summary("db")["available"], false);
    lab.publish_member("db-0", &at_port(5432));
    lab.await_ready("db");
}

#[test]
fn sync_says_what_it_will_do_and_status_picks_clusters_by_label_and_health() {
    let lab = Lab::start(Some(Release::Two), "");
    for name in ["db", "well"] {
        lab.pretend_cluster(Release::Two, name, "");
        lab.api.patch(
            &v1(name),
            &format!("metadata: {{labels: {{team: of-{name}}}}}"),
        );
    }
    let mark =
        "metadata: {annotations: {zalando-postgres-operator-rolling-update-required: 'true'}}";
    lab.api.patch(&format!("{CORE}/pods/db-0"), mark);
    lab.await_state("db", "Ready", "False RollPending");
    for (flags, expected) in [
        ("--unhealthy", &["db"][..]),
        ("-l team=of-well", &["well"]),
        ("-l team=of-well --unhealthy", &[]),
    ] {
        let shown = yaml(&lab.pgwarden(&format!("status -o json {flags}")).ok());
        let names: Vec<String> = shown
            .as_array()
            .unwrap()
            .iter()
            .map(|it| text(&it["name"]))
            .collect();
        assert_eq!(names, expected, "{flags}");
    }
    assert_contains(
        &lab.pgwarden("status db").ok(),
        "pgwarden sync db -n default",
    );
    let update = lab.kubectl_with(
        "apply --dry-run=server",
        &manifest("db", "users: {app: []}"),
    );
    assert_contains(&update.stderr, "roll: the operator has postponed a roll");

    let mark = || lab.stored("db")["metadata"]["annotations"]["pgwarden.dev/sync"].take();
    let said = lab.pgwarden("sync db --dry-run").ok();
    assert_contains(&said, "roll: the operator replaces db-0; a switchover");
    assert!(mark().is_null());
    assert!(lab.pgwarden("sync db").ok().starts_with(&said));
    assert!(mark().is_string());

    lab.publish_member("db-1", "state: stopped, role: replica");
    lab.await_state("db", "Ready", "False InstancesNotReady");
    assert_contains(
        &lab.pgwarden("sync db --dry-run").ok(),
        "no replica is healthy",
    );
    let change = manifest("db", "dockerImage: other");
    let file = lab.path().join("db.yaml");
    std::fs::write(&file, change.to_string()).unwrap();
    let planned = lab
        .pgwarden(&format!("plan --live {}", file.display()))
        .stdout;
    for said in [
        lab.kubectl_with("apply --dry-run=server", &change).stderr,
        planned,
    ] {
        assert_contains(&said, "no replica is healthy");
        assert!(!said.contains("with a switchover"), "{said}");
    }

    // The operator pauses Patroni for an upgrade.
    lab.publish_member("well-0", "state: running, role: primary, pause: true");
    assert_contains(&lab.pgwarden("status well").ok(), "patronictl resume");
    lab.api.patch(
        &format!("{CORE}/pods/well-0"),
        "metadata: {labels: {critical-operation: 'true'}}",
    );
    let page = lab.pgwarden("status well").ok();
    let (_, advice) = page.split_once("What to do next").unwrap();
    assert!(!advice.contains("patronictl resume"), "{page}");
}
