//! `pgwarden plan`, and `--with` for it and for `check`.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::convert::command;
use crate::support::process::Outcome;
use crate::support::*;

fn documents(objects: &[Value]) -> String {
    objects
        .iter()
        .map(|object| format!("---\n{object}\n"))
        .collect()
}

/// `new` comes on standard input, and `others` from the file that stands for `FILE`.
pub fn run(arguments: &str, new: &[Value], others: &[Value]) -> Outcome {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("others.yaml");
    fs::write(&file, documents(others)).unwrap();
    command(
        &format!("{} -", arguments.replace("FILE", file.to_str().unwrap())),
        documents(new),
    )
}

fn rules(outcome: &Outcome) -> Vec<String> {
    let findings: Vec<Value> = serde_json::from_str(&outcome.stdout).unwrap();
    findings
        .iter()
        .map(|it| format!("{} {}", text(&it["severity"]), text(&it["rule"])))
        .collect()
}

#[test]
fn text_gives_each_change_with_its_values_its_effect_and_why() {
    let old = [
        manifest("db", "resources: {limits: {memory: 1Gi}}, users: {app: []}"),
        manifest("calm", ""),
    ];
    let new = [
        manifest(
            "db",
            "resources: {limits: {memory: 2Gi}}, podAnnotations: {a: b}",
        ),
        manifest("calm", ""),
    ];
    let expected = "\
postgresql db: roll
  ~ spec.resources.limits.memory: \"1Gi\" -> \"2Gi\"
      roll: it is part of the Pod template; Pods are replaced, with a switchover
  + spec.podAnnotations[a]: (hidden)
      online: the operator patches the running Pods
  - spec.users[app]: []
      none: nothing is dropped from the database

Plan: 1 roll, 1 unchanged; checked 2 manifests: 0 errors, 0 warnings
";
    assert_eq!(run("plan --old FILE", &new, &old).ok(), expected);
    let codes = ["restart", "roll", "upgrade"]
        .map(|it| run(&format!("plan --old FILE --fail-on {it}"), &new, &old).code);
    assert_eq!(codes, [Some(1), Some(1), Some(0)]);
    assert_eq!(run("check --strict --old FILE", &new, &old).code, Some(0));
}

#[test]
fn json_has_its_fields_and_a_refusal_exits_with_1() {
    let outcome = run(
        "plan --old FILE --output json -n shop",
        &[manifest("db", "volume: {size: 1Gi}")],
        &[manifest("db", "")],
    );
    let mut plans = yaml(&outcome.stdout);
    let finding = plans[0]["findings"][0].take();
    let expected = "[{kind: postgresql, namespace: shop, name: db, effect: none, findings: \
                    [null], changes: [{path: spec.volume.size, effect: none, detail: the existing \
                    volumes keep their size}]}]";
    assert_eq!((outcome.code, plans), (Some(1), yaml(expected)));
    assert_eq!(
        [&finding["rule"], &finding["path"], &finding["file"]],
        ["volume-shrink", "spec.volume.size", "<stdin>"]
    );
}

#[test]
fn a_rename_is_a_delete_and_a_create_and_a_protected_cluster_is_not_pruned_in_silence() {
    let (old, new) = ([manifest("db", "")], [manifest("shop-db", "")]);
    let plan = run("plan --old FILE --prune", &new, &old).ok();
    assert_contains(
        &plan,
        "postgresql shop-db: create\n  + a new, empty cluster; a rename is a delete and a create, \
         so it gets none of the data of \"db\"",
    );
    assert_contains(
        &plan,
        "postgresql db: delete\n  - the cluster is deleted with its volumes, so its data goes",
    );
    let unpruned = run("plan --old FILE --fail-on delete", &new, &old);
    assert_eq!(unpruned.code, Some(0));
    assert_contains(
        &unpruned.stderr,
        "the input lacks 1 of the clusters in --old",
    );

    let protected = merged(
        manifest("db", ""),
        "metadata: {annotations: {pgwarden.dev/protect: 'true'}}",
    );
    let outcome = run("plan --old FILE --prune", &[], &[protected]);
    assert_eq!(outcome.code, Some(1));
    assert_contains(
        &outcome.stdout,
        "metadata.annotations[pgwarden.dev/protect]: this cluster is protected",
    );
}

