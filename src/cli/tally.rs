//! The counts by which `check` and `plan` sum up and choose their exit code.

use std::collections::BTreeSet;
use std::process::ExitCode;

use crate::offline::{CheckResult, Located};
use crate::repository::Sort;
use crate::rules::Severity;
use crate::text::counted;

#[derive(Default)]
pub struct Tally {
    checked: usize,
    passed_over: usize,
    foreign: usize,
    templates: usize,
    /// The names of the roots and values that were not rendered, and why.
    roots: BTreeSet<(String, String)>,
    /// A line for each thing that has changed, and was not rendered.
    pub unknown: Vec<String>,
    refusals: usize,
    warnings: usize,
    /// How many warnings the old manifests have too.
    standing: usize,
    /// How many of those are not shown.
    pub unrepeated: usize,
    unlisted: usize,
    unreadable: usize,
}

impl Tally {
    pub fn add_findings(&mut self, findings: &[Located]) {
        let refusals = findings
            .iter()
            .filter(|it| it.severity == Severity::Deny)
            .count();
        self.refusals += refusals;
        self.warnings += findings.len() - refusals;
        self.standing += findings.iter().filter(|it| it.is_standing).count();
    }

    pub fn was_all_read(&self) -> bool {
        self.unreadable == 0
    }

    /// Whether nothing may have changed unseen.
    pub fn is_complete(&self) -> bool {
        self.was_all_read() && self.unknown.is_empty()
    }

    pub fn was_all_rendered(&self) -> bool {
        self.roots.is_empty()
    }

    /// A line for each root that was not rendered, and is not among the `unknown`.
    pub fn unrendered(&self) -> Vec<String> {
        let is_told = |name: &str| {
            self.unknown
                .iter()
                .any(|it| it.starts_with(&format!("{name} ")))
        };
        let untold = self.roots.iter().filter(|it| !is_told(&it.0));
        untold
            .map(|(name, cause)| format!("{name} was not rendered: {cause}"))
            .collect()
    }

    /// `fails` says whether something other than a finding calls for the code 1.
    pub fn exit_code(&self, is_strict: bool, fails: bool) -> ExitCode {
        let is_refused = fails || self.refusals > 0 || (is_strict && self.warnings > self.standing);
        ExitCode::from(if self.is_complete() {
            u8::from(is_refused)
        } else {
            2
        })
    }

    pub fn add(&mut self, outcome: &CheckResult) {
        self.add_findings(&outcome.findings);
        self.checked += outcome.checked
            + outcome.of_operator
            + outcome
                .reached
                .iter()
                .filter(|it| it.is_only_reached)
                .count();
        self.passed_over =
            (self.passed_over + outcome.passed_over).saturating_sub(outcome.of_operator);
        self.foreign += outcome.foreign;
        for unrendered in &outcome.unrendered {
            match unrendered.sort {
                Sort::Root | Sort::Idle => drop(
                    self.roots
                        .insert((unrendered.name.clone(), unrendered.cause.clone())),
                ),
                Sort::Loose | Sort::InRoot => self.templates += 1,
                Sort::Setting => {}
            }
        }
        self.unknown.extend_from_slice(&outcome.unknown);
        self.unlisted += outcome.unlisted;
        self.unreadable += outcome.errors.len();
    }

    pub fn passed_over_templates(&self) -> Option<String> {
        let noun = match self.templates {
            0 => return None,
            1 => "template or patch",
            _ => "templates or patches",
        };
        Some(format!(
            "{} {noun} passed over: render with helm template or kustomize build, and pipe that \
             to pgwarden check -",
            self.templates
        ))
    }

    pub fn summary(&self) -> String {
        let mut summary = format!(
            "checked {}: {}, {}",
            counted(self.checked, "manifest"),
            counted(self.refusals, "error"),
            counted(self.warnings, "warning")
        );
        for (number, noun, fate) in [
            (self.standing, "warning", "not brought by this change"),
            (self.unrepeated, "earlier warning", "not repeated"),
            (self.roots.len(), "root", "not rendered"),
            (self.unknown.len(), "change", "could not be rendered"),
            (self.unlisted, "more finding", "not shown"),
            (self.passed_over, "other document", "passed over"),
            (
                self.foreign,
                "other file",
                "passed over that could not be parsed",
            ),
            (self.unreadable, "input", "could not be read"),
        ] {
            if number > 0 {
                summary += &format!("; {} {fate}", counted(number, noun));
            }
        }
        summary.extend(self.passed_over_templates().map(|line| format!("; {line}")));
        if self.checked == 0 && self.is_complete() {
            summary += "; there was nothing to check";
        }
        summary
    }
}
