//! Takes the inputs through the stages: pieces (`inputs`), their contents (`classify`), their old
//! partners (`old`), and then findings and plans (`judging`).

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::classify::{Contents, Leftovers};
use super::inputs::Inputs;
use super::installations::Reach;
use super::judging::{Judge, Task};
use super::located::Located;
use super::old::Old;
use super::own_object::OwnObject;
use super::pairing::Partner;
use super::plan::Plan;
use super::reconfiguration::Surveys;
use super::rendered::Rendered;
use super::world::World;
use crate::repository::walk::Exclusions;
use crate::repository::{Earlier, Survey, Unrendered};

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
    pub unrendered: Vec<Unrendered>,
    /// What has changed and was not rendered, so that its effect is not known.
    pub unknown: Vec<String>,
    /// How many findings were beyond the limit for one manifest.
    pub unlisted: usize,
    pub errors: Vec<anyhow::Error>,
}

/// Where the manifests are, and how they are read.
pub struct Request<'a> {
    pub paths: &'a [PathBuf],
    pub earlier: Option<Earlier<'a>>,
    pub exclusions: &'a Exclusions,
    /// Whether a file that is named counts as one that was found in a folder.
    pub is_lenient: bool,
    pub renders: bool,
    pub task: Task,
}

/// The manifests, and what they are judged by.
pub struct Run {
    pub old: Old,
    pub world: World,
    /// Whether what only `old` has is deleted.
    pub prunes: bool,
    inputs: Option<Inputs>,
    task: Task,
    has_paths: bool,
    /// Whether what was not rendered is compared with what was not rendered before.
    compares_unrendered: bool,
    remarks: Vec<String>,
}

impl Run {
    pub fn open(request: &Request<'_>, mut world: World) -> Result<Self> {
        let mut survey = Survey::of(
            request.paths,
            request.earlier,
            request.exclusions,
            request.renders,
        )?;
        for source in survey
            .new
            .sources
            .iter_mut()
            .flatten()
            .filter(|it| it.path != Path::new("-"))
        {
            source.is_named &= !request.is_lenient;
        }
        let old = survey
            .old
            .take()
            .map(|it| Old::read(it, &survey.new.root_keys, &mut world))
            .transpose();
        let old = match request.earlier {
            Some(Earlier::Commit(_)) => {
                old.context("the base cannot be read (to merge its repair, --exclude the file)")
            }
            _ => old,
        }?;
        Ok(Self {
            compares_unrendered: request.renders && old.is_some(),
            old: old.unwrap_or_default(),
            world,
            prunes: matches!(request.earlier, Some(Earlier::Commit(_))),
            remarks: std::mem::take(&mut survey.new.remarks),
            inputs: Some(Inputs::new(survey.new)),
            task: request.task,
            has_paths: !request.paths.is_empty(),
        })
    }

    /// Calls `report` with the outcome of each piece of the inputs, in order, and then with that of
    /// the operator's objects.
    pub fn check(&mut self, mut report: impl FnMut(CheckResult) -> Result<()>) -> Result<()> {
        let mut inputs = self.inputs.take().context("the inputs have been read")?;
        // Unless one manifest bears on another, few need be in memory at a time.
        let (stream, held) = if self.old.is_empty() && !self.world.has_inventory() {
            let own_objects = inputs.own_objects(&self.world.default_namespace);
            self.meet_operators(own_objects)?;
            (Some(inputs), Vec::new())
        } else {
            (None, self.hold(inputs)?)
        };
        let (mut surveys, mut unrendered) = (Surveys::new(&self.world), Vec::new());
        let mut report_piece = |outcome: CheckResult| {
            surveys.add(&outcome.reaches);
            unrendered.extend(
                outcome
                    .unrendered
                    .iter()
                    .filter(|_| self.compares_unrendered)
                    .cloned(),
            );
            report(outcome)
        };
        let judge = Judge {
            old: &self.old,
            world: &self.world,
            task: self.task,
        };
        if let Some(inputs) = stream {
            inputs.read(|it| judge_all(&judge, it, &[]), &mut report_piece)?;
        }
        let outcomes = held
            .into_par_iter()
            .map(|(contents, partners)| judge_all(&judge, contents, &partners));
        outcomes
            .collect::<Vec<_>>()
            .into_iter()
            .try_for_each(report_piece)?;
        let mut outcome = CheckResult {
            remarks: std::mem::take(&mut self.remarks),
            unknown: match self.compares_unrendered {
                true => Unrendered::changes(&self.old.unrendered, &unrendered),
                false => Vec::new(),
            },
            ..CheckResult::default()
        };
        if self.task != Task::Render {
            let found = surveys.conclude(&self.world, &self.old, self.task != Task::Check);
            outcome.of_operator = found.inputs;
            outcome.remarks.extend(found.remarks);
            match self.task {
                Task::Plan(_) => outcome
                    .reached
                    .extend(found.operators.into_iter().chain(found.clusters)),
                _ => outcome
                    .findings
                    .extend(found.operators.into_iter().flat_map(|it| it.findings)),
            }
        }
        report(outcome)
    }

