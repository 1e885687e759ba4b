//! Through a real API server, which shares the two cores with etcd, pgwarden and the load.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::inputs;
use crate::measure::{cpu_seconds, header, peak_megabytes, quantile, spread};
use crate::support::lab::{CLUSTERS, Lab, POLICIES, POLICY_BINDINGS};
use crate::support::operator::Release;
use crate::support::*;

const THREE_RULES: [&str; 3] = [
    "!variables.enabled || object.spec.patroni.switchover.?type.orValue('') != 'Failover' || \
     object.spec.patroni.switchover.?targetInstance.orValue('').trim() != ''",
    "!variables.enabled || object.spec.numberOfInstances >= 2",
    "!object.spec.?service.?nodePort.hasValue() || object.spec.service.?type.orValue('ClusterIP') \
     != 'ClusterIP'",
];

pub fn write_latency() {
    let lab = Lab::before_install(None, "--no-reconciler --no-lookups");
    let namespaces = ["unchecked", "webhook", "policy"];
    for namespace in namespaces {
        lab.api.create(
            "/api/v1/namespaces",
            &json!({"metadata": {"name": namespace}}),
        );
    }
    lab.pgwarden(&format!(
        "{} --namespace-selector kubernetes.io/metadata.name=webhook",
        lab.server.install_command()
    ))
    .ok();
    let spec = json!({
        "matchConstraints": yaml("resourceRules: [{apiGroups: [acid.zalan.do], apiVersions: [v1], \
            operations: [CREATE, UPDATE], resources: [postgresqls]}]"),
        "variables": [
            {
                "name": "enabled",
                "expression": "object.spec.?patroni.?switchover.?enabled.orValue(false)",
            },
        ],
        "validations": THREE_RULES.map(|expression| json!({"expression": expression})),
    });
    lab.api.create(
        POLICIES,
        &json!({"metadata": {"name": "three"}, "spec": spec}),
    );
    let binding = "{metadata: {name: three}, spec: {policyName: three, validationActions: [Deny], \
                   matchResources: {namespaceSelector: {matchLabels: \
                   {kubernetes.io/metadata.name: policy}}}}}";
    lab.api.create(POLICY_BINDINGS, &yaml(binding));

    let create = |namespace: &str, object: &Value| {
        lab.api
            .call(
                "POST",
                &(CLUSTERS.replace("default", namespace) + "?dryRun=All"),
                object,
            )
            .is_ok()
    };
    becomes(
        || {
            namespaces
                .map(|namespace| create(namespace, &manifest("db", "service: {nodePort: 30432}")))
        },
        [true, false, false],
    );
    let (object, mut rounds) = (inputs::ordinary("shop-db", 5), [(); 3].map(|()| Vec::new()));
    for _ in 0..1000 {
        for (namespace, times) in namespaces.iter().zip(&mut rounds) {
            let start = Instant::now();
            assert!(create(namespace, &object));
            times.push(start.elapsed().as_secs_f64() * 1e3);
        }
    }
    header(&["dry-run create", "p50 ms", "p99 ms"]);
    for (name, times) in [
        "no check",
        "pgwarden, all rules",
        "ValidatingAdmissionPolicy, three rules",
    ]
    .into_iter()
    .zip(rounds)
    {
        let medians: Vec<f64> = times
            .chunks(200)
            .map(|round| quantile(round, 0.5))
            .collect();
        println!(
            "| {name} | {} | {:.2} |",
            spread(&medians, 2),
            quantile(&times, 0.99)
        );
    }
}

pub fn reconciler() {
    header(&[
        "clusters",
        "seconds to settle",
        "its CPU seconds",
        "peak MB",
        "writes in the next 10 s",
        "seconds for one more",
    ]);
    for (count, do_patronis_hang) in [(500, false), (5_000, false), (5_000, true)] {
        // Nothing takes this socket's connections. At the other address they are refused at once.
        let (hanging, _reservation) = pod::free_address();
        let _listener = std::net::TcpListener::bind((&*hanging, 8008)).unwrap();
        let address = if do_patronis_hang {
            &hanging
        } else {
            "127.0.2.1"
        };
        let mut lab = Lab::start(None, "--no-reconciler");
        std::thread::scope(|scope| {
            for lane in 0..16 {
                let lab = &lab;
                scope.spawn(move || {
                    for name in (lane..count).step_by(16).map(|index| format!("db{index}")) {
                        lab.add_pretend_workload(&name, &[address; 2]);
                        lab.api.create(
                            CLUSTERS,
                            &merged(
                                inputs::ordinary(&name, 5),
                                "spec: {numberOfInstances: 2, service: null}",
                            ),
                        );
                        lab.overwrite_status(&name, json!({"PostgresClusterStatus": "Running"}));
                    }
                });
            }
        });
        lab.server.kill();
        lab.server.flags = lab.server.flags.replace("--no-reconciler", "");
        let start = Instant::now();
        lab.server.start();
        let ready = || {
            let metrics = lab.server.plain_get("/metrics").1;
            let is_ready =
                |line: &&str| line.starts_with("pgwarden_cluster_ready{") && line.ends_with('1');
            metrics.lines().filter(is_ready).count()
        };
        while ready() < count {
            assert!(
                start.elapsed() < Duration::from_secs(900),
                "it does not settle"
            );
            std::thread::sleep(Duration::from_millis(500));
        }
        let (seconds, writes) = (start.elapsed().as_secs_f64(), lab.server_writes().len());
        std::thread::sleep(Duration::from_secs(10));
        let (pid, later_writes) = (
            lab.server.process().id(),
            lab.server_writes().len() - writes,
        );
        let (cpu, peak) = (cpu_seconds(pid), peak_megabytes(pid).unwrap());
        let start = Instant::now();
        lab.pretend_cluster(Release::One, "newcomer", "");
        let (one_more, kind) = (
            start.elapsed().as_secs_f64(),
            if do_patronis_hang {
                ", all hanging"
            } else {
                ""
            },
        );
        println!(
            "| {count}{kind} | {seconds:.1} | {cpu:.1} | {peak:.0} | {later_writes} | \
             {one_more:.1} |"
        );
        assert_eq!(
            lab.api
                .list(CLUSTERS)
                .iter()
                .filter(|cluster| state(cluster, "Ready") == "True Running")
                .count(),
            count + 1
        );
    }
}
