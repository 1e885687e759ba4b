//! What a cluster takes of the things that a ResourceQuota counts.

use std::collections::BTreeMap;

use super::admitted::{Pods, total};
use super::manifest::{Manifest, Mode};
use crate::document::Node;
use crate::model::neighbour::{Neighbour, Quota, QuotaScope};
use crate::syntax::quantity::Quantity;

/// In the key of a quota, this follows the name of a StorageClass.
pub const OF_CLASS: &str = ".storageclass.storage.k8s.io/";

pub fn covers(quota: &Quota, pods: &Pods<'_, '_>) -> bool {
    let priority_class = pods.set.spec().get("priorityClassName").non_empty();
    let is_best_effort = pods.containers.iter().all(|it| it.requests.is_empty());
    quota.scopes.iter().all(
        |QuotaScope {
             name,
             operator,
             values,
         }| {
            let is_listed = values.iter().any(|class| Some(&**class) == priority_class);
            match (&**name, &**operator) {
                ("NotTerminating", _) => true,
                ("BestEffort", _) => is_best_effort,
                ("NotBestEffort", _) => !is_best_effort,
                ("PriorityClass", "In") => is_listed,
                // A Pod that names no class may get a default one.
                ("PriorityClass", "NotIn") => !is_listed && priority_class.is_some(),
                ("PriorityClass", "Exists") => priority_class.is_some(),
                _ => false,
            }
        },
    )
}

/// The least that the cluster takes of each thing, and the field to point at.
pub fn demand<'a>(
    manifest: &Manifest<'a>,
    quota: &Quota,
    ranges: &[Neighbour],
    default_class: impl Fn() -> Option<&'a str>,
) -> BTreeMap<String, (Quantity, Node<'a>)> {
    let mut demand = BTreeMap::new();
    let mut add = |key: String, amount: Quantity, node| {
        let (sum, _) = demand.entry(key).or_insert((Quantity::ZERO, node));
        *sum = amount.plus(*sum);
    };
    let count = |number: i64| Quantity::bytes(number.into());
    for pods in manifest
        .admitted(ranges)
        .iter()
        .filter(|pods| covers(quota, pods))
    {
        add(
            "pods".to_owned(),
            count(pods.set.count),
            pods.set.count_field,
        );
        let resources = pods
            .containers
            .first()
            .and_then(|first| first.resources)
            .unwrap_or(manifest.spec);
        for (list, amounts) in [
            ("requests", total(pods, |it| &it.requests)),
            ("limits", total(pods, |it| &it.limits)),
        ] {
            for (key, amount) in amounts {
                let known = ["cpu", "memory"].into_iter().find(|known| *known == key);
                let node = known.map_or(resources, |key| resources.at(&[list, key]));
                add(format!("{list}.{key}"), amount.times(pods.set.count), node);
            }
        }
    }
    if !quota.scopes.is_empty() {
        return demand;
    }
    for volume in manifest.volumes() {
        let size = volume
            .size
            .quantity()
            .filter(|it| *it > Quantity::ZERO)
            .unwrap_or(Quantity::ZERO)
            .times(volume.count);
        let class = volume.class.non_empty().or_else(&default_class);
        for (key, amount) in of_claims(class, size, volume.count) {
            let node = if key.ends_with("storage") {
                volume.size
            } else {
                volume.section
            };
            add(key, amount, node);
        }
    }
    let sets = if manifest.mode == Mode::Crunchy {
        manifest.instances()
    } else {
        1
    };
    add(
        "count/statefulsets.apps".to_owned(),
        count(sets),
        manifest.spec,
    );
    for field in manifest
        .node_port_services()
        .into_iter()
        .chain(manifest.load_balancers())
    {
        add("services.nodeports".to_owned(), count(1), field);
    }
    add(
        "services".to_owned(),
        count(manifest.service_names().len() as i64),
        manifest.spec,
    );
    for field in manifest.load_balancers() {
        add("services.loadbalancers".to_owned(), count(1), field);
    }
    demand
}

/// What so many claims, of that size in all, take of a quota.
pub fn of_claims(class: Option<&str>, size: Quantity, count: i64) -> Vec<(String, Quantity)> {
    let of_class = class.map(|class| format!("{class}{OF_CLASS}"));
    let both = |prefix: String| {
        [
            (format!("{prefix}requests.storage"), size),
            (
                format!("{prefix}persistentvolumeclaims"),
                Quantity::bytes(count.into()),
            ),
        ]
    };
    of_class
        .into_iter()
        .chain([String::new()])
        .flat_map(both)
        .collect()
}
