//! Changes and faults that a running cluster gets through with the Pods that it has.

use super::*;

static LAB: SharedLab = SharedLab::new(|| {
    let lab = Lab::with_pods(None, "");
    lab.api.create(
        "/apis/storage.k8s.io/v1/storageclasses",
        &yaml(
            "{metadata: {name: elastic}, provisioner: example.com/none, \
            allowVolumeExpansion: true}",
        ),
    );
    lab.kubectl_with(
        "apply",
        &managed_manifest("volume: {storageClass: elastic}"),
    )
    .ok();
    lab.await_streaming("db");
    lab
});

fn start_time(lab: &Lab, pod: &str) -> f64 {
    let query = "select extract(epoch from pg_postmaster_start_time())";
    lab.sql(pod, query).unwrap().parse().unwrap()
}

#[test]
fn replicas_restart_first_for_a_raise_and_last_for_a_lowering() {
    LAB.with(|lab| {
        let (primary, replica) = lab.await_streaming("db");
        for (value, in_effect, is_primary_first) in [("'150'", "150", false), ("null", "100", true)]
        {
            change_spec(
                lab,
                &format!("postgresql: {{parameters: {{max_connections: {value}}}}}"),
            );
            assert_eq!(
                [&primary, &replica].map(|pod| lab.sql(pod, "show max_connections").unwrap()),
                [in_effect; 2]
            );
            assert_eq!(
                start_time(lab, &primary) < start_time(lab, &replica),
                is_primary_first
            );
        }
    });
}

#[test]
fn restarts_stop_at_a_member_that_does_not_come_back() {
    LAB.with(|lab| {
        let (primary, _) = lab.await_streaming("db");
        let untouched = start_time(lab, &primary);
        lab.api.patch(
            &v1("db"),
            "spec: {postgresql: {parameters: {shared_preload_libraries: nope}}}",
        );
        let stalled = lab.await_state("db", "Stalled", "True MemberNotBack");
        assert_eq!(stalled["status"]["PostgresClusterStatus"], "UpdateFailed");
        stays(3, || start_time(lab, &primary), untouched);
        change_spec(
            lab,
            "postgresql: {parameters: {shared_preload_libraries: null}}",
        );
    });
}

#[test]
fn the_status_follows_a_failover() {
    LAB.with(|lab| {
        let (primary, replica) = lab.await_streaming("db");
        lab.node().kill(&primary);
        becomes(
            || lab.stored("db")["status"]["primary"].clone(),
            json!(replica),
        );
        lab.node().revive(&primary);
        assert_eq!(lab.await_streaming("db").0, replica);
    });
}

#[test]
fn new_certificates_do_not_break_replication() {
    LAB.with(|lab| {
        let (primary, replica) = lab.await_streaming("db");
        // pgwarden replaces a CA whose key it cannot read, and so every certificate too.
        let (sender, old) = (
            lab.sql(&primary, "select pid from pg_stat_replication")
                .unwrap(),
            lab.secret_value("db-pgwarden-tls", "tls.crt"),
        );
        lab.api.patch(
            &format!("{CORE}/secrets/db-pgwarden-ca"),
            "stringData: {ca.key: broken}",
        );
        eventually(
            || lab.secret_value("db-pgwarden-tls", "tls.crt"),
            |new| *new != old,
        );
        for pod in [&primary, &replica] {
            await_verified(lab, pod, lab.secret_value("db-pgwarden-ca", "ca.crt"));
        }
        assert_eq!(
            lab.sql(&primary, "select pid from pg_stat_replication")
                .unwrap(),
            sender
        );
        lab.sql(
            &primary,
            "select pg_terminate_backend(pid) from pg_stat_replication",
        )
        .unwrap();
        eventually(
            || {
                lab.sql(
                    &primary,
                    "select pid from pg_stat_replication where state = 'streaming'",
                )
                .unwrap()
            },
            |pid| !pid.is_empty() && *pid != sender,
        );
    });
}

#[test]
fn volumes_grow_and_no_pod_is_replaced() {
    LAB.with(|lab| {
        let (primary, _) = lab.await_streaming("db");
        let uid = pod_uid(lab, &primary);
        change_spec(lab, "volume: {size: 6Gi}");
        let sizes: Vec<Value> = lab
            .api
            .list(&format!("{CORE}/persistentvolumeclaims"))
            .iter()
            .map(|claim| claim["spec"]["resources"]["requests"]["storage"].clone())
            .collect();
        assert_eq!(sizes, ["6Gi", "6Gi"]);
        let template = lab.api.get(STATEFUL_SET)["spec"]["volumeClaimTemplates"][0].take();
        assert_eq!(template["spec"]["resources"]["requests"]["storage"], "6Gi");
        assert_eq!(pod_uid(lab, &primary), uid);
    });
}
