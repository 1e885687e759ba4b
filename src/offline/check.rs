//! Judges every manifest in the given files and folders.

use std::borrow::Cow;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use rayon::prelude::*;

use super::files;
use super::inputs::{Piece, Pieces, Search, pieces};
use super::installations::{Era, Reach};
use super::located::Located;
use super::old::{Name, Old, Place};
use super::own_object::OwnObject;
use super::pairing::Identity;
use super::patches::Patches;
use super::plan::Plan;
use super::reached::of_input;
use super::reconfiguration::Surveys;
use super::rendered::Rendered;
use super::unrendered::{SkipReason, is_foreign, read_part, why_unrendered};
use super::verdict::judge_file;
use super::walk::{Exclusions, Source, files_in};
use super::world::World;
use crate::document::yaml::{Part, Position};
use crate::document::{Document, Node};
use crate::rules::{Kind, Operation};
use crate::text::closest;

/// Parts of files are checked side by side in batches of about this size, which keeps the output in
/// order and memory flat.
const BATCH_BYTES: usize = 512 << 10;

#[derive(Default)]
pub struct CheckResult {
    /// Those that are not in one of the `plans`.
    pub findings: Vec<Located>,
    pub plans: Vec<Plan>,
    /// The plans of the operators, and of the clusters that they reach beyond the inputs.
    pub reached: Vec<Plan>,
    reaches: Vec<Reach>,
    pub rendered: Vec<Rendered>,
    /// How many of the documents that were passed over have turned out to be the operator's.
    pub of_operator: usize,
    pub remarks: Vec<String>,
    /// How many manifests were judged.
    pub checked: usize,
    /// How many documents were of other kinds.
    pub passed_over: usize,
    /// How many files, or templates in them, could not be parsed and held none of our kinds.
    pub foreign: usize,
    /// How many templates and patches of our kinds were passed over.
    pub unrendered: usize,
    /// How many findings were beyond the limit for one manifest.
    pub unlisted: usize,
    pub errors: Vec<anyhow::Error>,
    /// Whether the rest of the file is not to be read.
    ends_file: bool,
}

impl CheckResult {
    fn count_skipped(&mut self, skip_reason: SkipReason) {
        match skip_reason {
            SkipReason::Foreign => self.foreign += 1,
            SkipReason::Template => self.unrendered += 1,
        }
    }

    /// Notes that the rest of a file cannot be read.
    fn fail(&mut self, source: &Source, error: anyhow::Error) {
        self.ends_file = true;
        match is_foreign(source) {
            true => self.foreign += 1,
            false => self.errors.push(error),
        }
    }
}

/// What manifests are judged by.
pub struct Run {
    pub old: Old,
    pub world: World,
    pub exclusions: Exclusions,
    /// Whether a file that is named counts as one that was found in a folder.
    pub is_lenient: bool,
    pub task: Task,
    /// Whether what only `old` has is deleted.
    pub prunes: bool,
}

/// What is done with each manifest, beside judging it.
#[derive(Clone, Copy, PartialEq)]
pub enum Task {
    Check,
    /// For this time.
    Plan(Timestamp),
    Render,
}

/// After its own number, and that of its file.
type Input = (usize, (usize, Piece));

fn numbered(files: impl Iterator<Item = Pieces>) -> impl Iterator<Item = Input> {
    let pieces = files
        .enumerate()
        .flat_map(|(number, pieces)| pieces.map(move |it| (number, it)));
    pieces.enumerate()
}

impl Run {
    /// Calls `report` with the outcome of each part of each file, in order, and then with that of
    /// the operator's objects.
    pub fn check(
        &mut self,
        paths: &[PathBuf],
        mut report: impl FnMut(CheckResult) -> Result<()>,
    ) -> Result<()> {
        let mut sources = files_in(paths, &self.exclusions);
        for source in sources.iter_mut().flatten().filter(|it| it.path != *"-") {
            source.is_named &= !self.is_lenient;
        }
        let patches = Patches::around(sources.iter().flatten());
        let default_namespace = &self.world.default_namespace.clone();
        let search = Search {
            patches: &patches,
            default_namespace,
        };
        let (own_objects, inputs): (_, Box<dyn Iterator<Item = Input>>) =
            if self.old.is_empty() && self.world.inventory().is_none() {
                let (found, files) = search.ahead(sources);
                (found, Box::new(numbered(files)))
            } else {
                let all: Vec<Input> = numbered(sources.into_iter().map(pieces)).collect();
                self.take_in(&all, &patches);
                let found = all
                    .par_iter()
                    .flat_map_iter(|(_, (_, it))| search.in_piece(it));
                (found.collect(), Box::new(all.into_iter()))
            };
        let mut old = self.old.own_objects.clone();
        old.iter_mut().for_each(|it| it.is_pruned = self.prunes);
        self.world
            .take_in(own_objects, old, self.task != Task::Render)?;
        // `check` can judge manifests under a release without knowing the operator.
        let is_upgrade =
            self.world.asks_for_release && (self.task != Task::Check || paths.is_empty());
        ensure!(
            !(is_upgrade && self.world.installations.is_empty()),
            "--operator-release needs the operator as it is: use --live, or give its Deployment \
             and its configuration"
        );
        let mut surveys = Surveys::new(&self.world);
        check_all(inputs, (self, &patches), |outcome| {
            surveys.add(&outcome.reaches);
            report(outcome)
        })?;
        if self.task == Task::Render {
            return Ok(());
        }
        let found = surveys.conclude(&self.world, &self.old, self.task != Task::Check);
        let mut outcome = CheckResult {
            of_operator: found.inputs,
            remarks: found.remarks,
            ..CheckResult::default()
        };
        match self.task {
            Task::Plan(_) => outcome
                .reached
                .extend(found.operators.into_iter().chain(found.clusters)),
            _ => outcome
                .findings
                .extend(found.operators.into_iter().flat_map(|it| it.findings)),
        }
        report(outcome)
    }

