//! Deletes of other objects that would take a protected cluster's data with them. Each cluster in
//! question is judged as if it were deleted itself, so levels and exceptions hold alike. A delete
//! that cannot be judged for a failed lookup is refused, and can be tried again.

use super::admission::{Response, forbidden};
use super::answer::Answer;
use super::claims::{Instances, instance_of};
use crate::document::{Document, Node};
use crate::model::crunchy;
use crate::model::metadata::PROTECT_ANNOTATION;
use crate::model::neighbour::{self, Neighbour};
use crate::model::resource::CRD_NAME;
use crate::model::surroundings::{Selection, Surroundings, UNKNOWN};
use crate::observe::Purpose;
use crate::rules::{Finding, Kind, Operation, Policies, Severity, Subject, judge};
use crate::text::{Quoted, listed};

#[derive(Clone, Copy, PartialEq)]
pub enum Guarded {
    Namespace,
    Crd,
    Claim,
}

struct Objection {
    message: String,
    /// That of the first protected cluster.
    finding: Finding,
    would_refuse: bool,
}

/// The kind that could not be read.
struct Unread(neighbour::Kind);

impl Guarded {
    pub fn identify(group: &str, kind: &str) -> Option<Self> {
        match (group, kind) {
            ("", "Namespace") => Some(Self::Namespace),
            ("apiextensions.k8s.io", "CustomResourceDefinition") => Some(Self::Crd),
            ("", "PersistentVolumeClaim") => Some(Self::Claim),
            _ => None,
        }
    }

    pub fn answer(
        self,
        uid: &str,
        object: Node<'_>,
        policies: &Policies,
        surroundings: &Surroundings,
    ) -> Answer {
        Answer {
            namespace: self.namespace(object).to_owned(),
            name: object
                .at(&["metadata", "name"])
                .text()
                .unwrap_or_default()
                .to_owned(),
            purpose: if self == Self::Crd {
                Purpose::DeleteOfCrd
            } else {
                Purpose::Delete
            },
            ..respond_to_objection(uid, self.objection(object, policies, surroundings))
        }
    }

    /// The namespace in which the clusters are, or the empty one for all.
    fn namespace(self, object: Node<'_>) -> &str {
        let key = if self == Self::Namespace {
            "name"
        } else {
            "namespace"
        };
        object.at(&["metadata", key]).text().unwrap_or_default()
    }

    fn objection(
        self,
        object: Node<'_>,
        policies: &Policies,
        surroundings: &Surroundings,
    ) -> Option<Objection> {
        if object.at(&["metadata", "deletionTimestamp"]).is_set() {
            return None;
        }
        let name = object.at(&["metadata", "name"]).text()?;
        let guard = Guard {
            policies,
            surroundings,
        };
        let read = |kind| Neighbour::read(kind, object);
        let outcome = match self {
            Self::Namespace => guard.of_namespace(&read(neighbour::Kind::Namespace)),
            Self::Crd => guard.of_crd(name),
            Self::Claim => guard.of_claim(&read(neighbour::Kind::PersistentVolumeClaim)),
        };
        outcome.unwrap_or_else(|Unread(kind)| guard.try_again(kind, self.namespace(object)))
    }
}

/// `what` is followed by the names of the protected clusters, which are the messages of `found`.
fn objection_for(what: &str, mut found: Vec<Objection>) -> Option<Objection> {
    found.sort_by_key(|it| it.finding.severity != Severity::Deny);
    let names = listed(found.iter().map(|it| &it.message))?;
    let plural = if found.len() > 1 { "s" } else { "" };
    let first = found.swap_remove(0);
    Some(Objection {
        message: format!(
            "{what} the protected cluster{plural} {names}: {}",
            first.finding.line()
        ),
        ..first
    })
}

struct Guard<'a> {
    policies: &'a Policies,
    surroundings: &'a Surroundings,
}

