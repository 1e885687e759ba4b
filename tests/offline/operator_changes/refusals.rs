//! Which configurations and changes are refused, and which are not.

use super::*;

#[test]
fn each_safe_way_passes_step_by_step_and_its_shortcut_is_refused() {
    let (on_endpoints, moved) = (
        "kubernetes_use_configmaps: 'false'",
        "kubernetes_use_configmaps: 'true'",
    );
    let with = |data: &str, most: u8| format!("{data}, max_instances: '{most}'");
    let (labels, relabelled) = ("cluster_name_label: cluster-name", "cluster_name_label: db");
    for (rule, steps) in [
        (
            "operator-moves-store",
            [
                on_endpoints.into(),
                with(on_endpoints, 1),
                with(moved, 1),
                moved.into(),
            ],
        ),
        (
            "operator-loses-pods",
            [
                labels.into(),
                with(labels, 0),
                with(relabelled, 1),
                relabelled.into(),
            ],
        ),
    ] {
        let clusters = [cluster("db", "")];
        for step in steps.windows(2) {
            let found = findings([&step[0], &step[1]], &clusters);
            assert!(
                found.iter().all(|it| it.starts_with("warn")),
                "{step:?}: {found:?}"
            );
        }
        for last in &steps[2..] {
            assert_eq!(
                findings([&steps[0], last], &clusters),
                [format!("deny {rule}")]
            );
        }
        let allowed = merged(
            settings(&steps[3]),
            &format!("metadata: {{annotations: {{pgwarden.dev/allow: {rule}}}}}"),
        );
        assert_contains(
            &change("check", [settings(&steps[0]), allowed], &clusters).ok(),
            "allowed by annotation",
        );
    }
    let removed = ["cluster_labels: 'application:spilo,a:b'", ""];
    assert_eq!(
        findings(removed, &[cluster("db", "")]),
        ["warn operator-loses-pods"]
    );
}

#[test]
fn another_replication_user_needs_its_secret_and_a_line_in_pg_hba() {
    let secret = yaml(
        "{apiVersion: v1, kind: Secret,
          metadata: {name: copier.db.credentials.postgresql.acid.zalan.do}}",
    );
    let hba = "patroni: {pg_hba: [local all all trust, hostssl replication all all md5,
        hostssl all all all md5]}";
    for (spec, secrets, code) in [
        ("", vec![secret.clone()], 1),
        (hba, vec![settings("")], 1),
        (hba, vec![secret], 0),
    ] {
        let side = |data| vec![settings(data), cluster("db", spec)];
        let files = [
            ("old.yaml", side("")),
            ("new.yaml", side("replication_username: copier")),
            ("with.yaml", secrets),
        ];
        let outcome = in_folder(&files, "check --old old.yaml --with with.yaml new.yaml");
        assert_eq!(outcome.code, Some(code), "{outcome:?}");
    }
}

#[test]
fn a_finding_has_its_line_and_other_programs_objects_and_patches_are_left_alone() {
    let misplaced = yaml(
        "{apiVersion: acid.zalan.do/v1, kind: OperatorConfiguration, metadata: {name: a},
          configuration: {kubernetes: {max_instances: 1}}}",
    );
    let page = in_folder(
        &[("a.yaml", vec![misplaced, cluster("db", "")])],
        "check a.yaml",
    )
    .ok();
    assert_contains(&page, "a.yaml:");
    assert_contains(&page, "move it directly under configuration");
    assert_contains(&page, "checked 2 manifests: 0 errors, 1 warning");
    assert!(
        !page.contains("a.yaml:1:") && !page.contains("a.yaml:2:"),
        "{page}"
    );

    let foreign = merged(
        settings("workers: many, docker_image: a"),
        "metadata: {name: web-operator}",
    );
    let files = [
        ("web.yaml", vec![foreign, settings("values.yaml: a")]),
        (
            "more.yaml",
            vec![settings("set_memory_request_to_limit: 'true'")],
        ),
        (
            "kustomization.yaml",
            vec![json!({"patches": [{"path": "more.yaml"}]})],
        ),
    ];
    assert_contains(
        &in_folder(&files, "check --strict .").ok(),
        "1 template or patch passed over",
    );
}

