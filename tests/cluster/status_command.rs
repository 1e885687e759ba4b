//! `pgwarden status`.

use serde_json::{Value, json};

use crate::support::control_plane::ControlPlane;
use crate::support::lab::*;
use crate::support::operator::*;
use crate::support::process::{isolated, pgwarden, run, tool};
use crate::support::*;

/// The operator says that `db` runs, but it has put off a roll, and the replica is cut off.
fn without_pgwarden() -> Lab {
    let plane = ControlPlane::start();
    plane.add_operator_crd(Release::Two);
    let lab = Lab {
        kubelet: None,
        server: plane.server(""),
        plane,
    };
    lab.add_pretend_workload("db", &["127.0.2.1", "127.0.2.2"]);
    lab.bare_cluster(
        Release::Two,
        "db",
        "postgresql: {parameters: {wrok_mem: 4MB}}",
    );
    lab.publish_member(
        "db-0",
        "state: running, role: primary, timeline: 2, xlog_location: 90177536",
    );
    lab.publish_member(
        "db-1",
        "state: running, role: replica, timeline: 2, replay_lsn: 0, version: 4.1.5",
    );
    lab.api.patch(
        &format!("{CORE}/pods/db-0"),
        "metadata: {annotations: {zalando-postgres-operator-rolling-update-required: 'true'}}",
    );
    lab.api.create(
        &CLUSTERS.replace("default", "kube-public"),
        &manifest("new", ""),
    );
    lab
}

fn words(output: &str) -> Vec<String> {
    let lines = output.lines();
    lines
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect()
}

#[test]
fn it_judges_by_what_runs_where_pgwarden_is_not_installed() {
    let lab = without_pgwarden();
    let mut all: Value = serde_json::from_str(&lab.pgwarden("status -A -o json").ok()).unwrap();
    assert_contains(&text(&all[0]["message"].take()), "yet to replace db-0");
    assert_contains(&text(&all[0]["findings"][0]["message"].take()), "work_mem");
    let expected = yaml(
        "{namespace: default, name: db, ready: false, available: true, reason: RollPending,
          message: null, primary: db-0, paused: false, version: {wanted: 17, running: null},
          members: [{name: db-0, role: primary, state: running, timeline: 2, lagBytes: null},
                    {name: db-1, role: replica, state: running, timeline: 2, lagBytes: 90177536}],
          findings: [{file: null, line: null, column: null, kind: postgresql, name: db,
                      namespace: default, rule: parameter-unknown, severity: warn, message: null,
                      path: 'spec.postgresql.parameters[wrok_mem]'}]}",
    );
    assert_eq!(all[0], expected);
    assert_eq!(
        json!([all[1]["ready"], all[1]["available"], all[1]["reason"]]),
        json!([null, null, "Pending"])
    );

    assert_eq!(
        words(&lab.pgwarden("status -A").ok()),
        [
            "NAMESPACE NAME AVAILABLE READY INSTANCES VERSION PRIMARY LAG FINDINGS REASON",
            "default db yes no 2/2 - db-0 86.0 MiB 1 RollPending",
            "kube-public new - - 0/2 - - - 0 Pending",
        ]
    );
    assert_eq!(lab.pgwarden("status -n kube-system -o json").ok(), "[]\n");
    assert_contains(
        &lab.pgwarden("status new").failed(),
        r#"there is no postgresql "new""#,
    );
    assert_contains(
        &lab.pgwarden("status ../pods").failed(),
        "is not the name of an object",
    );
    assert_contains(
        &lab.pgwarden("status --context other").failed(),
        "usable context \"other\"",
    );
}

#[test]
fn the_page_runs_as_a_plugin_has_colour_only_on_request_and_obeys_no_events_text() {
    let lab = without_pgwarden();
    let event = json!({
        "metadata": {"name": "a"},
        "involvedObject": {"kind": "postgresql", "namespace": "default", "name": "db"},
        "type": "Warning",
        "reason": "Sync",
        "message": "\u{1b}[2J failed: ALTER ROLE a PASSWORD 'hash'",
    });
    lab.api.create(&format!("{CORE}/events"), &event);
    let plugin = lab.path().join("kubectl-pgwarden");
    std::os::unix::fs::symlink(pgwarden(lab.path()).get_program(), plugin).unwrap();
    let mut kubectl = isolated(tool("kubectl"), lab.path());
    kubectl
        .env("PATH", lab.path())
        .env("KUBECONFIG", &lab.kubeconfig)
        .args(["pgwarden", "status", "db"]);

    let page = run(&mut kubectl, "").ok();
    for part in [
        "Available the primary accepts connections and writes",
        "Not ready the operator has yet to replace db-0",
        "db-0 primary running 2 - - waits to be replaced",
        "db-1 replica running 2 86.0 MiB - does not stream",
        "[parameter-unknown]",
        "Warning Sync \\u{1b}[2J failed: ALTER ROLE a PASSWORD [withheld]",
        "What to do next\nWait for the operator's next sync",
    ] {
        assert_contains(&words(&page).join("\n"), part);
    }
    assert!(!page.contains('\u{1b}'));
    let coloured = run(kubectl.env("CLICOLOR_FORCE", "1"), "").ok();
    assert_contains(&coloured, "\u{1b}[32mAvailable");
    assert_eq!(
        anstream::adapter::strip_str(&coloured)
            .to_string()
            .lines()
            .nth(2),
        page.lines().nth(2)
    );
}

#[test]
fn a_stale_status_is_not_believed_unless_nothing_else_may_be_read() {
    let mut lab = Lab::start(Some(Release::Two), "");
    lab.pretend_cluster(Release::Two, "db", "");
    lab.server.kill();
    let expired = "metadata: {annotations: {ttl: '30', renewTime: '2020-01-01T00:00:00Z'}}";
    lab.api
        .patch(&format!("{CORE}/configmaps/db-leader"), expired);
    let summary = lab.summary("db");
    assert_eq!(
        json!([
            summary["ready"],
            summary["available"],
            summary["reason"],
            summary["primary"]
        ]),
        json!([false, false, "NoLeader", null])
    );

    lab.kubectl("create serviceaccount reader").ok();
    lab.kubectl_with(
        "create",
        &yaml(
            "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader},
          rules: [{apiGroups: [acid.zalan.do], resources: [postgresqls], verbs: [get]}]}",
        ),
    )
    .ok();
    lab.kubectl("create rolebinding reader --role reader --serviceaccount default:reader")
        .ok();
    let kubeconfig = lab.path().join("reader");
    std::fs::write(
        &kubeconfig,
        lab.api
            .service_account_kubeconfig("default", "reader")
            .unwrap(),
    )
    .unwrap();
    let as_reader = || {
        run(
            lab.command("pgwarden", "status db")
                .env("KUBECONFIG", &kubeconfig),
            "",
        )
    };
    let outcome = eventually(as_reader, |outcome| outcome.code == Some(0));
    assert_contains(
        &outcome.stderr,
        "only the stored status is shown: cannot list ConfigMap",
    );
    assert_contains(&outcome.stdout, "db-0 is the primary");
}
