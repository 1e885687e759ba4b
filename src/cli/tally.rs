//! The counts by which `check` and `plan` sum up and choose their exit code.

use std::process::ExitCode;

use crate::offline::{CheckResult, Located};
use crate::rules::Severity;
use crate::text::counted;

#[derive(Default)]
pub struct Tally {
    checked: usize,
    passed_over: usize,
    foreign: usize,
    unrendered: usize,
    refusals: usize,
    warnings: usize,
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
    }

    pub fn was_all_read(&self) -> bool {
        self.unreadable == 0
    }

    /// `fails` says whether something other than a finding calls for the code 1.
    pub fn exit_code(&self, is_strict: bool, fails: bool) -> ExitCode {
        let is_refused = fails || self.refusals > 0 || (is_strict && self.warnings > 0);
        ExitCode::from(if self.was_all_read() {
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
        self.unrendered += outcome.unrendered;
        self.unlisted += outcome.unlisted;
        self.unreadable += outcome.errors.len();
    }

    pub fn passed_over_templates(&self) -> Option<String> {
        let noun = match self.unrendered {
            0 => return None,
            1 => "template or patch",
            _ => "templates or patches",
        };
        Some(format!(
            "{} {noun} passed over: render with helm template or kustomize build, and pipe that \
             to pgwarden check -",
            self.unrendered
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
        if self.checked == 0 && self.was_all_read() {
            summary += "; there was nothing to check";
        }
        summary
    }
}
