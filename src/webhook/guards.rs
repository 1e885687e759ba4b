//! Deletes of other objects that would take a protected cluster's data with them. Each cluster in
//! question is judged as if it were deleted itself, so levels and exceptions hold alike. What
//! cannot be looked up is let through.

use crate::document::{Document, Node};
use crate::model::crunchy;
use crate::model::names::{DATA_VOLUME, ordinal};
use crate::model::neighbour::{self, Neighbour};
use crate::model::resource::CRD_NAME;
use crate::model::surroundings::{Selection, Surroundings, UNKNOWN};
use crate::rules::{Finding, Kind, Operation, Policies, Severity, Subject, judge};
use crate::text::{Quoted, listed};

#[derive(Clone, Copy, PartialEq)]
pub enum Guarded {
    Namespace,
    Crd,
    Claim,
}

pub struct Objection {
    pub message: String,
    /// That of the first protected cluster.
    pub finding: Finding,
    pub would_refuse: bool,
}

/// A protected cluster.
struct Protected {
    name: String,
    finding: Finding,
    would_refuse: bool,
}

impl Guarded {
    pub fn identify(group: &str, kind: &str) -> Option<Self> {
        match (group, kind) {
            ("", "Namespace") => Some(Self::Namespace),
            ("apiextensions.k8s.io", "CustomResourceDefinition") => Some(Self::Crd),
            ("", "PersistentVolumeClaim") => Some(Self::Claim),
            _ => None,
        }
    }

    /// The namespace in which the clusters are, or the empty one for all.
    pub fn namespace(self, object: Node<'_>) -> &str {
        let key = if self == Self::Namespace {
            "name"
        } else {
            "namespace"
        };
        object.at(&["metadata", key]).text().unwrap_or_default()
    }

    pub fn objection(
        self,
        object: Node<'_>,
        policies: &Policies,
        surroundings: &Surroundings,
    ) -> Option<Objection> {
        if object.at(&["metadata", "deletionTimestamp"]).is_set() {
            return None;
        }
        let name = object.at(&["metadata", "name"]).text()?;
        let inquiry = Inquiry {
            policies,
            surroundings,
        };
        let (what, mut found) = match self {
            Self::Namespace => {
                let namespace = Neighbour::read(neighbour::Kind::Namespace, object);
                let of_kind = |kind| inquiry.protected(kind, std::slice::from_ref(&namespace));
                (
                    "this namespace holds",
                    [Kind::Postgresql, Kind::Crunchy]
                        .into_iter()
                        .flat_map(of_kind)
                        .collect(),
                )
            }
            Self::Crd => {
                let kinds = [
                    (CRD_NAME, Kind::Postgresql),
                    (crunchy::CRD_NAME, Kind::Crunchy),
                ];
                let (_, kind) = kinds.into_iter().find(|(crd, _)| *crd == name)?;
                let namespaces = surroundings
                    .all(neighbour::Kind::Namespace)
                    .unwrap_or_default();
                (
                    "deleting this CRD would delete",
                    inquiry.protected(kind, namespaces),
                )
            }
            Self::Claim => inquiry.of_claim(&Neighbour::read(
                neighbour::Kind::PersistentVolumeClaim,
                object,
            ))?,
        };
        found.sort_by_key(|it: &Protected| it.finding.severity != Severity::Deny);
        let names = listed(found.iter().map(|it| &it.name))?;
        let plural = if found.len() > 1 { "s" } else { "" };
        let Protected {
            finding,
            would_refuse,
            ..
        } = found.swap_remove(0);
        Some(Objection {
            message: format!(
                "{what} the protected cluster{plural} {names}: {}",
                finding.line()
            ),
            finding,
            would_refuse,
        })
    }
}

struct Inquiry<'a> {
    policies: &'a Policies,
    surroundings: &'a Surroundings,
}

