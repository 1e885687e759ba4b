//! The Pods here run the command, environment and files that the reconciler generated.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::support::lab::*;
use crate::support::*;
use crate::switchover::timeline;

const CHILDREN: [&str; 12] = [
    "/apis/apps/v1/namespaces/default/statefulsets/db",
    "/apis/policy/v1/namespaces/default/poddisruptionbudgets/postgres-db-pdb",
    "/apis/rbac.authorization.k8s.io/v1/namespaces/default/roles/db-patroni",
    "/apis/rbac.authorization.k8s.io/v1/namespaces/default/rolebindings/db-patroni",
    "/api/v1/namespaces/default/serviceaccounts/db-patroni",
    "/api/v1/namespaces/default/configmaps/db-patroni",
    "/api/v1/namespaces/default/services/db",
    "/api/v1/namespaces/default/services/db-repl",
    "/api/v1/namespaces/default/services/db-config",
    "/api/v1/namespaces/default/secrets/db-patroni",
    "/api/v1/namespaces/default/secrets/db-pgwarden-ca",
    "/api/v1/namespaces/default/secrets/db-pgwarden-tls",
];

fn managed(spec_change: &str) -> Value {
    let quick = "postgresql: {version: '18', parameters: {shared_buffers: 16MB, fsync: 'off'}}, patroni: {ttl: 20, loop_wait: 1, retry_timeout: 3, initdb: {locale: C, encoding: UTF8}}";
    merged(
        in_managed_mode(manifest("db", quick)),
        &format!("spec: {{{spec_change}}}"),
    )
}

fn start(spec_change: &str) -> (Lab, String, String) {
    let lab = Lab::with_pods(None, "");
    lab.kubectl_with("apply", &managed(spec_change)).ok();
    let (primary, replica) = lab.await_streaming("db");
    (lab, primary, replica)
}

fn change(lab: &Lab, spec: &str) -> (String, String) {
    lab.api.patch(&v1("db"), &format!("spec: {{{spec}}}"));
    lab.await_streaming("db")
}

fn pod_uid(lab: &Lab, pod: &str) -> Value {
    lab.api.get(&format!("{CORE}/pods/{pod}"))["metadata"]["uid"].clone()
}

#[test]
fn one_manifest_gives_a_cluster_that_is_repaired_settles_and_comes_back_with_its_data() {
    let spec = r#"users: {shop-app: [createdb]}, databases: {'or"ders; --': shop-app}"#;
    let (mut lab, primary, replica) = start(spec);
    let object = lab.stored("db");
    assert_eq!(
        (
            &object["status"]["PostgresClusterStatus"],
            state(&object, "ReconciliationSuccessful")
        ),
        (&json!("Running"), "True Running".into())
    );
    lab.bind("shop", "db", "shop-app", "or\"ders; --");
    lab.await_binding("shop", "True Bound");
    let as_app = |lab: &Lab, pod: &str, query: &str| {
        lab.psql(
            &lab.secret_value("shop", "uri"),
            &lab.pod_address(pod),
            query,
        )
    };
    as_app(
        &lab,
        &primary,
        "create table kept as select 'yes' as answer",
    )
    .unwrap();
    assert_eq!(
        lab.sql(
            &primary,
            "select client_dn from pg_stat_ssl join pg_stat_replication using (pid)"
        )
        .unwrap(),
        "/CN=standby"
    );
    assert_eq!(
        server::plain_http((lab.pod_address(&replica), 8008), "POST /restart", "{}").0,
        401
    );

    for path in CHILDREN {
        assert_eq!(
            lab.api.get(path)["metadata"]["ownerReferences"][0]["uid"],
            object["metadata"]["uid"],
            "{path}"
        );
    }
    lab.api.patch(
        CHILDREN[6],
        "metadata: {labels: {theirs: kept}}, spec: {selector: {spilo-role: drifted}}",
    );
    lab.api.delete(CHILDREN[1]);
    becomes(
        || lab.api.get(CHILDREN[6])["spec"]["selector"]["spilo-role"].take(),
        "master",
    );
    assert_eq!(
        lab.api.get(CHILDREN[6])["metadata"]["labels"]["theirs"],
        "kept"
    );
    eventually(|| lab.api.get(CHILDREN[1]), Value::is_object);

    lab.api.patch(
        &format!("{CORE}/secrets/shop-app.db.credentials.postgresql.acid.zalan.do"),
        "stringData: {password: \"it's n@w\"}",
    );
    becomes(|| lab.secret_value("shop", "password"), "it's n@w");
    eventually(|| as_app(&lab, &primary, "select 1"), Result::is_ok).unwrap();
    let old_roles = &object["status"]["progress"]["rolesHash"];
    eventually(
        || lab.stored("db")["status"]["progress"]["rolesHash"].take(),
        |roles| roles != old_roles,
    );
    lab.assert_settles();
    let conflicts = lab
        .server_writes()
        .into_iter()
        .filter(|write| write.starts_with("409") && write.contains("postgresqls/"));
    assert_eq!(conflicts.collect::<Vec<_>>(), [""; 0]);

    lab.kubectl("delete pg db --timeout 100s").ok();
    becomes(
        || ["pods", "configmaps"].map(|plural| lab.api.list(&format!("{CORE}/{plural}")).len()),
        [0, 0],
    );
    becomes(
        || {
            CHILDREN
                .iter()
                .filter(|path| lab.api.get(path).is_object())
                .count()
        },
        0,
    );
    assert_eq!(
        lab.api
            .list(&format!("{CORE}/persistentvolumeclaims"))
            .len(),
        2
    );
    lab.kubectl_with("apply", &managed(spec)).ok();
    assert_eq!(lab.await_streaming("db").0, primary);
    assert_eq!(
        eventually(
            || as_app(&lab, &primary, "select answer from kept"),
            Result::is_ok
        )
        .unwrap(),
        "yes"
    );
}

