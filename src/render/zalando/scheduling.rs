//! Where Pods may run.

use super::cluster::Cluster;
use super::metadata::{Entries, of_setting};
use crate::crd::kubernetes::{PREFERRED_TERMS, REQUIRED_TERMS};
use crate::document::Node;
use crate::render::value::{Origin, Value, object, setting};

/// Terms about the nodes of the Pods that have these `labels`.
pub fn pod_terms<'a>(labels: Entries<'a>, topology: Value<'a>, is_preference: bool) -> Value<'a> {
    let term = object! {
        "labelSelector": object! { "matchLabels": Value::merged(labels) },
        "topologyKey": topology,
    };
    match is_preference {
        true => {
            let weighted = object! { "weight": 1, "podAffinityTerm": term };
            object! { PREFERRED_TERMS: Value::list([weighted]) }
        }
        false => object! { REQUIRED_TERMS: Value::list([term]) },
    }
}

impl<'a> Cluster<'a> {
    /// The manifest's replace the operator's one.
    pub(super) fn tolerations(&self) -> Value<'a> {
        let written = self.spec.get("tolerations");
        if written.has_children() {
            return written.into();
        }
        let mut own = of_setting("toleration", &self.settings.toleration);
        own.retain(|(key, value)| {
            ["key", "operator", "value", "effect"].contains(key) && value.read().is_given()
        });
        Value::list((!own.is_empty()).then(|| Value::map(own).by(Origin::Setting("toleration"))))
    }

    /// For the instances and the poolers, whose Pods have these `labels`.
    pub(super) fn affinity(&self, labels: impl FnOnce() -> Entries<'a>) -> Value<'a> {
        let settings = self.settings;
        let nodes = self.node_affinity(Some(self.spec.get("nodeAffinity")));
        let apart = settings.enable_pod_antiaffinity.then(|| {
            let topology = setting!(settings, pod_antiaffinity_topology_key);
            pod_terms(
                labels(),
                topology,
                settings.pod_antiaffinity_preferred_during_scheduling,
            )
        });
        let is_wanted = nodes.read().is_set() || apart.is_some();
        is_wanted
            .then(|| object! { "nodeAffinity": nodes, "podAntiAffinity": apart })
            .into()
    }

    /// The render sorts the labels, and the operator does not.
    pub fn orders_affinity_at_random(&self) -> bool {
        self.settings.node_readiness_label.len() > 1
    }

    /// What is `written`, with the operator's `node_readiness_label` worked in.
    pub(super) fn node_affinity(&self, written: Option<Node<'a>>) -> Value<'a> {
        let labels = of_setting("node_readiness_label", &self.settings.node_readiness_label);
        if labels.is_empty() {
            return written.into();
        }
        let demand = |(key, value): (&'a str, Value<'a>)| {
            object! { "key": key, "operator": "In", "values": Value::list([value]) }
        };
        let demands: Vec<_> = labels.into_iter().map(demand).collect();
        let term = |own: Vec<Value<'a>>| {
            object! { "matchExpressions": Value::list(own.into_iter().chain(demands.clone())) }
        };
        let required = written
            .map(|it| it.get(REQUIRED_TERMS))
            .filter(Node::is_set);
        let terms = match required.map(|it| it.get("nodeSelectorTerms")) {
            None => Value::list([term(Vec::new())]),
            Some(own) => match &*self.settings.node_readiness_label_merge {
                "OR" => Value::list(own.items().map(Value::from).chain([term(Vec::new())])),
                // Each term loses its `matchFields` in this.
                "AND" => Value::list(own.items().map(|it| {
                    term(
                        it.get("matchExpressions")
                            .items()
                            .map(Value::from)
                            .collect(),
                    )
                })),
                _ => own.into(),
            },
        };
        object! {
            REQUIRED_TERMS: object! { "nodeSelectorTerms": terms },
            PREFERRED_TERMS: written.map(|it| it.get(PREFERRED_TERMS)),
        }
    }
}
