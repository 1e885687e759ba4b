//! The StatefulSet of a managed cluster. No I/O.

use serde_json::{Value, json};

use super::configuration::{CONFIG_MOUNT, DATA_MOUNT, RUN_MOUNT, TLS_MOUNTS, major};
use super::objects::{labels, named, patroni_name};
use super::secrets::{Secrets, Source};
use crate::model::settings::OperatorSettings;
use crate::reconcile::cluster::Cluster;
use crate::syntax::quantity::Quantity;
use crate::text::fingerprint;

fn default_image(major: u32) -> &'static str {
    if major >= 18 {
        "ghcr.io/zalando/spilo-18:4.1-p2"
    } else {
        "ghcr.io/zalando/spilo-17:4.0-p3"
    }
}

/// The loop makes Patroni reload when the kubelet has swapped a certificate, even while pgwarden is down.
/// The `chmod` undoes what `fsGroup` can do to the data folder. `$$` is how Kubernetes writes `$`.
fn script() -> String {
    format!(
        r#"chmod 0700 {DATA_MOUNT}/pgroot/data 2>/dev/null
state() {{ cat {TLS_MOUNTS}/server/* {TLS_MOUNTS}/trust/* | cksum; }}
seen=`state`
while sleep 2 && kill -0 $$$$ 2>/dev/null; do
  now=`state`
  [ "$now" = "$seen" ] || kill -HUP $$$$
  seen=$now
done &
exec patroni {CONFIG_MOUNT}/patroni.yml
"#
    )
}

/// `value` without nulls, which server-side apply would keep reporting as a difference.
fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key, without_nulls(value)))
            .collect(),
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}

fn resources(asked: &Value) -> Value {
    let amounts = |list: &str| -> Value {
        let is_amount = |value: &Value| {
            value
                .as_str()
                .and_then(Quantity::parse)
                .is_some_and(|amount| amount > Quantity::ZERO)
        };
        asked[list]
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| is_amount(value))
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    };
    json!({"requests": amounts("requests"), "limits": amounts("limits")})
}

fn environment(cluster: &Cluster) -> Vec<Value> {
    let from_field = |name: &str, path: &str| json!({"name": name, "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": path}}});
    let from_secret = |name: &str, key: &str| json!({"name": name, "valueFrom": {"secretKeyRef": {"name": patroni_name(cluster), "key": key}}});
    let ours = [
        from_field("PATRONI_NAME", "metadata.name"),
        from_field("PATRONI_KUBERNETES_POD_IP", "status.podIP"),
        json!({"name": "PATRONI_RESTAPI_CONNECT_ADDRESS", "value": "$(PATRONI_KUBERNETES_POD_IP):8008"}),
        json!({"name": "PATRONI_POSTGRESQL_CONNECT_ADDRESS", "value": "$(PATRONI_KUBERNETES_POD_IP):5432"}),
        from_secret("PATRONI_RESTAPI_USERNAME", "username"),
        from_secret("PATRONI_RESTAPI_PASSWORD", "password"),
    ];
    let theirs = cluster.spec["env"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|variable| {
            variable["name"]
                .as_str()
                .is_some_and(|name| !name.starts_with("PATRONI_"))
        });
    ours.into_iter().chain(theirs.cloned()).collect()
}

/// PostgreSQL takes a key that root owns only if no more than its group can read it.
fn secret_volume(name: &str, source: &Source) -> Value {
    let items: Vec<Value> = source
        .files
        .iter()
        .map(|(key, path)| json!({"key": key, "path": path}))
        .collect();
    json!({"name": name, "secret": {"secretName": source.secret, "defaultMode": 0o640, "items": items}})
}

fn pod(cluster: &Cluster, secrets: &Secrets, settings: &OperatorSettings) -> Value {
    let spec = &cluster.spec;
    let id = |key: &str, default: i64| spec[key].as_i64().unwrap_or(default);
    let text = |key: &str| spec[key].as_str().filter(|text| !text.is_empty());
    let probe = |path: &str, period: u8, failures: u8| json!({"httpGet": {"path": path, "port": 8008}, "periodSeconds": period, "timeoutSeconds": 5, "failureThreshold": failures});
    let mounts = [
        ("pgdata", DATA_MOUNT),
        ("run", RUN_MOUNT),
        ("dshm", "/dev/shm"),
        ("patroni", CONFIG_MOUNT),
    ]
    .map(|(name, path)| (name, path.to_owned()));
    let mounts = mounts.into_iter().chain(
        ["server", "replication", "trust"].map(|name| (name, format!("{TLS_MOUNTS}/{name}"))),
    );
    let apart = json!({"weight": 100, "podAffinityTerm": {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": settings.labels_of(&cluster.key.name)}}});
    let mut annotations = json!(
        spec["podAnnotations"]
            .as_object()
            .cloned()
            .unwrap_or_default()
    );
    // A variable is read only at the start, so new credentials must make new Pods.
    annotations["pgwarden.dev/patroni-credentials"] =
        fingerprint(secrets.patroni.1.as_bytes()).into();
    json!({
        "metadata": {"labels": labels(cluster, settings), "annotations": annotations},
        "spec": {
            "serviceAccountName": patroni_name(cluster),
            "terminationGracePeriodSeconds": 300,
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": id("spiloRunAsUser", 101),
                "runAsGroup": id("spiloRunAsGroup", 103),
                "fsGroup": id("spiloFSGroup", 103),
                "fsGroupChangePolicy": "OnRootMismatch",
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "affinity": {"nodeAffinity": spec["nodeAffinity"], "podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [apart]}},
            "tolerations": spec["tolerations"],
            "topologySpreadConstraints": spec["topologySpreadConstraints"],
            "priorityClassName": text("podPriorityClassName"),
            "schedulerName": text("schedulerName"),
            "containers": [{
                "name": "postgres",
                "image": text("dockerImage").unwrap_or(default_image(major(cluster))),
                "command": ["/bin/sh", "-c", script()],
                "env": environment(cluster),
                "ports": [{"name": "postgresql", "containerPort": 5432}, {"name": "patroni", "containerPort": 8008}],
                "resources": resources(&spec["resources"]),
                "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
                // By default a replica turns unready at a lag of one megabyte, which any burst of writes exceeds.
                "readinessProbe": probe("/readiness?lag=1GB", 5, 3),
                "livenessProbe": probe("/liveness", 10, 12),
                "volumeMounts": mounts.map(|(name, path)| json!({"name": name, "mountPath": path})).collect::<Vec<_>>(),
            }],
            "volumes": [
                {"name": "run", "emptyDir": {}},
                {"name": "dshm", "emptyDir": {"medium": "Memory"}},
                {"name": "patroni", "configMap": {"name": patroni_name(cluster)}},
                secret_volume("server", &secrets.server),
                secret_volume("replication", &secrets.replication),
                secret_volume("trust", &secrets.trust),
            ],
        },
    })
}

pub fn stateful_set(
    cluster: &Cluster,
    secrets: &Secrets,
    replicas: i64,
    settings: &OperatorSettings,
) -> Value {
    let (name, volume) = (&cluster.key.name, &cluster.spec["volume"]);
    let claim = json!({
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": volume["size"]}},
        "storageClassName": volume["storageClass"].as_str().filter(|class| !class.is_empty()),
        "selector": volume["selector"],
    });
    let spec = json!({
        "replicas": replicas,
        "serviceName": format!("{name}-config"),
        "selector": {"matchLabels": settings.labels_of(name)},
        // In order, a replica that waits for a primary with a higher number would wait for ever.
        "podManagementPolicy": "Parallel",
        "updateStrategy": {"type": "OnDelete"},
        "template": pod(cluster, secrets, settings),
        "volumeClaimTemplates": [{"metadata": {"name": "pgdata"}, "spec": claim}],
    });
    named(
        cluster,
        settings,
        name,
        json!({"spec": without_nulls(spec)}),
    )
}

/// Kubernetes does not let the claim template change, so then the StatefulSet has to be made anew.
pub fn has_same_claims(live: &Value, wanted: &Value) -> bool {
    let [live, wanted] = [live, wanted].map(|set| &set["spec"]["volumeClaimTemplates"][0]["spec"]);
    requested_size(live) == requested_size(wanted)
        && live["storageClassName"] == wanted["storageClassName"]
        && ["matchLabels", "matchExpressions"].iter().all(|key| {
            // The API server drops an empty one.
            let [live, wanted] = [live, wanted].map(|claim| {
                Some(&claim["selector"][key])
                    .filter(|part| ![Value::Null, json!({}), json!([])].contains(part))
            });
            live == wanted
        })
}

pub fn requested_size(claim_spec: &Value) -> Option<Quantity> {
    Quantity::parse(claim_spec["resources"]["requests"]["storage"].as_str()?)
}
