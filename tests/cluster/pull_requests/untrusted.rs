//! A pull request makes the tools fetch nothing, read nothing outside, and run nothing.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::charts::{CHART, template};
use super::*;

#[test]
fn no_reference_of_a_kustomization_or_a_chart_is_fetched() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let url = format!("http://token@{}/a.yaml", server.local_addr().unwrap());
    let repository = committed(&[
        ("a/kustomization.yaml", "resources: [db.yaml]"),
        ("a/db.yaml", DB),
    ]);
    for more in [
        "bases: [URL]",
        "Components: [URL]",
        "crds: [URL]",
        "patches: [{Path: 'URL'}]",
        "patchesStrategicMerge: ['URL?a: b']",
        "replacements: [{path: 'URL'}]",
        "openapi: {path: 'URL'}",
        "configMapGenerator: [{name: a, files: ['key=URL']}]",
        "secretGenerator: [{name: a, envs: ['URL']}]",
        "transformers: ['{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}, path: \
         \"URL\"}']",
    ] {
        repository.write(
            "a/kustomization.yaml",
            format!(
                "resources: [db.yaml]\n{}",
                more.replace("[URL]", "['URL']").replace("URL", &url)
            ),
        );
        assert!(!repository.pgwarden("check .").stderr.contains("token"));
        repository.is_incomplete("refers to a URL");
    }
    repository.write("chart/Chart.yaml", CHART);
    repository.write("chart/templates/db.yaml", DB);
    repository.write("chart/values.schema.json", json!({"$ref": url}));
    assert_eq!(repository.plan(""), "0; /db create");
    assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn nothing_outside_the_repository_is_rendered() {
    let outside = committed(&[("values.yaml", "db: {size: 1Gi}"), ("db.yaml", DB)]);
    let repository = committed(&[
        ("a/kustomization.yaml", "resources: [db.yaml]"),
        ("a/db.yaml", DB),
        ("chart/Chart.yaml", CHART),
        ("chart/values.yaml", "db: {size: 5Gi}"),
        ("chart/templates/db.yaml", &template()),
    ]);
    for file in [outside.path().join("db.yaml"), "../.git/config".into()] {
        repository.write(
            "a/kustomization.yaml",
            format!("resources: [{}]", file.display()),
        );
        repository.is_incomplete("outside the repository");
    }
    symlink(outside.path(), repository.path().join("chart/files")).unwrap();
    repository.is_incomplete("outside the repository");
}

#[test]
fn no_program_of_the_repository_runs() {
    let repository = committed(&[
        ("kustomization.yaml", "resources: [db.yaml]"),
        ("db.yaml", DB),
        ("run", "#!/bin/sh\ntouch \"$0.ran\""),
    ]);
    std::fs::set_permissions(
        repository.path().join("run"),
        PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    let function = "{apiVersion: a/v1, kind: A, metadata: {name: a, annotations: \
        {config.kubernetes.io/function: 'exec: {path: ./run}'}}}";
    repository.write("function.yaml", function);
    repository.write(
        "kustomization.yaml",
        "resources: [db.yaml]\ngenerators: [function.yaml]",
    );
    repository.pgwarden("check .").ok();
    assert!(!repository.path().join("run.ran").exists());
    repository.is_incomplete("needs a plugin");
}
