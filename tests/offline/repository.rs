//! `pgwarden check` on a repository, which holds more than manifests.

use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::process::{Outcome, pgwarden, run};
use crate::support::*;

pub const GOOD: &str = "\
apiVersion: acid.zalan.do/v1
kind: postgresql
metadata:
  name: db
  namespace: shop
spec:
  teamId: shop
  numberOfInstances: 2
  postgresql:
    version: '17'
  volume:
    size: 5Gi
";
const PATCH: &str = "apiVersion: acid.zalan.do/v1\nkind: postgresql\nmetadata: {name: db}\nspec: \
                     {numberOfInstances: 3}\n";

fn bad() -> String {
    format!("{GOOD}  users: {{ShopApp: []}}\n")
}

pub fn in_folder(files: &[(&str, &str)], arguments: &str) -> Outcome {
    let folder = TempDir::new().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    std::os::unix::fs::symlink("submodule/gone.yaml", folder.path().join("link.yaml")).unwrap();
    run(
        pgwarden(folder.path())
            .current_dir(folder.path())
            .args(arguments.split(' ')),
        "",
    )
}

/// `RULE PATH` for each finding.
fn findings(manifest: &str) -> Vec<String> {
    let outcome = in_folder(&[("db.yaml", manifest)], "check --output json db.yaml");
    let all: Vec<Value> = serde_json::from_str(&outcome.stdout).unwrap();
    assert_ne!(outcome.code, Some(2), "{outcome:?}");
    all.iter()
        .map(|it| format!("{} {}", text(&it["rule"]), text(&it["path"])))
        .collect()
}

#[test]
fn files_of_other_programs_are_passed_over_unless_they_are_named() {
    let files = [
        ("db.yaml", GOOD),
        ("tsconfig.json", "{\n  // a comment\n  \"a\": [1,\n"),
        (
            "playbook.yml",
            "a: {{ b }}\n# apiVersion: acid.zalan.do/v1\n# kind: postgresql\n",
        ),
        ("settings.yaml", "kind: postgresql\nhost: db\n"),
        ("binary.yaml", "\u{0}\u{1}: ["),
    ];
    assert_eq!(
        in_folder(&files, "check .").ok(),
        "checked 1 manifest: 0 errors, 0 warnings; 1 other document passed over; 3 other files \
         passed over that could not be parsed\n"
    );
    for arguments in [
        "check playbook.yml",
        "check . playbook.yml",
        "check link.yaml",
    ] {
        assert_eq!(in_folder(&files, arguments).code, Some(2), "{arguments}");
    }
    in_folder(&files, "check --lenient playbook.yml").ok();
}

#[test]
fn templates_and_patches_are_counted_with_a_hint_and_are_errors_when_named() {
    let in_chart = GOOD.replace("'17'", "'{{ .Values.version }}'") + "  users: {ShopApp: []}\n";
    let looped = format!("{GOOD}  users:\n  {{% for user in users %}}\n");
    let included = GOOD.replace("name: db", "name: \"{{ include \"name\" . }}\"");
    let in_flow = format!("{GOOD}  users: {{app: [${{FLAG}}]}}\n");
    let deleting = GOOD.replace("spec:", "$patch: delete\nspec:");
    let files = [
        ("chart/Chart.yaml", "name: shop"),
        ("chart/templates/deep/db.yaml", &in_chart),
        ("ansible/db.yaml", &looped),
        ("gomplate/db.yaml", &included),
        ("envsubst/db.yaml", &in_flow),
        ("base/db.yaml", GOOD),
        (
            "overlay/kustomization.yaml",
            "resources: [../base/db.yaml]\npatches: [{path: \
             ../common/size.yaml}]\npatchesStrategicMerge: [more.yaml]",
        ),
        ("overlay/more.yaml", &bad()),
        ("overlay/gone.yaml", &deleting),
        ("common/size.yaml", PATCH),
        ("flux/db-patch.yaml", PATCH),
    ];
    let summary = in_folder(&files, "check .").ok();
    assert_contains(&summary, "checked 2 manifests: 0 errors, 0 warnings");
    assert_contains(
        &summary,
        "7 templates or patches passed over: render with helm template",
    );
    for (file, hint) in [
        ("ansible/db.yaml", "render it"),
        ("overlay/more.yaml", "kustomize build"),
    ] {
        let outcome = in_folder(&files, &format!("check {file}"));
        assert_eq!(outcome.code, Some(2));
        assert_contains(&outcome.stderr, hint);
    }
    // A patch is no old manifest either.
    assert_contains(
        &in_folder(&files, "plan --prune --old . .").ok(),
        "Plan: 2 unchanged",
    );
    assert_eq!(in_folder(&[("db.yaml", PATCH)], "check .").code, Some(1));
}

