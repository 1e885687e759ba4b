//! Deletes that would take a protected cluster's data with them.

use crate::support::lab::*;
use crate::support::operator::Release;
use crate::support::*;

#[test]
fn the_namespace_the_crd_and_the_primarys_claim_stay_and_an_outage_blocks_none_of_them() {
    let mut lab = Lab::start(Some(Release::Two), "--no-reconciler");
    let claims = ["pgdata-db-0", "pgdata-db-1", "pgdata-gone-0"].map(|name| {
        format!(
            "{{kind: PersistentVolumeClaim, metadata: {{name: {name}, namespace: shop}}, spec: \
             {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 5Gi}}}}}}}}"
        )
    });
    lab.put(
        "{kind: Namespace, metadata: {name: shop}}, {kind: Namespace, metadata: {name: empty, \
         labels: {pgwarden.dev/protect: 'true'}}}",
    );
    lab.put(&claims.join(", "));
    lab.kubectl_with("-n shop create", &manifest("db", "")).ok();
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
    let pods = [
        ("db-1", "master"),
        ("db-0", "replica"),
        ("db-pooler-abc", "master"),
    ]
    .map(|(name, role)| {
        format!(
            "{{kind: Pod, metadata: {{name: {name}, namespace: shop, labels: {{cluster-name: db, \
             spilo-role: {role}}}}}, spec: {{containers: [{{name: a, image: a}}]}}}}"
        )
    });
    lab.put(&pods.join(", "));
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

    // The cluster itself needs no lookup, and its hook fails closed.
    lab.kubectl("delete clusterrolebinding pgwarden pgwarden-lookups")
        .ok();
    let is_kept = |lab: &Lab, target: &str| {
        lab.kubectl(&format!("-n shop delete --dry-run=server {target}"))
            .code
            != Some(0)
    };
    let kept = |lab: &Lab| guarded.map(|target| is_kept(lab, target));
    becomes(|| kept(&lab), [false, false, false, true]);
    lab.server.kill();
    assert_eq!(kept(&lab), [false, false, false, true]);
    lab.kubectl("label namespace shop pgwarden.dev/protect-")
        .ok();
    becomes(|| is_kept(&lab, targets[4]), false);
}