impl Inquiry<'_> {
    fn protected(&self, kind: Kind, namespaces: &[Neighbour]) -> Vec<Protected> {
        let namespaces: foldhash::HashMap<&str, &Neighbour> =
            namespaces.iter().map(|it| (&*it.name, it)).collect();
        let clusters = self
            .surroundings
            .select(kind.of_clusters(), Selection::Outlines);
        let judged = |cluster: &Neighbour| {
            self.judge(kind, cluster, namespaces.get(&*cluster.namespace).copied())
        };
        clusters
            .unwrap_or_default()
            .iter()
            .filter_map(judged)
            .collect()
    }

    fn judge(
        &self,
        kind: Kind,
        cluster: &Neighbour,
        namespace: Option<&Neighbour>,
    ) -> Option<Protected> {
        let document = Document::from_json(cluster.manifest()).ok()?;
        let policy = self
            .policies
            .of_manifest(kind, &cluster.namespace, document.root());
        let surroundings = namespace.cloned().map(Surroundings::of_namespace);
        let subject = Subject::new(kind, Operation::Delete, document.root(), &policy.operator)
            .within(
                &cluster.namespace,
                surroundings.as_ref().unwrap_or(&UNKNOWN),
            );
        let verdict = judge(&subject, policy);
        Some(Protected {
            name: Quoted(&format!("{}/{}", cluster.namespace, cluster.name)).to_string(),
            finding: verdict.findings().next()?.clone(),
            would_refuse: verdict.would_refuse,
        })
    }

    fn of_claim(&self, claim: &Neighbour) -> Option<(&'static str, Vec<Protected>)> {
        let (kind, name, instance) = match claim.label(crunchy::CLUSTER_LABEL) {
            Some(cluster) => (
                Kind::Crunchy,
                cluster,
                claim.label(crunchy::INSTANCE_LABEL)?,
            ),
            None => {
                let pod = claim.name.strip_prefix(DATA_VOLUME)?.strip_prefix('-')?;
                let (cluster, _) = pod.rsplit_once('-')?;
                ordinal(cluster, pod).map(|_| (Kind::Postgresql, cluster, pod))?
            }
        };
        let namespace = self
            .surroundings
            .named(neighbour::Kind::Namespace, &claim.namespace);
        let cluster = self
            .surroundings
            .named(kind.of_clusters(), name)
            .present()?;
        let protected = self.judge(kind, cluster, namespace.present())?;
        let what = match &self.primaries(kind, cluster)?[..] {
            [] if kind == Kind::Postgresql => {
                "no instance is the primary, so this claim may hold the newest data of"
            }
            primaries if primaries.iter().any(|it| it == instance) => {
                "this claim holds the data of the primary of"
            }
            _ => return None,
        };
        Some((what, vec![protected]))
    }

    /// The instances that may be the primary. A label goes stale on a lost node, and the status
    /// while the operator is at work, so one label counts before the status, and that before two.
    fn primaries(&self, kind: Kind, cluster: &Neighbour) -> Option<Vec<String>> {
        let document = Document::from_json(cluster.manifest()).ok()?;
        let settings = &self
            .policies
            .of_manifest(kind, &cluster.namespace, document.root())
            .operator;
        let (cluster_label, role_label, field) = match kind {
            Kind::Crunchy => (
                crunchy::CLUSTER_LABEL,
                crunchy::ROLE_LABEL,
                "startupInstance",
            ),
            _ => (
                &*settings.cluster_name_label,
                &*settings.pod_role_label,
                "primary",
            ),
        };
        let recorded = document
            .root()
            .at(&["status", field])
            .filled()
            .map(|it| vec![it.to_owned()]);
        let of_cluster = Selection::Labelled(cluster_label.to_owned(), cluster.name.clone());
        let Some(pods) = self.surroundings.select(neighbour::Kind::Pod, of_cluster) else {
            return recorded;
        };
        let leaders = pods.iter().filter(|it| {
            matches!(
                it.label(role_label),
                Some("master" | "primary" | "standby_leader")
            )
        });
        // A pooler has the role label too.
        let instance = |pod: &Neighbour| match kind {
            Kind::Crunchy => pod.label(crunchy::INSTANCE_LABEL).map(str::to_owned),
            _ => ordinal(&cluster.name, &pod.name).map(|_| pod.name.clone()),
        };
        let labelled: Vec<String> = leaders.filter_map(instance).collect();
        Some(recorded.filter(|_| labelled.len() != 1).unwrap_or(labelled))
    }
}
