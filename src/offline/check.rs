//! Judges every manifest in the given files and folders.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use rayon::prelude::*;

use super::files;
use super::located::Located;
use super::old::Old;
use super::plan::Plan;
use super::walk::files_in;
use super::world::World;
use crate::document::yaml::{Part, Position};
use crate::document::{Document, Node, yaml};
use crate::rules::{Kind, Operation, judge};
use crate::text::closest;

/// Parts of files are checked side by side in batches of about this size, which keeps the output in
/// order and memory flat.
const BATCH_BYTES: usize = 512 << 10;

#[derive(Default)]
pub struct Outcome {
    /// Those that are not in one of the `plans`.
    pub findings: Vec<Located>,
    pub plans: Vec<Plan>,
    /// How many manifests were judged.
    pub checked: usize,
    /// How many documents were of other kinds.
    pub passed_over: usize,
    /// How many findings were beyond the limit for one manifest.
    pub unlisted: usize,
    pub errors: Vec<anyhow::Error>,
    /// Whether the last error keeps the rest of the file from being read.
    ends_file: bool,
}

/// What manifests are judged by.
pub struct Run {
    pub old: Old,
    pub world: World,
    /// The time for which plans are made, if any are.
    pub planned_at: Option<Timestamp>,
}

/// A part of a file, after the file's number.
type Input = (usize, Result<(PathBuf, Part)>);

fn inputs(paths: &[PathBuf]) -> impl Iterator<Item = Input> {
    let files = files_in(paths).into_iter().enumerate();
    files.flat_map(|(number, file)| {
        let (path, unlisted) =
            file.map_or_else(|error| (None, Some(Err(error))), |path| (Some(path), None));
        let parts = path
            .into_iter()
            .flat_map(|path| files::parts(&path).map(move |part| Ok((path.clone(), part?))));
        parts.chain(unlisted).map(move |part| (number, part))
    })
}

impl Run {
    /// Calls `report` with the outcome of each part of each file, in order.
    pub fn check(
        &mut self,
        paths: &[PathBuf],
        report: impl FnMut(Outcome) -> Result<()>,
    ) -> Result<()> {
        let Some(inventory) = self.world.inventory() else {
            return check_all(inputs(paths), self, report);
        };
        // What is applied along with a manifest is part of its surroundings, wherever it stands.
        let all: Vec<Input> = inputs(paths).collect();
        for (_, part) in all.iter().filter_map(|(_, part)| part.as_ref().ok()) {
            // A fault is reported when the part is checked.
            let _ = yaml::read(&part.text, |document| {
                files::objects(document.root())
                    .into_iter()
                    .for_each(|it| inventory.add_coming(it));
            });
        }
        check_all(all.into_iter(), self, report)
    }
}

fn check_all(
    mut parts: impl Iterator<Item = Input>,
    run: &Run,
    mut report: impl FnMut(Outcome) -> Result<()>,
) -> Result<()> {
    let check = |(number, part): Input| match part {
        Ok((path, part)) => (number, check_part(&path, &part, run)),
        Err(error) => (
            number,
            Outcome {
                errors: vec![error],
                ..Outcome::default()
            },
        ),
    };
    let mut ended_file = None;
    loop {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while bytes < BATCH_BYTES
            && let Some((number, part)) = parts.next()
        {
            bytes += part.as_ref().map_or(0, |(_, part)| part.text.len());
            batch.extend((ended_file != Some(number)).then_some((number, part)));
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

fn check_part(path: &Path, part: &Part, run: &Run) -> Outcome {
    let Run {
        old,
        world,
        planned_at,
    } = run;
    let (text, file) = (&part.text, files::display_name(path));
    let lines = std::cell::OnceCell::new();
    let mut outcome = Outcome::default();
    let read = yaml::read(text, |located| {
        for object in files::objects(located.root()) {
            let Some(kind) = Kind::of(object) else {
                outcome.errors.extend(near_miss(object).map(|cause| {
                    anyhow::anyhow!(
                        "{file}:{}: {cause}",
                        part.lines_before + located.position(object.anchor(), true).line
                    )
                }));
                outcome.passed_over += 1;
                continue;
            };
            let json = old.manifest(
                world.live.as_ref(),
                kind,
                world.namespace_of(object),
                object,
            );
            let json = match json.with_context(|| file.clone()) {
                Ok(json) => json,
                Err(error) => {
                    outcome.errors.push(error);
                    // A plan would call it new.
                    if planned_at.is_some() {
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
            let (mut findings, unlisted, plan) =
                world.examine((kind, operation), manifests, |subject, policy| {
                    let verdict = judge(subject, policy);
                    let findings = verdict.findings().map(|finding| {
                        let position = located.position(finding.anchor, finding.at_key);
                        let line = lines
                            .get_or_init(|| text.lines().collect::<Vec<_>>())
                            .get(position.line - 1)
                            .copied();
                        let position = Position {
                            line: part.lines_before + position.line,
                            ..position
                        };
                        Located::new(&file, position, line.unwrap_or_default(), subject, finding)
                    });
                    let unlisted = verdict.unlisted_refusals + verdict.unlisted_warnings;
                    (
                        findings.collect::<Vec<_>>(),
                        unlisted,
                        planned_at.map(|now| Plan::of(subject, now)),
                    )
                });
            findings.sort_by_key(|finding| (finding.line, finding.column));
            match plan {
                Some(plan) => outcome.plans.push(Plan { findings, ..plan }),
                None => outcome.findings.extend(findings),
            }
            outcome.checked += 1;
            outcome.unlisted += unlisted;
        }
    });
    if let Err(error) = read {
        outcome
            .errors
            .push(files::located(path, &error.after_lines(part.lines_before)));
        outcome.ends_file = true;
    }
    outcome
}

/// What is wrong with a document whose kind or apiVersion is one of ours, but misspelt.
fn near_miss(object: Node<'_>) -> Option<String> {
    let (api_version, kind) = (
        object.get("apiVersion").text().unwrap_or_default(),
        object.get("kind").text()?,
    );
    [Kind::Postgresql, Kind::Crunchy]
        .into_iter()
        .find_map(|known| {
            let is_meant = closest(kind, [known.name()]).is_some()
                && (api_version.starts_with(known.group())
                    || (kind == known.name() && !api_version.contains('.')));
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
