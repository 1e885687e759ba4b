//! The reconciler with thousands of clusters, which all have one real PostgreSQL for their primary.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::inputs;
use crate::measure::{bind, cpu_seconds, header, peak_megabytes};
use crate::support::lab::{CLUSTERS, Lab};
use crate::support::operator::Release;
use crate::support::postgres::{Postgres, STANDBY_PASSWORD};
use crate::support::*;

/// The default of `--database-check-interval`.
const INTERVAL: Duration = Duration::from_secs(60);
const USERS: usize = 5;

/// It has all that `inputs::ordinary` declares.
fn ordinary_server() -> Postgres {
    let server = Postgres::start(
        "max_connections = 200\nshared_buffers = 2GB\nwork_mem = 16MB\nlog_statement = ddl\n\
         timezone = UTC\n",
    );
    for index in 0..USERS {
        server.sql(&format!(
            "create role service_{index} login createdb;
             create database database_{index} owner service_{index}"
        ));
    }
    server
}

fn add_clusters(lab: &Lab, count: usize, address: &str) {
    std::thread::scope(|scope| {
        for lane in 0..16 {
            scope.spawn(move || {
                for name in (lane..count).step_by(16).map(|index| format!("db{index}")) {
                    lab.add_credentials(&name, "standby", STANDBY_PASSWORD);
                    lab.add_pretend_workload(&name, &[address; 2]);
                    let change = "spec: {numberOfInstances: 2, service: null}";
                    let object = merged(inputs::ordinary(&name, USERS), change);
                    lab.api.create(CLUSTERS, &object);
                    lab.overwrite_status(&name, json!({"PostgresClusterStatus": "Running"}));
                }
            });
        }
    });
}

/// How many clusters have each of these gauges, with its value.
fn fewest(lab: &Lab, gauges: &[(&str, u8)]) -> usize {
    let metrics = lab.server.plain_get("/metrics").1;
    let count = |(gauge, value): &(&str, u8)| {
        let start = format!("pgwarden_cluster_{gauge}{{");
        let end = format!(" {value}");
        let is_on = |line: &&str| line.starts_with(&start) && line.ends_with(&end);
        metrics.lines().filter(is_on).count()
    };
    gauges.iter().map(count).min().unwrap()
}

fn logins(server: &Postgres) -> f64 {
    let count = server.sql("select sum(sessions) from pg_stat_database");
    count.parse().unwrap()
}

/// `gauges` are those of a cluster that has settled.
fn measure(label: &str, count: usize, server: &Postgres, address: &str, gauges: &[(&str, u8)]) {
    let mut lab = Lab::start(None, "--no-reconciler");
    add_clusters(&lab, count, address);
    lab.server.kill();
    lab.server.flags = lab.server.flags.replace("--no-reconciler", "");
    let start = Instant::now();
    lab.server.start();
    while fewest(&lab, gauges) < count {
        assert!(start.elapsed() < INTERVAL * 15, "it does not settle");
        std::thread::sleep(Duration::from_secs(1));
    }
    let (seconds, pid) = (start.elapsed().as_secs_f64(), lab.server.process().id());
    let cpu = cpu_seconds(pid);
    std::thread::sleep(Duration::from_secs(5));
    let writes = lab.server_writes().len();
    let (start, cpu_before, logins_before) = (Instant::now(), cpu_seconds(pid), logins(server));
    for _ in 0..4 {
        std::thread::sleep(INTERVAL / 2);
        assert_eq!(fewest(&lab, gauges), count);
    }
    let span = start.elapsed().as_secs_f64();
    let cores = (cpu_seconds(pid) - cpu_before) / span;
    let rate = (logins(server) - logins_before) * 60.0 / span;
    let writes = lab.server_writes().len() - writes;
    // With both cores, its backends would starve pgwarden, as no real database can.
    bind(server.pid(), "1");
    std::thread::sleep(INTERVAL / 2);
    let start = Instant::now();
    lab.pretend_cluster(Release::One, "newcomer", "");
    let one_more = start.elapsed().as_secs_f64();
    bind(server.pid(), "0,1");
    let peak = peak_megabytes(pid).unwrap();
    println!(
        "| {label} | {seconds:.1} | {cpu:.1} | {rate:.0} | {cores:.2} | {writes} | {peak:.0} | \
         {one_more:.1} |"
    );
    let all = lab.api.list(CLUSTERS);
    let ready = all.iter().filter(|it| state(it, "Ready") == "True Running");
    assert_eq!(ready.count(), count + 1);
}

pub fn run() {
    header(&[
        "clusters",
        "seconds to settle",
        "its CPU seconds",
        "logins a minute after that",
        "cores",
        "writes",
        "peak MB",
        "seconds for one more",
    ]);
    let server = ordinary_server();
    let _monitor = server.start_monitor();
    for count in [500, 5_000] {
        let gauges = [
            ("ready", 1),
            ("database_checked", 1),
            ("storage_healthy", 1),
        ];
        measure(&count.to_string(), count, &server, &server.address, &gauges);
    }
    // Nothing takes these sockets' connections.
    let (hanging, _reservation) = pod::free_address();
    let _listeners = [5432, 8008, 8080].map(|port| TcpListener::bind((&*hanging, port)).unwrap());
    let gauges = [("ready", 1), ("database_checked", 0)];
    measure("5000, all hanging", 5_000, &server, &hanging, &gauges);
}