    /// Pairs the manifests with the old ones, and adds all objects to the surroundings.
    fn take_in(&mut self, all: &[Input], patches: &Patches) {
        let parts = || {
            all.iter().filter_map(|(number, (_, piece))| match piece {
                Piece::Part(source, Ok(part)) => Some((*number, source, part)),
                _ => None,
            })
        };
        if !self.old.is_empty() {
            let parts = parts().collect::<Vec<_>>().into_par_iter();
            let new = parts.flat_map_iter(|part| identities(part, &self.world, patches));
            self.old.pair_with(new.collect());
        }
        // What is applied along with a manifest is part of its surroundings, wherever it stands.
        if let Some(inventory) = self.world.inventory() {
            for (_, source, part) in parts() {
                // A fault is reported when the part is checked.
                let _ = read_part(source, part, |document, _| {
                    files::objects(document.root())
                        .into_iter()
                        .filter(|it| !patches.hold(source, *it))
                        .for_each(|it| inventory.add_coming(it));
                });
            }
        }
    }
}

/// Those of the manifests in a part that `check_part` will judge.
fn identities(
    (number, source, part): (usize, &Source, &Part),
    world: &World,
    patches: &Patches,
) -> Vec<(Name, Place, Identity)> {
    let mut found = Vec::new();
    let _ = read_part(source, part, |located, lines_before| {
        for object in files::objects(located.root()) {
            let is_rendered = || {
                why_unrendered((source, part), (located, lines_before), object, patches).is_none()
            };
            if let Some(kind) = Kind::of(object).filter(|_| is_rendered()) {
                let name = object.at(&["metadata", "name"]).text().unwrap_or_default();
                let namespace = Some(world.namespace_of(object)).filter(|it| !it.is_empty());
                let identity = Identity::new(object, namespace, &source.path, &source.input);
                found.push((
                    (kind.name(), name.to_owned()),
                    (number, found.len()),
                    identity,
                ));
            }
        }
    });
    found
}

fn check_all(
    mut parts: impl Iterator<Item = Input>,
    (run, patches): (&Run, &Patches),
    mut report: impl FnMut(CheckResult) -> Result<()>,
) -> Result<()> {
    let check = |(part_number, (number, piece)): Input| match piece {
        Piece::Part(source, Ok(part)) => (
            number,
            check_part((part_number, &source, &part), run, patches),
        ),
        Piece::Part(source, Err(error)) => {
            let mut outcome = CheckResult::default();
            outcome.fail(&source, error);
            (number, outcome)
        }
        Piece::Skipped(reason) => {
            let mut outcome = CheckResult::default();
            outcome.count_skipped(reason);
            (number, outcome)
        }
        Piece::Unreadable(error) => (
            number,
            CheckResult {
                errors: vec![error],
                ..CheckResult::default()
            },
        ),
    };
    let mut ended_file = None;
    loop {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while bytes < BATCH_BYTES
            && let Some((part_number, (number, part))) = parts.next()
        {
            bytes += part.size();
            batch.extend((ended_file != Some(number)).then_some((part_number, (number, part))));
        }
        if batch.is_empty() && bytes == 0 {
            return Ok(());
        }
        for (number, outcome) in batch.into_par_iter().map(check).collect::<Vec<_>>() {
            if ended_file != Some(number) {
                ended_file = outcome.ends_file.then_some(number);
                report(outcome)?;
            }
        }
    }
}