#[test]
fn nothing_is_pruned_while_an_input_cannot_be_read_and_old_is_required() {
    let outcome = run(
        "plan --old FILE --prune no-such-file.yaml",
        &[],
        &[manifest("db", "")],
    );
    assert_eq!(outcome.code, Some(2));
    assert!(!outcome.stdout.contains("delete"), "{}", outcome.stdout);
    assert_eq!(run("plan", &[], &[]).code, Some(2));
    assert_contains(
        &run("plan --old FILE", &[], &[]).stderr,
        "every cluster counts as new",
    );
    assert_contains(
        &run("check --with FILE", &[], &[]).stderr,
        "holds nothing that a rule looks at",
    );
    assert_contains(
        &run("plan --live", &[], &[]).failed(),
        "no usable kubeconfig",
    );
    assert_contains(
        &run("plan --old FILE", &[manifest("db", "")], &[]).ok(),
        "1 create",
    );
}

#[test]
fn markdown_keeps_users_text_in_code_and_fits_a_comment() {
    let mut hostile = manifest("db", "");
    hostile["spec"]["teamId"] = "a\n````\n@all <img>".into();
    let comment = run(
        "plan --old FILE --output markdown",
        &[hostile],
        &[manifest("db", "")],
    )
    .stdout;
    let parts: Vec<&str> = comment.split("`````").collect();
    assert!(
        parts.len() == 3
            && parts[1].contains("@all <img>")
            && !(parts[0].to_owned() + parts[2]).contains('@'),
        "{comment}"
    );

    let many = |change| {
        (0..900)
            .map(|number| manifest(&format!("db{number}"), change))
            .collect::<Vec<_>>()
    };
    let comment = run(
        "plan --old FILE --prune --output markdown",
        &many("teamId: a")[1..],
        &many(""),
    )
    .ok();
    assert!(comment.len() < 65_536 && comment.contains("db0 `: **delete**"));
    assert_contains(
        &comment,
        "more do not fit into a comment.\n\n**Plan: 1 delete, 899 roll",
    );
}

#[test]
fn with_takes_either_configuration_as_it_is_and_the_config_file_wins() {
    let cluster = [manifest("db", "numberOfInstances: 3")];
    let resource = yaml(
        "{apiVersion: acid.zalan.do/v1, kind: OperatorConfiguration, configuration: \
         {max_instances: 2}}",
    );
    let map = |name: &str, more: &str| {
        yaml(&format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: \
             {{max_instances: '2', {more}}}}}"
        ))
    };
    let check = |flags: &str, world: &[Value]| {
        run(
            &format!("check --output json --with FILE {flags}"),
            &cluster,
            world,
        )
    };
    for configuration in [resource.clone(), map("postgres-operator", "workers: '8'")] {
        assert_eq!(
            rules(&check("", &[configuration])),
            ["warn instances-bounded"]
        );
    }
    assert_eq!(rules(&check("", &[map("web", "")])), [""; 0]);
    let mounting = [manifest("db", "envFrom: [{configMapRef: {name: a}}]")];
    let with_settings = run(
        "check --output json --with FILE",
        &mounting,
        &[map("postgres-operator", "")],
    );
    assert_eq!(rules(&with_settings), [""; 0]);
    assert_contains(
        &check("", &[resource.clone(), map("postgres-operator", "")]).failed(),
        "several configurations",
    );

    let folder = TempDir::new().unwrap();
    let config = folder.path().join("config.yaml");
    fs::write(&config, "operator: {max_instances: 5}").unwrap();
    assert_eq!(
        rules(&check(
            &format!("--config {}", config.display()),
            &[resource]
        )),
        [""; 0]
    );
}

