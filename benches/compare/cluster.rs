//! Through a real API server, which shares the two cores with etcd, pgwarden and the load.

use std::time::Instant;

use serde_json::{Value, json};

use crate::inputs;
use crate::measure::{header, quantile, spread};
use crate::support::lab::{CLUSTERS, Lab, POLICIES, POLICY_BINDINGS};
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
