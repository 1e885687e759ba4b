//! Manifests that can work, each beside the nearest one that cannot. Going back is the cure for a
//! failed change.

use serde_json::Value;

use super::lines;
use crate::crd::spec_hash::spec_hash;
use crate::rules::engine::example::{Example, example};
use crate::rules::engine::rule::When;
use crate::rules::{Policy, explain};

const ZALANDO: Example = example("", "", "");
const CRUNCHY: Example = ZALANDO.crunchy();

fn refusals(kind: Example, new: &str, old: Option<&str>) -> Vec<String> {
    let manifest = |change| kind.manifest(change).unwrap();
    let (new, old): (Value, _) = (manifest(new), old.map(manifest));
    let verdict = explain::verdict(
        When::Always,
        (&new, old.as_ref()),
        &kind.inventory().unwrap(),
        &Policy::default(),
    );
    let all = lines(&verdict);
    all.iter()
        .filter_map(|line| Some(line.strip_prefix("Deny ")?.to_owned()))
        .collect()
}

/// The step from `old` to `new` is refused, and is let through with any of the `signs` on `old`.
#[track_caller]
fn undoes(kind: Example, refusal: &str, (old, new): (&str, &str), signs: &[&str]) {
    assert_eq!(refusals(kind, new, Some(old)), [refusal]);
    for sign in signs {
        assert_eq!(
            refusals(kind, new, Some(&format!("{old}, {sign}"))),
            [""; 0],
            "{sign}"
        );
    }
}

fn phase(word: &str) -> String {
    format!("status: {{PostgresClusterStatus: {word}}}")
}

fn allowing(rule: &str) -> String {
    format!("metadata: {{annotations: {{pgwarden.dev/allow: {rule}}}}}")
}

#[test]
fn a_zalando_cluster_can_go_back() {
    let unsettled = [
        "UpdateFailed",
        "SyncFailed",
        "CreateFailed",
        "Updating",
        "Creating",
    ]
    .map(phase);
    let unsettled = unsettled.each_ref().map(String::as_str);
    undoes(
        ZALANDO,
        "volume-shrink spec.volume.size",
        ("volume: {size: 8Gi}", ""),
        &unsettled,
    );
    undoes(
        ZALANDO,
        "version-downgrade spec.postgresql.version",
        ("postgresql: {version: '18'}", ""),
        &unsettled,
    );
    undoes(
        ZALANDO,
        "volume-subpath-changed spec.volume.subPath",
        (
            "numberOfInstances: 1, volume: {subPath: a}",
            "numberOfInstances: 1",
        ),
        &[unsettled[0], &allowing("volume-subpath-changed")],
    );
}

#[test]
fn a_size_that_no_claim_has_got_can_be_taken_back() {
    let shrink = |claim| refusals(ZALANDO.among(claim), "", Some("volume: {size: 50Gi}"));
    macro_rules! claim {
        ($size:literal, $phase:literal) => {
            concat!(
                "{kind: PersistentVolumeClaim, metadata: {name: pgdata-shop-db-0}, ",
                "spec: {resources: {requests: {storage: ",
                $size,
                "}}}, status: {phase: ",
                $phase,
                "}}"
            )
        };
    }
    assert_eq!(
        shrink(claim!("50Gi", "Bound")),
        ["volume-shrink spec.volume.size"]
    );
    assert_eq!(shrink(claim!("50Gi", "Pending")), [""; 0]);
}

#[test]
fn the_spec_that_ran_can_come_back_with_its_old_mistakes_and_no_new_one() {
    let ran = "databases: {order-history: postgres}";
    let hash = spec_hash(&ZALANDO.manifest(ran).unwrap()["spec"]);
    let stored = |word| {
        format!(
            "status: {{PostgresClusterStatus: {word}, progress: {{earlierSpecHash: '{hash}'}}}}"
        )
    };
    let count = |new: &str, word| refusals(ZALANDO, new, Some(&stored(word))).len();
    assert_eq!(
        [
            count(ran, "UpdateFailed"),
            count(ran, "Updating"),
            count(ran, "Running")
        ],
        [0, 0, 2]
    );
    assert_eq!(count(&format!("{ran}, teamId: other"), "UpdateFailed"), 2);
    assert_eq!(
        count(
            &format!("{ran}, service: {{nodePort: 30001}}"),
            "UpdateFailed"
        ),
        3
    );
}