impl<'a> Guard<'a> {
    /// It is empty also where nothing is looked up, and until the answer has come.
    fn read(&self, kind: neighbour::Kind, selection: Selection) -> Result<&'a [Neighbour], Unread> {
        match self.surroundings.select(kind, selection) {
            None if self.surroundings.is_unread(kind) => Err(Unread(kind)),
            found => Ok(found.unwrap_or_default()),
        }
    }

    fn of_namespace(&self, namespace: &Neighbour) -> Result<Option<Objection>, Unread> {
        // The label needs no lookup, and holds whether there are clusters or not.
        if let Some(objection) =
            self.judge(Kind::Postgresql, "{}", &namespace.name, Some(namespace))
        {
            return Ok(Some(Objection {
                message: format!("this namespace is protected: {}", objection.finding.line()),
                ..objection
            }));
        }
        let [zalando, crunchy] = [Kind::Postgresql, Kind::Crunchy]
            .map(|kind| self.protected(kind, std::slice::from_ref(namespace)));
        let mut found = zalando?;
        found.extend(crunchy?);
        Ok(objection_for("this namespace holds", found))
    }

    fn of_crd(&self, name: &str) -> Result<Option<Objection>, Unread> {
        let kind = match name {
            CRD_NAME => Kind::Postgresql,
            crunchy::CRD_NAME => Kind::Crunchy,
            _ => return Ok(None),
        };
        let namespaces = self.read(neighbour::Kind::Namespace, Selection::All)?;
        Ok(objection_for(
            "deleting this CRD would delete",
            self.protected(kind, namespaces)?,
        ))
    }

    fn of_claim(&self, claim: &Neighbour) -> Result<Option<Objection>, Unread> {
        let Some((kind, name, instance)) = instance_of(claim) else {
            return Ok(None);
        };
        let named = |name: &str| Selection::Named(name.to_owned());
        let namespace = self.read(neighbour::Kind::Namespace, named(&claim.namespace));
        let Some(cluster) = self.read(kind.of_clusters(), named(name))?.first() else {
            return Ok(None);
        };
        let Some(protected) = self.judge_cluster(kind, cluster, namespace?.first()) else {
            return Ok(None);
        };
        let unread = || Unread(kind.of_clusters());
        let document = Document::from_json(cluster.manifest()).map_err(|_| unread())?;
        let manifest = document.root();
        let policy = self
            .policies
            .of_manifest(kind, &cluster.namespace, manifest);
        let subject = Subject::new(kind, Operation::Inspect, manifest, &policy.operator);
        let pods = self.read(neighbour::Kind::Pod, Instances::pods_of(&subject, name));
        let claims = self.read(neighbour::Kind::PersistentVolumeClaim, Selection::Outlines);
        // A watch knows that the cluster is protected, but not which instance is its primary.
        if !subject.spec.is_set() {
            return Err(unread());
        }
        let instances = Instances {
            cluster: &subject,
            pods: pods?,
            claims: claims?,
        };
        Ok(instances
            .why_needed(instance)
            .and_then(|why| objection_for(why, vec![protected])))
    }

    /// The delete is judged as if it took a protected cluster with it.
    fn try_again(&self, unread: neighbour::Kind, namespace: &str) -> Option<Objection> {
        let manifest =
            serde_json::json!({"metadata": {"annotations": {PROTECT_ANNOTATION: "true"}}});
        let objection = self.judge(Kind::Postgresql, &manifest.to_string(), namespace, None)?;
        Some(Objection {
            message: format!(
                "pgwarden could not read the {}, so it cannot tell whether this would delete a \
                 protected cluster's data; try again, and run pgwarden doctor if this goes on [{}]",
                unread.resource().2,
                objection.finding.rule
            ),
            ..objection
        })
    }

    fn protected(&self, kind: Kind, namespaces: &[Neighbour]) -> Result<Vec<Objection>, Unread> {
        let namespaces: foldhash::HashMap<&str, &Neighbour> =
            namespaces.iter().map(|it| (&*it.name, it)).collect();
        let judged = |cluster: &Neighbour| {
            self.judge_cluster(kind, cluster, namespaces.get(&*cluster.namespace).copied())
        };
        let clusters = self.read(kind.of_clusters(), Selection::Outlines)?;
        Ok(clusters.iter().filter_map(judged).collect())
    }

    /// The message is the cluster's name.
    fn judge_cluster(
        &self,
        kind: Kind,
        cluster: &Neighbour,
        labelled: Option<&Neighbour>,
    ) -> Option<Objection> {
        Some(Objection {
            message: Quoted(&format!("{}/{}", cluster.namespace, cluster.name)).to_string(),
            ..self.judge(kind, cluster.manifest(), &cluster.namespace, labelled)?
        })
    }

    /// It has no message yet.
    fn judge(
        &self,
        kind: Kind,
        manifest: &str,
        namespace: &str,
        labelled: Option<&Neighbour>,
    ) -> Option<Objection> {
        let document = Document::from_json(manifest).ok()?;
        let policy = self.policies.of_manifest(kind, namespace, document.root());
        let surroundings = labelled.cloned().map(Surroundings::of_namespace);
        let subject = Subject::new(kind, Operation::Delete, document.root(), &policy.operator)
            .within(namespace, surroundings.as_ref().unwrap_or(&UNKNOWN));
        let verdict = judge(&subject, policy);
        Some(Objection {
            message: String::new(),
            finding: verdict.findings().next()?.clone(),
            would_refuse: verdict.would_refuse,
        })
    }
}

fn respond_to_objection(uid: &str, objection: Option<Objection>) -> Answer {
    let Some(Objection {
        message,
        finding,
        would_refuse,
    }) = objection
    else {
        return Response::allow(uid).into_answer();
    };
    let mut answer = match finding.severity {
        Severity::Deny => forbidden(uid, message),
        Severity::Warn => Response {
            warnings: vec![message],
            ..Response::allow(uid)
        }
        .into_answer(),
    };
    answer.findings.push((finding.rule, finding.severity));
    if would_refuse {
        answer.result = "would-refuse";
    }
    answer
}
