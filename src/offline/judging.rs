//! The last stages, for one manifest: it is judged, its findings are located, and it is planned.

use std::collections::HashMap;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::files::display_name;
use super::installations::{Era, Reach};
use super::located::Located;
use super::object::Object;
use super::old::Old;
use super::pairing::Partner;
use super::plan::Plan;
use super::reached::of_input;
use super::rendered::Rendered;
use super::verdict::judge_file;
use super::world::World;
use crate::document::{Document, Node};
use crate::impact::{Change, Effect, Values};
use crate::rules::{Finding, Kind, Operation, Policy, Severity, Subject, Verdict};
use crate::text::Quoted;

/// What is done with each manifest, beside judging it.
#[derive(Clone, Copy, PartialEq)]
pub enum Task {
    Check,
    /// For this time.
    Plan(Timestamp),
    Render,
}

impl Task {
    fn time(self) -> Option<Timestamp> {
        match self {
            Self::Plan(now) => Some(now),
            Self::Check | Self::Render => None,
        }
    }
}

#[derive(Default)]
pub struct Judged {
    pub findings: Vec<Located>,
    /// How many findings were beyond the limit for one manifest.
    pub unlisted: usize,
    pub plan: Option<Plan>,
    pub rendered: Option<Rendered>,
    pub reaches: Vec<Reach>,
}

pub struct Judge<'a> {
    pub old: &'a Old,
    pub world: &'a World,
    pub task: Task,
}

/// What `kubectl get` prints exists already, so the rules about creating it do not apply.
fn operation_for(manifest: Node<'_>) -> Operation {
    match manifest.at(&["metadata", "uid"]).is_set() {
        true => Operation::Inspect,
        false => Operation::Create,
    }
}

/// What stays the same of a mistake that has only moved in its list, or is waived now.
fn essence(
    finding: &Finding,
    manifest: Node<'_>,
) -> (&'static str, String, String, Option<String>) {
    let path = String::from_iter(
        finding
            .path
            .split(['[', ']'])
            .filter(|it| it.parse::<usize>().is_err()),
    );
    let cause = finding
        .message
        .split("; ")
        .next()
        .unwrap_or_default()
        .to_owned();
    let value = manifest
        .anchored_at(finding.anchor)
        .scalar()
        .filter(|_| !finding.at_key);
    (finding.rule, path, cause, value.map(Into::into))
}

impl Judge<'_> {
    /// The manifest that this one updates.
    pub fn predecessor(
        &self,
        kind: Kind,
        object: &Object,
        partner: &Partner,
    ) -> Result<Option<Object>> {
        let found = match &self.world.live {
            Some(live) => {
                let json =
                    live.manifest(kind, self.world.namespace_of(object.node()), object.name());
                json.map(|it| {
                    Some(Object::live(
                        &object.home,
                        Document::from_json(&it?).ok()?.into_owned(),
                    ))
                })
            }
            None => self
                .old
                .counterpart(kind, object.name(), partner)
                .map(|it| it.cloned()),
        };
        found.with_context(|| display_name(&object.home.file))
    }

    pub fn judge(&self, kind: Kind, object: &Object, before: Option<&Object>) -> Judged {
        let (new, old, file) = (object.node(), before.map(Object::node), &*object.home.file);
        let work = |subject: &Subject<'_>, policy: &Policy| {
            let verdict = judge_file(subject, policy);
            let locate =
                |it: &Finding| Located::new(object.locate(it.anchor, it.at_key), subject, it);
            let judged = Judged {
                findings: verdict.findings().map(locate).collect(),
                unlisted: verdict.unlisted_refusals + verdict.unlisted_warnings,
                plan: self.task.time().map(|now| Plan::of(subject, now)),
                rendered: (self.task == Task::Render).then(|| Rendered::of(subject, &verdict)),
                reaches: Vec::new(),
            };
            (judged, verdict)
        };
        let (mut judged, verdict) = self.world.examine(
            (kind, operation_for(new)),
            (new, old),
            (file, Era::After),
            work,
        );
        if let Some(old) = old.filter(|_| !verdict.warnings.is_empty()) {
            self.mark_standing(kind, object, old, &verdict, &mut judged.findings);
        }
        judged
            .findings
            .sort_by(|a, b| (&a.file, a.line, a.column).cmp(&(&b.file, b.line, b.column)));
        // With nothing to compare them with, the clusters are taken to exist as they are.
        let stored = old.or((self.old.is_empty() && self.world.live.is_none()).then_some(new));
        if let Some(stored) =
            stored.filter(|_| kind == Kind::Postgresql && self.task != Task::Render)
        {
            let results = (&mut judged.findings[..], &mut judged.plan);
            judged.reaches = of_input(self.world, (file, self.task.time()), [stored, new], results);
        }
        if let Some((plan, before)) = judged.plan.as_mut().zip(before) {
            plan.add_changes(self.change_of_namespace(before, object));
        }
        let root = object.home.root_name();
        judged
            .findings
            .iter_mut()
            .for_each(|it| it.root.clone_from(&root));
        judged
            .plan
            .iter_mut()
            .for_each(|it| it.root.clone_from(&root));
        judged
    }

    /// A rendered manifest without a namespace goes wherever it is applied.
    fn change_of_namespace(&self, before: &Object, after: &Object) -> Option<Change> {
        let [old, new] = [before, after].map(|it| self.world.namespace_of(it.node()));
        let shown = |it: &str| (!it.is_empty()).then(|| Quoted(it).to_string());
        let are_of_one_root = before
            .home
            .root
            .as_ref()
            .zip(after.home.root.as_ref())
            .is_some_and(|(a, b)| a.key == b.key);
        (old != new && are_of_one_root && self.world.live.is_none()).then(|| Change {
            path: "metadata.namespace".to_owned(),
            effect: Effect::Unknown,
            detail: "if that is another namespace, the cluster is deleted and made anew; \
                --namespace tells"
                .to_owned(),
            values: Values::Replaced {
                old: shown(old),
                new: shown(new),
            },
        })
    }

    /// Marks the warnings that the old manifest has too. Each old one stands for one new one.
    fn mark_standing(
        &self,
        kind: Kind,
        object: &Object,
        old: Node<'_>,
        verdict: &Verdict,
        findings: &mut [Located],
    ) {
        let earlier =
            self.world
                .examine_earlier(kind, [old, object.node()], &object.home.file, judge_file);
        let mut left: HashMap<_, usize> = HashMap::new();
        for finding in earlier.findings() {
            *left.entry(essence(finding, old)).or_default() += 1;
        }
        for (finding, located) in verdict.findings().zip(findings) {
            if let Some(count @ 1..) = left.get_mut(&essence(finding, object.node())) {
                *count -= 1;
                located.is_standing = finding.severity == Severity::Warn;
            }
        }
    }
}
