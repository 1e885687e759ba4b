//! Spoils each value of a rich manifest in several ways. `check` must refuse exactly those of which
//! the API server refuses a rendered child.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::children::{DryRuns, namespace};
use crate::support::control_plane::ControlPlane;
use crate::support::process::run;
use crate::support::*;

/// The API server takes a StatefulSet that these refuse: the CRD has refused the manifest before,
/// or the kubelet or the operator fails later. A dry run takes any node port.
const OF_OTHERS: [&str; 7] = [
    "kubelet-refuses-volume",
    "node-port-out-of-range",
    "crd-refuses-value",
    "required-field-missing",
    "image-name-invalid",
    "pooler-user-unusable",
    "pooler-identity-invalid",
];
/// It only warns of what the API server refuses, since an admission controller may mend the Pod.
const IN_DOUBT: &str = "init-container-mount-unknown";

/// Other values for the place of `value`. Null removes it.
fn spoilt(value: &Value) -> Vec<Value> {
    let mut all = match value {
        Value::String(_) => vec![json!(""), json!("No_Good!"), json!("/../a"), json!(7)],
        Value::Number(_) => vec![json!(-1), json!(0), json!(2), json!(70_000), json!("7")],
        Value::Bool(flag) => vec![json!(!flag), json!("true")],
        Value::Array(items) => vec![json!([]), json!([&items[..], &items[..1]].concat())],
        _ => vec![json!({})],
    };
    all.push(Value::Null);
    all
}

/// Each change to the spec, with its description.
fn variants(whole: &Value, pointer: &str, into: &mut Vec<(String, Value)>) {
    let value = whole.pointer(pointer).unwrap();
    let keys: Vec<String> = match value {
        Value::Object(fields) => fields.keys().map(|key| key.replace('/', "~1")).collect(),
        Value::Array(items) => (0..items.len()).map(|index| index.to_string()).collect(),
        _ => Vec::new(),
    };
    for key in keys {
        let pointer = format!("{pointer}/{key}");
        let others =
            spoilt(whole.pointer(&pointer).unwrap())
                .into_iter()
                .map(|other| match other {
                    Value::Null => json!({"op": "remove", "path": pointer}),
                    other => json!({"op": "replace", "path": pointer, "value": other}),
                });
        let renamed = value
            .is_object()
            .then(|| json!({"op": "move", "from": pointer, "path": format!("{pointer}!")}));
        // The CRDs refuse or drop an unknown key elsewhere.
        let renamed = renamed.filter(|_| key.contains("~1"));
        for change in others.chain(renamed) {
            let mut spec = whole.clone();
            json_patch::patch(
                &mut spec,
                &[serde_json::from_value(change.clone()).unwrap()],
            )
            .unwrap();
            into.push((change.to_string(), spec));
        }
        variants(whole, &pointer, into);
    }
}

#[test]
fn a_manifest_is_refused_exactly_where_the_api_server_refuses_its_children() {
    let plane = ControlPlane::start();
    let rich = read_yaml(in_repository("tests/cluster/spoiled.yaml"));
    let mut cases = Vec::new();
    for part in rich.as_array().unwrap() {
        cases.push(("nothing".to_owned(), part.clone()));
        variants(part, "", &mut cases);
    }
    let items = cases.iter().enumerate().map(|(index, (_, spec))| {
        let mut whole = manifest("shop-db", "");
        json_patch::merge(
            &mut whole,
            &json!({"metadata": {"namespace": namespace(index)}, "spec": spec}),
        );
        whole
    });
    let list = json!({"apiVersion": "v1", "kind": "List", "items": Value::from_iter(items)});
    // The clusters are not meant to stand side by side.
    let files = [
        ("config.yaml", "rules: {node-port-taken: off}"),
        (
            "operator.yaml",
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: postgres-operator, \
                           namespace: ops}, data: {watched_namespace: '*'}}",
        ),
    ];
    for (name, content) in files {
        std::fs::write(plane.path().join(name), content).unwrap();
    }
    let output = |command: &str| -> Value {
        let mut command = plane.command(
            "pgwarden",
            &format!("{command} - --output json --config config.yaml --with operator.yaml"),
        );
        let outcome = run(command.current_dir(plane.path()), list.to_string());
        serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{}", outcome.stderr))
    };
    let (findings, children) = (output("check"), output("render"));

    let (mut dry_runs, mut faults, mut refused) = (DryRuns::on(&plane), Vec::new(), 0);
    for (index, (change, _)) in cases.iter().enumerate() {
        let own = findings
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["namespace"] == namespace(index));
        let own = own.filter(|it| it["severity"] == "deny" || it["rule"] == IN_DOUBT);
        let rules: BTreeSet<_> = own.map(|it| text(&it["rule"])).collect();
        let stored = dry_runs
            .of_case(&children, index)
            .and_then(|all| match all.is_empty() {
                true => Err("the operator makes nothing".to_owned()),
                false => Ok(()),
            });
        refused += usize::from(stored.is_err());
        match stored {
            Err(refusal) if rules.is_empty() => {
                faults.push(format!("{change} passes, but {refusal}"))
            }
            Ok(()) if rules.iter().any(|it| !OF_OTHERS.contains(&&**it)) => {
                faults.push(format!("{change} works, but {rules:?}"))
            }
            _ => {}
        }
    }
    println!(
        "the API server or the operator refused {refused} of {}",
        cases.len()
    );
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!((cases.len() / 3..cases.len() * 2 / 3).contains(&refused));
}