#[test]
fn a_plain_manifest_that_is_broken_is_an_error_whatever_its_strings_hold() {
    for more in [
        "",
        "  dockerImage: ${IMAGE}\n",
        "  podAnnotations:\n    a: hello {{ x }}\n    b: |2 # c\n      {{ x }}\n",
        "  podAnnotations:\n    vault: '{{ with secret }}'\n",
        "  podAnnotations:\n    vault: |\n      {{- with secret }}\n",
    ] {
        for broken in [
            format!("{GOOD}{more}  users: [\n"),
            format!("a: [\n---\n{GOOD}{more}"),
        ] {
            let outcome = in_folder(&[("db.yaml", &broken)], "check .");
            assert_eq!(outcome.code, Some(2), "{broken}");
        }
    }
}

#[test]
fn a_placeholder_is_not_a_mistake_and_hides_no_other() {
    let with = |more: &str| format!("{GOOD}  {more}\n");
    for manifest in [
        GOOD.replace("name: db", "name: ${APP}-db")
            .replace("shop", "$NAMESPACE"),
        GOOD.replace("5Gi", "${SIZE:=5Gi}")
            .replace("'17'", "${VERSION}"),
        with("patroni: {switchover: {enabled: true, targetInstance: db-1}}")
            .replace(": 2", ": ${COUNT}"),
        with("resources: ${RESOURCES}"),
        with("users: {'${APP}': []}\n  databases: {orders: shop}"),
        with("databases: {orders: '${OWNER}'}"),
        with("patroni: {pg_hba: ['${FIRST_LINE}', host all app all md5]}"),
        with("logicalBackupSchedule: ENC[AES256_GCM,data:x]\n  enableLogicalBackup: ${BACKUPS}"),
    ] {
        assert_eq!(findings(&manifest), [""; 0], "{manifest}");
        let also_wrong = manifest + "  connectionPooler: {mode: statement}\n";
        assert_eq!(
            findings(&also_wrong),
            ["crd-refuses-value spec.connectionPooler.mode"]
        );
    }
    assert_eq!(
        findings(&with("users: {ShopApp: ['${FLAG}']}")),
        ["user-name-invalid spec.users[ShopApp]"]
    );
    let without_team = GOOD
        .replace("  teamId: shop\n", "")
        .replace("5Gi", "${SIZE}");
    assert_eq!(
        findings(&without_team),
        ["required-field-missing spec.teamId"]
    );
}

#[test]
fn the_effect_of_a_placeholder_is_unknown() {
    let new = GOOD.replace(": 2", ": ${COUNT}");
    let plans = in_folder(
        &[("old.yaml", GOOD), ("new.yaml", &new)],
        "plan -o json --old old.yaml new.yaml",
    );
    assert_eq!(yaml(&plans.ok())[0]["effect"], "unknown");
}

#[test]
fn exclude_takes_globs_for_files_and_folders_and_nothing_to_check_is_said() {
    let bad = bad();
    let files = [
        ("a/tests/db.yaml", &*bad),
        ("b/db.bad.yaml", &bad),
        ("b/db.yaml", GOOD),
    ];
    for (globs, checked) in [
        ("tests --exclude *.bad.yaml", 1),
        ("a/** --exclude ./b/db.bad.yaml", 1),
        ("**/tests/ --exclude b", 0),
    ] {
        for paths in [".", "a b", "a/tests/db.yaml b/db.bad.yaml b/db.yaml"] {
            let summary = in_folder(&files, &format!("check --exclude {globs} {paths}")).ok();
            assert_contains(&summary, &format!("checked {checked} manifest"));
            assert_eq!(summary.contains("nothing to check"), checked == 0);
        }
    }
    assert_eq!(
        in_folder(&files, "check --exclude *.bad.yaml .").code,
        Some(1)
    );
    assert_contains(
        &in_folder(&files, "check --exclude [ .").failed(),
        "--exclude: ",
    );
    assert_contains(&in_folder(&[], "check -").ok(), "nothing to check");
}

