//! Bases, overlays and components.

use super::*;

const PROD: &str = "namespace: prod\nresources: [../../base]\npatches: [{path: size.yaml}]\n";
const DEV: &str = "\
namespace: dev
resources: [../../base, extra.yaml]
patches:
  - target: {kind: postgresql, name: db}
    patch: |-
      - op: replace
        path: /spec/volume/size
        value: 2Gi
";

fn environments() -> Repository {
    committed(&[
        ("base/kustomization.yaml", "resources: [db.yaml]"),
        // Only the overlays complete it.
        (
            "base/db.yaml",
            &DB.replace("    size: 5Gi\n", "    size: tbd\n"),
        ),
        ("overlays/prod/kustomization.yaml", PROD),
        ("overlays/prod/size.yaml", &size_patch("100Gi")),
        ("overlays/dev/kustomization.yaml", DEV),
        (
            "overlays/dev/extra.yaml",
            &DB.replace("name: db", "name: extra"),
        ),
    ])
}

#[test]
fn only_roots_are_judged_and_a_finding_stands_where_the_value_is_written() {
    let repository = environments();
    assert_contains(
        &repository.pgwarden("check .").ok(),
        "checked 3 manifests: 0 errors",
    );
    assert_eq!(repository.pgwarden("check --no-render .").code, Some(1));
    repository.edit("overlays/prod/size.yaml", "100Gi", "10Gi");
    repository.edit("overlays/dev/kustomization.yaml", "2Gi", "1Gi");
    let prod = "; prod/db none volume-shrink overlays/prod/size.yaml:7";
    let dev = "; dev/db none volume-shrink overlays/dev/kustomization.yaml:8";
    assert_eq!(repository.plan(""), format!("1{dev}{prod}"));
    assert_eq!(repository.plan("overlays/prod"), format!("1{prod}"));
    assert_eq!(repository.plan("--exclude prod"), format!("1{dev}"));
    repository.undo();
    repository.edit(
        "base/db.yaml",
        "teamId: shop",
        "teamId: shop\n  users: {Shop: []}",
    );
    let in_base =
        ["dev", "prod"].map(|it| format!("; {it}/db online user-name-invalid base/db.yaml:7"));
    assert_eq!(repository.plan("base"), format!("1{}", in_base.concat()));
}

#[test]
fn a_cluster_that_is_dropped_is_deleted_though_its_files_stay() {
    let repository = environments();
    repository.edit("overlays/dev/kustomization.yaml", ", extra.yaml", "");
    assert_eq!(repository.plan("--fail-on delete"), "1; dev/extra delete");
    repository.commit();
    repository.edit(
        "overlays/dev/kustomization.yaml",
        "base]",
        "base, extra.yaml]",
    );
    assert_eq!(repository.plan(""), "0; dev/extra create");
    repository.undo();
    repository.git("rm --quiet -r overlays");
    assert_eq!(
        repository.plan(""),
        "0; /extra delete; dev/db delete; prod/db delete"
    );
}

#[test]
fn a_cluster_follows_a_renamed_root_and_not_into_another_that_stays() {
    let repository = committed(&[
        ("a/kustomization.yaml", "resources: [db.yaml, ns.yaml]"),
        (
            "a/ns.yaml",
            "{apiVersion: v1, kind: Namespace, metadata: {name: a}}",
        ),
        ("a/db.yaml", DB),
    ]);
    repository.git("mv a b");
    assert_eq!(
        (repository.plan(""), repository.plan("b")),
        ("0".into(), "0".into())
    );
    repository.undo();
    repository.edit("a/kustomization.yaml", "db.yaml, ", "");
    repository.write("b/kustomization.yaml", "resources: [db.yaml]");
    repository.git("mv a/db.yaml b");
    assert_eq!(repository.plan(""), "0; /db create; /db delete");
    repository.git("rm --quiet -rf a");
    repository.write("c/kustomization.yaml", "resources: [db.yaml]");
    repository.write("c/db.yaml", DB);
    assert_contains(
        &repository.pgwarden("plan --base HEAD").stderr,
        "of ./a/kustomization.yaml",
    );
}

#[test]
fn a_root_that_breaks_is_neither_unchanged_nor_deleted() {
    let repository = environments();
    for (broken, cause) in [
        ("resources: [", "cannot be parsed"),
        (
            "resources: [../../bsae]",
            "../../bsae, which does not exist",
        ),
        (
            "resources: [../../base]\nnamespaec: prod",
            "kustomize failed",
        ),
    ] {
        repository.write("overlays/prod/kustomization.yaml", broken);
        repository.is_incomplete(cause);
    }
}

#[test]
fn a_copy_given_as_old_is_rendered_and_a_named_file_is_not() {
    let (repository, old) = (environments(), environments());
    repository.edit("overlays/prod/size.yaml", "100Gi", "10Gi");
    for (copy, input) in [("", "."), ("overlays", "overlays"), ("", "overlays/prod")] {
        let outcome = repository.pgwarden(&format!(
            "plan --old {} {input}",
            old.path().join(copy).display()
        ));
        assert_eq!(outcome.code, Some(1), "{outcome:?}");
        assert_contains(&outcome.stdout, "\"100Gi\" -> \"10Gi\"");
    }
    let named = repository
        .pgwarden("check --lenient overlays/prod/kustomization.yaml overlays/prod/size.yaml");
    assert_contains(&named.ok(), "checked 0 manifests");
}

