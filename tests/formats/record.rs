//! Records what this build of pgwarden stores in a cluster, as fixtures for the upgrade tests.
//! `scripts/record-format` runs it.

#[path = "../support/mod.rs"]
mod support;

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use support::formats::{BINDING_CRD, COLLECTIONS, add_own_certificate};
use support::lab::*;
use support::operator::Release;
use support::*;

const RUNNING: &str = "
    users: {shop-app: [createdb], readers: [nologin], plain: []}, databases: {shop: shop-app},
    postgresql: {version: '18', parameters: {shared_buffers: 16MB, fsync: 'off'}},
    patroni: {ttl: 20, loop_wait: 1, retry_timeout: 3, initdb: {locale: C, encoding: UTF8}}";

/// Every field that reaches a child. It has no instances, since no node here could run them.
const EVERY_FIELD: &str = "
    numberOfInstances: 0, dockerImage: 'example.com/spilo:1',
    volume: {storageClass: fast, selector: {matchLabels: {disk: ssd}}},
    resources: {requests: {cpu: 1000m, memory: 1024Mi}, limits: {cpu: '0', memory: 2Gi}},
    env: [{name: A, value: a}, {name: B, valueFrom: {secretKeyRef: {name: b, key: b}}}],
    podAnnotations: {example.com/note: a}, podPriorityClassName: high, schedulerName: other,
    nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
      {matchExpressions: [{key: disk, operator: In, values: [ssd]}]}]}},
    tolerations: [{key: a, operator: Exists, effect: NoExecute, tolerationSeconds: 0}],
    topologySpreadConstraints: [
      {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {}}],
    spiloRunAsUser: 999, spiloRunAsGroup: 998, spiloFSGroup: 0,
    tls: {secretName: own, caFile: ca.crt}, allowedSourceRanges: [192.0.2.0/24],
    service: {type: LoadBalancer, nodePort: 30432, metadata: {labels: {a: b}, annotations: {c: d}}},
    patroni: {
      replicationTLSSecret: {name: own}, pg_hba: [hostssl all all all md5], ttl: 0,
      synchronous_mode: true, synchronous_mode_strict: false, synchronous_node_count: 1,
      failsafe_mode: false, maximum_lag_on_failover: 1024, slots: {a: {type: physical}},
      initdb: {data-checksums: 'true', locale: C}}";

static IS_BUILT: AtomicBool = AtomicBool::new(false);

fn main() {
    let folder = std::env::args()
        .nth(1)
        .expect("give the folder to write to");
    let write = |name: &str, content: Value| {
        std::fs::write(Path::new(&folder).join(name), format!("{content:#}\n")).unwrap();
    };
    let lab = Lab::before_install(Some(Release::One), "");
    lab.api.call("PATCH", CRD, &every_field_allowed()).unwrap();
    write("operator-crd.json", without_noise(lab.api.get(CRD)));
    lab.install();
    let lab = lab.running_pods();

    let api = lab.api.clone();
    let collector = std::thread::spawn(move || collect_statuses(&api));
    build_clusters(&lab);
    IS_BUILT.store(true, Ordering::Relaxed);
    write("statuses.json", collector.join().unwrap().into());
    write("objects.json", stored_objects(&lab).into());
    let mut crds = [CRD, BINDING_CRD].map(|path| without_noise(lab.api.get(path)));
    crds[0]["spec"]["conversion"] = json!({"strategy": "None"});
    write("crds.json", json!(crds));

    lab.kubectl("delete pg db --timeout 100s").ok();
    let claims = lab.api.list(&format!("{CORE}/persistentvolumeclaims"));
    write(
        "claims.json",
        claims.into_iter().map(without_noise).collect(),
    );
}

/// The tests' small CRD would prune most of the fields in `EVERY_FIELD`.
fn every_field_allowed() -> Value {
    let spec = "/spec/versions/0/schema/openAPIV3Schema/properties/spec";
    let open = |path: String| {
        json!({
            "op": "add",
            "path": path + "/x-kubernetes-preserve-unknown-fields",
            "value": true,
        })
    };
    json!([
        open(spec.to_owned()),
        open(format!("{spec}/properties/patroni"))
    ])
}

fn trigger(lab: &Lab, value: &str, section: &str) {
    let metadata = format!("{{annotations: {{pgwarden.dev/trigger-switchover: {value}}}}}");
    let spec = format!("{{patroni: {{switchover: {{enabled: true, {section}}}}}}}");
    lab.api
        .patch(&v1("db"), &format!("metadata: {metadata}, spec: {spec}"));
}

