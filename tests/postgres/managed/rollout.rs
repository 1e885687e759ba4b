//! Changes for which Pods are replaced or removed.

use std::sync::atomic::{AtomicBool, Ordering};

use super::*;

#[test]
fn a_roll_loses_no_acknowledged_row_though_pgwarden_is_killed_at_each_step() {
    let (mut lab, primary, replica) = start_cluster("patroni: {synchronous_mode: true}");
    lab.sql(&primary, "create table numbers (n int)").unwrap();
    let (uids, first_timeline) = (
        [&primary, &replica].map(|pod| pod_uid(&lab, pod)),
        timeline(&lab, &primary),
    );
    let mut server = std::mem::replace(&mut lab.server, lab.plane.server(""));
    let is_done = AtomicBool::new(false);

    let acknowledged = std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let attempts = (0..5000)
                .take_while(|_| !is_done.load(Ordering::Relaxed))
                .inspect(|_| std::thread::sleep(std::time::Duration::from_millis(100)));
            attempts
                .filter(|number| {
                    [&primary, &replica].iter().any(|pod| {
                        lab.sql(pod, &format!("insert into numbers values ({number})"))
                            .is_ok()
                    })
                })
                .collect::<Vec<_>>()
        });
        lab.api
            .patch(&v1("db"), "spec: {env: [{name: ROLLED, value: 'yes'}]}");
        for step in [
            format!("replacing {replica}"),
            "moving the primary".to_owned(),
            format!("replacing {primary}"),
        ] {
            let has_begun = || server.log().contains(&step);
            becomes(has_begun, true);
            server.kill();
            server.start();
        }
        lab.await_streaming("db");
        assert_eq!(
            lab.annotation("configmaps/db-sync", "sync_standby"),
            primary
        );
        is_done.store(true, Ordering::Relaxed);
        writer.join().unwrap()
    });

    assert!(uids.iter().all(|old| {
        [&primary, &replica]
            .iter()
            .all(|pod| pod_uid(&lab, pod) != *old)
    }));
    assert_eq!(timeline(&lab, &replica), first_timeline + 1);
    let stored = lab.sql(&replica, "select n from numbers").unwrap();
    assert!(acknowledged.len() > 10);
    assert_eq!(
        acknowledged
            .iter()
            .find(|number| !stored.lines().any(|line| line == number.to_string())),
        None
    );
}

#[test]
fn scaling_down_moves_the_primary_off_the_last_pod_first() {
    let (lab, primary, _) = start_cluster("patroni: {synchronous_mode: true}");
    lab.sql(
        &primary,
        "create table numbers as select generate_series(1, 100)",
    )
    .unwrap();
    if primary == "db-0" {
        lab.pgwarden("switchover db").ok();
        lab.await_streaming("db");
    }
    lab.api.patch(&v1("db"), "spec: {numberOfInstances: 1}");
    assert_eq!(lab.await_ready("db")["status"]["primary"], "db-0");
    assert_eq!(
        (
            pod_uid(&lab, "db-1"),
            lab.sql("db-0", "select count(*) from numbers").unwrap()
        ),
        (Value::Null, "100".to_owned())
    );
}

#[test]
fn the_users_own_certificates_are_awaited_and_then_rolled_out() {
    let (lab, ..) = start_cluster("");
    lab.api.patch(
        &v1("db"),
        "spec: {tls: {secretName: own.server}, patroni: {replicationTLSSecret: {name: \
         own.standby}}}",
    );
    lab.await_state("db", "Stalled", "True CertificateMissing");
    let secrets = [("own.server", "db.default.svc"), ("own.standby", "standby")];
    let [authority, _] = secrets.map(|(secret, name)| {
        let expiry = jiff::Timestamp::now().as_second() + 3600;
        let (authority, certificate, key) =
            https::certificate_for(name, expiry, rcgen::KeyPair::generate().unwrap());
        let files = json!({"ca.crt": authority, "tls.crt": certificate, "tls.key": key});
        let secret = json!({"metadata": {"name": secret}, "stringData": files});
        lab.api.create(&format!("{CORE}/secrets"), &secret);
        authority
    });
    let (primary, _) = lab.await_streaming("db");
    await_verified(&lab, &primary, authority);
    assert!(
        !lab.sql(
            &primary,
            "select issuer_dn from pg_stat_ssl join pg_stat_replication using (pid)"
        )
        .unwrap()
        .contains("pgwarden")
    );
}

#[test]
fn a_trigger_that_comes_with_a_roll_is_its_handover() {
    let (lab, _, replica) = start_cluster("");
    let published = || text(&lab.annotation(&format!("pods/{replica}"), "status"));
    eventually(published, |status| status.contains("streaming"));
    lab.api.patch(
        &v1("db"),
        &format!(
            "metadata: {{annotations: {{pgwarden.dev/trigger-switchover: once}}}},
             spec: {{env: [{{name: ROLLED, value: 'yes'}}], \
             patroni: {{switchover: {{enabled: true, targetInstance: {replica}}}}}}}"
        ),
    );
    assert_eq!(
        (lab.await_streaming("db").0, timeline(&lab, &replica)),
        (replica.clone(), 2)
    );
    assert_eq!(
        state(&lab.stored("db"), "SwitchoverSuccessful"),
        "True SwitchoverCompleted"
    );
    assert!(
        lab.events("db")
            .contains(&"Normal WaitingForRoll".to_owned())
    );
}
