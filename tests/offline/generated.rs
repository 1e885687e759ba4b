//! Files in the repository that follow from the code. `scripts/generate` rewrites them.

use std::fs;

use crate::convert::command;
use crate::support::*;

#[track_caller]
fn is_current(path: &str, expected: &str) {
    let file = in_repository(path);
    if std::env::var_os("PGWARDEN_GENERATE").is_some() {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, expected).unwrap();
    }
    assert!(
        fs::read_to_string(file).is_ok_and(|found| found == expected),
        "{path} is out of date; run scripts/generate"
    );
}

#[test]
fn the_rule_page_is_current() {
    is_current("docs/rules.md", &command("rules --markdown", "").ok());
}

#[test]
fn the_manifests_are_current() {
    let (authority, ..) = https::certificate_for("a", 0, rcgen::KeyPair::generate().unwrap());
    let output = command(
        "install --dry-run --url https://pgwarden.example.com:8443 --ca-file -",
        authority,
    )
    .ok();
    let files = [
        "chart/files/validating-webhook",
        "chart/crds/binding-crd",
        "chart/files/mutating-webhook",
        "reference/postgresql-crd",
        "reference/binding-reader",
    ];
    assert_eq!(output.split("---\n").count(), files.len());
    for (file, document) in files.into_iter().zip(output.split("---\n")) {
        let lines: String = document
            .split_inclusive('\n')
            .filter(|line| !line.contains("caBundle: "))
            .collect();
        let header = "# Written by scripts/generate. This is what `pgwarden install --url` \
            applies, without the caBundle.\n";
        is_current(
            &format!("manifests/{file}.yaml"),
            &format!("{header}{lines}"),
        );
    }
}
