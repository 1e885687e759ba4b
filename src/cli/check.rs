//! `pgwarden check`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::findings::{Format, Printer};
use super::output::complain;
use crate::offline::files;
use crate::offline::{Old, Outcome, check_files};
use crate::rules::Severity;

#[derive(clap::Args)]
pub struct Arguments {
    /// YAML or JSON files, folders of them, or - for standard input
    #[arg(required = true, value_name = "FILE|DIR|-")]
    paths: Vec<PathBuf>,
    /// What is live; a manifest with a counterpart there is checked as an update of it
    #[arg(long, env = "PGWARDEN_OLD", value_name = "FILE")]
    old: Option<PathBuf>,
    /// The form of the findings
    #[arg(long, env = "PGWARDEN_OUTPUT", value_enum, default_value = "text")]
    output: Format,
    /// Exit with 1 on warnings too
    #[arg(long, env = "PGWARDEN_STRICT")]
    strict: bool,
    /// Rule severities and the operator's settings, as for serve
    #[arg(long, env = "PGWARDEN_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Default)]
struct Tally {
    checked: usize,
    passed_over: usize,
    refusals: usize,
    warnings: usize,
    unlisted: usize,
    unreadable: usize,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let from_input = arguments
        .paths
        .iter()
        .chain(&arguments.old)
        .chain(&arguments.config)
        .filter(|path| *path == "-");
    anyhow::ensure!(
        from_input.count() <= 1,
        "standard input can be read only once"
    );
    let policy = files::policy(arguments.config.as_deref())?;
    let old = arguments
        .old
        .as_deref()
        .map(Old::read)
        .transpose()?
        .unwrap_or_default();

    let (mut printer, mut tally) = (Printer::start(arguments.output)?, Tally::default());
    check_files(&arguments.paths, &old, &policy, |outcome| {
        printer.print(&outcome.findings)?;
        outcome.errors.iter().for_each(complain);
        tally.add(outcome);
        Ok(())
    })?;
    printer.finish(&tally.summary(), tally.unreadable == 0)?;
    let is_refused = tally.refusals > 0 || (arguments.strict && tally.warnings > 0);
    Ok(ExitCode::from(if tally.unreadable > 0 {
        2
    } else {
        u8::from(is_refused)
    }))
}

impl Tally {
    fn add(&mut self, outcome: &Outcome) {
        let findings = outcome.findings.iter();
        let refusals = findings
            .filter(|finding| finding.severity == Severity::Deny)
            .count();
        self.refusals += refusals;
        self.warnings += outcome.findings.len() - refusals;
        self.checked += outcome.checked;
        self.passed_over += outcome.passed_over;
        self.unlisted += outcome.unlisted;
        self.unreadable += outcome.errors.len();
    }

    fn summary(&self) -> String {
        let count = |number: usize, noun: &str| {
            format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
        };
        let mut summary = format!(
            "checked {}: {}, {}",
            count(self.checked, "manifest"),
            count(self.refusals, "error"),
            count(self.warnings, "warning")
        );
        for (number, noun, fate) in [
            (self.unlisted, "more finding", "not shown"),
            (self.passed_over, "other document", "passed over"),
            (self.unreadable, "input", "could not be read"),
        ] {
            if number > 0 {
                summary += &format!("; {} {fate}", count(number, noun));
            }
        }
        summary
    }
}
