//! The operator's own objects among the inputs of `check` and `plan`.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::plan::run;
use crate::support::process::{self, Outcome, pgwarden};
use crate::support::recordings::{ConfiguredBy, deployment};
use crate::support::*;

fn settings(data: &str) -> Value {
    yaml(&format!(
        "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: postgres-operator, namespace: ops}},
          data: {{{data}}}}}"
    ))
}

fn cluster(name: &str, change: &str) -> Value {
    merged(manifest(name, change), "metadata: {namespace: shop}")
}

/// With the same `others` on both sides.
fn change(command: &str, [old, new]: [Value; 2], others: &[Value]) -> Outcome {
    let with = |it| [&[it], others].concat();
    run(&format!("{command} --old FILE"), &with(new), &with(old))
}

fn findings([old, new]: [&str; 2], others: &[Value]) -> Vec<String> {
    let outcome = change("check --output json", [old, new].map(settings), others);
    let all: Vec<Value> = serde_json::from_str(&outcome.stdout).unwrap();
    let own = all.iter().filter(|it| it["kind"] == "ConfigMap");
    own.map(|it| format!("{} {}", text(&it["severity"]), text(&it["rule"])))
        .collect()
}

fn in_folder(files: &[(&str, Vec<Value>)], arguments: &str) -> Outcome {
    let home = TempDir::new().unwrap();
    for (name, objects) in files {
        let path = home.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(
            path,
            String::from_iter(objects.iter().map(|it| format!("---\n{it:#}\n"))),
        )
        .unwrap();
    }
    process::run(
        pgwarden(home.path())
            .current_dir(&home)
            .args(arguments.split(' ')),
        "",
    )
}

#[test]
fn the_change_stands_once_and_then_the_clusters_by_effect_with_outages_first() {
    let clusters = [
        cluster("pair", ""),
        cluster("single", "numberOfInstances: 1"),
        cluster("own", "dockerImage: own"),
    ];
    let sides = ["docker_image: a", "docker_image: b, workers: '9'"].map(settings);
    assert_eq!(
        change("plan", sides.clone(), &clusters).ok(),
        "\
ConfigMap ops/postgres-operator: roll
  ~ operator.docker_image: \"a\" -> \"b\"
      roll: it reaches 2 clusters
  ~ operator.workers: 8 -> 9
      none: only the operator's own process reads it
  This takes effect when the operator restarts: 2 clusters will roll, 1 of them with an outage.

roll, with an outage: 1 cluster
  operator.docker_image: the Pod template changes; the only Pod is replaced, which is an outage
  shop/single

roll: 1 cluster
  operator.docker_image: the Pod template changes; Pods are replaced, with a switchover
  shop/pair

Plan: 2 roll, 1 unchanged; checked 4 manifests: 0 errors, 0 warnings
"
    );
    assert_eq!(
        change("plan --fail-on roll", sides, &clusters).code,
        Some(1)
    );
}

#[test]
fn five_hundred_clusters_are_all_named_in_a_page_and_in_a_comment() {
    let name = |number| format!("orders-{number:03}");
    let of_number = |it: usize| {
        cluster(
            &name(it),
            &format!("numberOfInstances: {}", 1 + it.min(1) * (it % 50).min(1)),
        )
    };
    let clusters = Vec::from_iter((0..500).map(of_number));
    for format in ["text", "markdown"] {
        let sides = ["docker_image: a", "docker_image: b"].map(settings);
        let page = change(&format!("plan -o {format}"), sides, &clusters).ok();
        assert!((0..500).all(|it| page.contains(&name(it))));
        assert!(
            page.lines().count() < 140 && page.find(&name(450)) < page.find(&name(1)),
            "{page}"
        );
        assert_contains(&page, "500 clusters will roll, 10 of them with an outage");
    }
}