#[test]
fn restarts_go_in_a_safe_order_and_stop_at_a_member_that_does_not_come_back() {
    let (lab, primary, replica) = start("");
    let started = |pod: &str| {
        lab.sql(pod, "select extract(epoch from pg_postmaster_start_time())")
            .unwrap()
            .parse::<f64>()
            .unwrap()
    };
    for (value, in_effect, is_primary_first) in [("'150'", "150", false), ("null", "100", true)] {
        change(
            &lab,
            &format!("postgresql: {{parameters: {{max_connections: {value}}}}}"),
        );
        assert_eq!(
            [&primary, &replica].map(|pod| lab.sql(pod, "show max_connections").unwrap()),
            [in_effect; 2]
        );
        assert_eq!(started(&primary) < started(&replica), is_primary_first);
    }

    let untouched = started(&primary);
    lab.api.patch(
        &v1("db"),
        "spec: {postgresql: {parameters: {shared_preload_libraries: nope}}}",
    );
    assert_eq!(
        lab.await_state("db", "Stalled", "True MemberNotBack")["status"]["PostgresClusterStatus"],
        "UpdateFailed"
    );
    stays(3, || started(&primary), untouched);
    change(
        &lab,
        "postgresql: {parameters: {shared_preload_libraries: null}}",
    );

    lab.node().kill(&primary);
    becomes(
        || lab.stored("db")["status"]["primary"].clone(),
        json!(replica),
    );
    lab.node().revive(&primary);
    assert_eq!(lab.await_streaming("db").0, replica);
}

#[test]
fn a_roll_loses_no_acknowledged_row_though_pgwarden_is_killed_at_each_step() {
    let (mut lab, primary, replica) = start("patroni: {synchronous_mode: true}");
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
            lab.api.get(&format!("{CORE}/configmaps/db-sync"))["metadata"]["annotations"]["sync_standby"],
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

    // With the primary on the last Pod, scaling down has to move it first.
    if replica == "db-0" {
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
        (Value::Null, stored.lines().count().to_string())
    );
}

