//! The hook with the real pre-commit, the schema with a real validator, and the script of the
//! GitHub Action with real Git. Only GitHub itself is a mock.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::repository::Repository;
use crate::support::process::{Outcome, run, tool};
use crate::support::*;

#[test]
fn pre_commit_runs_the_hook_on_staged_manifests_and_lets_templates_be() {
    let hooks = Repository::new();
    hooks.write(
        ".pre-commit-hooks.yaml",
        fs::read_to_string(in_repository(".pre-commit-hooks.yaml")).unwrap(),
    );
    let (revision, user) = (hooks.commit(), Repository::new());
    let config = format!(
        "repos: [{{repo: {}, rev: '{revision}', hooks: [{{id: pgwarden-system}}]}}]",
        hooks.path().display()
    );
    user.write(".pre-commit-config.yaml", config);
    user.write(".gitignore", ".cache");
    user.write(
        "template.yaml",
        "apiVersion: acid.zalan.do/v1\nkind: postgresql\nspec: {{ .Values.db }}",
    );
    let pre_commit = |spec: &str| {
        user.write("db.json", manifest("db", spec));
        user.git("add --all");
        run(user.command(tool("pre-commit")).arg("run"), "")
    };
    assert_contains(&pre_commit("").ok(), "Passed");
    let refused = pre_commit("users: {ShopApp: []}");
    assert_eq!(refused.code, Some(1));
    assert_contains(&refused.stdout, "(in db) [user-name-invalid]");
}

#[test]
fn a_validator_takes_the_schema_and_finds_with_it_what_the_crd_would() {
    let folder = Repository::new();
    let validate = |schema: &str, files: &[&str]| {
        run(
            folder
                .command(tool("check-jsonschema"))
                .args(["--schemafile", schema])
                .args(files),
            "",
        )
    };
    for (file, arguments) in [("all.json", "schema"), ("one.json", "schema postgresql")] {
        folder.write(
            file,
            run(folder.command("pgwarden").args(arguments.split(' ')), "").ok(),
        );
    }
    let crunchy = "{apiVersion: postgres-operator.crunchydata.com/v1, kind: PostgresCluster, \
                   metadata: {name: a}, spec: {postgresVersion: 17, instances: [{replicas: 1, \
                   resources: {limits: {cpu: 2}}, dataVolumeClaimSpec: {accessModes: [a], \
                   resources: {requests: {storage: 1Gi}}}}]}}";
    folder.write("crunchy.yaml", crunchy);
    folder.write("secret.yaml", "{apiVersion: v1, kind: Secret}");
    folder.write(
        "nulls.yaml",
        manifest("a", "").to_string().replace(
            "\"teamId\"",
            "\"standby\": null, \"users\": {\"a\": null}, \"teamId\"",
        ),
    );
    let good = ["binding", "cluster"]
        .map(|name| in_repository(&format!("manifests/examples/good/{name}.yaml")));
    let good = good.each_ref().map(|path| path.to_str().unwrap());
    validate(
        "all.json",
        &[&good[..], &["crunchy.yaml", "secret.yaml", "nulls.yaml"]].concat(),
    )
    .ok();

    folder.write(
        "crunchy.yaml",
        crunchy.replace("replicas: 1", "replicas: 0"),
    );
    folder.write(
        "bad.json",
        manifest(
            "a",
            "volume: {size: 5GB}, teamID: a, connectionPooler: {mode: statement}",
        ),
    );
    assert_contains(
        &validate("all.json", &["crunchy.yaml"]).stdout,
        "$.spec.instances[0].replicas",
    );
    for schema in ["all.json", "one.json"] {
        let output = validate(schema, &["bad.json"]).stdout;
        for place in [
            "$.spec.volume.size",
            "'teamID' was unexpected",
            "$.spec.connectionPooler.mode",
        ] {
            assert_contains(&output, place);
        }
    }
}

/// Notes each call with the body that it sends, and lists the comment 7 once one has been posted.
const GH: &str = r#"#!/bin/bash
last=${*: -1}
if [[ $2 == --paginate ]]; then [[ ! -e .calls ]] || echo 7; exit; fi
echo "$4 $5" >>.calls
cat "${last#body=@}" >>.calls
"#;

/// As a runner does it: with each variable of the action's last step, from the inputs or their
/// defaults.
fn run_action(repository: &Repository, base: &str, inputs: &[(&str, &str)]) -> Outcome {
    let action = read_yaml(in_repository("action.yml"));
    let step = &action["runs"]["steps"][1];
    let mut command = repository.command("bash");
    for (name, expression) in step["env"].as_object().unwrap() {
        let expression = text(expression);
        let value = match expression.trim_matches(['$', '{', '}', ' ']) {
            "github.event.pull_request.base.sha" => base.to_owned(),
            "github.event.pull_request.number" => {
                if base.is_empty() { "" } else { "12" }.to_owned()
            }
            other => {
                let input = other.strip_prefix("inputs.").unwrap();
                let given = inputs.iter().find(|(name, _)| *name == input);
                given
                    .map_or(
                        action["inputs"][input]["default"].as_str().unwrap(),
                        |(_, value)| value,
                    )
                    .to_owned()
            }
        };
        command.env(name, value);
    }
    command
        .env("GITHUB_ACTION_PATH", in_repository(""))
        .env("GITHUB_REPOSITORY", "shop/deploy");
    run(
        command
            .env("GITHUB_STEP_SUMMARY", ".summary")
            .args(["-c", &text(&step["run"])]),
        "",
    )
}

