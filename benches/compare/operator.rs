//! A change of the operator's settings, at admission and in `plan --live`, with thousands of
//! clusters whose Pods are as the operator would make them.

use std::time::Instant;

use rayon::prelude::*;
use serde_json::{Value, json};

use crate::inputs;
use crate::measure::{header, peak_megabytes, spread};
use crate::support::control_plane::ControlPlane;
use crate::support::lab::{CLUSTERS, CORE, Lab};
use crate::support::operator::{Release, grant_rights};
use crate::support::process::run;
use crate::support::recordings::{ConfiguredBy, deployment};
use crate::support::*;

const ROLLS: &str = "pod_terminate_grace_period: 1m";

fn settings(data: &str) -> Value {
    yaml(&format!(
        "{{apiVersion: v1, kind: ConfigMap, data: {{{data}}},
          metadata: {{name: postgres-operator, namespace: operator}}}}"
    ))
}

fn add_clusters(plane: &ControlPlane, count: usize) {
    let cluster = merged(
        inputs::ordinary("pattern", 5),
        "spec: {numberOfInstances: 2, service: null}",
    );
    let rendered = run(
        &mut plane.command("pgwarden", "render - -o json"),
        cluster.to_string(),
    )
    .ok();
    let template = yaml(&rendered)["items"][0]["spec"]["template"].take();
    let mut pod = merged(template, "metadata: {namespace: default}");
    let volumes = pod["spec"]["volumes"].as_array_mut().unwrap();
    volumes.push(json!({"name": "pgdata", "emptyDir": {}}));
    plane.put("{kind: ServiceAccount, metadata: {name: postgres-pod}}");
    let (api, lanes) = (&plane.api, rayon::ThreadPoolBuilder::new().num_threads(16));
    let add = |index: usize| {
        let named = |it: &Value| -> Value {
            serde_json::from_str(&it.to_string().replace("pattern", &format!("db{index}"))).unwrap()
        };
        api.create(CLUSTERS, &named(&cluster));
        for ordinal in 0..2 {
            let pod = merged(
                named(&pod),
                &format!("metadata: {{name: db{index}-{ordinal}}}"),
            );
            api.create(&format!("{CORE}/pods"), &pod);
        }
    };
    lanes
        .build()
        .unwrap()
        .install(|| (0..count).into_par_iter().for_each(add));
}

pub fn run_all() {
    header(&["clusters", "asked", "seconds", "answer", "server's peak MB"]);
    let counts = r"\d+ clusters will roll|leaves \d+ clusters|did not look at .*?\d+ clusters";
    let counts = regex::Regex::new(counts).unwrap();
    for count in [500, 5_000] {
        let plane = ControlPlane::with_api_flags("");
        plane.add_operator_crd(Release::Two);
        add_clusters(&plane, count);
        let operator = merged(
            deployment("2.0.1", ConfiguredBy::ConfigMap),
            "
            metadata: {namespace: operator},
            spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}}}",
        );
        plane.put(&format!(
            "{{kind: Namespace, metadata: {{name: operator}}}}, {}, {operator}",
            settings("")
        ));
        grant_rights(&plane);
        let mut lab = Lab::on(plane, None, "--operator-namespace operator --no-reconciler");
        lab.install_with("--validate-only");
        let trial = "apply --dry-run=server";
        eventually(
            || lab.kubectl_with(trial, &settings("workers: none")).code,
            |it| *it == Some(1),
        );
        for (asked, program, arguments, data) in [
            ("a roll", "kubectl", &*format!("{trial} -f -"), ROLLS),
            (
                "a new store",
                "kubectl",
                &format!("{trial} -f -"),
                "kubernetes_use_configmaps: 'false'",
            ),
            ("`plan --live`, a roll", "pgwarden", "plan --live -", ROLLS),
        ] {
            let (mut seconds, mut answer) = (Vec::new(), String::new());
            for _ in 0..3 {
                let start = Instant::now();
                let outcome = run(
                    &mut lab.command(program, arguments),
                    settings(data).to_string(),
                );
                seconds.push(start.elapsed().as_secs_f64());
                let all = outcome.stderr + &outcome.stdout;
                answer = Vec::from_iter(counts.find_iter(&all).map(|it| it.as_str())).join("; ");
            }
            let peak = peak_megabytes(lab.server.process().id()).unwrap();
            println!(
                "| {count} | {asked} | {} | {answer} | {peak:.0} |",
                spread(&seconds, 1)
            );
        }
    }
}