#[test]
fn certificates_are_replaced_without_breaking_replication_and_volumes_grow() {
    let lab = Lab::with_pods(None, "");
    lab.api.create(
        "/apis/storage.k8s.io/v1/storageclasses",
        &yaml("{metadata: {name: elastic}, provisioner: example.com/none, allowVolumeExpansion: true}"),
    );
    lab.kubectl_with("apply", &managed("volume: {storageClass: elastic}"))
        .ok();
    let (primary, replica) = lab.await_streaming("db");
    let uid = pod_uid(&lab, &primary);
    let verifies = |pod: &str, authority: String| {
        let file = lab.path().join("root.crt");
        std::fs::write(&file, authority).unwrap();
        let password = lab.secret_value(
            "postgres.db.credentials.postgresql.acid.zalan.do",
            "password",
        );
        let uri = format!(
            "host=db.default.svc user=postgres password={password} sslmode=verify-full sslrootcert={}",
            file.display()
        );
        eventually(
            || lab.psql(&uri, &lab.pod_address(pod), "select 1"),
            Result::is_ok,
        )
        .unwrap();
    };

    // An unreadable authority takes every certificate with it.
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
        verifies(pod, lab.secret_value("db-pgwarden-ca", "ca.crt"));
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

    change(&lab, "volume: {size: 6Gi}");
    let sizes: Vec<Value> = lab
        .api
        .list(&format!("{CORE}/persistentvolumeclaims"))
        .iter()
        .map(|claim| claim["spec"]["resources"]["requests"]["storage"].clone())
        .collect();
    assert_eq!(sizes, ["6Gi", "6Gi"]);
    assert_eq!(
        lab.api.get(CHILDREN[0])["spec"]["volumeClaimTemplates"][0]["spec"]["resources"]["requests"]
            ["storage"],
        "6Gi"
    );
    assert_eq!(pod_uid(&lab, &primary), uid);

    lab.api.patch(
        &v1("db"),
        "spec: {tls: {secretName: own.server}, patroni: {replicationTLSSecret: {name: own.standby}}}",
    );
    lab.await_state("db", "Stalled", "True CertificateMissing");
    let [authority, _] = [("own.server", "db.default.svc"), ("own.standby", "standby")].map(|(secret, name)| {
        let (authority, certificate, key) = https::certificate_for(name, jiff::Timestamp::now().as_second() + 3600, rcgen::KeyPair::generate().unwrap());
        lab.api.create(&format!("{CORE}/secrets"), &json!({"metadata": {"name": secret}, "stringData": {"ca.crt": authority, "tls.crt": certificate, "tls.key": key}}));
        authority
    });
    let (primary, _) = lab.await_streaming("db");
    verifies(&primary, authority);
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
fn a_name_clash_stalls_and_admission_holds_the_mode_and_the_version() {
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
    assert_contains(
        &lab.kubectl_with("apply", &managed("enableConnectionPooler: true"))
            .failed(),
        "spec.enableConnectionPooler: managed mode does not carry out",
    );
    lab.kubectl_with("apply", &managed("")).ok();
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
    assert_contains(
        &lab.kubectl_with("apply", &managed("postgresql: {version: '17'}"))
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
fn an_outage_reads_retrying_a_refused_child_or_statement_stalls_and_each_ends_with_its_cause() {
    let lab = Lab::with_pods(None, "");
    let rule = "{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [secrets]}";
    let dead = format!(
        "{{name: dead.example.com, clientConfig: {{url: 'https://127.0.0.1:{}'}}, rules: [{rule}], sideEffects: None, admissionReviewVersions: [v1]}}",
        process::free_port()
    );
    let hooks = VALIDATING.rsplit_once('/').unwrap().0;
    lab.api.create(
        hooks,
        &yaml(&format!("{{metadata: {{name: dead}}, webhooks: [{dead}]}}")),
    );
    lab.await_refusal_of_secrets();
    let allowed = "metadata: {annotations: {pgwarden.dev/allow: database-owner-unknown}}";
    lab.kubectl_with(
        "apply",
        &merged(
            managed("numberOfInstances: 1, databases: {shop: by_hand}"),
            allowed,
        ),
    )
    .ok();
    assert_eq!(
        lab.await_state("db", "Ready", "False Retrying")["status"]["PostgresClusterStatus"],
        "Creating"
    );

    let stalls_with = |reason: &str, cause: &str| {
        let object = lab.await_state("db", "Stalled", &format!("True {reason}"));
        assert_contains(&text(&condition(&object, "Stalled")["message"]), cause);
        assert_eq!(object["status"]["PostgresClusterStatus"], "CreateFailed");
    };
    let ban = lab.forbid_secrets();
    stalls_with("ObjectRefused", "no Secrets here");
    lab.api.delete(&format!("{hooks}/dead"));
    lab.api.delete(&ban);
    stalls_with("SqlFailed", r#"role "by_hand" does not exist"#);
    lab.sql("db-0", "create role by_hand").unwrap();
    lab.await_ready("db");
}

#[test]
fn pgwarden_can_be_killed_at_each_step_of_a_creation_a_restart_and_a_deletion() {
    let mut lab = Lab::with_pods(None, "");
    let crash_when = |lab: &mut Lab, has_happened: &dyn Fn(&Lab) -> bool| {
        becomes(|| has_happened(lab), true);
        lab.server.kill();
        lab.server.start();
    };
    lab.kubectl_with(
        "apply",
        &managed("users: {app: []}, databases: {shop: app}"),
    )
    .ok();
    crash_when(&mut lab, &|lab| {
        lab.stored("db")["metadata"]["finalizers"].is_array()
    });
    crash_when(&mut lab, &|lab| lab.api.get(CHILDREN[0]).is_object());
    crash_when(&mut lab, &|lab| {
        lab.stored("db")["status"]["primary"].is_string()
    });
    let (primary, replica) = lab.await_streaming("db");
    assert_eq!(
        lab.sql(
            &primary,
            "select pg_get_userbyid(datdba) from pg_database where datname = 'shop'"
        )
        .unwrap(),
        "app"
    );

    lab.api.patch(
        &v1("db"),
        "spec: {postgresql: {parameters: {max_connections: '150'}}}",
    );
    for pod in [&replica, &primary] {
        crash_when(&mut lab, &|lab| {
            lab.stored("db")["status"]["progress"]["disruption"]["pod"] == **pod
        });
    }
    lab.await_streaming("db");
    assert_eq!(
        [&primary, &replica].map(|pod| lab.sql(pod, "show max_connections").unwrap()),
        ["150"; 2]
    );
    assert_eq!(timeline(&lab, &primary), 1);

    lab.api.delete(&v1("db"));
    crash_when(&mut lab, &|lab| lab.api.get(CHILDREN[0]).is_null());
    becomes(
        || {
            (
                lab.stored("db"),
                lab.api.list(&format!("{CORE}/configmaps")).len(),
            )
        },
        (Value::Null, 0),
    );
}

#[test]
fn a_trigger_that_comes_with_a_roll_is_its_handover_and_a_stopped_cluster_starts_on_its_last_primary()
 {
    let (lab, primary, replica) = start("");
    let published = || {
        text(&lab.api.get(&format!("{CORE}/pods/{replica}"))["metadata"]["annotations"]["status"])
    };
    eventually(published, |status| status.contains("streaming"));
    lab.api.patch(
        &v1("db"),
        &format!(
            "metadata: {{annotations: {{pgwarden.dev/trigger-switchover: once}}}},
             spec: {{env: [{{name: ROLLED, value: 'yes'}}], patroni: {{switchover: {{enabled: true, targetInstance: {replica}}}}}}}"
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

    // A Service that cannot be written does not stand in the way of a switchover.
    lab.api.patch(
        CHILDREN[7],
        "metadata: {ownerReferences: null, annotations: {pgwarden.dev/owner: null}}",
    );
    lab.await_state("db", "Stalled", "True NameTaken");
    lab.pgwarden(&format!("switchover db --to {primary}")).ok();
    lab.api.patch(
        &v1("db"),
        "metadata: {annotations: {pgwarden.dev/trigger-switchover: withdrawn, pgwarden.dev/allow: switchover-target-unknown}},
         spec: {patroni: {switchover: {targetInstance: db-9}}}",
    );
    let attempt = || lab.stored("db")["status"]["patroni"]["switchoverAttempt"]["trigger"].take();
    becomes(attempt, "withdrawn");
    lab.api
        .patch(&v1("db"), "spec: {patroni: {switchover: {enabled: false}}}");
    becomes(attempt, Value::Null);
    lab.api.delete(CHILDREN[7]);
    lab.await_streaming("db");

    lab.api.patch(
        &v1("db"),
        "spec: {numberOfInstances: 0, patroni: {switchover: null}}",
    );
    let last = text(
        &lab.await_state("db", "Ready", "True ScaledToZero")["status"]["progress"]["lastPrimary"],
    );
    lab.node().kill(&last);
    lab.api.patch(&v1("db"), "spec: {numberOfInstances: 2}");
    let other = if last == primary { &replica } else { &primary };
    let is_in_recovery = || lab.sql(other, "select pg_is_in_recovery()");
    eventually(is_in_recovery, Result::is_ok).unwrap();
    stays(
        5,
        || is_in_recovery().is_ok_and(|answer| answer == "f"),
        false,
    );
    lab.node().revive(&last);
    assert_eq!(lab.await_streaming("db").0, last);
}
