//! Deletes that would take a protected cluster's data with them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::Value;

use crate::support::lab::*;
use crate::support::operator::Release;
use crate::support::proxy::Fault;
use crate::support::*;

const SHOP: &str = "/api/v1/namespaces/shop";
const PROTECTED: &str = "metadata: {annotations: {pgwarden.dev/protect: 'true'}}";

/// Makes the namespace, with the cluster `db`, its two claims and one of a cluster that is gone.
fn add_tenant(lab: &Lab, namespace: &str, change: &str) {
    lab.put(&format!(
        "{{kind: Namespace, metadata: {{name: {namespace}}}}}"
    ));
    let claims = ["pgdata-db-0", "pgdata-db-1", "pgdata-gone-0"].map(|name| {
        format!(
            "{{kind: PersistentVolumeClaim, metadata: {{name: {name}, namespace: {namespace}}}, \
             spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 5Gi}}}}}}}}"
        )
    });
    lab.put(&claims.join(", "));
    let cluster = merged(manifest("db", ""), change);
    lab.kubectl_with(&format!("-n {namespace} create"), &cluster)
        .ok();
}

/// Gives the Pods of `db` in the namespace `shop` their roles. A pooler has one too.
fn make_primary(lab: &Lab, primary: &str) {
    let pods = ["db-0", "db-1", "db-pooler-abc"].map(|name| {
        let role = if name == primary || name.contains("pooler") {
            "master"
        } else {
            "replica"
        };
        format!(
            "{{kind: Pod, metadata: {{name: {name}, namespace: shop, labels: {{cluster-name: db, \
             spilo-role: {role}}}}}, spec: {{containers: [{{name: a, image: a}}]}}}}"
        )
    });
    lab.put(&pods.join(", "));
}

/// What comes of a dry run of the delete.
fn attempt(lab: &Lab, path: &str) -> &'static str {
    match lab
        .api
        .call("DELETE", &format!("{path}?dryRun=All"), &Value::Null)
    {
        Ok(_) => "passes",
        Err(refusal) if refusal.message.contains("try again") => "try again",
        Err(refusal) if refusal.message.contains("[delete-protected]") => "protected",
        Err(refusal) => panic!("{refusal:?}"),
    }
}

fn claim(namespace: &str, ordinal: u8) -> String {
    format!("/api/v1/namespaces/{namespace}/persistentvolumeclaims/pgdata-db-{ordinal}")
}

#[test]
fn the_namespace_the_crd_and_the_primarys_claim_stay_and_a_label_holds_through_an_outage() {
    let mut lab = Lab::start(Some(Release::Two), "--no-reconciler");
    add_tenant(&lab, "shop", "");
    lab.put("{kind: Namespace, metadata: {name: empty}}");
    let targets = [
        "namespace shop",
        "crd postgresqls.acid.zalan.do",
        "pvc pgdata-db-0",
        "pvc pgdata-db-1",
        "postgresqls.v1.acid.zalan.do db",
        "pvc pgdata-gone-0",
        "namespace empty",
    ];
    let refused = |lab: &Lab| {
        let attempt = |target: &&str| {
            let outcome = lab.kubectl(&format!(
                "-n shop delete --dry-run=server --wait=false {target}"
            ));
            assert!(
                outcome.code == Some(0)
                    || outcome.stderr.contains("[delete-protected]")
                    || outcome.stderr.contains("failed calling webhook"),
                "{outcome:?}"
            );
            outcome.code != Some(0)
        };
        targets.into_iter().filter(attempt).collect::<Vec<_>>()
    };
    assert_eq!(refused(&lab), [""; 0]);

    // While no Pod is the primary, either claim may hold the newest data.
    lab.kubectl("-n shop annotate postgresqls.v1.acid.zalan.do db pgwarden.dev/protect=true")
        .ok();
    assert_eq!(refused(&lab), targets[..5]);
    make_primary(&lab, "db-1");
    let guarded = [targets[0], targets[1], targets[3], targets[4]];
    assert_eq!(refused(&lab), guarded);
    assert_contains(
        &lab.kubectl("delete namespace shop").failed(),
        "this namespace holds the protected cluster \"shop/db\": \
         metadata.annotations[pgwarden.dev/protect]: ",
    );

    lab.kubectl("-n shop annotate postgresqls.v1.acid.zalan.do db pgwarden.dev/protect-")
        .ok();
    lab.kubectl("label namespace shop pgwarden.dev/protect=true")
        .ok();
    becomes(|| refused(&lab), guarded);
    assert_contains(
        &lab.kubectl("-n shop delete pvc --all").failed(),
        "metadata.namespace: the clusters of this namespace are protected",
    );

    let kept = |lab: &Lab| {
        guarded.map(|target| {
            let delete = format!("-n shop delete --dry-run=server {target}");
            lab.kubectl(&delete).code != Some(0)
        })
    };
    lab.kubectl("delete clusterrolebinding pgwarden pgwarden-lookups")
        .ok();
    stays(3, || kept(&lab), [true; 4]);
    // The hooks for a labelled Namespace and for the cluster itself fail closed.
    lab.server.kill();
    assert_eq!(kept(&lab), [true, false, false, true]);
    lab.kubectl("delete --dry-run=server namespace empty").ok();
    lab.kubectl("label namespace shop pgwarden.dev/protect-")
        .ok();
    becomes(|| kept(&lab), [false; 4]);
}

