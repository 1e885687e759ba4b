//! `pgwarden install` for a server outside the cluster.

use serde_json::Value;

use crate::admission::{accepts, rejects};
use crate::support::lab::*;
use crate::support::operator::*;
use crate::support::*;

#[test]
fn install_is_repeatable_with_each_crd_and_with_none() {
    for release in [Some(Release::One), Some(Release::Two), None] {
        let lab = Lab::before_install(release, "");
        let before = lab.api.get(CRD);
        assert_contains(
            &lab.pgwarden(&format!("{} --dry-run", lab.server.install_command()))
                .ok(),
            "name: v2beta1",
        );
        assert_eq!(
            (lab.api.get(CRD), lab.api.get(VALIDATING)),
            (before, Value::Null)
        );

        lab.install();
        let installed = || {
            [CRD, MUTATING, VALIDATING]
                .map(|path| lab.api.get(path)["metadata"]["generation"].take())
        };
        let first = installed();
        lab.install();
        stays(1, installed, first);
        let unknown = if release.is_none() {
            "fromTheFuture: {a: 1},"
        } else {
            ""
        };
        let object = manifest("db", &format!("{unknown} service: {{type: NodePort}}"));
        accepts(&lab, "apply", &object);
        assert_eq!(lab.api.get(&v2beta1("db"))["spec"], object["spec"]);
    }
}

#[test]
fn an_install_that_the_api_server_cannot_reach_is_taken_back() {
    let mut lab = Lab::before_install(Some(Release::Two), "");
    let crd = lab.api.get(CRD);
    lab.server.kill();
    let error = lab
        .pgwarden(&lab.server.install_command().replace("60s", "2s"))
        .failed();
    assert_contains(&error, "connection refused");
    assert_eq!(
        [
            lab.api.get(CRD),
            lab.api.get(VALIDATING),
            lab.api.get(MUTATING)
        ],
        [crd, Value::Null, Value::Null]
    );
}

#[test]
fn validate_only_touches_neither_the_crd_nor_any_resource() {
    let lab = Lab::before_install(Some(Release::Two), "");
    lab.bare_cluster(Release::Two, "db", "");
    let before = (lab.api.get(CRD), lab.stored("db"));
    lab.pgwarden(&format!("{} --validate-only", lab.server.install_command()))
        .ok();
    stays(3, || (lab.api.get(CRD), lab.stored("db")), before);
    assert_eq!(lab.api.get(MUTATING), Value::Null);
    rejects(
        &lab,
        "apply",
        &manifest("new", "users: {ShopApp: []}"),
        "user-name-invalid",
        "spec.users[ShopApp]",
    );
}

#[test]
fn a_second_install_keeps_the_selector_unless_it_is_given() {
    let lab = Lab::before_install(Some(Release::Two), "");
    let selected_by = || {
        lab.api.get(VALIDATING)["webhooks"][0]["namespaceSelector"]["matchExpressions"][0]["key"]
            .clone()
    };
    lab.pgwarden(&format!(
        "{} --namespace-selector !skip",
        lab.server.install_command()
    ))
    .ok();
    lab.install();
    assert_eq!(selected_by(), "skip");
    lab.pgwarden(&format!(
        "{} --namespace-selector=",
        lab.server.install_command()
    ))
    .ok();
    assert_eq!(selected_by(), Value::Null);
}

#[test]
fn install_does_not_write_over_an_install_at_a_url() {
    let lab = Lab::start(Some(Release::Two), "");
    assert_contains(
        &lab.pgwarden("install").failed(),
        "pgwarden is installed at a URL",
    );
    assert_eq!(
        lab.api
            .get("/apis/apps/v1/namespaces/pgwarden/deployments/pgwarden"),
        Value::Null
    );
}

#[test]
#[ignore = "needs the operator's real CRDs in PGWARDEN_TEST_DATA; the other tests use stand-ins"]
fn each_real_crd_is_extended_and_then_restored() {
    for release in RELEASES {
        assert_eq!(
            release.crd(),
            release.real_crd(),
            "the other tests must use it too"
        );
        let lab = Lab::before_install(Some(release), "--no-reconciler");
        let original = lab.api.get(CRD)["spec"].take();
        lab.install();
        assert_eq!(lab.api.get(CRD)["spec"]["versions"][1]["name"], "v2beta1");
        lab.pgwarden("uninstall").ok();
        assert_eq!(lab.api.get(CRD)["spec"], original);
    }
}
