//! pgwarden and its peers side by side, each server on core 0 and the load on core 1.

use std::time::{Duration, Instant};

use bytes::Bytes;
use serde_json::Value;
use tempfile::TempDir;

use crate::load::{self, Connection};
use crate::measure::{cpu_seconds, header, peak_megabytes, quantile, spread, use_cores};
use crate::support::https::Client;
use crate::support::process::{Process, free_port, isolated, pgwarden, tool};
use crate::support::server::Server;
use crate::support::{eventually, in_repository, state, text};
use crate::{chart, inputs};

const ROUNDS: usize = 15;
const BASELINE: &str = "PGWARDEN_BASELINE";

struct Peer {
    name: &'static str,
    path: &'static str,
    client: Client,
    process: Process,
}

fn start(name: &'static str, home: &TempDir) -> Peer {
    // The first server to start in a folder makes the certificate that all use.
    let client = Client {
        port: free_port(),
        ..Server::new(home.path(), None, "").started().client()
    };
    let (port, rego) = (client.port, in_repository("benches/peers/rules.rego"));
    let (mut command, arguments) = match name {
        "pgwarden" | "the baseline" => (
            match std::env::var_os(BASELINE).filter(|_| name == "the baseline") {
                Some(program) => isolated(program, home.path()),
                None => pgwarden(home.path()),
            },
            format!(
                "serve --cert-dir certs --listen 127.0.0.1:{port} --metrics-listen 127.0.0.1:0"
            ),
        ),
        "OPA" => {
            let tls = "--tls-cert-file certs/tls.crt --tls-private-key-file certs/tls.key";
            (
                isolated(tool("opa"), home.path()),
                format!(
                    "run --server --skip-version-check --log-level error --addr \
                     https://127.0.0.1:{port} {tls} {}",
                    rego.display()
                ),
            )
        }
        "controller-runtime" => (isolated(tool(name), home.path()), format!("{port} certs")),
        _ => (
            isolated(std::env::current_exe().unwrap(), home.path()),
            format!("floor {port}"),
        ),
    };
    use_cores("0");
    let process = Process::start(
        command.current_dir(home.path()).args(arguments.split(' ')),
        home.path().join(format!("{name}.log")),
    );
    use_cores("1");
    eventually(|| client.send("GET", "/", "").is_ok(), |is_up| *is_up);
    Peer {
        name,
        path: if name == "OPA" { "/" } else { "/validate" },
        client,
        process,
    }
}

/// Whether it is allowed, and which of the three rules refuse it.
fn verdict(peer: &Peer, review: &Bytes) -> (Value, [bool; 3]) {
    let response = block_on(async {
        Connection::open(&peer.client)
            .await
            .post(peer.path, review)
            .await
    });
    let response = &serde_json::from_slice::<Value>(&response).unwrap()["response"];
    let message = text(&response["status"]["message"]);
    (
        response["allowed"].clone(),
        [
            "failover-needs-target",
            "switchover-needs-two-instances",
            "node-port-with-cluster-ip",
        ]
        .map(|rule| message.contains(rule)),
    )
}

fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap()
        .block_on(work)
}

#[derive(Default)]
struct Samples {
    rates: Vec<f64>,
    cpu_microseconds: Vec<f64>,
    milliseconds: Vec<f64>,
}

async fn one_round(peer: &Peer, review: &Bytes, samples: &mut Samples) {
    let mut connections = load::connections(&peer.client).await;
    load::flat_out(
        &mut connections,
        peer.path,
        review,
        Duration::from_millis(100),
    )
    .await;
    let (cpu, start) = (cpu_seconds(peer.process.id()), Instant::now());
    let count = load::flat_out(
        &mut connections,
        peer.path,
        review,
        Duration::from_millis(700),
    )
    .await as f64;
    samples.rates.push(count / start.elapsed().as_secs_f64());
    samples
        .cpu_microseconds
        .push((cpu_seconds(peer.process.id()) - cpu) / count * 1e6);
    // A rate that the slowest peer sustains with ease.
    let (interval, calls) = if review.len() > 50_000 {
        (25, 30)
    } else {
        (5, 120)
    };
    samples.milliseconds.extend(
        load::paced(
            &mut connections[0],
            peer.path,
            review,
            Duration::from_millis(interval),
            calls,
        )
        .await,
    );
}

