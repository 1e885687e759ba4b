//! Poolers, logical backups and claims, as their objects show them.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::support::lab::*;
use crate::support::operator::*;
use crate::support::*;

const BATCH: &str = "/apis/batch/v1/namespaces/default";

/// The claim of the cluster's first Pod.
pub fn put_claim(lab: &Lab, cluster: &str, size: &str, status: &str) -> Value {
    let path = format!("{CORE}/persistentvolumeclaims/pgdata-{cluster}-0");
    let claim = format!(
        "{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{
           name: pgdata-{cluster}-0, finalizers: [a.test/b],
           labels: {{application: spilo, cluster-name: {cluster}}}}},
           spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: {size}}}}}}}}}"
    );
    lab.api.apply_as("test", &path, &yaml(&claim));
    lab.api
        .patch(&format!("{path}/status"), &format!("status: {{{status}}}"))
}

/// A Pod of the Deployment or Job `owner`, whose image cannot be pulled.
fn add_stuck_pod(lab: &Lab, application: &str, owner: &str, container: &str) -> String {
    let path = format!("{CORE}/pods/stuck");
    let labels = format!("application: {application}, cluster-name: db, {owner}");
    let spec = format!("containers: [{{name: {container}, image: a}}]");
    let pod = format!("{{metadata: {{name: stuck, labels: {{{labels}}}}}, spec: {{{spec}}}}}");
    lab.api.create(&format!("{CORE}/pods"), &yaml(&pod));
    let status = format!(
        "status: {{conditions: [{{type: PodScheduled, status: 'True'}}], containerStatuses: [{{
           name: {container}, image: a, imageID: a, ready: false, restartCount: 0,
           state: {{waiting: {{reason: ErrImagePull, message: 'a: not found'}}}}}}]}}"
    );
    lab.api.patch(&format!("{path}/status"), &status);
    path
}

#[test]
fn a_pooler_that_is_absent_or_has_no_ready_pod_takes_ready_from_cluster_and_binding() {
    let lab = Lab::start(Some(Release::Two), "");
    lab.add_pretend_workload("db", &["127.0.2.1", "127.0.2.2"]);
    lab.add_credentials("db", "app", "first");
    lab.bare_cluster(
        Release::Two,
        "db",
        "users: {app: []}, connectionPooler: {dockerImage: a}",
    );
    lab.bind_as(
        "shop",
        json!({"cluster": "db", "user": "app", "database": "a", "target": "Pooler"}),
    );
    let says = |words: &str| {
        let ready = || {
            message(
                &lab.await_state("db", "Ready", "False PoolerNotReady"),
                "Ready",
            )
        };
        eventually(ready, |it| it.ends_with(words));
    };
    says("has no Deployment");
    // Its Secret is made and kept current all the same.
    assert_eq!(
        lab.await_binding("shop", "False PoolerNotReady")["status"]["binding"]["name"],
        "shop"
    );
    let secret = format!("{CORE}/secrets/app.db.credentials.postgresql.acid.zalan.do");
    lab.api.patch(&secret, "stringData: {password: second}");
    becomes(|| lab.secret_value("shop", "password"), "second");

    lab.put_pooler("db", "db-pooler", 0);
    let pod = add_stuck_pod(
        &lab,
        "db-connection-pooler",
        "connection-pooler: db-pooler",
        "connection-pooler",
    );
    says("not found; see spec.connectionPooler.dockerImage");
    becomes(|| lab.count_events("db", "Warning PoolerNotReady"), 1);
    assert_contains(&lab.pgwarden("status db").ok(), "db-pooler  0 of 2 ready");
    lab.api.delete(&pod);
    lab.put_pooler("db", "db-pooler", 1);
    says("is not rolled out");
    lab.await_binding("shop", "True Bound");
    lab.put_pooler("db", "db-pooler", 2);
    lab.await_ready("db");
}

