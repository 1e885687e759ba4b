//! `pgwarden convert`.

use serde_json::{Value, json};

use crate::support::process::{Outcome, pgwarden, run};
use crate::support::*;

pub fn command(arguments: &str, input: impl AsRef<[u8]>) -> Outcome {
    let home = tempfile::TempDir::new().unwrap();
    run(
        pgwarden(home.path())
            .current_dir(in_repository(""))
            .args(arguments.split_whitespace()),
        input,
    )
}

#[test]
fn json_goes_to_v2beta1_and_back_as_json() {
    let v1 = merged(
        manifest("db", "big: 18446744073709551615"),
        "status: {PostgresClusterStatus: SyncFailed}",
    );
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [v1, {"kind": "Secret"}]});
    let v2beta1 = command("convert --to v2beta1 -", list.to_string()).ok();
    assert_eq!(
        state(
            &serde_json::from_str::<Value>(&v2beta1).unwrap()["items"][0],
            "Stalled"
        ),
        "True SyncFailed"
    );
    assert_eq!(
        serde_json::from_str::<Value>(&command("convert --to v1 -", v2beta1).ok()).unwrap(),
        list
    );
}

#[test]
fn yaml_output_keeps_every_string_a_string() {
    let tricky = [
        "on", "y", "N", "0600", "0o17", "0b1", "1_000", "1e3", "17", "+1", ".5", "~", "null", "",
        " a", "a: b", "#a", "a\nb\n", "<<", "01:00", "é\u{1b}", "- a", "0x_1", "1__0",
    ];
    let mut v1 = manifest("db", "numbers: [1, 1.5, true, null, [], {}]");
    v1["spec"]["strings"] = tricky.iter().map(|text| (*text, *text)).collect();
    let input = format!("---\n{v1}\n---\nkind: ConfigMap\n");
    let output = command(
        "convert --to v1 -",
        command("convert --to v2beta1 -", input).ok(),
    )
    .ok();
    assert!(output.ends_with("---\nkind: ConfigMap\n"), "{output}");
    let as_yaml = |object: &Value| command("convert --to v1 -", format!("---\n{object}")).ok();
    assert_eq!(output.split("---\n").next().unwrap(), as_yaml(&v1));
    assert_eq!(yaml(&as_yaml(&v1))["spec"], v1["spec"]);
}

#[test]
fn bad_input_is_named_and_nothing_is_printed() {
    for (arguments, input, cause) in [
        (
            "convert --to v2beta1 missing.yaml",
            "",
            "cannot read missing.yaml",
        ),
        ("convert --to v2beta1 -", "a: 1\nb: [", "<stdin>:2:"),
        ("convert --to v2beta1 -", "kind: Pod", "holds no postgresql"),
        (
            "convert --to v2beta1 -",
            "{apiVersion: acid.zalan.do/v3, kind: postgresql}",
            "acid.zalan.do/v3",
        ),
    ] {
        let outcome = command(arguments, input);
        assert_eq!((outcome.code, &*outcome.stdout), (Some(2), ""));
        assert_contains(&outcome.stderr, cause);
    }
}