pub fn reviews() {
    let home = TempDir::new().unwrap();
    let peers =
        ["pgwarden", "OPA", "controller-runtime", "the floor"].map(|name| start(name, &home));
    for (name, review) in inputs::reviews() {
        let expected = (Value::from(name != "refusal"), [name == "refusal"; 3]);
        peers[..3].iter().for_each(|peer| {
            assert_eq!(
                verdict(peer, &review),
                expected,
                "{} on the {name}",
                peer.name
            )
        });
    }
    header(&[
        "input",
        "server",
        "reviews a second",
        "CPU µs a review",
        "p50 ms",
        "p99 ms",
        "peak MB so far",
    ]);
    for (name, review) in inputs::reviews() {
        let mut samples: [Samples; 4] = Default::default();
        for _ in 0..ROUNDS {
            peers
                .iter()
                .zip(&mut samples)
                .for_each(|(peer, samples)| block_on(one_round(peer, &review, samples)));
        }
        for (peer, samples) in peers.iter().zip(&samples) {
            let [p50, p99] = [0.5, 0.99].map(|share| quantile(&samples.milliseconds, share));
            let peak = peak_megabytes(peer.process.id()).unwrap();
            println!(
                "| {name} | {} | {} | {} | {p50:.2} | {p99:.2} | {peak:.0} |",
                peer.name,
                spread(&samples.rates, 0),
                spread(&samples.cpu_microseconds, 0)
            );
        }
        if name == inputs::FULL_UPDATE {
            let bars: Vec<(&str, f64)> = peers
                .iter()
                .zip(&samples)
                .map(|(peer, samples)| (peer.name, quantile(&samples.rates, 0.5)))
                .collect();
            std::fs::write(
                in_repository("docs/performance.svg"),
                chart::bars("Reviews a second on one core, full update", &bars),
            )
            .unwrap();
        }
    }
    use_cores("0,1");
}

/// The same reviews on this build and on another.
pub fn baseline() {
    if std::env::var_os(BASELINE).is_none() {
        return println!("Not run: {BASELINE} names no other build.");
    }
    let home = TempDir::new().unwrap();
    let peers = ["the baseline", "pgwarden"].map(|name| start(name, &home));
    header(&[
        "input",
        "baseline, reviews a second",
        "this build",
        "ratio in each round",
    ]);
    for (name, review) in inputs::for_baseline() {
        let mut samples: [Samples; 2] = Default::default();
        for _ in 0..ROUNDS {
            for (peer, samples) in peers.iter().zip(&mut samples) {
                block_on(one_round(peer, &review, samples));
            }
        }
        let [before, after] = samples.map(|samples| samples.rates);
        let ratios: Vec<f64> = after
            .iter()
            .zip(&before)
            .map(|(after, before)| after / before)
            .collect();
        println!(
            "| {name} | {} | {} | {} |",
            spread(&before, 0),
            spread(&after, 0),
            spread(&ratios, 2)
        );
    }
    use_cores("0,1");
}

pub fn conversion() {
    let (home, body, review) = (
        TempDir::new().unwrap(),
        inputs::conversion(10_000),
        inputs::full_update(),
    );
    let peers = ["pgwarden", "controller-runtime"].map(|name| start(name, &home));
    let mut samples: [(Vec<f64>, Vec<f64>); 2] = Default::default();
    for round in 0..3 {
        for (peer, (seconds, admission)) in peers.iter().zip(&mut samples) {
            let answer = block_on(async {
                let (mut converting, mut admitting) = (
                    Connection::open(&peer.client).await,
                    Connection::open(&peer.client).await,
                );
                let meanwhile = async {
                    loop {
                        admission.extend(
                            load::paced(
                                &mut admitting,
                                peer.path,
                                &review,
                                Duration::from_millis(10),
                                1,
                            )
                            .await,
                        );
                    }
                };
                let start = Instant::now();
                let answer = tokio::select! {
                    answer = converting.post("/convert", &body) => answer,
                    answer = meanwhile => answer,
                };
                seconds.push(start.elapsed().as_secs_f64());
                answer
            });
            if round == 0 {
                let review: Value = serde_json::from_slice(&answer).unwrap();
                let objects = &review["response"]["convertedObjects"];
                assert_eq!(
                    state(&objects[9_999], "Ready"),
                    "True Running",
                    "{}",
                    peer.name
                );
            }
        }
    }
    println!("The body has {:.0} MB.\n", body.len() as f64 / 1e6);
    header(&[
        "server",
        "seconds",
        "peak MB",
        "admission meanwhile, p50 ms",
        "slowest ms",
    ]);
    for (peer, (seconds, admission)) in peers.iter().zip(samples) {
        let peak = peak_megabytes(peer.process.id()).unwrap();
        println!(
            "| {} | {} | {peak:.0} | {:.1} | {:.1} |",
            peer.name,
            spread(&seconds, 2),
            quantile(&admission, 0.5),
            quantile(&admission, 1.0)
        );
    }
    use_cores("0,1");
}