#[test]
fn a_manifest_that_keeps_what_it_had_spares_its_cluster_the_roll() {
    let old = [settings("docker_image: a"), cluster("db", "")];
    let new = [settings("docker_image: b"), cluster("db", "dockerImage: a")];
    assert_contains(
        &run("plan --fail-on online --old FILE", &new, &old).ok(),
        "1 without effect",
    );
}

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
fn a_new_release_brings_its_defaults_and_one_that_is_not_known_is_no_all_clear() {
    let others = [
        settings(""),
        cluster("db", ""),
        cluster("aged", "postgresql: {version: '13'}"),
    ];
    let upgrade = |command, releases: [&str; 2]| {
        change(
            command,
            releases.map(|it| deployment(it, ConfiguredBy::ConfigMap)),
            &others,
        )
    };
    let refused = upgrade("check", ["1.14.0", "2.0.1"]);
    assert_eq!(refused.code, Some(1));
    assert_contains(&refused.stdout, "[operator-moves-store]");
    assert_contains(
        &refused.stdout,
        "lacks the major version of 1 cluster (shop/aged)",
    );
    assert_contains(
        &upgrade("plan", ["1.15.1", "latest"]).ok(),
        "Plan: 2 unknown",
    );
    assert_contains(&upgrade("plan", ["1.15.1"; 2]).ok(), "Plan: 2 unchanged");
    let alone = run(
        "plan --old FILE --operator-release 2.0.1",
        &others[1..],
        &others[1..],
    );
    assert_contains(
        &alone.failed(),
        "--operator-release needs the operator as it is",
    );
}

#[test]
fn the_pod_environment_reaches_the_clusters_that_take_the_variable_and_no_secret_is_shown() {
    let environment = |data: &str| merged(settings(data), "metadata: {name: variables}");
    let others = [
        settings("pod_environment_configmap: variables"),
        cluster("db", ""),
        cluster("own", "env: [{name: AWS_SECRET_ACCESS_KEY, value: a}]"),
    ];
    let sides = [
        "AWS_SECRET_ACCESS_KEY: planted1",
        "AWS_SECRET_ACCESS_KEY: planted2",
    ]
    .map(environment);
    let page = change("plan", sides, &others).ok();
    assert_contains(
        &page,
        "~ operator.pod_environment_configmap[AWS_SECRET_ACCESS_KEY]: (hidden) -> (hidden)",
    );
    assert_contains(
        &page,
        "next sync, or when the operator restarts: 1 cluster will roll",
    );
    let planted = "logical_backup_s3_secret_access_key: planted, workers: planted, other: planted,
        teams_api_url: 'https://a:planted@b', custom_pod_annotations: 'token:planted',
        pod_service_account_definition: planted";
    for command in ["plan", "plan -o json", "check"] {
        let outcome = change(command, ["", planted].map(settings), &others[1..]);
        assert!(
            outcome.code == Some(1) && !format!("{outcome:?}{page}").contains("planted"),
            "{outcome:?}"
        );
    }
}

#[test]
fn each_environment_of_a_repository_has_its_own_operator() {
    let side = |root: &str, image: &str| {
        let files = [
            ("dev/operator", settings(image)),
            ("prod/operator", settings("docker_image: a")),
            ("dev/db", cluster("db", "")),
            ("prod/db", cluster("db", "")),
        ];
        files.map(|(name, it)| (format!("{root}/{name}.yaml"), vec![it]))
    };
    let files = [
        side("old", "docker_image: a"),
        side("new", "docker_image: b"),
    ]
    .concat();
    let files = Vec::from_iter(files.iter().map(|(name, it)| (&**name, it.clone())));
    assert_contains(
        &in_folder(&files, "plan --old old new").ok(),
        "Plan: 1 roll, 1 unchanged",
    );
    assert_contains(
        &in_folder(&files, "plan --old old/dev new/dev/operator.yaml").ok(),
        "Plan: 1 roll, 0 unchanged",
    );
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
        ("web.yaml", vec![foreign]),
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
        &in_folder(&files, "check .").ok(),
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
fn a_checklist_that_is_made_half_way_shows_what_is_left() {
    for (data, left) in [
        ("kubernetes_use_configmaps: 'false'", 3),
        ("kubernetes_use_configmaps: 'false', max_instances: '1'", 2),
        ("max_instances: '1'", 1),
        ("", 0),
    ] {
        let all = vec![
            deployment("2.0.1", ConfiguredBy::ConfigMap),
            settings(data),
            cluster("db", ""),
        ];
        let page = in_folder(
            &[("all.yaml", all)],
            "plan --old all.yaml --operator-release 2.0.1",
        )
        .ok();
        assert_eq!(page.matches("[ ]").count(), left, "{page}");
    }
}
