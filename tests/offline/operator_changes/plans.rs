//! What a change of the operator is said to do, and to which clusters.

use super::*;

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

#[test]
fn a_cluster_belongs_to_the_operator_of_its_environment_in_another_tree() {
    let side = |root: &str, data: &str| {
        let on_endpoints = settings("kubernetes_use_configmaps: 'false'");
        [
            ("infra/dev", settings(data)),
            ("infra/prod", on_endpoints),
            ("apps/dev", cluster("db", "numberOfInstances: 1")),
            ("apps/prod", cluster("db", "")),
        ]
        .map(|(name, it)| (format!("{root}/{name}/all.yaml"), vec![it]))
    };
    let files = [
        side("old", "kubernetes_use_configmaps: 'false'"),
        side("new", ""),
    ]
    .concat();
    assert_contains(
        &in_folder(&files, "plan --old old new").ok(),
        "Plan: 1 roll, 1 unchanged",
    );
    assert_contains(
        &in_folder(&files, "plan --old old new/infra/dev").ok(),
        "Plan: 1 roll, 0 unchanged",
    );
}

#[test]
fn a_warning_that_the_change_brings_stands_once_for_all_its_clusters() {
    let clusters = Vec::from_iter((0..50).map(|it| cluster(&format!("db{it}"), "")));
    let page = change("plan", ["", "max_instances: '1'"].map(settings), &clusters).ok();
    assert_contains(&page, "warning instances-bounded: 50 clusters");
    assert!(page.lines().count() < 30, "{page}");
}

#[test]
fn a_new_key_in_the_pod_environments_secret_rolls_and_a_new_value_does_not() {
    let secret = |data: &str| {
        yaml(&format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: keys}}, stringData: {{{data}}}}}"
        ))
    };
    let others = [settings("pod_environment_secret: keys"), cluster("db", "")];
    for (data, totals) in [
        ("A: planted", "1 unchanged"),
        ("A: a, B: planted", "1 roll"),
    ] {
        let page = change("plan", ["A: a", data].map(secret), &others).ok();
        assert_contains(&page, &format!("Plan: {totals}"));
        assert!(!page.contains("planted"));
    }
}
