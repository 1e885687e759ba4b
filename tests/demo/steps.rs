//! The steps of the demo. The tutorial starts where they end.

use crate::support::lab::Lab;
use crate::support::operator::{CONFIG_MAPS, Operator, Release};
use crate::support::process::run;
use crate::support::*;

pub fn step(title: &str) {
    println!("\n== {title}");
}

/// Runs a command for real, shows what it prints, and says whether it succeeded.
fn show(lab: &Lab, line: &str) -> bool {
    println!("$ {line}");
    let (program, arguments) = line.split_once(' ').unwrap();
    let outcome = run(
        lab.command(program, &arguments.replace('\'', ""))
            .current_dir(in_repository("")),
        "",
    );
    print!("{}{}", outcome.stdout, outcome.stderr);
    outcome.code == Some(0)
}

fn refusals(lab: &Lab) {
    step("Three manifests that cannot work");
    for rule in [
        "failover-needs-target",
        "node-port-with-cluster-ip",
        "switchover-needs-two-instances",
    ] {
        assert!(!show(
            lab,
            &format!("kubectl apply -f manifests/examples/bad/{rule}.yaml")
        ));
    }
}

fn legacy_status(lab: &Lab) {
    step("The operator's one word, read as conditions");
    lab.api.create(lab::CLUSTERS, &manifest("old-db", ""));
    lab.overwrite_status("old-db", yaml("PostgresClusterStatus: CreateFailed"));
    let columns = "STATUS:.status.PostgresClusterStatus,OBSERVED:.status.observedGeneration,\
        CONDITIONS:.status.conditions[*].type,TRUTH:.status.conditions[*].status";
    assert!(show(
        lab,
        &format!(
            "kubectl get postgresqls.v2beta1.acid.zalan.do old-db -o 'custom-columns={columns}'"
        )
    ));
    lab.api.delete(&lab::v1("old-db"));
}

fn switchover(lab: &Lab) {
    step(
        "A manifest that can. The demo plays the operator's part; Patroni and PostgreSQL are real",
    );
    assert!(show(
        lab,
        "kubectl apply -f manifests/examples/good/cluster.yaml"
    ));
    let mut operator = Operator::new(&lab.api, Release::Two, "shop-db");
    operator.write("Creating");
    lab.add_workload("shop-db", CONFIG_MAPS);
    operator.write("Running");
    assert!(show(
        lab,
        "kubectl wait --for=condition=Ready pg/shop-db --timeout=2m"
    ));
    lab.await_streaming("shop-db");
    assert!(show(lab, "kubectl get pg"));

    step("A switchover");
    assert!(show(lab, "pgwarden switchover shop-db"));
    lab.await_streaming("shop-db");
    assert!(show(lab, "pgwarden status shop-db"));
}

fn plan(lab: &Lab) {
    step("What a change would do to that cluster");
    assert!(show(
        lab,
        "pgwarden plan --live manifests/examples/changes/shop-db.yaml"
    ));
}

fn managed_cluster(lab: &Lab) {
    step(
        "With no operator at all: a cluster that pgwarden runs itself, \
        and a query through its binding",
    );
    assert!(show(
        lab,
        "kubectl apply -f manifests/examples/good/managed.yaml"
    ));
    assert!(show(
        lab,
        "kubectl wait --for=condition=Ready pg/notes-db postgresqlbinding/notes-app --timeout=2m"
    ));
    let primary = text(&lab.stored("notes-db")["status"]["primary"]);
    let query = "select current_user, current_database(), current_setting('server_version')";
    let answer = lab
        .psql(
            &lab.secret_value("notes-app", "uri"),
            &lab.pod_address(&primary),
            query,
        )
        .unwrap();
    println!("$ psql URI-FROM-THE-SECRET -c \"{query}\"\n{answer}");
    assert!(show(lab, "pgwarden status"));
}

/// Shows every step, and leaves both clusters running.
pub fn show_all() -> Lab {
    step("Starting etcd, kube-apiserver and pgwarden on loopback, and registering pgwarden");
    let lab = Lab::start(None, "--shutdown-delay 0s").running_pods();
    refusals(&lab);
    legacy_status(&lab);
    switchover(&lab);
    plan(&lab);
    managed_cluster(&lab);
    lab
}

/// The command that gives a shell the lab's kubeconfig and programs.
pub fn export_line(lab: &Lab) -> String {
    let programs = [
        process::tool("kubectl"),
        process::tool("psql"),
        process::pgwarden(lab.path()).get_program().into(),
    ];
    let folders = programs.map(|program| program.parent().unwrap().display().to_string());
    let quoted = |text: &str| shlex::try_quote(text).unwrap().into_owned();
    format!(
        "export KUBECONFIG={} PATH={}:\"$PATH\"",
        quoted(lab.kubeconfig.to_str().unwrap()),
        quoted(&folders.join(":"))
    )
}
