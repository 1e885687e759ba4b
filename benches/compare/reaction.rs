//! How soon the reconciler answers an event.

use std::time::{Duration, Instant};

use crate::measure::{header, spread};
use crate::support::lab::{BINDINGS, CLUSTERS, Lab};
use crate::support::operator::{Operator, Release};
use crate::support::*;

const ROUNDS: u32 = 9;
const LEASE_DURATION: Duration = Duration::from_secs(15);

fn seconds_until(start: Instant, has_happened: impl Fn() -> bool) -> f64 {
    while !has_happened() {
        assert!(
            start.elapsed() < Duration::from_secs(120),
            "it does not happen"
        );
        std::thread::sleep(Duration::from_millis(5));
    }
    start.elapsed().as_secs_f64()
}

fn binding_follows_cluster(lab: &Lab, name: &str) -> f64 {
    lab.api
        .create(CLUSTERS, &manifest(name, "users: {app: []}"));
    lab.add_credentials(name, "app", "password");
    lab.add_pretend_workload(name, &["127.0.2.1", "127.0.2.2"]);
    let mut operator = Operator::new(&lab.api, Release::Two, name);
    operator.write("Creating");
    lab.bind(name, name, "app", "postgres");
    lab.await_binding(name, "False ClusterNotReady");

    let start = Instant::now();
    operator.write("Running");
    seconds_until(start, || {
        state(&lab.api.get(&format!("{BINDINGS}/{name}")), "Ready") == "True Bound"
    })
}

fn lease_passes_on(lab: &mut Lab, round: u32) -> f64 {
    let successor = lab.plane.server(&lease_flag()).started();
    // The kills are spread over the time between two renewals.
    std::thread::sleep(Duration::from_secs(1) + LEASE_DURATION / 8 * round / ROUNDS);
    assert!(lab.server.is_leader() && !successor.is_leader());

    let start = Instant::now();
    lab.server.kill();
    lab.server = successor;
    seconds_until(start, || lab.server.is_leader())
}

fn lease_flag() -> String {
    format!("--lease-duration {}s", LEASE_DURATION.as_secs())
}

pub fn reaction() {
    let mut lab = Lab::start(Some(Release::Two), &lease_flag());
    let bindings: Vec<f64> = (0..ROUNDS)
        .map(|round| binding_follows_cluster(&lab, &format!("db{round}")))
        .collect();
    let takeovers: Vec<f64> = (0..ROUNDS)
        .map(|round| lease_passes_on(&mut lab, round))
        .collect();
    header(&["from", "until", "seconds"]);
    println!(
        "| the operator writes Running | a waiting binding is Ready | {} |",
        spread(&bindings, 3)
    );
    println!(
        "| the leader is killed | the other replica leads | {} |",
        spread(&takeovers, 1)
    );
}
