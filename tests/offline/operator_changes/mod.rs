//! The operator's own objects among the inputs of `check` and `plan`.

mod plans;
mod refusals;

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::plan::run;
use crate::support::process::{self, Outcome, pgwarden};
use crate::support::recordings::{ConfiguredBy, deployment};
use crate::support::*;

fn settings(data: &str) -> Value {
    yaml(&format!(
        "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: postgres-operator, namespace: ops}},
          data: {{{data}}}}}"
    ))
}

fn cluster(name: &str, change: &str) -> Value {
    merged(manifest(name, change), "metadata: {namespace: shop}")
}

/// With the same `others` on both sides.
fn change(command: &str, [old, new]: [Value; 2], others: &[Value]) -> Outcome {
    let with = |it| [&[it], others].concat();
    run(&format!("{command} --old FILE"), &with(new), &with(old))
}

fn findings([old, new]: [&str; 2], others: &[Value]) -> Vec<String> {
    let outcome = change("check --output json", [old, new].map(settings), others);
    let all: Vec<Value> = serde_json::from_str(&outcome.stdout).unwrap();
    let own = all.iter().filter(|it| it["kind"] == "ConfigMap");
    own.map(|it| format!("{} {}", text(&it["severity"]), text(&it["rule"])))
        .collect()
}

fn in_folder(files: &[(impl AsRef<std::path::Path>, Vec<Value>)], arguments: &str) -> Outcome {
    let home = TempDir::new().unwrap();
    for (name, objects) in files {
        let path = home.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(
            path,
            String::from_iter(objects.iter().map(|it| format!("---\n{it:#}\n"))),
        )
        .unwrap();
    }
    process::run(
        pgwarden(home.path())
            .current_dir(&home)
            .args(arguments.split(' ')),
        "",
    )
}