#[test]
fn a_crunchy_cluster_can_go_back() {
    let status = |more: &str| format!("status: {{patroni: {{systemIdentifier: '7'}}, {more}}}");
    let behind = format!(
        "metadata: {{generation: 3}}, {}",
        status("observedGeneration: 2")
    );
    let size = |size| {
        format!(
            "instances: [{{dataVolumeClaimSpec: {{resources: {{requests: {{storage: \
             {size}}}}}}}}}]"
        )
    };
    undoes(
        CRUNCHY,
        "pgo-volume-shrink spec.instances[0].dataVolumeClaimSpec.resources.requests.storage",
        (&size("8Gi"), &size("5Gi")),
        &[
            &behind,
            &status("conditions: [{type: PersistentVolumeResizing, status: 'False'}]"),
        ],
    );
    undoes(
        CRUNCHY,
        "pgo-version-changed spec.postgresVersion",
        ("postgresVersion: 18", ""),
        &[
            &behind,
            &allowing("pgo-version-changed"),
            &status("instances: [{replicas: 2, readyReplicas: 1, updatedReplicas: 1}]"),
            "metadata: {uid: a}, paused: true",
        ],
    );
    undoes(
        CRUNCHY,
        "pgo-all-instance-sets-replaced spec.instances",
        ("instances: [{name: renamed}]", ""),
        &[
            &status("startupInstanceSet: pg"),
            &status("instances: [{name: pg, readyReplicas: 1}]"),
        ],
    );
    let repos =
        |more| format!("backups: {{pgbackrest: {{repos: [{{name: repo1, gcs: {{}}}}{more}]}}}}");
    let (two, one) = (repos(", {name: repo2, volume: {}}"), repos(""));
    let state = |fields| {
        status(&format!(
            "pgbackrest: {{repos: [{{name: repo2, {fields}}}]}}"
        ))
    };
    let refusal = "pgo-repo-volume-removed spec.backups.pgbackrest.repos";
    undoes(
        CRUNCHY,
        refusal,
        (&two, &one),
        &[
            &state("bound: false"),
            &state("bound: true, stanzaCreated: false"),
        ],
    );
    undoes(
        CRUNCHY,
        refusal,
        (
            &format!("{two}, {}", state("bound: true, stanzaCreated: true")),
            &one,
        ),
        &[],
    );
}

#[test]
fn a_managed_cluster_can_go_back_to_the_version_and_the_mode_of_its_data() {
    let managed = "metadata: {annotations: {acid.zalan.do/controller: pgwarden}}";
    let stored = |status| {
        format!(
            "{managed}, postgresql: {{version: '18'}}, status: {{PostgresClusterStatus: {status}}}"
        )
    };
    let refused = |new, status| refusals(ZALANDO, new, Some(&stored(status)));
    assert_eq!(
        refused(managed, "UpdateFailed"),
        ["managed-version-changed spec.postgresql.version"]
    );
    assert_eq!(
        refused(managed, "UpdateFailed, postgresVersion: 17"),
        [""; 0]
    );
    assert_eq!(refused("", "CreateFailed"), [""; 0]);
}

#[test]
fn a_cluster_with_switchover_enabled_can_be_stopped() {
    let with =
        |count| format!("numberOfInstances: {count}, patroni: {{switchover: {{enabled: true}}}}");
    let scale = |count| refusals(ZALANDO, &with(count), Some(&with(2)));
    assert_eq!(scale(0), [""; 0]);
    assert_eq!(
        scale(1),
        ["switchover-needs-two-instances spec.numberOfInstances"]
    );
}

