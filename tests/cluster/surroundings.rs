//! Lookups at admission and with `--live`, under the rights that the manifests give.

use serde_json::Value;

use crate::support::control_plane::STORAGE_CLASSES;
use crate::support::lab::*;
use crate::support::operator::Release;
use crate::support::process::run;
use crate::support::proxy::Fault;
use crate::support::*;

const NONE: [&str; 0] = [];

/// A bound claim of 5Gi, in the default class, which lets nothing grow.
fn add_claim(lab: &Lab, name: &str) {
    lab.put(&format!(
        "{{kind: PersistentVolumeClaim, metadata: {{name: {name}}}, spec: {{accessModes: \
         [ReadWriteOnce], volumeName: {name}, resources: {{requests: {{storage: 5Gi}}}}}}}}"
    ));
    lab.api.patch(
        &format!("{CORE}/persistentvolumeclaims/{name}/status"),
        "status: {phase: Bound, capacity: {storage: 5Gi}}",
    );
}

fn lookups(lab: &Lab) -> Vec<String> {
    let metrics = lab.server.plain_get("/metrics").1;
    let mut lines: Vec<String> = metrics
        .lines()
        .filter(|it| it.starts_with("pgwarden_lookups"))
        .map(str::to_owned)
        .collect();
    lines.sort();
    lines
}

#[test]
fn what_is_absent_only_warns_and_growth_is_refused_just_while_kubernetes_would_refuse_it() {
    let lab = Lab::start(Some(Release::Two), "");
    lab.put(
        "{kind: Secret, metadata: {name: certs}, stringData: {tls.crt: hunter2, tls.kye: a}}, \
         {kind: Namespace, metadata: {name: other}}, {kind: Service, metadata: {name: hidden, \
         namespace: other}, spec: {type: NodePort, ports: [{port: 80, nodePort: 30432}]}}",
    );
    let needy = manifest(
        "db",
        "volume: {storageClass: fast}, tls: {secretName: certs}, spiloFSGroup: 103, \
         podPriorityClassName: high, service: {type: NodePort, nodePort: 30432}",
    );
    assert_eq!(
        lab.findings(&needy),
        [
            "storage-class-missing spec.volume.storageClass",
            "object-missing spec.podPriorityClassName",
            "key-missing spec.tls.secretName",
            "node-port-taken spec.service.nodePort"
        ]
    );
    let told = lab.kubectl_with("apply --dry-run=server", &needy).stderr;
    assert!(
        ["hidden", "hunter2", "tls.kye"]
            .iter()
            .all(|it| !told.contains(it)),
        "{told}"
    );

    add_claim(&lab, "pgdata-db-0");
    assert_eq!(
        lab.findings(&manifest("db", "")),
        ["claims-left-over metadata.name"]
    );
    lab.kubectl_with("apply", &manifest("db", "")).ok();
    assert_eq!(
        lab.findings(&manifest("db-repl", "")),
        ["child-name-taken metadata.name"]
    );
    let binding = "{apiVersion: pgwarden.dev/v1, kind: PostgresqlBinding, metadata: {name: a}, \
                   spec: {cluster: db, user: app, database: orders}}";
    assert_eq!(
        lab.findings(&yaml(binding)),
        [
            "binding-user-unknown spec.user",
            "binding-database-unknown spec.database"
        ]
    );

    let before = lookups(&lab);
    let restarting = manifest(
        "db",
        "postgresql: {parameters: {max_connections: '200'}}, users: {app: []}",
    );
    assert_contains(
        &lab.kubectl_with("apply --dry-run=server", &restarting)
            .stderr,
        "Warning: spec.postgresql.parameters[max_connections]: restart: ",
    );
    assert_eq!(lookups(&lab), before);

    let (grown, claim) = (
        manifest("db", "volume: {size: 8Gi}"),
        format!("{CORE}/persistentvolumeclaims/pgdata-db-0?dryRun=All"),
    );
    let claim_grows = || {
        lab.api
            .call(
                "PATCH",
                &claim,
                &yaml("spec: {resources: {requests: {storage: 8Gi}}}"),
            )
            .is_ok()
    };
    assert_eq!(
        lab.findings(&grown),
        ["refused", "volume-cannot-grow spec.volume.size"]
    );
    assert!(!claim_grows());
    lab.api.patch(
        &format!("{STORAGE_CLASSES}/standard"),
        "allowVolumeExpansion: true",
    );
    assert_eq!(lab.findings(&grown), NONE);
    becomes(claim_grows, true);
    // The claim never grew, so going back shrinks nothing.
    lab.kubectl_with("apply", &grown).ok();
    assert_eq!(lab.findings(&manifest("db", "")), NONE);

    lab.api.patch(
        &format!("{STORAGE_CLASSES}/standard"),
        "allowVolumeExpansion: false",
    );
    assert_contains(&lab.pgwarden("doctor").ok(), "ok    lookups: all work: ");
    lab.kubectl("delete clusterrolebinding pgwarden pgwarden-lookups")
        .ok();
    becomes(
        || {
            lab.findings(&merged(
                needy.clone(),
                "spec: {volume: {size: 9Gi, storageClass: null}}",
            ))
        },
        NONE,
    );
    assert_contains(&lab.pgwarden("doctor").stdout, "warn  lookups: ");
}

