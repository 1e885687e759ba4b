//! `plan --base` and `check --base`, with real Git, kustomize and Helm.

mod charts;
mod gitops;
mod overlays;
mod untrusted;

use serde_json::{Value, json};

use crate::repository::Repository;
use crate::support::process::{Outcome, run};
use crate::support::*;

const DB: &str = "\
apiVersion: acid.zalan.do/v1
kind: postgresql
metadata:
  name: db
spec:
  teamId: shop
  numberOfInstances: 2
  postgresql:
    version: '17'
  volume:
    size: 5Gi
";

fn size_patch(size: &str) -> String {
    let (head, _) = DB.split_once("spec:").unwrap();
    format!("{head}spec:\n  volume:\n    size: {size}\n")
}

fn committed(files: &[(&str, &str)]) -> Repository {
    let repository = Repository::new();
    files
        .iter()
        .for_each(|(name, text)| repository.write(name, text));
    repository.commit();
    repository
}

impl Repository {
    fn pgwarden(&self, arguments: &str) -> Outcome {
        run(self.command("pgwarden").args(arguments.split(' ')), "")
    }

    fn edit(&self, file: &str, old: &str, new: &str) {
        let text = std::fs::read_to_string(self.path().join(file)).unwrap();
        assert_contains(&text, old);
        self.write(file, text.replace(old, new));
    }

    /// The exit code, and `NAMESPACE/NAME EFFECT` with `RULE FILE:LINE` for each changed cluster.
    fn plan(&self, paths: &str) -> String {
        let outcome = self.pgwarden(format!("plan --base HEAD -o json {paths}").trim_end());
        let plans: Vec<Value> =
            serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{outcome:?}"));
        let mut lines = Vec::new();
        for plan in plans.iter().filter(|it| it["changes"] != json!([])) {
            let finding = |it: &Value| {
                format!(
                    " {} {}:{}",
                    text(&it["rule"]),
                    text(&it["file"]).trim_start_matches("./"),
                    it["line"]
                )
            };
            let findings =
                String::from_iter(plan["findings"].as_array().unwrap().iter().map(finding));
            let namespace = plan["namespace"].as_str().unwrap_or_default();
            lines.push(format!(
                "; {namespace}/{} {}{findings}",
                text(&plan["name"]),
                text(&plan["effect"])
            ));
        }
        lines.sort();
        outcome.code.unwrap().to_string() + &lines.concat()
    }

    /// Asserts that the plan is incomplete for this cause, and then undoes the change.
    fn is_incomplete(&self, cause: &str) {
        let outcome = self.pgwarden("plan --base HEAD");
        assert_eq!(outcome.code, Some(2), "{outcome:?}");
        assert_contains(&outcome.stderr, cause);
        assert!(
            !outcome.stdout.contains("unchanged") && !outcome.stdout.contains(": delete"),
            "{outcome:?}"
        );
        self.undo();
    }

    fn undo(&self) {
        self.git("reset --quiet --hard");
        self.git("clean --quiet -fd");
    }
}

#[test]
fn only_what_a_change_brings_fails_strict_and_stands_in_the_plan() {
    let parameters = |it: &str| DB.replace("'17'", &format!("'17'\n    parameters: {{{it}}}"));
    let repository = committed(&[("db.yaml", &parameters("work_mam: 8MB"))]);
    repository.edit("db.yaml", "5Gi", "6Gi");
    assert_eq!(repository.plan("--strict"), "0; /db online");
    let checked = repository.pgwarden("check --base HEAD --strict").ok();
    assert_contains(&checked, "1 warning not brought by this change");
    repository.write("db.yaml", parameters("work_mam: 8MB, wal_levl: logical"));
    assert_eq!(
        repository.plan("--strict"),
        "1; /db none parameter-unknown db.yaml:10"
    );
}

#[test]
fn an_old_manifest_that_the_crd_refuses_never_made_a_cluster() {
    let repository = committed(&[("db.yaml", &DB.replace("'17'", "'71'"))]);
    repository.write("db.yaml", DB.replace("5Gi", "1Gi"));
    assert_eq!(repository.plan(""), "0; /db create");
    repository.git("rm --quiet --force db.yaml");
    assert_eq!(repository.plan(""), "0");
}

#[test]
fn a_new_database_user_or_sidecar_is_one_addition() {
    let repository = committed(&[("db.yaml", DB)]);
    let more = "  preparedDatabases: {shop: {defaultUsers: true, schemas: {a: {}, b: {}}}}\n  \
                users: {app: [login, createdb]}\n  sidecars: [{name: a, image: b}]\n";
    repository.write("db.yaml", format!("{DB}{more}"));
    let plans = yaml(&repository.pgwarden("plan --base HEAD -o json").ok());
    let paths = Vec::from_iter(
        plans[0]["changes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| text(&it["path"])),
    );
    assert_eq!(
        paths,
        [
            "spec.sidecars[0]",
            "spec.preparedDatabases[shop]",
            "spec.users[app]"
        ]
    );
}

#[test]
fn the_base_is_the_commit_that_is_named_or_with_dots_the_one_that_is_shared() {
    let repository = committed(&[("a/db.yaml", DB)]);
    repository.git("branch work");
    repository.edit("a/db.yaml", "5Gi", "9Gi");
    let tip = repository.commit();
    repository.git("checkout --quiet work");
    let stale = repository.pgwarden(&format!("plan --base {tip}"));
    assert_eq!(stale.code, Some(1));
    assert_contains(&stale.stderr, "has commits that HEAD lacks");
    assert_contains(
        &repository.pgwarden(&format!("plan --base {tip}...")).ok(),
        "1 unchanged",
    );
    assert_contains(
        &repository.pgwarden("plan --base=--help").failed(),
        "Git has no such commit",
    );
    repository.git("rm --quiet -r a");
    assert_eq!(repository.plan("a"), "0; /db delete");
    assert_eq!(repository.git("status --short"), "D  a/db.yaml\n");
}

#[test]
fn a_changed_template_in_another_language_is_not_unchanged() {
    let looped = format!("{DB}  users:\n  {{% for user in users %}}\n");
    let repository = committed(&[
        ("db.yaml", &looped),
        (
            "db.jsonnet",
            "{apiVersion: 'acid.zalan.do/v1', size: '5Gi'}",
        ),
    ]);
    assert_eq!(repository.plan(""), "0");
    for file in ["db.yaml", "db.jsonnet"] {
        repository.edit(file, "5Gi", "1Gi");
        assert_eq!(repository.plan("--no-render"), "0");
        repository.is_incomplete(&format!("{file} has changed, and was not rendered"));
    }
}
