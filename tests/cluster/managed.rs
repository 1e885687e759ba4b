//! The parts of managed mode that need no running Pod.

use serde_json::Value;

use crate::support::control_plane::ControlPlane;
use crate::support::lab::*;
use crate::support::operator::*;
use crate::support::*;

#[test]
fn our_finalizer_does_not_outlive_a_change_of_mode() {
    let lab = Lab::start(None, "");
    lab.api
        .create(CLUSTERS, &in_managed_mode(manifest("db", "")));
    becomes(
        || lab.stored("db")["status"]["PostgresClusterStatus"].take(),
        "Creating",
    );
    lab.api.patch(
        &v1("db"),
        "metadata: {annotations: {acid.zalan.do/controller: null, \
         pgwarden.dev/allow: mode-changed}}",
    );
    lab.kubectl("delete pg db --timeout 100s").ok();
}

#[test]
fn patronis_own_history_outranks_an_old_note_on_the_claims() {
    let lab = Lab::start(None, "");
    let labels = "labels: {application: spilo, cluster-name: db}";
    let claim = format!(
        "{{metadata: {{name: pgdata-db-0, {labels}, annotations: {{pgwarden.dev/system-identifier: \
         '7', pgwarden.dev/last-primary: db-0}}}},
          spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 5Gi}}}}}}}}"
    );
    lab.api
        .create(&format!("{CORE}/persistentvolumeclaims"), &yaml(&claim));
    let history = r#"'[[1,1,"","","db-1"]]'"#;
    let annotations = format!("annotations: {{initialize: '7', history: {history}}}");
    let left_behind = format!("metadata: {{name: db-config, {labels}, {annotations}}}");
    lab.api
        .create(&format!("{CORE}/configmaps"), &yaml(&left_behind));
    lab.pretend_cluster(Release::One, "watches-have-caught-up", "");

    lab.api
        .create(CLUSTERS, &in_managed_mode(manifest("db", "")));
    eventually(
        || lab.api.get(&format!("{STATEFUL_SETS}/db")),
        Value::is_object,
    );
    assert_eq!(lab.annotation("configmaps/db-leader", "leader"), "db-1");
}

#[test]
fn orphans_are_adopted_again_where_owner_references_are_enforced() {
    let plane = ControlPlane::with_api_flags(
        "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
    );
    let lab = Lab::on(plane, None, "");
    lab.install();
    lab.api
        .create(CLUSTERS, &in_managed_mode(manifest("db", "")));
    eventually(
        || lab.api.get(&format!("{STATEFUL_SETS}/db")),
        Value::is_object,
    );
    let kinds = "secrets,services,serviceaccounts,roles,rolebindings,pdb,statefulsets";
    let owners = || {
        lab.kubectl(&format!(
            "get {kinds} -o custom-columns=:kind,:metadata.ownerReferences[0].name"
        ))
        .ok()
    };
    let before = owners();
    for child in lab
        .kubectl(&format!(
            "get {kinds} -o name -l app.kubernetes.io/managed-by"
        ))
        .ok()
        .lines()
    {
        lab.kubectl(&format!(
            r#"patch {child} --type merge -p {{"metadata":{{"ownerReferences":null}}}}"#
        ))
        .ok();
    }
    assert_contains(&before, "PodDisruptionBudget   db");
    becomes(owners, before);
}
