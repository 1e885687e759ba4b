//! The roots and variables of Flux and Argo CD.

use super::*;

fn flux(name: &str, spec: &str) -> String {
    format!(
        "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {{name: \
         {name}, namespace: flux-system}}\nspec:\n  sourceRef: {{kind: GitRepository, name: \
         flux-system}}\n  {spec}\n"
    )
}

/// The cluster's folder declares itself, as `flux bootstrap` has it, and gives its children
/// variables.
fn bootstrapped() -> Repository {
    let patches = "path: ./apps\n  patches: [{target: {kind: Kustomization}, patch: '- {op: add, \
        path: /spec/postBuild/substituteFrom, value: [{kind: ConfigMap, name: settings}]}'}]";
    let child = |name: &str, size| {
        flux(
            name,
            &format!(
                "path: ./db\n  targetNamespace: {name}\n  postBuild:\n    substitute: {{SIZE: \
                 {size}}}"
            ),
        )
    };
    committed(&[
        (
            "cluster/flux-system/kustomization.yaml",
            "resources: [sync.yaml]",
        ),
        (
            "cluster/flux-system/sync.yaml",
            &flux("flux-system", "path: ./cluster"),
        ),
        ("cluster/apps.yaml", &flux("apps", patches)),
        (
            "cluster/settings.yaml",
            "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {COUNT: '2'}",
        ),
        (
            "apps/kustomization.yaml",
            "resources: [shop.yaml, blog.yaml]",
        ),
        ("apps/shop.yaml", &child("shop", "50Gi")),
        ("apps/blog.yaml", &child("blog", "9Gi")),
        (
            "db/db.yaml",
            &DB.replace("5Gi", "${SIZE}")
                .replace(": 2", ": \"${COUNT:=1}\""),
        ),
    ])
}

#[test]
fn flux_says_what_the_roots_and_their_variables_are() {
    let repository = bootstrapped();
    assert_contains(
        &repository.pgwarden("check .").ok(),
        "checked 2 manifests: 0 errors",
    );
    repository.edit("apps/shop.yaml", "50Gi", "40Gi");
    for paths in ["", "db", "cluster", "apps"] {
        assert_eq!(
            repository.plan(paths),
            "1; shop/db none volume-shrink apps/shop.yaml:9",
            "{paths}"
        );
    }
    repository.undo();
    repository.edit("cluster/settings.yaml", "'2'", "'0'");
    assert_eq!(repository.plan(""), "0; blog/db stop; shop/db stop");
}

#[test]
fn what_flux_no_longer_reaches_is_deleted() {
    let repository = bootstrapped();
    repository.edit("apps/kustomization.yaml", ", blog.yaml", "");
    assert_eq!(repository.plan(""), "0; blog/db delete");
    repository.undo();
    let removal = "\npatches: [{patch: '{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: \
        Kustomization, metadata: {name: blog, namespace: flux-system}, $patch: delete}'}]";
    repository.edit("apps/kustomization.yaml", "]", &format!("]{removal}"));
    assert_eq!(repository.plan(""), "0; blog/db delete");
    repository.undo();
    repository.git("rm --quiet cluster/apps.yaml");
    assert_eq!(repository.plan(""), "0; blog/db delete; shop/db delete");
}

#[test]
fn a_component_of_a_flux_kustomization_is_part_of_its_root() {
    let repository = committed(&[
        (
            "sync.yaml",
            &flux("shop", "path: ./app\n  components: [../pg]"),
        ),
        (
            "app/ns.yaml",
            "{apiVersion: v1, kind: Namespace, metadata: {name: a}}",
        ),
        (
            "pg/kustomization.yaml",
            "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [db.yaml]",
        ),
        ("pg/db.yaml", DB),
    ]);
    repository.edit("sync.yaml", "../pg", "");
    assert_eq!(repository.plan(""), "0; /db delete");
}

#[test]
fn an_application_gives_a_folder_its_namespace_and_its_patches() {
    let application = |name: &str, source: &str| {
        format!(
            "{{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {{name: {name}}}, \
             spec: {{destination: {{namespace: {name}}}, source: {{repoURL: \
             'https://example.com/a/deploy', {source}}}}}}}"
        )
    };
    let repository = committed(&[
        ("argo/a.yaml", &application("a", "path: plain")),
        (
            "argo/b.yaml",
            &application("b", "path: built, kustomize: {nameSuffix: -one}"),
        ),
        ("plain/db.yaml", DB),
        ("built/db.yaml", DB),
        ("built/kustomization.yaml", "resources: [db.yaml]"),
    ]);
    repository.git("remote add origin https://example.com/fork/deploy.git");
    repository.edit("plain/db.yaml", "5Gi", "1Gi");
    repository.edit("argo/b.yaml", "-one", "-two");
    let expected = "1; a/db none volume-shrink plain/db.yaml:11; b/db-one delete; b/db-two create";
    assert_eq!(repository.plan(""), expected);
}

#[test]
fn a_cluster_that_leaves_fluxs_care_or_its_kubernetes_cluster_is_deleted() {
    let repository = committed(&[
        ("prod/sync.yaml", &flux("flux-system", "path: ./prod")),
        ("dev/sync.yaml", &flux("flux-system", "path: ./dev")),
        ("prod/db.yaml", &flux("db", "path: ./db")),
        ("db/db.yaml", DB),
    ]);
    for change in ["mv prod/db.yaml dev", "mv db/db.yaml retired.yaml"] {
        repository.git(change);
        assert_eq!(repository.plan(""), "0; /db create; /db delete", "{change}");
        repository.undo();
    }
    repository.git("mv prod/db.yaml prod/databases.yaml");
    assert_eq!(repository.plan(""), "0");
    repository.write(".sourceignore", "db/");
    repository.is_incomplete(".sourceignore has changed");
}

#[test]
fn a_variable_comes_from_the_config_map_that_its_own_environment_delivers() {
    let repository = Repository::new();
    repository.write("db/db.yaml", DB.replace("5Gi", "${SIZE}"));
    for name in ["dev", "prod"] {
        let spec = format!(
            "path: ./db\n  targetNamespace: {name}\n  postBuild: {{substituteFrom: [{{kind: \
             ConfigMap, name: vars}}]}}"
        );
        repository.write(
            &format!("{name}/sync.yaml"),
            flux("flux-system", &format!("path: ./{name}")),
        );
        repository.write(&format!("{name}/db.yaml"), flux("db", &spec));
        repository.write(
            &format!("{name}/vars.yaml"),
            flux("vars", &format!("path: ./vars/{name}")),
        );
        let generator = "configMapGenerator: [{name: vars, literals: [SIZE=9Gi], options: \
            {disableNameSuffixHash: true}}]";
        repository.write(&format!("vars/{name}/kustomization.yaml"), generator);
    }
    repository.commit();
    repository.edit("vars/prod/kustomization.yaml", "9Gi", "10Gi");
    assert_eq!(repository.plan(""), "0; prod/db online");
}

#[test]
fn a_changed_application_set_is_not_known() {
    let set = "{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, spec: {generators: \
        [{list: {elements: [{env: prod}]}}], template: {spec: {source: {repoURL: own, path: \
        'envs/{{env}}'}}}}}";
    let repository = committed(&[("set.yaml", set), ("envs/prod/db.yaml", DB)]);
    repository.edit("set.yaml", "{env: prod}", "");
    repository.is_incomplete("runs no generator");
}
