//! What applying one manifest, or pruning one cluster, will do. These fields are the JSON output of
//! `plan`.

use std::collections::BTreeSet;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use super::installations::{Era, Reach};
use super::live::Live;
use super::located::Located;
use super::object::Stored;
use super::old::Old;
use super::verdict::judge_file;
use super::world::World;
use crate::document::Document;
use crate::impact::reconfiguration::Step;
use crate::impact::{self, Change, Changes, Effect};
use crate::model::surroundings::{Lookup, Selection};
use crate::rules::{Kind, Operation, Subject};
use crate::text::{Quoted, listed, shown_key};

#[derive(Serialize)]
pub struct Plan {
    pub kind: Kind,
    pub namespace: Option<String>,
    pub name: String,
    /// What its manifest was rendered from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub root: Option<String>,
    pub effect: Effect,
    pub changes: Vec<Change>,
    pub findings: Vec<Located>,
    /// For the operator, if its release is to change.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checklist: Vec<Step>,
    /// Whether a change of the operator leaves this cluster without a primary for a time.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub outage: bool,
    /// For the operator: how many clusters have each effect.
    #[serde(skip)]
    pub outlook: Option<String>,
    /// Whether the cluster is no input, and stands here for a change of its operator.
    #[serde(skip)]
    pub is_only_reached: bool,
    /// How many milder changes there are than those listed.
    #[serde(skip)]
    pub unlisted_changes: usize,
    /// Whether a change, listed or not, has an effect that is not known.
    #[serde(skip)]
    pub(super) has_unknown: bool,
}

impl Plan {
    pub(super) fn named(kind: Kind, namespace: &str, name: &str) -> Self {
        Self {
            kind,
            namespace: Some(shown_key(namespace).to_owned()).filter(|it| !it.is_empty()),
            name: shown_key(name).to_owned(),
            root: None,
            effect: Effect::None,
            changes: Vec::new(),
            findings: Vec::new(),
            checklist: Vec::new(),
            outage: false,
            outlook: None,
            is_only_reached: false,
            unlisted_changes: 0,
            has_unknown: false,
        }
    }

    pub(super) fn unchanged(subject: &Subject<'_>) -> Self {
        Self::named(subject.kind, subject.namespace, subject.name)
    }

    /// Its findings are yet to be added.
    pub fn of(subject: &Subject<'_>, now: Timestamp) -> Self {
        let Changes {
            listed,
            unlisted: unlisted_changes,
            has_unknown,
        } = impact::changes(subject, now);
        let mut plan = Self {
            unlisted_changes,
            has_unknown,
            ..Self::unchanged(subject)
        };
        plan.add_changes(listed);
        plan
    }

    pub(super) fn add_changes(&mut self, changes: impl IntoIterator<Item = Change>) {
        self.changes.extend(changes);
        self.changes.sort_by_key(|it| std::cmp::Reverse(it.effect));
        self.effect = self.changes.first().map_or(Effect::None, |it| it.effect);
        self.has_unknown |= self.changes.iter().any(|it| it.effect == Effect::Unknown);
    }

    /// Adds what changes of the operator do to this cluster.
    pub(super) fn add(&mut self, reaches: &[Reach]) {
        for (_, reached) in reaches {
            self.outage |= reached.is_outage;
            self.add_changes(reached.changes.iter().cloned());
        }
    }

    /// Says how many there were. One stays if it is why this change replaces the Pods.
    pub fn drop_standing_findings(&mut self) -> usize {
        let rolls = self.effect >= Effect::Roll;
        let is_old_news =
            |it: &mut Located| it.is_standing && !(rolls && it.rule == "rolls-at-every-sync");
        self.findings.extract_if(.., is_old_news).count()
    }

    pub fn is_of_operator(&self) -> bool {
        matches!(self.kind, Kind::Configuration(_))
    }

    /// The effect for which to be prepared: what is not known may well replace the Pods.
    pub fn worst_case(&self) -> Effect {
        match self.has_unknown {
            true => self.effect.max(Effect::Roll),
            false => self.effect,
        }
    }

    /// A binding, or the operator, stands here only if there is something to say of it.
    pub fn is_worth_listing(&self) -> bool {
        let has_news =
            !(self.findings.is_empty() && self.changes.is_empty() && self.checklist.is_empty());
        has_news || !(self.kind == Kind::Binding || self.is_of_operator())
    }

    fn could_be_renamed_from(&self, gone: &Self) -> bool {
        self.kind == gone.kind && (self.namespace == gone.namespace || self.name == gone.name)
    }
}

/// The live clusters in the namespaces of the `plans` that have no plan.
fn unplanned(plans: &[Plan], live: &Live, default_namespace: &str) -> Result<Vec<Stored>> {
    let mut namespaces: BTreeSet<&str> = plans
        .iter()
        .filter_map(|it| it.namespace.as_deref())
        .collect();
    namespaces.extend(plans.is_empty().then_some(default_namespace));
    let planned: BTreeSet<_> = plans
        .iter()
        .map(|it| (it.kind.name(), it.namespace.as_deref(), &*it.name))
        .collect();
    let mut found = Vec::new();
    for namespace in namespaces {
        for kind in [Kind::Postgresql, Kind::Crunchy] {
            let all = Lookup {
                kind: kind.of_clusters(),
                selection: Selection::All,
            };
            for cluster in live.read(&all, namespace)? {
                if !planned.contains(&(kind.name(), Some(namespace), &cluster.name)) {
                    found.push(Stored::live(kind, cluster.manifest()));
                }
            }
        }
    }
    Ok(found)
}

/// Adds the deletion of each cluster that only `old`, or the live cluster, has.
pub fn prune(plans: &mut Vec<Plan>, old: &Old, world: &World, now: Timestamp) -> Result<()> {
    let live = world
        .live
        .as_ref()
        .map(|live| unplanned(plans, live, &world.default_namespace));
    let live = live.transpose()?;
    let mut deletions = Vec::new();
    let gone = old.unmatched().map(|(kind, it)| Stored::of(kind, it));
    for manifest in gone.chain(live.into_iter().flatten()) {
        let document = Document::from_json(&manifest.json)?;

        deletions.push(world.examine(
            (manifest.kind, Operation::Delete),
            (document.root(), None),
            (&manifest.start.file, Era::After),
            |subject, policy| {
                let locate = |finding| Located {
                    source: None,
                    root: manifest.root.clone(),
                    ..Located::new(manifest.start.clone(), subject, finding)
                };
                let verdict = judge_file(subject, policy);
                Plan {
                    findings: verdict.findings().map(locate).collect(),
                    root: manifest.root.clone(),
                    ..Plan::of(subject, now)
                }
            },
        ));
    }
    for plan in plans
        .iter_mut()
        .filter(|plan| plan.effect == Effect::Create)
    {
        let gone = deletions
            .iter()
            .filter(|gone| plan.could_be_renamed_from(gone));
        if let Some((names, change)) =
            listed(gone.take(5).map(|it| Quoted(&it.name))).zip(plan.changes.first_mut())
        {
            change.detail += &format!(
                "; a rename is a delete and a create, so it gets none of the data of {names}"
            );
        }
    }
    plans.extend(deletions);
    Ok(())
}
