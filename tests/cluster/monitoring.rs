//! The metrics of each cluster, and the chart's alerts and dashboard, on real Prometheus.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::support::lab::*;
use crate::support::operator::*;
use crate::support::process::{Process, free_port, isolated, run, tool};
use crate::support::*;

/// A pretend cluster has no series of these. The tests of the checks see to theirs.
const FROM_INSIDE: [&str; 4] = [
    "volume_free_bytes",
    "certificate_expiry_timestamp_seconds",
    "last_archived_age_seconds",
    "last_backup_age_seconds",
];

/// The object of this kind and name, as the chart makes it with all of monitoring on.
fn from_chart(kind: &str, name: &str) -> Value {
    let home = tempfile::tempdir().unwrap();
    let mut helm = isolated(tool("helm"), home.path());
    helm.args(["template", "pgwarden", "--set"])
        .arg("serviceMonitor=true,prometheusRule=true,grafanaDashboard=true")
        .arg(in_repository("manifests/chart"));
    let output = run(&mut helm, "").ok();
    let mut objects = output.split("\n---").map(yaml);
    objects
        .find(|it| it["kind"] == kind && it["metadata"]["name"] == name)
        .unwrap()
}

#[test]
fn the_alerts_fire_when_they_should_and_only_then() {
    let home = tempfile::tempdir().unwrap();
    let mut promtool = isolated(tool("promtool"), home.path());
    let tests = in_repository("tests/fixtures/alert-tests.yaml");
    run(promtool.args(["test", "rules"]).arg(tests), "").ok();
    assert_eq!(
        from_chart("PrometheusRule", "pgwarden")["spec"],
        read_yaml(in_repository("manifests/chart/files/alerts.yaml"))
    );
}

/// A paused cluster with a finding, whose replica is 5,000 bytes behind.
fn add_troubled_cluster(lab: &Lab) {
    lab.pretend_cluster(
        Release::Two,
        "db",
        "postgresql: {parameters: {wrok_mem: 4MB}}",
    );
    lab.publish_member(
        "db-0",
        "state: running, role: primary, pause: true, xlog_location: 7000",
    );
    lab.publish_member("db-1", "state: running, role: replica, replay_lsn: 2000");
    becomes(
        || lab.server.gauge("replication_lag_bytes", "db"),
        Some(5000),
    );
}

#[test]
fn a_cluster_has_its_gauges_on_the_lease_holder_until_it_is_deleted() {
    let lab = Lab::start(Some(Release::Two), "");
    add_troubled_cluster(&lab);
    let gauges = [
        "ready",
        "available",
        "paused",
        "instances",
        "ready_instances",
        "findings",
    ];
    becomes(
        || gauges.map(|gauge| lab.server.gauge(gauge, "db")),
        [1, 1, 1, 2, 2, 1].map(Some),
    );
    let standby = lab.plane.server("").started();
    assert!(
        !standby
            .plain_get("/metrics")
            .1
            .contains("pgwarden_cluster_")
    );

    lab.publish_member("db-1", "state: running, role: replica, replay_lsn: 6000");
    becomes(
        || lab.server.gauge("replication_lag_bytes", "db"),
        Some(1000),
    );

    lab.api.delete(&v1("db"));
    becomes(
        || lab.server.plain_get("/metrics").1.contains("name=\"db\""),
        false,
    );
}

/// It scrapes pgwarden as the chart's ServiceMonitor would have it, with a namespace of its own.
fn start_prometheus(lab: &Lab, port: u16) -> Process {
    let endpoint = from_chart("ServiceMonitor", "pgwarden")["spec"]["endpoints"][0].take();
    let target = json!({
        "targets": [format!("127.0.0.1:{}", lab.server.http_port)],
        "labels": {"namespace": "pgwarden", "pod": "pgwarden-a"},
    });
    let configuration = json!({
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [in_repository("manifests/chart/files/alerts.yaml")],
        "scrape_configs": [{
            "job_name": "pgwarden",
            "honor_labels": endpoint["honorLabels"] == true,
            "static_configs": [target],
        }],
    });
    std::fs::write(lab.path().join("prometheus.yml"), configuration.to_string()).unwrap();
    let mut command = lab.command(
        "prometheus",
        &format!("--web.listen-address=127.0.0.1:{port}"),
    );
    Process::start(
        command.current_dir(lab.path()),
        lab.path().join("prometheus.log"),
    )
}

#[test]
fn every_query_of_the_dashboard_has_an_answer_under_the_clusters_own_namespace() {
    let lab = Lab::start(Some(Release::Two), "");
    add_troubled_cluster(&lab);
    lab.bare_cluster(Release::Two, "down", "");
    let port = free_port();
    let _prometheus = start_prometheus(&lab, port);
    let query = |expression: &str| {
        let expression = expression
            .replace("$namespace", "default")
            .replace("$cluster", ".*")
            .replace("$__rate_interval", "1m");
        let encoded = utf8_percent_encode(&expression, NON_ALPHANUMERIC);
        let request = format!("GET /api/v1/query?query={encoded}");
        let look = || server::plain_http(("127.0.0.1", port), &request, "").1;
        let answer = eventually(look, |answer| answer.contains("\"value\""));
        serde_json::from_str::<Value>(&answer).unwrap()["data"]["result"].take()
    };
    query(r#"ALERTS{alertname="PostgresqlNotAvailable", namespace="default", name="down"}"#);

    let stored = from_chart("ConfigMap", "pgwarden-dashboard")["data"]["pgwarden.json"].take();
    let dashboard: Value = serde_json::from_str(&text(&stored)).unwrap();
    let (mut counts, described) = (Vec::new(), lab.server.plain_get("/metrics").1);
    for panel in dashboard["panels"].as_array().unwrap() {
        for target in panel["targets"].as_array().unwrap() {
            let expression = text(&target["expr"]);
            if let Some(gauge) = FROM_INSIDE.iter().find(|it| expression.contains(*it)) {
                assert_contains(
                    &described,
                    &format!("# TYPE pgwarden_cluster_{gauge} gauge"),
                );
                query(&format!("{expression} or vector(0)"));
                continue;
            }
            let series = query(&expression);
            if panel["type"] == "stat" {
                counts.push(format!(
                    "{} {}",
                    text(&panel["title"]),
                    text(&series[0]["value"][1])
                ));
            }
        }
    }
    assert_eq!(
        counts,
        [
            "Clusters 2",
            "Not available 1",
            "Not ready 1",
            "Lacking instances 1",
            "Paused 1",
            "With findings 1"
        ]
    );
    for variable in &dashboard["templating"]["list"].as_array().unwrap()[1..] {
        let call = text(&variable["query"]);
        let arguments = call
            .trim_start_matches("label_values(")
            .trim_end_matches(')');
        let (selector, label) = arguments.rsplit_once(", ").unwrap();
        let value = text(&query(selector)[0]["metric"][label]);
        assert!(
            ["default", "db", "down"].contains(&&*value),
            "{call}: {value}"
        );
    }
}