#[test]
fn annotations_for_github_name_the_cluster_and_keep_text_as_text() {
    let bad = bad().replace("ShopApp", "\"%\\nstop\"");
    let files = [
        ("a,b:c.yaml", &*bad),
        ("broken.yaml", &format!("{GOOD}  a: [")),
    ];
    let output = in_folder(&files, "check --output github .").stdout;
    let lines: Vec<&str> = output.lines().collect();
    assert_eq!(lines.len(), 3, "{output}");
    let start =
        "::error file=a%2Cb%3Ac.yaml,line=13,col=11,title=user-name-invalid::spec.users[%25\\n";
    assert!(
        lines[0].starts_with(start) && lines[0].ends_with("(in shop/db)"),
        "{output}"
    );
    assert!(lines[1].starts_with("::error::./broken.yaml:"), "{output}");
}

#[test]
fn a_binding_is_checked_by_itself() {
    let binding = "apiVersion: pgwarden.dev/v1\nkind: PostgresqlBinding\nmetadata: {name: \
                   Shop}\nspec: {cluster: db, usr: app, database: 5, target: primary}";
    assert_eq!(
        findings(binding),
        [
            "crd-refuses-value metadata.name",
            "required-field-missing spec.user",
            "unknown-field spec.usr",
            "crd-refuses-value spec.database",
            "crd-refuses-value spec.target",
        ]
    );
}

#[test]
fn a_placeholder_hides_no_mistake_in_the_list_or_under_the_key_that_holds_it() {
    for (more, finding) in [
        ("env: {A: '${B}'}", "wrong-type spec.env"),
        (
            "users: {'${APP}': [bogus]}",
            "user-flag-unknown spec.users[${APP}][0]",
        ),
        (
            "databases: {'${DB}': nobody}",
            "database-owner-unknown spec.databases[${DB}]",
        ),
        (
            "allowedSourceRanges: [${CIDR}, 10.0.0.1]",
            "crd-refuses-value spec.allowedSourceRanges[1]",
        ),
    ] {
        assert_eq!(findings(&format!("{GOOD}  {more}\n")), [finding]);
    }
}

#[test]
fn a_manifest_behind_a_template_is_checked_and_one_inside_another_file_is_not() {
    let mixed = format!("kind: ConfigMap\ndata:\n  a: {{{{ b }}}}\n---\n{}", bad());
    assert_contains(
        &in_folder(&[("a.yaml", &mixed)], "check .").stdout,
        "a.yaml:17:11: error",
    );
    let embedded = format!(
        "kind: ConfigMap\ndata:\n  a: |\n    {}\n b: [",
        GOOD.replace('\n', "\n    ")
    );
    let for_ytt = GOOD.replace("name: db", "name: #@ data.values.name");
    assert_contains(
        &in_folder(&[("a.yaml", &embedded), ("b.yaml", &for_ytt)], "check .").ok(),
        "1 template or patch",
    );
}

#[test]
fn a_patch_is_known_from_anywhere_in_the_repository_and_a_slip_is_none() {
    let files = [
        (".git/HEAD", ""),
        (
            "overlays/prod/kustomization.yaml",
            "transformers: [size.yaml]",
        ),
        (
            "overlays/prod/size.yaml",
            "kind: PatchTransformer\npath: ../../common/ha.yaml",
        ),
        ("common/ha.yaml", PATCH),
        ("patch-manager/db.yaml", &GOOD.replace("teamId", "teamID")),
    ];
    in_folder(&files, "check --lenient common/ha.yaml").ok();
    assert_eq!(in_folder(&files, "check patch-manager").code, Some(1));
}

#[test]
fn namesakes_in_several_environments_are_each_compared_with_their_own_file() {
    let (large, unplaced) = (
        GOOD.replace("5Gi", "50Gi"),
        GOOD.replace("namespace: shop", "namespace: ${NS}"),
    );
    let files = [
        ("old/.k8s/prod/db.yaml", &*large),
        ("old/.k8s/stage/db.yaml", GOOD),
        ("old/.k8s/gone/db.yaml", GOOD),
        (
            "old/.k8s/moved.yaml",
            &GOOD.replace("name: db", "name: other"),
        ),
        (".k8s/prod/db.yaml", &large),
        (".k8s/stage/db.yaml", &unplaced),
        (".k8s/here.yaml", &GOOD.replace("name: db", "name: other")),
    ];
    let plans = yaml(&in_folder(&files, "plan -o json --prune --old old .k8s").ok());
    let effects: Vec<String> = plans
        .as_array()
        .unwrap()
        .iter()
        .map(|it| text(&it["effect"]))
        .collect();
    assert_eq!(effects, ["none", "none", "none", "delete"]);
    let without =
        "plan --prune --fail-on delete --exclude ./.k8s/prod --exclude gone --old old .k8s";
    assert_contains(&in_folder(&files, without).ok(), "Plan: 2 unchanged");
}