    /// Reads all pieces, adds their objects to the surroundings, and pairs the manifests.
    fn hold(&mut self, inputs: Inputs) -> Result<Vec<(Contents, Vec<Partner>)>> {
        let (mut all, mut own_objects) = (Vec::new(), Vec::new());
        inputs.read(
            |it| it,
            |mut contents| {
                let others = std::mem::take(&mut contents.others);
                own_objects.extend(OwnObject::all_among(&others, &self.world.default_namespace));
                self.world
                    .add_coming(contents.manifests.iter().map(|it| &it.1).chain(&others));
                all.push(contents);
                Ok(())
            },
        )?;
        self.meet_operators(own_objects)?;
        let manifests = Vec::from_iter(all.iter().flat_map(|it| &it.manifests));
        let mut partners = self.old.pair_with(&manifests, &self.world).into_iter();
        let with_partners = |it: Contents| {
            let own = partners.by_ref().take(it.manifests.len()).collect();
            (it, own)
        };
        Ok(all.into_iter().map(with_partners).collect())
    }

    fn meet_operators(&mut self, own_objects: Vec<OwnObject>) -> Result<()> {
        let mut old = self.old.own_objects.clone();
        old.iter_mut().for_each(|it| it.is_pruned = self.prunes);
        self.world
            .take_in(own_objects, old, self.task != Task::Render)?;
        // `check` can judge manifests under a release without knowing the operator.
        let is_upgrade =
            self.world.asks_for_release && (self.task != Task::Check || !self.has_paths);
        ensure!(
            !(is_upgrade && self.world.installations.is_empty()),
            "--operator-release needs the operator as it is: use --live, or give its Deployment \
             and its configuration"
        );
        Ok(())
    }
}

fn judge_all(judge: &Judge<'_>, contents: Contents, partners: &[Partner]) -> CheckResult {
    let Leftovers {
        passed_over,
        foreign,
        unrendered,
        faults,
        misfits,
    } = contents.leftovers;
    let mut outcome = CheckResult {
        passed_over,
        foreign,
        unrendered,
        errors: misfits,
        ..CheckResult::default()
    };
    for (index, (kind, object)) in contents.manifests.iter().enumerate() {
        let before =
            match judge.predecessor(*kind, object, partners.get(index).unwrap_or(&Partner::None)) {
                Ok(before) => before,
                Err(error) => {
                    outcome.errors.push(error);
                    // A plan would call it new.
                    if matches!(judge.task, Task::Plan(_)) {
                        continue;
                    }
                    None
                }
            };
        let judged = judge.judge(*kind, object, before.as_ref());
        match judged.plan {
            Some(plan) => outcome.plans.push(Plan {
                findings: judged.findings,
                ..plan
            }),
            None => outcome.findings.extend(judged.findings),
        }
        outcome.reaches.extend(judged.reaches);
        outcome.rendered.extend(judged.rendered);
        outcome.checked += 1;
        outcome.unlisted += judged.unlisted;
    }
    outcome.errors.extend(faults);
    outcome
}