#[test]
fn watches_spare_a_sound_manifest_its_reads_and_a_finding_rests_on_fresh_ones() {
    let lab = Lab::start(Some(Release::Two), "--no-reconciler");
    let kinds_read_for = |manifest: &Value| {
        let before = lookups(&lab);
        let findings = lab.findings(manifest);
        let new = lookups(&lab).into_iter().filter(|it| !before.contains(it));
        let kinds = new.map(|line| line.split('"').nth(1).unwrap().to_owned());
        (findings, kinds.collect::<Vec<_>>())
    };
    let sound = manifest("db", "service: {type: NodePort, nodePort: 30432}");
    becomes(|| kinds_read_for(&sound).1, ["PersistentVolumeClaim"]);
    let (findings, kinds) = kinds_read_for(&manifest("db", "volume: {storageClass: fast}"));
    assert_eq!(findings, ["storage-class-missing spec.volume.storageClass"]);
    assert!(kinds.contains(&"StorageClass".to_owned()), "{kinds:?}");
}

#[test]
fn an_old_mistake_is_told_again_only_where_the_update_can_make_it_strike() {
    let lab = Lab::start(Some(Release::Two), "--no-reconciler");
    let with = |change| {
        let standing = "users: {admin: []}, spiloFSGroup: 103, tls: {secretName: gone}";
        manifest("db", &format!("{standing}, {change}"))
    };
    lab.kubectl_with("apply", &with("")).ok();
    let told = |change| {
        let warnings = lab
            .kubectl_with("apply --dry-run=server", &with(change))
            .stderr;
        ["[user-name-protected]", "[object-missing]"].map(|rule| warnings.contains(rule))
    };
    let changes = [
        "postgresql: {parameters: {work_mem: 8MB}}",
        "postgresql: {parameters: {max_connections: '200'}}",
        "postgresql: {parameters: {shared_buffers: 64MB}}",
    ];
    assert_eq!(
        changes.map(told),
        [[false, false], [true, false], [true, true]]
    );
}

#[test]
fn the_namespaces_bounds_are_met_by_the_very_pods_that_kubernetes_admits() {
    let lab = Lab::start(Some(Release::Two), "--no-reconciler");
    let bounds = [
        (
            "limit-range-violated",
            "LimitRange",
            "limits: [{type: Container, max: {memory: 1Gi}}]",
        ),
        (
            "quota-exceeded",
            "ResourceQuota",
            "hard: {limits.memory: 1Gi}",
        ),
    ];
    for (rule, kind, spec) in bounds {
        lab.put(&format!(
            "{{kind: {kind}, metadata: {{name: small}}, spec: {{{spec}}}}}"
        ));
        if kind == "ResourceQuota" {
            lab.api.patch(
                &format!("{CORE}/resourcequotas/small/status"),
                &format!("status: {{{spec}, used: {{limits.memory: 0}}}}"),
            );
        }
        for (memory, fits) in [("1025Mi", false), ("1Gi", true)] {
            let resources = format!("resources: {{limits: {{memory: {memory}}}}}");
            let pod = yaml(&format!(
                "{{metadata: {{name: a}}, spec: {{containers: [{{name: a, image: a, \
                 {resources}}}]}}}}"
            ));
            becomes(
                || {
                    lab.api
                        .call("POST", &format!("{CORE}/pods?dryRun=All"), &pod)
                        .is_ok()
                },
                fits,
            );
            let cluster = manifest("db", &format!("numberOfInstances: 1, {resources}"));
            let expected =
                Vec::from_iter((!fits).then(|| format!("{rule} spec.resources.limits.memory")));
            assert_eq!(
                [
                    lab.findings(&cluster),
                    lab.findings(&in_managed_mode(cluster))
                ],
                [expected.clone(), expected]
            );
        }
        lab.kubectl(&format!("delete {kind} small")).ok();
    }
    lab.kubectl("label namespace default pod-security.kubernetes.io/enforce=restricted")
        .ok();
    assert_eq!(
        lab.findings(&manifest("db", "")),
        ["pod-security-violated spec"]
    );
    assert_eq!(lab.findings(&in_managed_mode(manifest("db", ""))), NONE);
}

