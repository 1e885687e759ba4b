//! Runs the cases beside Zalando's real operator, and writes down what it did. Start it with
//! `scripts/record-operator`, which gives it a network of its own.

#[path = "../support/mod.rs"]
mod support;

mod case;
mod database;
mod random;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use clap::Parser;
use rayon::prelude::*;
use serde_json::{Value, json};
use support::api::Failure;
use support::control_plane::ControlPlane;
use support::process::{Process, await_success, isolated};
use support::recordings::{ConfiguredBy, Fate, Group, OPERATOR_NAMESPACE, Recording};
use support::{in_repository, yaml};

/// Most of a case's time is spent waiting for the operator.
const CASES_AT_ONCE: usize = 6;

#[derive(Parser)]
#[command(name = "scripts/record-operator")]
struct Arguments {
    /// The operator's program
    program: PathBuf,
    /// Its release, such as 2.0.1
    release: String,
    /// The folder with its postgresql.crd.yaml and operatorconfiguration.crd.yaml
    crds: PathBuf,
    /// Where the cases are, and the recording goes [default: tests/recordings/zalando]
    #[arg(long)]
    folder: Option<PathBuf>,
    /// First fill --folder with this many random combinations of the project's cases
    #[arg(long, requires = "folder")]
    random: Option<usize>,
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

fn main() {
    let arguments = Arguments::parse();
    let own = in_repository("tests/recordings/zalando");
    let folder = arguments.folder.as_ref().unwrap_or(&own);
    if let Some(count) = arguments.random {
        let groups = random::combinations(&Group::all_in(&own), count, arguments.seed);
        std::fs::create_dir_all(folder).unwrap();
        std::fs::write(folder.join("random.yaml"), json!(groups).to_string()).unwrap();
    }
    let _database = database::start();
    // With no garbage collector, the StatefulSet that the operator replaces goes at once.
    let flags = "--advertise-address=192.0.2.1 --endpoint-reconciler-type=none
        --service-cluster-ip-range=192.0.2.0/24 --enable-garbage-collector=false
        --disable-admission-plugins=ServiceAccount --allow-privileged";
    let plane = ControlPlane::at(&["127.0.0.1"], flags.into());
    for kind in ["postgresql", "operatorconfiguration"] {
        let file = arguments.crds.join(format!("{kind}.crd.yaml"));
        plane.kubectl_with("create", &support::read_yaml(file)).ok();
    }
    plane
        .kubectl("wait --for condition=Established crd --all")
        .ok();
    plane.put(&format!(
        "{{kind: Namespace, metadata: {{name: {OPERATOR_NAMESPACE}}}}}"
    ));

    let pool = rayon::ThreadPoolBuilder::new().num_threads(CASES_AT_ONCE);
    let (pool, count) = (pool.build().unwrap(), AtomicUsize::new(0));
    let mut recordings = Vec::new();
    for group in Group::all_in(folder) {
        for configured_by in group.kinds() {
            let operator = start_operator(&plane, &arguments.program, &group, configured_by);
            let record = |(name, change): (&String, &Value)| {
                let namespace = format!("case-{}", count.fetch_add(1, Ordering::Relaxed));
                let (fate, made) = match &operator {
                    Some(operator) => case::run(&plane.api, operator, &namespace, &group, change),
                    None => (Fate::NotAdmitted, json!({})),
                };
                eprintln!("{name} with a {configured_by:?}: {fate:?}");
                Recording {
                    case: name.clone(),
                    configured_by,
                    fate,
                    like: None,
                    made,
                }
            };
            pool.install(|| recordings.par_extend(group.cases.par_iter().map(record)));
            drop(operator);
            case::remove_clusters(&plane.api);
        }
    }
    Recording::write_all(
        &recordings,
        &folder.join(format!("{}.jsonl", arguments.release)),
    );
}

/// `None` if the CRD of this release refuses the configuration.
fn start_operator(
    plane: &ControlPlane,
    program: &Path,
    group: &Group,
    configured_by: ConfiguredBy,
) -> Option<Process> {
    // None of these shapes a child.
    let quick = yaml(&format!(
        "{{enable_crd_registration: false, workers: {CASES_AT_ONCE},
          debug: {{debug_logging: false}},
          timeouts: {{resource_check_interval: 50ms, resource_check_timeout: 1m,
            patroni_api_check_interval: 1ms, patroni_api_check_timeout: 2ms,
            pod_label_wait_timeout: 1s, pod_deletion_wait_timeout: 1s}}}}"
    ));
    let configuration = group.configuration(configured_by, quick);
    let (group, plural) = match configured_by {
        ConfiguredBy::ConfigMap => ("api/v1", "configmaps"),
        ConfiguredBy::OperatorConfiguration => ("apis/acid.zalan.do/v1", "operatorconfigurations"),
    };
    let path = format!("/{group}/namespaces/{OPERATOR_NAMESPACE}/{plural}");
    plane.api.delete(&path);
    match plane.api.call("POST", &path, &configuration) {
        Err(Failure { code: 422, .. }) => return None,
        outcome => outcome.unwrap(),
    };

    let mut command = isolated(program, plane.path());
    command
        .args(["-outofcluster", "-nodatabaseaccess", "-noteamsapi"])
        .args(["-kubeqps=1000", "-kubeburst=1000", "-kubeconfig"])
        .arg(&plane.kubeconfig)
        .env(configured_by.variable(), "postgres-operator")
        .env("OPERATOR_NAMESPACE", OPERATOR_NAMESPACE)
        .env("WATCHED_NAMESPACE", "*")
        .env("ENABLE_JSON_LOGGING", "true");
    let log = plane.path().join("operator.log");
    std::fs::write(&log, "").unwrap();
    let mut operator = [Process::start(&mut command, log.clone())];
    // It would take a cluster that is there before this for an old one.
    await_success(&mut operator, || {
        let log = std::fs::read_to_string(&log).unwrap();
        log.find("listening on")
            .ok_or("the operator is not listening")
    });
    operator.into_iter().next()
}