#[test]
fn the_action_annotates_posts_one_plan_and_keeps_it_current() {
    let repository = Repository::new();
    let schema = ["--builtin-schema", "vendor.github-actions"];
    run(
        repository
            .command(tool("check-jsonschema"))
            .args(schema)
            .arg(in_repository("action.yml")),
        "",
    )
    .ok();
    repository.write(".gitignore", ".*");
    repository.write(".bin/gh", GH);
    fs::set_permissions(
        repository.path().join(".bin/gh"),
        fs::Permissions::from_mode(0o755),
    )
    .unwrap();
    let calls = || fs::read_to_string(repository.path().join(".calls")).unwrap_or_default();
    let empty = repository.commit();
    run_action(&repository, &empty, &[]).ok();
    assert_eq!(calls(), "");

    repository.write("my clusters/db.json", manifest("db", ""));
    repository.write("elsewhere/other.json", manifest("other", ""));
    let (base, paths) = (repository.commit(), ("paths", "my clusters\n"));
    run_action(&repository, &empty, &[paths]).ok();
    assert_contains(
        &calls(),
        "POST repos/shop/deploy/issues/12/comments\n<!-- pgwarden plan -->",
    );
    assert_contains(&calls(), "**create**");

    repository.write("my clusters/db.json", manifest("db", "volume: {size: 1Gi}"));
    let shrunk = run_action(&repository, &base, &[paths]);
    assert_eq!(shrunk.code, Some(1));
    assert_contains(&shrunk.stdout, "::error file=my clusters/db.json,line=1,");
    assert_contains(&calls(), "PATCH repos/shop/deploy/issues/comments/7");
    assert!(!calls().contains("**delete**"), "{}", calls());
    run_action(&repository, "", &[paths]).ok();

    repository.write("my clusters/db.json", &manifest("db", "").to_string()[1..]);
    let broken = repository.commit();
    repository.write("my clusters/db.json", manifest("db", ""));
    for unreadable in [&broken, &"1".repeat(40)] {
        let outcome = run_action(&repository, unreadable, &[paths]);
        assert_eq!(outcome.code, Some(2));
        assert_contains(&outcome.stdout, "::error::The base");
    }

    fs::remove_file(repository.path().join("my clusters/db.json")).unwrap();
    let deleted = run_action(
        &repository,
        &base,
        &[("fail-on", "delete"), ("comment", "false")],
    );
    assert_eq!(deleted.code, Some(1));
    assert_contains(
        &fs::read_to_string(repository.path().join(".summary")).unwrap(),
        "**delete**",
    );
    assert!(!calls().contains("**delete**"));
}

#[test]
fn the_action_plans_only_the_pull_requests_own_changes_when_the_base_has_moved_on() {
    let repository = Repository::new();
    repository.write(".gitignore", ".*");
    repository.write("db.json", manifest("db", ""));
    repository.write("retired.json", manifest("retired", ""));
    let stale = repository.commit();
    repository.git("rm --quiet retired.json");
    let tip = repository.commit();
    repository.git(&format!("checkout --quiet {stale}"));
    repository.write("README.md", "Our databases");
    let head = repository.commit();
    let inputs = [("fail-on", "online"), ("comment", "false")];
    // The pull request's own commit is checked out, and then GitHub's merge of it.
    run_action(&repository, &tip, &inputs).ok();
    repository.git(&format!("checkout --quiet {tip}"));
    repository.git(&format!("merge --quiet --no-edit {head}"));
    run_action(&repository, &stale, &inputs).ok();

    let summary = fs::read_to_string(repository.path().join(".summary")).unwrap();
    assert_contains(&summary, "Plan: 2 unchanged");
    assert_contains(&summary, "Plan: 1 unchanged");
}

#[test]
fn the_action_finds_the_old_manifest_behind_a_renamed_path_a_link_or_an_odd_name() {
    for (old, new, paths) in [
        ("clusters/db.json", "dbs/db.json", "dbs"),
        ("legacy/db.json", "clusters/db.json", "clusters"),
        ("real/db.json", "real/db.json", "./linked/"),
        ("db.k8s", "db.k8s", "db.k8s"),
    ] {
        let repository = Repository::new();
        let write = |path, size: &str| {
            let cluster = manifest("db", &format!("volume: {{size: {size}}}"));
            repository.write(path, format!("{cluster:#}"));
        };
        repository.write("clusters/README.md", "Our databases");
        std::os::unix::fs::symlink("real", repository.path().join("linked")).unwrap();
        write(old, "100Gi");
        let base = repository.commit();
        fs::remove_file(repository.path().join(old)).unwrap();
        write(new, "5Gi");
        repository.commit();
        let outcome = run_action(
            &repository,
            &base,
            &[("paths", paths), ("comment", "false")],
        );
        assert_eq!(outcome.code, Some(1), "{outcome:?}");
        assert_contains(&outcome.stdout, "volume-shrink");
        assert!(!outcome.stderr.contains("the input lacks"), "{outcome:?}");
    }
}
