//! The fields that managed mode does not carry out.

use crate::crd::zalando::SPEC;
use crate::document::{Node, Value};

const SUPPORTED_FIELDS: [&str; 22] = [
    "teamId",
    "numberOfInstances",
    "postgresql",
    "volume",
    "users",
    "databases",
    "patroni",
    "resources",
    "service",
    "allowedSourceRanges",
    "env",
    "dockerImage",
    "tls",
    "podAnnotations",
    "podPriorityClassName",
    "schedulerName",
    "nodeAffinity",
    "tolerations",
    "topologySpreadConstraints",
    "spiloRunAsUser",
    "spiloRunAsGroup",
    "spiloFSGroup",
];

const UNSUPPORTED_VOLUME_FIELDS: [&str; 5] =
    ["subPath", "isSubPathExpr", "iops", "throughput", "type"];

/// Each that asks for something, with its key, and whether it is a field that pgwarden knows.
pub fn fields<'a>(spec: Node<'a>) -> impl Iterator<Item = (&'a str, Node<'a>, bool)> {
    let of_volume = spec.get("volume").fields();
    let of_volume = of_volume.filter(|(key, _)| UNSUPPORTED_VOLUME_FIELDS.contains(key));
    let of_spec = spec
        .fields()
        .filter(|(key, _)| !SUPPORTED_FIELDS.contains(key));
    let is_known = |key| SPEC.field(key).is_some() || UNSUPPORTED_VOLUME_FIELDS.contains(&key);
    (of_spec.chain(of_volume))
        .filter(|(key, node)| asks_for_something(key, *node))
        .map(move |(key, node)| (key, node, is_known(key)))
}

fn asks_for_something(key: &str, node: Node<'_>) -> bool {
    match node.value() {
        Value::Bool(flag) => *flag != (key == "enableShmVolume"),
        Value::Map => node.has_children() || SPEC.field(key).is_some_and(|it| it.zero_counts),
        Value::List => node.has_children(),
        _ => !matches!(node.scalar().as_deref(), None | Some("" | "0")),
    }
}