#[test]
fn the_last_logical_backup_has_succeeded_failed_stuck_or_is_overdue() {
    let lab = Lab::start(Some(Release::Two), "");
    lab.pretend_cluster(Release::Two, "db", "enableLogicalBackup: true");
    let is = |expected| lab.await_state("db", "LastBackupSucceeded", expected);
    let ago = |hours| {
        (Timestamp::now() - SignedDuration::from_hours(hours))
            .strftime("%FT%TZ")
            .to_string()
    };
    let metadata = |name: &str| format!("metadata: {{name: {name}, labels: {{cluster-name: db}}}}");
    let job = "template: {spec: {restartPolicy: Never, containers: [{name: a, image: b}]}}";
    is("False BackupOverdue");
    let spec = format!("spec: {{schedule: '30 0 * * *', jobTemplate: {{spec: {{{job}}}}}}}");
    let cron_job = yaml(&format!("{{{}, {spec}}}", metadata("logical-backup-db")));
    lab.api.create(&format!("{BATCH}/cronjobs"), &cron_job);
    is("Unknown NoBackupYet");
    let last_ran = |start, success| {
        let times = format!(
            "status: {{lastScheduleTime: {}, lastSuccessfulTime: {}}}",
            ago(start),
            ago(success)
        );
        lab.api.patch(
            &format!("{BATCH}/cronjobs/logical-backup-db/status"),
            &times,
        );
    };
    last_ran(28, 27);
    is("False BackupOverdue");
    let path = format!("{BATCH}/cronjobs/logical-backup-db");
    lab.api.patch(&path, "spec: {schedule: '30 1 * * *'}");
    is("True BackupSucceeded");
    last_ran(2, 24);
    is("False BackupFailed");
    last_ran(25, 24);
    is("True BackupSucceeded");
    assert_eq!(
        lab.server
            .gauge("last_backup_age_seconds", "db")
            .map(|it| it / 3600),
        Some(24)
    );

    let running = yaml(&format!(
        "{{{}, spec: {{{job}}}}}",
        metadata("logical-backup-db-1")
    ));
    lab.api.create(&format!("{BATCH}/jobs"), &running);
    let pod = add_stuck_pod(
        &lab,
        "spilo-logical-backup",
        "job-name: logical-backup-db-1",
        "logical-backup",
    );
    let stuck = is("False BackupStuck");
    assert_contains(
        &message(&stuck, "LastBackupSucceeded"),
        "cannot be pulled: a: not found",
    );
    assert_eq!(state(&stuck, "Ready"), "True Running");
    becomes(|| lab.count_events("db", "Warning BackupStuck"), 1);
    assert_eq!(lab.summary("db")["alarms"][0]["reason"], "BackupStuck");
    let upgrade = manifest(
        "db",
        "enableLogicalBackup: true, postgresql: {version: '18'}",
    );
    assert_contains(
        &lab.kubectl_with("apply --dry-run=server", &upgrade).stderr,
        "no working backup",
    );
    lab.api.delete(&pod);
    is("True BackupSucceeded");
    lab.api.patch(
        &format!("{BATCH}/jobs/logical-backup-db-1/status"),
        "status: {failed: 1}",
    );
    is("False BackupFailed");
    becomes(|| lab.server.gauge("last_backup_succeeded", "db"), Some(0));
}

#[test]
fn a_claim_that_does_not_grow_holds_ready_back_and_one_that_is_going_is_an_alarm() {
    let lab = Lab::start(Some(Release::Two), "");
    lab.pretend_cluster(Release::Two, "db", "");
    let bound = "phase: Bound, capacity: {storage: 2Gi}";
    let claim = put_claim(&lab, "db", "5Gi", bound);
    let small = lab.await_state("db", "Ready", "False VolumeNotGrown");
    assert_contains(
        &message(&small, "Ready"),
        "pgdata-db-0 is smaller than the 5Gi",
    );
    becomes(|| lab.count_events("db", "Warning VolumeNotGrown"), 1);
    put_claim(
        &lab,
        "db",
        "5Gi",
        "conditions: [{type: Resizing, status: 'True'}]",
    );
    lab.await_ready("db");
    let for_long = "conditions: [{type: FileSystemResizePending, status: 'True', \
                    lastTransitionTime: '2020-01-01T00:00:00Z'}]";
    put_claim(&lab, "db", "5Gi", for_long);
    let stuck = lab.await_state("db", "Ready", "False VolumeNotGrown");
    assert_contains(&message(&stuck, "Ready"), "its resize does not end");
    put_claim(
        &lab,
        "db",
        "5Gi",
        "capacity: {storage: 5Gi}, conditions: null",
    );
    lab.await_ready("db");

    let name = text(&claim["metadata"]["name"]);
    lab.api
        .delete(&format!("{CORE}/persistentvolumeclaims/{name}"));
    let going = lab.await_state("db", "StorageHealthy", "False ClaimTerminating");
    assert_eq!(state(&going, "Ready"), "True Running");
    assert_contains(&lab.pgwarden("status db").ok(), "being deleted");
}

#[test]
fn without_the_right_to_list_them_they_are_not_checked_and_the_rest_goes_on() {
    let mut lab = Lab::start(Some(Release::Two), "");
    let path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/pgwarden";
    let mut role = lab.api.get(path);
    let rules = role["rules"].as_array_mut().unwrap();
    rules.retain(|rule| rule["apiGroups"][0] != "batch" && rule["resources"][0] != "deployments");
    lab.api.call("PUT", path, &role).unwrap();
    lab.server.restart_as(false);
    lab.pretend_cluster(
        Release::Two,
        "db",
        "enableLogicalBackup: true, enableConnectionPooler: true",
    );
    let object = lab.await_state("db", "LastBackupSucceeded", "Unknown NotChecked");
    assert_contains(
        &message(&object, "Ready"),
        "the pooler's Deployment cannot be read",
    );
}
