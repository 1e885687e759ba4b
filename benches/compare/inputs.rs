//! The manifests and reviews that are sent, as the API server would send them.

use bytes::Bytes;
use serde_json::{Value, json};

use crate::support::{manifest, merged, yaml};

const ORDINARY: &str = "
    numberOfInstances: 3, dockerImage: 'ghcr.io/zalando/spilo-17:4.0-p3',
    volume: {size: 100Gi, storageClass: fast},
    resources: {requests: {cpu: '2', memory: 8Gi}, limits: {cpu: '4', memory: 8Gi}},
    postgresql: {parameters: {
      max_connections: '200', shared_buffers: 2GB, work_mem: 16MB,
      log_statement: ddl, timezone: UTC}},
    patroni: {
      synchronous_mode: true, switchover: {enabled: true},
      pg_hba: [local all all trust, hostssl replication standby all md5,
        hostssl all all 10.0.0.0/8 scram-sha-256]},
    enableLogicalBackup: true, logicalBackupSchedule: '30 0 * * *',
    service: {type: NodePort, nodePort: 30432},
    tolerations: [{key: databases, operator: Exists, effect: NoSchedule}]";

/// A valid manifest that grows with `size`, in the parts that rules read.
pub fn ordinary(name: &str, size: usize) -> Value {
    let mut object = manifest(name, ORDINARY);
    let spec = &mut object["spec"];
    for index in 0..size {
        spec["users"][format!("service_{index}")] = json!(["login", "createdb"]);
        spec["databases"][format!("database_{index}")] = format!("service_{index}").into();
        spec["podAnnotations"][format!("example.com/note-{index}")] =
            "a value of ordinary length".into();
    }
    spec["env"] = (0..size)
        .map(|index| json!({"name": format!("SETTING_{index}"), "value": "a value"}))
        .collect();
    object
}

fn owned_fields(value: &Value) -> Value {
    value
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, value)| (format!("f:{key}"), owned_fields(value)))
        .collect()
}

/// As it is stored after `kubectl apply`.
pub fn stored(object: &Value) -> Value {
    let mut stored = merged(
        object.clone(),
        "status: {PostgresClusterStatus: Running},
         metadata: {namespace: shop, uid: 5d2b6f0e-8a51-4c3e-9a77-0f6c1e2d3b4a, resourceVersion: \
         '123456', generation: 7, creationTimestamp: '2026-01-02T03:04:05Z'}",
    );
    let fields = json!({"f:spec": owned_fields(&object["spec"])});
    stored["metadata"]["annotations"] =
        json!({"kubectl.kubernetes.io/last-applied-configuration": object.to_string()});
    stored["metadata"]["managedFields"] = json!([
        {
            "manager": "kubectl",
            "operation": "Update",
            "apiVersion": "acid.zalan.do/v1",
            "fieldsType": "FieldsV1",
            "fieldsV1": fields,
        },
    ]);
    stored
}

fn review(object: &Value, old: &Value) -> Bytes {
    let request = json!({
        "uid": "0b1c2d3e-4f50-6172-8394-a5b6c7d8e9f0",
        "kind": {"group": "acid.zalan.do", "version": "v1", "kind": "postgresql"},
        "resource": {"group": "acid.zalan.do", "version": "v1", "resource": "postgresqls"},
        "name": "shop-db", "namespace": "shop",
        "operation": if old.is_null() { "CREATE" } else { "UPDATE" },
        "userInfo": {"username": "admin", "groups": ["system:authenticated"]},
        "object": object, "oldObject": old, "dryRun": false, "options": {"fieldManager": "kubectl"},
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
        .to_string()
        .into()
}

/// The smallest of what `make` gives that has `bytes` or more.
fn of_size<T>(bytes: usize, length: impl Fn(&T) -> usize, make: impl Fn(usize) -> T) -> T {
    (0..).map(make).find(|made| length(made) >= bytes).unwrap()
}

fn update(size: usize) -> Bytes {
    let change = "spec: {volume: {size: 200Gi}}";
    let warned = merged(
        ordinary("shop-db", size),
        "spec: {enableMasterLoadBalancer: true, postgresql: {parameters: {max_wal_senders: '2'}}}",
    );
    review(&stored(&merged(warned.clone(), change)), &stored(&warned))
}

pub const FULL_UPDATE: &str = "full update";

/// A manifest that uses many features, stored and then changed.
fn full_update_of(change: &str) -> Bytes {
    let old = yaml(include_str!("full.yaml"));
    review(&stored(&merged(old.clone(), change)), &stored(&old))
}

pub fn full_update() -> Bytes {
    full_update_of("spec: {volume: {size: 200Gi}}")
}

fn full_roll() -> Bytes {
    full_update_of("spec: {resources: {limits: {cpu: '6'}}}")
}

fn small_create() -> Bytes {
    of_size(2_000, Bytes::len, |size| {
        review(&ordinary("shop-db", size), &Value::Null)
    })
}

pub fn reviews() -> [(&'static str, Bytes); 6] {
    let wrong = "spec: {numberOfInstances: 1, service: {type: null}, patroni: {switchover: {type: \
                 Failover}}}";
    [
        (FULL_UPDATE, full_update()),
        ("full roll", full_roll()),
        ("2 kB create", small_create()),
        ("11 kB update", of_size(11_000, Bytes::len, update)),
        (
            "refusal",
            of_size(2_000, Bytes::len, |size| {
                review(&merged(ordinary("shop-db", size), wrong), &Value::Null)
            }),
        ),
        ("110 kB update", of_size(110_000, Bytes::len, update)),
    ]
}

/// Those on which two builds are compared.
pub fn for_baseline() -> [(&'static str, Bytes); 5] {
    let parameter = "spec: {postgresql: {parameters: {work_mem: 8MB}}}";
    let full = yaml(include_str!("full.yaml"));
    [
        (FULL_UPDATE, full_update()),
        ("full update of work_mem", full_update_of(parameter)),
        ("full roll", full_roll()),
        ("full create", review(&full, &Value::Null)),
        ("2 kB create", small_create()),
    ]
}

pub fn conversion(count: usize) -> Bytes {
    let object = of_size(10_000, String::len, |size| {
        stored(&ordinary("shop-db", size)).to_string()
    });
    let request = format!(
        r#"{{"uid":"u","desiredAPIVersion":"acid.zalan.do/v2beta1","objects":[{}]}}"#,
        vec![object; count].join(",")
    );
    let kind = r#""apiVersion":"apiextensions.k8s.io/v1","kind":"ConversionReview""#;
    format!(r#"{{{kind},"request":{request}}}"#).into()
}