fn check_part(
    (number, source, part): (usize, &Source, &Part),
    run: &Run,
    patches: &Patches,
) -> CheckResult {
    let Run {
        old, world, task, ..
    } = run;
    let path = &*source.path;
    let file = files::display_name(path);
    let (lines, mut places) = (std::cell::OnceCell::new(), (0..).map(|it| (number, it)));
    let mut outcome = CheckResult::default();
    let read = read_part(source, part, |located, lines_before| {
        for object in files::objects(located.root()) {
            let fault = |cause: &str| {
                let line = lines_before + located.position(object.anchor(), true).line;
                anyhow::anyhow!("{file}:{line}: {cause}")
            };
            let Some(kind) = Kind::of(object) else {
                outcome
                    .errors
                    .extend(near_miss(object).as_deref().map(fault));
                let patch = patches
                    .hold(source, object)
                    .then(|| OwnObject::read(object, "", [path; 2]));
                match patch
                    .flatten()
                    .is_some_and(|it| it.is_surely_the_operators())
                {
                    true => outcome.unrendered += 1,
                    false => outcome.passed_over += 1,
                }
                continue;
            };
            if let Some(cause) =
                why_unrendered((source, part), (located, lines_before), object, patches)
            {
                match source.is_named {
                    true => outcome.errors.push(fault(cause)),
                    false => outcome.unrendered += 1,
                }
                continue;
            }
            let name = object.at(&["metadata", "name"]).text().unwrap_or_default();
            let json = match &world.live {
                Some(live) => live
                    .manifest(kind, world.namespace_of(object), name)
                    .map(|json| json.map(Cow::from)),
                None => old
                    .counterpart(kind, name, places.next().unwrap_or_default())
                    .map(|old| old.map(|it| Cow::from(&it.json))),
            };
            let json = match json.with_context(|| file.clone()) {
                Ok(json) => json,
                Err(error) => {
                    outcome.errors.push(error);
                    // A plan would call it new.
                    if matches!(task, Task::Plan(_)) {
                        continue;
                    }
                    None
                }
            };
            // This was a document before, so it can be read again.
            let before = json
                .as_deref()
                .and_then(|json| Document::from_json(json).ok());
            // What `kubectl get` prints exists already, so the rules about creating it do not
            // apply.
            let operation = if object.get("metadata").get("uid").is_set() {
                Operation::Inspect
            } else {
                Operation::Create
            };
            let manifests = (object, before.as_ref().map(Document::root));
            let (mut findings, unlisted, mut plan, rendered) = world.examine(
                (kind, operation),
                manifests,
                (path, Era::After),
                |subject, policy| {
                    let verdict = judge_file(subject, policy);
                    let findings = verdict.findings().map(|finding| {
                        let position = located.position(finding.anchor, finding.at_key);
                        let position = Position {
                            line: lines_before + position.line,
                            ..position
                        };
                        let line = lines
                            .get_or_init(|| part.text.lines().collect::<Vec<_>>())
                            .get(position.line - part.lines_before - 1)
                            .copied();
                        Located::new(&file, position, line.unwrap_or_default(), subject, finding)
                    });
                    let unlisted = verdict.unlisted_refusals + verdict.unlisted_warnings;
                    (
                        findings.collect::<Vec<_>>(),
                        unlisted,
                        match task {
                            Task::Plan(now) => Some(Plan::of(subject, *now)),
                            Task::Check | Task::Render => None,
                        },
                        (*task == Task::Render).then(|| Rendered::of(subject, &verdict)),
                    )
                },
            );
            findings.sort_by_key(|finding| (finding.line, finding.column));
            // With nothing to compare them with, the clusters are taken to exist as they are.
            let stored = manifests
                .1
                .or((old.is_empty() && world.live.is_none()).then_some(object));
            let stored = stored.filter(|_| kind == Kind::Postgresql && *task != Task::Render);
            if let Some(stored) = stored {
                let now = match task {
                    Task::Plan(now) => Some(*now),
                    _ => None,
                };
                let results = (&mut findings[..], &mut plan);
                outcome
                    .reaches
                    .extend(of_input(world, (path, now), [stored, object], results));
            }
            match plan {
                Some(plan) => outcome.plans.push(Plan { findings, ..plan }),
                None => outcome.findings.extend(findings),
            }
            outcome.rendered.extend(rendered);
            outcome.checked += 1;
            outcome.unlisted += unlisted;
        }
    });
    match read {
        Ok(skipped) => skipped.into_iter().for_each(|it| outcome.count_skipped(it)),
        Err(error) => outcome.fail(source, files::located(path, &error)),
    }
    outcome
}

/// What is wrong with a document whose kind or apiVersion is one of ours, but misspelt.
fn near_miss(object: Node<'_>) -> Option<String> {
    let (api_version, kind) = (
        object.get("apiVersion").text().unwrap_or_default(),
        object.get("kind").text()?,
    );
    // The settings of other programs have a `kind: postgresql` too.
    let is_manifest = object.get("metadata").is_map() && object.get("spec").is_map();
    Kind::ALL.into_iter().find_map(|known| {
        let is_meant = closest(kind, [known.name()]).is_some()
            && (api_version.starts_with(known.group())
                || (is_manifest && kind == known.name() && !api_version.contains(['.', '{'])));
        is_meant.then(|| {
            format!(
                "this looks like a {}, but then kind must be {} and apiVersion {}/VERSION",
                known.name(),
                known.name(),
                known.group()
            )
        })
    })
}
