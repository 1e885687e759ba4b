//! What holds for a cluster that one manifest has made. No test here changes the spec.

use super::*;
use crate::health::{cut_off_replicas, reconnect_replicas};

static LAB: SharedLab = SharedLab::new(|| {
    let (lab, ..) = start_cluster(SHOP);
    bind_shop(&lab);
    lab
});

#[test]
fn the_status_says_that_it_runs() {
    LAB.with(|lab| {
        let object = lab.await_ready("db");
        assert_eq!(object["status"]["PostgresClusterStatus"], "Running");
        assert_eq!(state(&object, "ReconciliationSuccessful"), "True Running");
        let checked = lab.await_state("db", "Drifted", "False NoDrift");
        assert_eq!(
            state(&checked, "CertificateValid"),
            "True CertificateCurrent"
        );
    });
}

#[test]
fn a_binding_gives_its_user_the_database() {
    LAB.with(|lab| {
        let (primary, _) = lab.await_streaming("db");
        as_app(lab, &primary, "create table orders (n int)").unwrap();
    });
}

#[test]
fn the_replica_logs_in_with_its_certificate() {
    LAB.with(|lab| {
        let (primary, _) = lab.await_streaming("db");
        let query = "select client_dn from pg_stat_ssl join pg_stat_replication using (pid)";
        assert_eq!(lab.sql(&primary, query).unwrap(), "/CN=standby");
    });
}

#[test]
fn patroni_speaks_only_tls_and_takes_no_order_without_a_password() {
    LAB.with(|lab| {
        let (_, replica) = lab.await_streaming("db");
        assert_patroni_needs_tls_and_a_password(lab, &replica);
    });
}

#[test]
fn the_resource_owns_every_child() {
    LAB.with(|lab| {
        let object = lab.stored("db");
        for path in CHILDREN {
            assert_eq!(
                lab.api.get(path)["metadata"]["ownerReferences"][0]["uid"],
                object["metadata"]["uid"],
                "{path}"
            );
        }
    });
}

#[test]
fn a_changed_child_is_repaired_and_keeps_the_labels_of_others() {
    LAB.with(|lab| {
        lab.api.patch(
            PRIMARY_SERVICE,
            "metadata: {labels: {theirs: kept}}, spec: {selector: {spilo-role: drifted}}",
        );
        becomes(
            || lab.api.get(PRIMARY_SERVICE)["spec"]["selector"]["spilo-role"].take(),
            "master",
        );
        assert_eq!(
            lab.api.get(PRIMARY_SERVICE)["metadata"]["labels"]["theirs"],
            "kept"
        );
        assert_settles_without_conflict(lab);
    });
}

#[test]
fn a_deleted_child_comes_back() {
    LAB.with(|lab| {
        lab.api.delete(DISRUPTION_BUDGET);
        eventually(|| lab.api.get(DISRUPTION_BUDGET), Value::is_object);
        assert_settles_without_conflict(lab);
    });
}

#[test]
fn a_new_password_reaches_the_role_and_the_binding() {
    LAB.with(|lab| {
        let (primary, _) = lab.await_streaming("db");
        let object = lab.stored("db");
        lab.api.patch(
            &format!("{CORE}/secrets/shop-app.db.credentials.postgresql.acid.zalan.do"),
            "stringData: {password: \"it's n@w\"}",
        );
        becomes(|| lab.secret_value("shop", "password"), "it's n@w");
        eventually(|| as_app(lab, &primary, "select 1"), Result::is_ok).unwrap();
        let old_roles = &object["status"]["progress"]["rolesHash"];
        eventually(
            || lab.stored("db")["status"]["progress"]["rolesHash"].take(),
            |roles| roles != old_roles,
        );
        assert_settles_without_conflict(lab);
    });
}

#[test]
fn the_cluster_settles() {
    LAB.with(assert_settles_without_conflict);
}

fn assert_settles_without_conflict(lab: &mut Lab) {
    lab.assert_settles();
    let conflicts = lab
        .server_writes()
        .into_iter()
        .filter(|write| write.starts_with("409") && write.contains("postgresqls/"));
    assert_eq!(conflicts.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_binding_to_the_replicas_verifies_the_server_by_the_ca_that_it_carries() {
    LAB.with(|lab| {
        let (_, replica) = lab.await_streaming("db");
        let spec = "{cluster: db, user: shop-app, database: postgres, target: Replicas, \
            sslmode: verify-full}";
        lab.bind_as("reader", yaml(spec));
        lab.await_binding("reader", "True Bound");
        let file = lab.path().join("reader.crt");
        std::fs::write(&file, lab.secret_value("reader", "ca.crt")).unwrap();
        let uri = format!(
            "{}&sslrootcert={}",
            lab.secret_value("reader", "uri"),
            file.display()
        );
        let answer = lab.psql(
            &uri,
            &lab.pod_address(&replica),
            "select pg_is_in_recovery()",
        );
        assert_eq!(answer.unwrap(), "t");
    });
}

#[test]
fn a_replica_that_is_cut_off_ends_ready_and_leaves_the_replicas_service() {
    LAB.with(|lab| {
        let (primary, replica) = lab.await_streaming("db");
        cut_off_replicas(lab, &primary);
        let object = lab.await_state("db", "Ready", "False ReplicaNotStreaming");
        assert_eq!(state(&object, "Available"), "True Running");
        assert_eq!(object["status"]["postgresVersion"], 18);
        let pod = lab.api.get(&format!("{CORE}/pods/{replica}"));
        assert_eq!(condition(&pod, "Ready")["status"], "False");
        reconnect_replicas(lab, &primary);
        lab.await_streaming("db");
    });
}