#[test]
fn overrides_follow_a_namespaces_labels_and_live_commands_read_the_cluster() {
    let plane = control_plane::ControlPlane::start();
    let config = "overrides: [{namespaceSelector: {matchLabels: {tier: production}}, rules: \
                  {single-instance: deny}}]";
    std::fs::write(plane.path().join("config.yaml"), config).unwrap();
    let lab = Lab::on(plane, Some(Release::Two), "--config config.yaml");
    lab.install();
    let single = "numberOfInstances: 1";
    lab.bare_cluster(Release::Two, "db", single);
    lab.await_state("db", "ManifestValid", "True NoFindings");
    lab.kubectl("label namespace default tier=production").ok();
    lab.await_state("db", "ManifestValid", "False WouldBeRefused");
    assert_eq!(
        lab.findings(&manifest("new", single)),
        ["refused", "single-instance spec.numberOfInstances"]
    );

    add_claim(&lab, "pgdata-db-0");
    let live =
        |arguments, object: Value| run(&mut lab.command("pgwarden", arguments), object.to_string());
    let check = live("check --live -", manifest("db", "volume: {size: 8Gi}"));
    assert_eq!(check.code, Some(1));
    assert_contains(
        &check.stdout,
        "error: spec.volume.size: the claim \"pgdata-db-0\" cannot grow",
    );
    assert_eq!(
        live("plan --live --prune -", manifest("db", single)).ok(),
        "Plan: 1 unchanged; checked 1 manifest: 0 errors, 0 warnings\n"
    );
    let renamed = live("plan --live --prune -", manifest("renamed", single)).ok();
    assert_contains(&renamed, "postgresql default/db: delete");
}

#[test]
fn an_answer_without_its_lookups_says_so_and_refuses_no_revert_of_a_size() {
    let (lab, proxy) = Lab::behind_proxy("--no-reconciler");
    lab.api
        .create(CLUSTERS, &manifest("db", "volume: {size: 8Gi}"));
    add_claim(&lab, "pgdata-db-0");
    for fault in [
        Fault::Slow(std::time::Duration::from_secs(2)),
        Fault::Fails(500),
    ] {
        proxy.set(fault);
        let reverted = lab.kubectl_with("apply --dry-run=server", &manifest("db", ""));
        assert_contains(
            &reverted.stderr,
            "Warning: not checked: the rules about persistentvolumeclaims",
        );
        reverted.ok();
    }
}

#[test]
fn only_one_who_may_read_the_installation_gets_the_report_for_doctor() {
    let lab = Lab::start(Some(Release::Two), "--no-reconciler");
    let has_report = |value: &str| {
        let probe = format!("metadata: {{annotations: {{pgwarden.dev/probe: '{value}'}}}}");
        let probe = merged(manifest("db", ""), &probe);
        let refusal = lab.kubectl_with("apply --dry-run=server", &probe).failed();
        assert_contains(&refusal, "pgwarden received this probe");
        refusal.contains("operatorNamespaces")
    };
    let uid = text(&lab.api.get(VALIDATING)["metadata"]["uid"]);
    assert_eq!(["true", "", &uid].map(has_report), [false, false, true]);
}