#[test]
fn only_variables_that_make_a_clone_or_a_standby_excuse_an_unknown_owner() {
    let with = |name| {
        refusals(
            ZALANDO,
            &format!("databases: {{shop: nobody}}, env: [{{name: {name}, value: a}}]"),
            None,
        )
    };
    for name in [
        "CLONE_AWS_REGION",
        "CLONE_WAL_S3_BUCKET",
        "STANDBY_AWS_ENDPOINT",
    ] {
        assert_eq!(with(name), ["database-owner-unknown spec.databases[shop]"]);
    }
    for name in ["CLONE_METHOD", "STANDBY_HOST", "STANDBY_WALG_S3_PREFIX"] {
        assert_eq!(with(name), [""; 0]);
    }
}

#[test]
fn a_new_cluster_on_old_volumes_needs_no_initdb_and_has_its_databases() {
    let restored =
        ZALANDO.among("{kind: PersistentVolumeClaim, metadata: {name: pgdata-shop-db-0}}");
    for change in [
        "databases: {order-history: postgres}",
        "patroni: {initdb: {data-checksums: 'false', locale: UTF8}}",
        "postgresql: {parameters: {shared_preload_libraries: bg_mon}}",
        "clone: {cluster: shop-db}",
    ] {
        assert_ne!(refusals(ZALANDO, change, None), [""; 0]);
        assert_eq!(refusals(restored, change, None), [""; 0]);
    }
}

#[test]
fn a_mesh_hands_connections_over_from_loopback() {
    let from = |address, more| {
        let hba = format!(
            "patroni: {{pg_hba: [local all all trust, 'host all,replication all {address} md5']}}"
        );
        refusals(ZALANDO, &format!("{hba}, {more}"), None).len()
    };
    assert_eq!(
        [
            from("127.0.0.6/32", ""),
            from("127.0.0.0/8", ""),
            from("::6/128", "")
        ],
        [0; 3]
    );
    assert_eq!([from("127.0.0.1/32", ""), from("::1/128", "")], [2; 2]);
    assert_eq!(
        from(
            "127.0.0.1/32",
            "podAnnotations: {linkerd.io/inject: enabled}"
        ),
        0
    );
    assert_eq!(
        from(
            "127.0.0.1/32",
            "podAnnotations: {linkerd.io/inject: disabled}"
        ),
        2
    );
}

#[test]
fn crunchys_operator_trims_the_ends_of_a_pg_hba_line() {
    let line = |line| {
        refusals(
            CRUNCHY,
            &format!("authentication: {{rules: [{{hba: \"{line}\"}}]}}"),
            None,
        )
    };
    assert_eq!(line("\u{a0}hostssl all all all md5\u{a0}"), [""; 0]);
    assert_eq!(
        line("hostssl all all all\u{a0}md5"),
        ["hba-line-malformed spec.authentication.rules[0].hba"]
    );
}

#[test]
fn a_key_in_another_case_counts_only_where_go_reads_it_unpruned() {
    let managed = "metadata: {annotations: {acid.zalan.do/controller: pgwarden}}";
    let variable = "env: [{name: A, valueFrom: {SecretKeyRef: {name: a, key: b}}}]";
    for (change, expected) in [
        (variable, None),
        (
            &format!("{managed}, {variable}"),
            Some("env-invalid spec.env[0].valueFrom"),
        ),
        (
            "tolerations: [{Key: a}]",
            Some("toleration-invalid spec.tolerations[0].key"),
        ),
        ("tolerations: [{key: a, operator: Exists, Value: b}]", None),
    ] {
        assert_eq!(refusals(ZALANDO, change, None), Vec::from_iter(expected));
    }
}

#[test]
fn what_only_some_releases_fail_at_is_not_refused() {
    let name = "a".repeat(50);
    for change in [
        &format!("metadata: {{name: {name}}}, enableReplicaConnectionPooler: true"),
        "pod_priority_class_name: High",
        "initContainers: [{name: a, image: a, securityContext: {procMount: default}}]",
    ] {
        assert_eq!(refusals(ZALANDO, change, None), [""; 0]);
    }
}