#[test]
fn only_a_kind_that_is_given_is_known_and_what_is_applied_alongside_is_there() {
    let object = |kind: &str, name: &str| {
        yaml(&format!(
            "{{apiVersion: v1, kind: {kind}, metadata: {{name: {name}}}}}"
        ))
    };
    let cluster = manifest("db", "envFrom: [{secretRef: {name: wanted}}]");
    let check =
        |new: &[Value], world| rules(&run("check --output json --with FILE", new, &[world]));
    assert_eq!(
        check(std::slice::from_ref(&cluster), object("ConfigMap", "other")),
        [""; 0]
    );
    assert_eq!(
        check(std::slice::from_ref(&cluster), object("Secret", "other")),
        ["warn object-missing"]
    );
    assert_eq!(
        check(
            &[cluster.clone(), object("Secret", "wanted")],
            object("Secret", "other")
        ),
        [""; 0]
    );

    // The claims of a cluster that exists are its own, and not left over.
    let claim = object("PersistentVolumeClaim", "pgdata-db-0");
    let with = |world: &[Value]| {
        rules(&run(
            "check --output json --with FILE",
            &[manifest("db", "")],
            world,
        ))
    };
    assert_eq!(
        with(std::slice::from_ref(&claim)),
        ["warn claims-left-over"]
    );
    assert_eq!(with(&[claim, cluster]), [""; 0]);
}

#[test]
#[ignore = "needs the operators' real CRDs in PGWARDEN_TEST_DATA"]
fn every_field_of_the_real_crds_has_an_effect() {
    fn leaves(schema: &Value, depth: usize) -> Vec<Value> {
        let Some(properties) = schema["properties"].as_object().filter(|_| depth < 2) else {
            return vec![match schema["type"].as_str() {
                Some("boolean") => json!(true),
                Some("integer") => json!(7),
                Some("array") => json!([{"name": "a"}]),
                Some("object") => json!({"a": "b"}),
                _ => json!("7"),
            }];
        };
        let of_field = |(key, inner): (&String, &Value)| {
            leaves(inner, depth + 1)
                .into_iter()
                .map(|leaf| json!({key: leaf}))
                .collect::<Vec<_>>()
        };
        properties.iter().flat_map(of_field).collect()
    }
    for release in operator::RELEASES {
        let crd = release.real_crd();
        let whole = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        let schema = &whole["properties"]["spec"];
        let (mut old, mut new) = (Vec::new(), Vec::new());
        for (number, change) in leaves(schema, 0).iter().enumerate() {
            old.push(manifest(&format!("db{number}"), ""));
            new.push(merged(old[number].clone(), &format!("spec: {change}")));
        }
        let plans: Vec<Value> =
            serde_json::from_str(&run("plan --old FILE --output json", &new, &old).stdout).unwrap();
        assert!(plans.len() > 60);
        for (plan, manifest) in plans.iter().zip(new) {
            assert!(
                plan["changes"][0].is_object() && plan["effect"] != "unknown",
                "{}",
                manifest["spec"]
            );
        }
    }
}

#[test]
#[ignore = "needs the reported cases in PGWARDEN_TEST_DATA"]
fn each_reported_case_with_surroundings_gets_its_finding() {
    let cases = fs::read_dir(outside_data("missed"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let cases: Vec<_> = cases
        .filter(|case| case.join("world.yaml").exists())
        .collect();
    assert!(!cases.is_empty());
    for case in cases {
        let file = |name: &str| case.join(name).display().to_string();
        let old = case
            .join("old.yaml")
            .exists()
            .then(|| format!("--old {}", file("old.yaml")));
        let arguments = format!(
            "check --output json --with {} {} {}",
            file("world.yaml"),
            old.unwrap_or_default(),
            file("new.yaml")
        );
        let findings: Vec<Value> = serde_json::from_str(&command(&arguments, "").stdout).unwrap();
        let found: Vec<_> = findings
            .iter()
            .map(|it| format!("{} {}", text(&it["severity"]), text(&it["path"])))
            .collect();
        assert_eq!(
            found,
            [fs::read_to_string(file("expect.txt")).unwrap().trim()],
            "{case:?}"
        );
    }
}
