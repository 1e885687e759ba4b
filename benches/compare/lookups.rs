//! What lookups cost through a real API server, before and after it is filled with unrelated
//! objects.

use std::time::Instant;

use serde_json::{Value, json};

use crate::inputs;
use crate::measure::{header, peak_megabytes, quantile, spread};
use crate::support::lab::{CLUSTERS, CORE, Lab, v1};
use crate::support::*;

const UNRELATED: usize = 50_000;
const CLAIM: &str = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}";

/// The median of one round, in milliseconds.
fn median(lab: &Lab, (method, path, body): &(&str, String, Value)) -> f64 {
    let once = |_| {
        let start = Instant::now();
        lab.api
            .call(method, &format!("{path}?dryRun=All"), body)
            .unwrap();
        start.elapsed().as_secs_f64() * 1e3
    };
    quantile(&(0..200).map(once).collect::<Vec<_>>(), 0.5)
}

fn add_unrelated(lab: &Lab) {
    std::thread::scope(|scope| {
        for lane in 0..16 {
            scope.spawn(move || {
                for number in (lane..UNRELATED).step_by(16) {
                    let named = json!({"metadata": {"name": format!("other-{number}")}});
                    lab.api.create(
                        &format!("{CORE}/secrets"),
                        &merged(named.clone(), "stringData: {a: b}"),
                    );
                    lab.api.create(
                        &format!("{CORE}/persistentvolumeclaims"),
                        &merged(named, CLAIM),
                    );
                }
            });
        }
    });
}

pub fn lookups() {
    let mut lab = Lab::start(None, "");
    let manifest = |name| {
        merged(
            inputs::ordinary(name, 5),
            "spec: {tls: {secretName: certs}, spiloFSGroup: 103}",
        )
    };
    lab.put(&format!(
        "{{kind: Secret, metadata: {{name: certs}}, stringData: {{tls.crt: a, tls.key: b}}}}, \
         {{kind: ResourceQuota, metadata: {{name: team}}, spec: {{hard: {{limits.cpu: 100}}}}}}, \
         {{kind: LimitRange, metadata: {{name: team}}, spec: {{limits: [{{type: Container, max: \
         {{cpu: 8}}}}]}}}}, {{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: \
         {{name: fast}}, provisioner: a, allowVolumeExpansion: true}}, {{kind: \
         PersistentVolumeClaim, metadata: {{name: pgdata-db-0}}, {CLAIM}}}"
    ));
    lab.api
        .create(CLUSTERS, &merged(manifest("db"), "spec: {service: null}"));
    let writes = [
        (
            "create, with no node port",
            (
                "POST",
                CLUSTERS.to_owned(),
                merged(manifest("new"), "spec: {service: null}"),
            ),
        ),
        ("create", ("POST", CLUSTERS.to_owned(), manifest("new"))),
        (
            "more storage",
            ("PATCH", v1("db"), yaml("spec: {volume: {size: 200Gi}}")),
        ),
        (
            "a parameter",
            (
                "PATCH",
                v1("db"),
                yaml("spec: {postgresql: {parameters: {work_mem: 8MB}}}"),
            ),
        ),
    ];
    header(&[
        "unrelated objects",
        "dry run",
        "p50 ms without lookups",
        "with lookups",
        "peak MB with lookups",
    ]);
    let flags = lab.server.flags.clone();
    for count in [0, 2 * UNRELATED] {
        if count > 0 {
            add_unrelated(&lab);
        }
        let mut samples = [(); 2].map(|()| writes.each_ref().map(|_| Vec::new()));
        for _ in 0..5 {
            for (more, samples) in ["--no-lookups", ""].into_iter().zip(&mut samples) {
                lab.server.kill();
                lab.server.flags = format!("{flags} {more}");
                lab.server.start();
                becomes(|| lab.server.is_leader(), true);
                for ((_, write), samples) in writes.iter().zip(samples) {
                    samples.push(median(&lab, write));
                }
            }
        }
        let [without, with] = samples;
        let metrics = lab.server.plain_get("/metrics").1;
        let lookups: Vec<&str> = metrics
            .lines()
            .filter(|it| it.starts_with("pgwarden_lookups"))
            .collect();
        assert!(
            !lookups.is_empty() && lookups.iter().all(|it| it.contains("\"ok\"")),
            "{lookups:?}"
        );
        let peak = peak_megabytes(lab.server.process().id()).unwrap();
        for (index, (name, _)) in writes.iter().enumerate() {
            println!(
                "| {count} | {name} | {} | {} | {peak:.0} |",
                spread(&without[index], 2),
                spread(&with[index], 2)
            );
        }
    }
}