#[test]
fn kubectl_stands_in_for_kustomize_and_without_either_a_change_is_not_known() {
    let repository = committed(&[
        ("kustomization.yaml", "resources: [db.yaml]"),
        ("db.yaml", DB),
    ]);
    repository.edit("db.yaml", "5Gi", "6Gi");
    let tools = tempfile::TempDir::new().unwrap();
    let link = |it: std::path::PathBuf| {
        std::os::unix::fs::symlink(&it, tools.path().join(it.file_name().unwrap())).unwrap()
    };
    let with_tools = |arguments: &str| {
        let mut command = repository.command(env!("CARGO_BIN_EXE_pgwarden"));
        run(
            command.env("PATH", tools.path()).args(arguments.split(' ')),
            "",
        )
    };
    link("/usr/bin/git".into());
    assert_contains(
        &with_tools("plan --base HEAD").failed(),
        "no kustomize or kubectl on PATH",
    );
    assert_contains(
        &with_tools("check .").ok(),
        "checked 1 manifest: 0 errors, 0 warnings; 1 root not rendered",
    );
    link(crate::support::process::tool("kubectl"));
    assert_contains(&with_tools("plan --base HEAD").ok(), "1 online");
}

#[test]
fn an_operator_whose_image_a_kustomization_changes_is_planned() {
    let operator = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: postgres-operator}, \
        spec: {template: {spec: {containers: [{name: a, image: \
        'ghcr.io/zalando/postgres-operator:v1.14.0', env: [{name: CONFIG_MAP_NAME, value: \
        postgres-operator}]}]}}}}\n---\n\
        {apiVersion: v1, kind: ConfigMap, metadata: {name: postgres-operator}, data: \
        {watched_namespace: '*'}}";
    let images = "resources: [all.yaml]\nimages: [{name: ghcr.io/zalando/postgres-operator, \
        newTag: v1.14.0}]";
    let repository = committed(&[
        ("operator/all.yaml", operator),
        ("operator/kustomization.yaml", images),
        ("db.yaml", DB),
    ]);
    repository.edit("operator/kustomization.yaml", "v1.14.0", "v1.15.1");
    assert_contains(&repository.plan(""), "/db roll");
}

#[test]
fn an_environment_that_another_copies_stays_a_root_and_a_new_namespace_is_a_change() {
    let repository = committed(&[
        ("prod/kustomization.yaml", "resources: [db.yaml]"),
        ("prod/db.yaml", DB),
    ]);
    repository.edit(
        "prod/kustomization.yaml",
        "resources",
        "namespace: prod\nresources",
    );
    assert_eq!(repository.plan(""), "0; prod/db unknown");
    repository.commit();
    repository.write(
        "staging/kustomization.yaml",
        "namespace: staging\nresources: [../prod]",
    );
    assert_eq!(repository.plan(""), "0; staging/db create");
}

#[test]
fn a_finding_stands_in_the_patch_that_has_its_cluster_as_the_target() {
    let patch = |size| format!("- {{op: replace, path: /spec/volume/size, value: {size}}}");
    let patches = "resources: [all.yaml]\nsecretGenerator: [{name: a, envs: [.env]}]\npatches: \
        [{path: a.yaml, target: {name: db, kind: postgresql}}, {path: b.yaml, target: {name: \
        other}}]";
    let repository = committed(&[
        ("kustomization.yaml", patches),
        (
            "all.yaml",
            &format!("{DB}---\n{}", DB.replace("name: db", "name: other")),
        ),
        ("a.yaml", &patch("9Gi")),
        ("b.yaml", &patch("7Gi")),
        // The base is lent what Git ignores.
        (".gitignore", ".env"),
        (".env", "A=b"),
    ]);
    repository.write("a.yaml", patch("7Gi"));
    assert_eq!(repository.plan(""), "1; /db none volume-shrink a.yaml:1");
}

#[test]
fn a_folder_with_only_a_component_plans_the_overlays_that_take_it_up_or_drop_it() {
    let repository = environments();
    let component = "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\npatches: \
        [{target: {kind: postgresql}, patch: '- {op: replace, path: /spec/numberOfInstances, \
        value: 3}'}]";
    repository.write("ha/kustomization.yaml", component);
    repository.edit(
        "overlays/prod/kustomization.yaml",
        "patches",
        "components: [../../ha]\npatches",
    );
    assert_eq!(repository.plan("ha"), "0; prod/db online");
    repository.commit();
    repository.edit("ha/kustomization.yaml", "value: 3", "value: 0");
    assert_eq!(repository.plan("ha"), "0; prod/db stop");
    repository.git("rm --quiet -rf ha");
    repository.edit(
        "overlays/prod/kustomization.yaml",
        "components: [../../ha]\n",
        "",
    );
    assert_eq!(repository.plan("ha"), "0; prod/db unknown");
}