fn build_clusters(lab: &Lab) {
    add_own_certificate(lab);
    lab.api
        .create(CLUSTERS, &in_managed_mode(manifest("full", EVERY_FIELD)));
    lab.await_state("full", "Ready", "True ScaledToZero");

    lab.api
        .create(CLUSTERS, &in_managed_mode(manifest("db", RUNNING)));
    lab.await_streaming("db");
    lab.bind("shop", "db", "shop-app", "shop");
    // Passwords that are plainly not real ones. That of Patroni also causes a roll.
    let credentials = |user| format!("{user}.db.credentials.postgresql.acid.zalan.do");
    let secrets = ["postgres", "shop-app", "plain"].map(credentials);
    let full = [
        "full-patroni",
        "postgres.full.credentials.postgresql.acid.zalan.do",
    ];
    for secret in secrets
        .iter()
        .map(String::as_str)
        .chain(full)
        .chain(["db-patroni"])
    {
        lab.api.patch(
            &format!("{CORE}/secrets/{secret}"),
            "stringData: {password: example}",
        );
    }
    eventually(
        || state(&lab.stored("db"), "Ready"),
        |ready| ready.starts_with("False"),
    );
    lab.await_streaming("db");
    for value in ["first", "second"] {
        trigger(lab, value, "");
        becomes(
            || lab.stored("db")["status"]["patroni"]["switchover"].take(),
            value,
        );
        lab.await_streaming("db");
    }
    lab.await_binding("shop", "True Bound");

    let spec =
        "users: {app: []}, service: {type: NodePort}, patroni: {switchover: {enabled: true}}";
    let triggered = "metadata: {annotations: {pgwarden.dev/trigger-switchover: old}}";
    lab.api
        .create(CLUSTERS, &merged(manifest("theirs", spec), triggered));
    lab.add_pretend_members("theirs", &["127.0.2.1", "127.0.2.2"]);
    let mut operator = operator::Operator::new(&lab.api, Release::One, "theirs");
    operator.write("Creating").write("Running");
    lab.await_ready("theirs");
}

/// One status for each different set of keys and reasons that goes by.
fn collect_statuses(api: &api::Api) -> Vec<Value> {
    let mut seen = std::collections::BTreeMap::new();
    while !IS_BUILT.load(Ordering::Relaxed) {
        for mut cluster in api.list(CLUSTERS) {
            let status = cluster["status"].take();
            let keys = ["progress", "patroni"].map(|part| {
                status[part]
                    .as_object()
                    .map(|part| part.keys().cloned().collect::<Vec<_>>())
            });
            let reason = text(&status["conditions"][0]["reason"]);
            if status.is_object() {
                seen.entry((reason, keys)).or_insert(status);
            }
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    seen.into_values().collect()
}

/// The resources, then everything that pgwarden has made for them.
fn stored_objects(lab: &Lab) -> Vec<Value> {
    let mut objects = lab.api.list(CLUSTERS);
    objects.extend(lab.api.list(BINDINGS));
    for (api_version, kind, path) in COLLECTIONS {
        let ours = format!("{path}?labelSelector=app.kubernetes.io/managed-by=pgwarden");
        for mut child in lab.api.list(&ours) {
            (child["apiVersion"], child["kind"]) = (api_version.into(), kind.into());
            objects.push(without_pem(child));
        }
    }
    objects.into_iter().map(without_noise).collect()
}

/// Private keys do not belong in a repository, and certificates expire. The tests issue new ones.
fn without_pem(mut object: Value) -> Value {
    let entries = object.get_mut("data").and_then(Value::as_object_mut);
    for value in entries.into_iter().flat_map(|entries| entries.values_mut()) {
        if BASE64_STANDARD
            .decode(text(value))
            .is_ok_and(|bytes| bytes.starts_with(b"-----"))
        {
            *value = "".into();
        }
    }
    object
}

/// Leaves out what only the API server and Kubernetes' own controllers have written.
fn without_noise(object: Value) -> Value {
    let is_ours = matches!(
        object["kind"].as_str(),
        Some("postgresql" | "PostgresqlBinding")
    );
    let object = merged(
        object,
        "metadata: {managedFields: null, creationTimestamp: null}",
    );
    if is_ours {
        object
    } else {
        merged(object, "status: null, metadata: {uid: null}")
    }
}