#[test]
fn with_no_cluster_known_a_change_is_planned_for_a_plain_one_and_not_refused() {
    let sides = ["kubernetes_use_configmaps: 'false'", ""].map(settings);
    let outcome = change("plan", sides.clone(), &[]);
    assert_contains(&outcome.stderr, "no cluster of the operator is known");
    assert_contains(&outcome.ok(), "warning: data.kubernetes_use_configmaps");
    assert_eq!(change("plan --fail-on roll", sides, &[]).code, Some(1));
}

#[test]
fn a_placeholder_is_refused_for_nothing_and_its_change_is_unknown() {
    let (open, db) = ("kubernetes_use_configmaps: '${STORE}'", [cluster("db", "")]);
    for sides in [["", open], ["", "super_username: '${USER}'"]] {
        assert_contains(
            &change("plan", sides.map(settings), &db).ok(),
            "Plan: 1 unknown",
        );
    }
    let releases = ["1.15.1", "2.0.1"].map(|it| deployment(it, ConfiguredBy::ConfigMap));
    assert_contains(
        &change("plan", releases, &[settings(open), db[0].clone()]).ok(),
        "Plan: 1 roll",
    );
}

#[test]
fn what_was_not_seen_of_the_operator_is_no_all_clear_and_no_refusal() {
    let operator = |release| deployment(release, ConfiguredBy::ConfigMap);
    let (db, named) = (
        cluster("db", ""),
        settings("pod_environment_configmap: variables"),
    );
    let variables = |data, namespace| {
        merged(
            settings(data),
            &format!("metadata: {{name: variables, namespace: {namespace}}}"),
        )
    };
    for (old, new, flags) in [
        (vec![operator("1.15.1")], vec![operator("2.0.1")], ""),
        (
            vec![settings("")],
            vec![settings("")],
            "--operator-release 2.0.1",
        ),
        (
            vec![operator("2.0.1"), settings("")],
            vec![operator("2.0.1")],
            "--prune",
        ),
        (
            vec![named.clone(), variables("A: a", "ops")],
            vec![named.clone()],
            "--prune",
        ),
        (
            vec![named.clone(), variables("A: a", "shop")],
            vec![named.clone(), variables("A: b", "shop")],
            "",
        ),
    ] {
        let [old, new] = [old, new].map(|it| [it, vec![db.clone()]].concat());
        let outcome = run(
            &format!("plan --fail-on roll {flags} --old FILE"),
            &new,
            &old,
        );
        assert_eq!(outcome.code, Some(1), "{outcome:?}");
        assert_contains(&outcome.stdout, ": 0 errors");
        assert!(!outcome.stdout.contains("[x]  2."), "{}", outcome.stdout);
    }
    let hosts = ["etcd_host: 'a:2379'", "etcd_host: 'b:2379'"];
    assert_eq!(findings(hosts, &[db]), ["warn operator-moves-store"]);
}

#[test]
fn an_amount_that_the_crd_of_the_release_refuses_is_refused() {
    for (release, amount, code) in [
        ("1.15.1", "", 0),
        ("2.0.1", "", 1),
        ("2.0.1", "1.5k", 1),
        ("2.0.1", "1.5", 0),
    ] {
        let configuration = yaml(&format!(
            "{{kind: OperatorConfiguration, metadata: {{name: postgres-operator}}, configuration:
              {{kubernetes: {{}}, postgres_pod_resources: {{default_cpu_limit: '{amount}'}}}}}}"
        ));
        let objects = [
            deployment(release, ConfiguredBy::OperatorConfiguration),
            configuration,
        ];
        assert_eq!(
            run("check", &objects, &[]).code,
            Some(code),
            "{release} {amount}"
        );
    }
}
