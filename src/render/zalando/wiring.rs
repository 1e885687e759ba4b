//! What ties the Pods of a cluster to each other and to the operator. A Pod keeps what it was
//! started with, so new Pods with another wiring may not work beside it.

use jiff::Timestamp;
use serde::Deserialize;

use super::render::Render;
use super::volumes::POSTGRES;
use crate::document::Node;
use crate::model::settings::Pairs;
use crate::render::field::Field;

/// Where Patroni keeps the leader lock.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Store {
    Endpoints,
    ConfigMaps,
    Etcd,
}

/// A part that a Pod does not tell is `None`.
#[derive(Clone, Debug, PartialEq)]
pub struct Wiring {
    pub created: Option<Timestamp>,
    pub store: Store,
    pub etcd_host: Option<String>,
    pub labels: Pairs,
    /// The labels by which its Patroni finds the other members.
    pub selector: Option<Pairs>,
    /// The key of the label that holds its role.
    pub role_label: Option<String>,
    /// The superuser and the replication user.
    pub users: [Option<String>; 2],
    /// The Secrets with their passwords.
    pub secrets: [Option<String>; 2],
}

impl Wiring {
    pub fn of_pod(pod: Node<'_>) -> Self {
        Self::read(pod.into())
    }

    /// That of the Pods that the operator would make.
    pub fn of_render(render: &Render<'_>) -> Self {
        Self::read(render.whole().pod())
    }

    fn read(pod: Field<'_, '_>) -> Self {
        let containers = || pod.at(&["spec", "containers"]).items();
        let postgres = containers().find(|it| it.get("name").text() == Some(POSTGRES));
        let variables = postgres.or_else(|| containers().next());
        let variables = Vec::from_iter(variables.into_iter().flat_map(|it| it.get("env").items()));
        let variable = |name| {
            variables
                .iter()
                .rfind(|it| it.get("name").text() == Some(name))
        };
        // Spilo takes any text for true.
        let is_set = |name| {
            variable(name)
                .is_some_and(|it| it.get("value").is_given() || it.get("valueFrom").is_set())
        };
        let text = |name| Some(variable(name)?.get("value").non_empty()?.to_owned());
        let secret = |name| {
            let reference = variable(name)?.at(&["valueFrom", "secretKeyRef", "name"]);
            reference.text().map(str::to_owned)
        };
        let selector = variable("KUBERNETES_LABELS").and_then(|it| {
            let json = String::deserialize(serde_json::json!(it.get("value"))).ok()?;
            serde_json::from_str(&json).ok()
        });
        let labels = pod.at(&["metadata", "labels"]).entries();
        let label = |(key, value): (&str, Field<'_, '_>)| Some((key.into(), value.text()?.into()));
        Self {
            created: pod
                .at(&["metadata", "creationTimestamp"])
                .text()
                .and_then(|it| it.parse().ok()),
            etcd_host: text("ETCD_HOST"),
            store: match () {
                () if is_set("ETCD_HOST") && !is_set("DCS_ENABLE_KUBERNETES_API") => Store::Etcd,
                () if is_set("KUBERNETES_USE_CONFIGMAPS") => Store::ConfigMaps,
                () => Store::Endpoints,
            },
            labels: labels.filter_map(label).collect(),
            selector,
            role_label: text("KUBERNETES_ROLE_LABEL"),
            users: ["PGUSER_SUPERUSER", "PGUSER_STANDBY"].map(text),
            secrets: ["PGPASSWORD_SUPERUSER", "PGPASSWORD_STANDBY"].map(secret),
        }
    }

    /// With the parts that it does not tell taken from `other`.
    pub fn or(&self, other: &Self) -> Self {
        let either = |ours: &[Option<String>; 2], theirs: &[Option<String>; 2]| {
            [0, 1].map(|at| ours[at].clone().or_else(|| theirs[at].clone()))
        };
        Self {
            selector: self.selector.clone().or_else(|| other.selector.clone()),
            role_label: self.role_label.clone().or_else(|| other.role_label.clone()),
            users: either(&self.users, &other.users),
            secrets: either(&self.secrets, &other.secrets),
            ..self.clone()
        }
    }

    pub fn has_labels(&self, wanted: &Pairs) -> bool {
        wanted
            .iter()
            .all(|(key, value)| self.labels.get(key) == Some(value))
    }
}
