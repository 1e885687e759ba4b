//! Makes clusters under one operator, and then starts another in its place.

use std::collections::BTreeMap;
use std::time::Duration;

use rayon::prelude::*;
use serde_json::Value;

use crate::case::{self, Before};
use crate::operator::{Build, configure, quick};
use crate::support::control_plane::ControlPlane;
use crate::support::process::Process;
use crate::support::reconfigurations::{Cases, Outcome, Recording, Side, defaults_of, file_of};
use crate::support::recordings::{OPERATOR_NAMESPACE, manifests_of};
use crate::support::{eventually, read_yaml, text};

/// The operator starts its timers and its server after its first syncs, and either can end it.
const LAST_WORDS: Duration = Duration::from_millis(300);

pub fn record_all(plane: &ControlPlane, builds: [&Build; 2]) {
    let (cases, releases) = (Cases::read(), builds.map(|it| &*it.release));
    builds.into_iter().for_each(record_defaults);
    let mut lines = String::new();
    for (number, (name, case, kind)) in cases.between(releases).into_iter().enumerate() {
        let start = |side: Side| {
            let build = builds[side as usize];
            if releases[0] != releases[1] {
                build.install_crds(plane);
            }
            let is_admitted = configure(plane, kind, &case.configuration(side, kind, quick()));
            let environment = case.pod_environment(side);
            let maps = format!("/api/v1/namespaces/{OPERATOR_NAMESPACE}/configmaps");
            let path = format!("{maps}/{}", text(&environment["metadata"]["name"]));
            plane.api.apply_as("recorder", &path, &environment);
            is_admitted.then(|| build.start(plane, kind))
        };
        let first = start(Side::Before).expect("the settings under `from` must be admitted");
        let make = |(index, (name, change)): (usize, (&String, &Value))| {
            let namespace = format!("case-{}", number * cases.clusters.len() + index);
            let [_, manifest] = manifests_of(change, &namespace);
            Some((
                name.clone(),
                Before::make(&plane.api, namespace, &manifest)?,
            ))
        };
        let clusters = Vec::from_iter(cases.clusters.iter().enumerate());
        let clusters = clusters.into_par_iter().filter_map(make).collect();
        drop(first);
        let outcome = start(Side::After).map_or(Outcome::NotAdmitted, |it| follow(it, &clusters));
        eprintln!("{name} with a {kind:?}: {outcome:?}");
        let recording = Recording {
            case: name.clone(),
            configured_by: kind,
            outcome,
        };
        lines += &(serde_json::to_string(&recording).unwrap() + "\n");
        case::remove_clusters(&plane.api);
        clusters.values().for_each(Before::free_addresses);
    }
    std::fs::write(file_of(releases), lines).unwrap();
}

fn record_defaults(build: &Build) {
    fn defaults(schema: &Value, depth: u8) -> Value {
        let has_keys = depth == 0 || (depth == 1 && schema["default"].is_null());
        match schema["properties"].as_object().filter(|_| has_keys) {
            Some(keys) => keys
                .iter()
                .map(|(key, it)| (key, defaults(it, depth + 1)))
                .collect(),
            None => schema["default"].clone(),
        }
    }
    let crd = read_yaml(build.crds.join("operatorconfiguration.crd.yaml"));
    let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    let all = defaults(&schema["properties"]["configuration"], 0);
    std::fs::write(defaults_of(&build.release), format!("{all}\n")).unwrap();
}

fn follow(mut operator: Process, clusters: &BTreeMap<String, Before<'_>>) -> Outcome {
    let is_done = || {
        let log = operator.log();
        operator.exit_code().is_some() || clusters.values().all(|it| it.has_synced(&log).is_some())
    };
    eventually(is_done, |is_so| *is_so);
    std::thread::sleep(LAST_WORDS);
    if operator.exit_code().is_some() {
        return Outcome::Exited;
    }
    let log = operator.log();
    let synced = clusters
        .iter()
        .map(|(name, it)| (name.clone(), it.compare(it.has_synced(&log) == Some(true))));
    Outcome::Synced(synced.collect())
}