#[test]
fn a_slow_or_failed_read_lets_no_guarded_delete_through_and_holds_up_no_other() {
    let (lab, proxy) = Lab::behind_proxy("--no-reconciler");
    add_tenant(&lab, "shop", PROTECTED);
    add_tenant(&lab, "open", "");
    make_primary(&lab, "db-0");
    let (primarys, open) = (claim("shop", 0), claim("open", 0));
    let paths = [SHOP, CRD, &primarys, "/api/v1/namespaces/open", &open];
    let outcomes = || paths.map(|path| attempt(&lab, path));

    let (slow, protected) = (|ms| Fault::Slow(Duration::from_millis(ms)), "protected");
    for fault in [slow(300), slow(5000), Fault::Fails(429), Fault::Fails(500)] {
        proxy.set(fault);
        // Only a read tells which claim is the primary's.
        let [namespace, crd, claim, others @ ..] = outcomes();
        assert_eq!([namespace, crd], [protected; 2], "{fault:?}");
        assert_ne!(claim, "passes", "{fault:?}");
        assert_eq!(others, ["passes"; 2], "{fault:?}");
    }
    proxy.set(Fault::Blind);
    let look = || {
        let seen = outcomes();
        assert!(!seen[..3].contains(&"passes"), "{seen:?}");
        seen
    };
    becomes(look, ["try again"; 5]);
    proxy.set(Fault::None);
    becomes(look, [protected, protected, protected, "passes", "passes"]);
}

#[test]
fn one_tenants_lookups_do_not_crowd_out_the_guard_of_another() {
    let (lab, proxy) = Lab::behind_proxy("--no-reconciler");
    add_tenant(&lab, "shop", PROTECTED);
    make_primary(&lab, "db-0");
    proxy.set(Fault::Slow(Duration::from_millis(100)));
    let sources: String = (0..60)
        .map(|number| format!("{{configMapRef: {{name: map-{number}}}}}, "))
        .collect();
    let greedy = manifest("greedy", &format!("envFrom: [{sources}]"));
    let (api, is_done) = (&lab.api, AtomicBool::new(false));
    let outcomes = std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| {
                while !is_done.load(Ordering::Relaxed) {
                    let _ = api.call("POST", &format!("{CLUSTERS}?dryRun=All"), &greedy);
                }
            });
        }
        let delete = |path: &str| api.call("DELETE", &format!("{path}?dryRun=All"), &Value::Null);
        let round = |_| [SHOP, CRD, &claim("shop", 0)].map(|path| delete(path).is_ok());
        let outcomes: Vec<_> = (0..10).map(round).collect();
        is_done.store(true, Ordering::Relaxed);
        outcomes
    });
    assert_eq!(outcomes, [[false; 3]; 10]);
    assert_contains(
        &lab.server.plain_get("/metrics").1,
        r#"pgwarden_lookups_total{kind="ConfigMap",result="timeout"}"#,
    );
}

#[test]
fn the_last_claim_that_is_not_terminating_stays_whichever_instance_is_the_primary() {
    let lab = Lab::start(Some(Release::Two), "--no-reconciler");
    add_tenant(&lab, "shop", PROTECTED);
    make_primary(&lab, "db-0");
    // Its finalizer keeps it Terminating, as it would while a Pod uses it.
    lab.api.delete(&claim("shop", 1));
    make_primary(&lab, "db-1");
    assert_eq!(attempt(&lab, &claim("shop", 0)), "protected");
}
