//! Local charts, and the values of remote ones.

use super::*;

pub const CHART: &str = "apiVersion: v2\nname: shop\nversion: 1.0.0\n";

pub fn template() -> String {
    DB.replace("5Gi", "{{ .Values.db.size }}")
}

fn chart(more: &[(&str, &str)]) -> Repository {
    let own = [
        ("chart/Chart.yaml", CHART),
        (
            "chart/values.yaml",
            "cache:\n  size: 1Gi\ndb:\n  size: 5Gi\n",
        ),
        ("chart/templates/db.yaml", &template()),
    ];
    committed(&[&own[..], more].concat())
}

pub fn release(chart: &str, values: &str) -> String {
    format!(
        "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {{name: shop, \
         namespace: prod}}\n\
         spec:\n  chart: {{spec: {chart}}}\n  values:\n{values}"
    )
}

/// As `helm dependency build` leaves it.
fn pack_into_app(repository: &Repository) {
    let arguments = ["package", "chart", "-d", "app/charts"];
    run(repository.command("helm").args(arguments), "").ok();
}

#[test]
fn a_chart_is_rendered_with_each_of_its_files_of_values() {
    let repository = chart(&[
        ("chart/values-prod.yaml", "db: {size: 50Gi}"),
        ("envs/qa.yaml", "db: {size: 9Gi}"),
    ]);
    repository.edit("chart/values.yaml", "5Gi", "1Gi");
    assert_eq!(
        repository.plan(""),
        "1; /db none volume-shrink chart/values.yaml:4"
    );
    repository.undo();
    repository.edit("chart/values-prod.yaml", "50Gi", "5Gi");
    assert_eq!(
        repository.plan(""),
        "1; /db none volume-shrink chart/values-prod.yaml:1"
    );
    repository.undo();
    repository.edit("chart/templates/db.yaml", "'17'", "'16'");
    assert_contains(
        &repository.plan(""),
        "version-downgrade chart/templates/db.yaml:9",
    );
    repository.undo();
    repository.edit(
        "chart/templates/db.yaml",
        "{{ .Values.db.size }}",
        "{{ add 1 1 }}Gi",
    );
    assert_contains(&repository.plan(""), "volume-shrink chart/Chart.yaml:1");
    repository.undo();
    repository.edit("envs/qa.yaml", "9Gi", "1Gi");
    repository.is_incomplete("no HelmRelease or Application names it");
}

#[test]
fn a_release_or_an_application_gives_a_local_chart_its_values() {
    let flux = release(
        "{chart: ./chart, sourceRef: {kind: GitRepository, name: own}}",
        "    db: {size: 50Gi}\n",
    );
    let argo = "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: qa}, spec: \
        {destination: {namespace: qa}, source: {repoURL: 'https://example.com/shop/deploy.git', \
        path: chart, helm: {valueFiles: [../envs/qa.yaml]}}}}";
    let repository = chart(&[
        ("release.yaml", &flux),
        ("qa.yaml", argo),
        ("envs/qa.yaml", "db: {size: 9Gi}"),
    ]);
    repository.edit("chart/values.yaml", "5Gi", "1Gi");
    assert_eq!(repository.plan(""), "0");
    repository.edit("release.yaml", "50Gi", "40Gi");
    repository.edit("envs/qa.yaml", "9Gi", "8Gi");
    let expected =
        "1; prod/db none volume-shrink release.yaml:7; qa/db none volume-shrink envs/qa.yaml:1";
    assert_eq!(repository.plan(""), expected);
    repository.git("remote add origin git@example.com:shop/other.git");
    assert!(!repository.plan("").contains("qa/db"));
}

#[test]
fn manifests_in_the_values_of_a_remote_chart_are_checked_and_the_rest_is_not_known() {
    let embedded = format!(
        "    extraObjects:\n    - {}",
        DB.trim_end().replace('\n', "\n      ")
    );
    let as_text = format!(
        "    templates:\n    - |\n      {}",
        DB.replace("name: db", "name: b").replace('\n', "\n      ")
    );
    let values = format!("{embedded}\n    image: a\n    pg: {{numberOfInstances: 3}}\n{as_text}");
    let remote = release(
        "{chart: raw, sourceRef: {kind: HelmRepository, name: x}}",
        &values,
    );
    let repository = committed(&[("release.yaml", &remote)]);
    repository.edit("release.yaml", "image: a", "image: b");
    assert_eq!(repository.plan(""), "0");
    repository.edit("release.yaml", "5Gi", "1Gi");
    let expected =
        "1; prod/b none volume-shrink release.yaml:33; prod/db none volume-shrink release.yaml:18";
    assert_eq!(
        (repository.plan(""), repository.plan("release.yaml")),
        (expected.into(), expected.into())
    );
    repository.undo();
    repository.edit("release.yaml", "Instances: 3", "Instances: 0");
    let comment = repository.pgwarden("plan --base HEAD -o markdown").stdout;
    assert_contains(&comment, "#### This plan is incomplete");
    repository.is_incomplete("the HelmRelease shop in ./release.yaml has changed");
}

#[test]
fn a_dependency_in_the_repository_is_used_and_a_remote_one_is_not_fetched() {
    let depending = |it: &str| {
        format!("{CHART}dependencies: [{{name: shop, version: 1.0.0, repository: '{it}'}}]")
    };
    let repository = chart(&[
        ("app/Chart.yaml", &depending("file://../chart")),
        ("app/values.yaml", "shop: {db: {size: 7Gi}}"),
    ]);
    repository.edit("app/values.yaml", "7Gi", "6Gi");
    assert_eq!(
        repository.plan(""),
        "1; /db none volume-shrink app/values.yaml:1"
    );
    repository.write("app/Chart.yaml", depending("https://charts.invalid"));
    repository.write(
        "app/templates/own.yaml",
        DB.replace("name: db", "name: own"),
    );
    repository.write(".gitignore", "*.tgz");
    repository.commit();
    repository.edit("app/templates/own.yaml", "5Gi", "6Gi");
    repository.is_incomplete("helm failed");
    pack_into_app(&repository);
    repository.edit("app/templates/own.yaml", "5Gi", "6Gi");
    assert_eq!(repository.plan(""), "0; /own online");
}

#[test]
fn a_changed_template_that_the_known_values_turn_off_is_not_unchanged() {
    let guarded = format!("{{{{ if .Values.on }}}}\n{}{{{{ end }}}}", template());
    let repository = chart(&[("chart/templates/db.yaml", &guarded)]);
    repository.edit("chart/templates/db.yaml", "'17'", "'16'");
    repository.is_incomplete("turned off");
    repository.edit("chart/values.yaml", "cache:", "'on': true\ncache:");
    assert_eq!(repository.plan(""), "0; /db create");
}

#[test]
fn a_packed_chart_is_rendered_and_values_that_a_chart_needs_make_it_a_root() {
    let repository = chart(&[]);
    repository.write(
        "app/Chart.yaml",
        format!("{CHART}dependencies: [{{name: shop, version: 1.0.0}}]"),
    );
    repository.write("app/templates/a.yaml", "# {{ required \"a\" .Values.env }}");
    repository.write("app/values-prod.yaml", "env: prod\nshop: {db: {size: 9Gi}}");
    pack_into_app(&repository);
    repository.commit();
    repository.edit("app/values-prod.yaml", "9Gi", "8Gi");
    assert_eq!(
        repository.plan(""),
        "1; /db none volume-shrink app/values-prod.yaml:2"
    );
}

#[test]
fn a_post_renderer_is_not_run_and_a_change_to_it_is_not_known() {
    let more =
        "    a: b\n  postRenderers: [{kustomize: {patches: [{target: {name: db}, patch: 9Gi}]}}]\n";
    let flux = release(
        "{chart: ./chart, sourceRef: {kind: GitRepository, name: own}}",
        more,
    );
    let repository = chart(&[("release.yaml", &flux)]);
    repository.edit("release.yaml", "9Gi", "1Gi");
    repository.is_incomplete("post-renderer");
}
