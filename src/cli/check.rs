//! `pgwarden check`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use rayon::prelude::*;

use super::findings::{Format, Printer};
use super::output::complain;
use crate::offline::files::{self, files_in};
use crate::offline::{Old, Outcome, check_file};
use crate::rules::Severity;

/// Files are checked side by side in batches of this size, which keeps the output in order and
/// memory flat.
const BATCH: usize = 256;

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
    let mut paths = arguments
        .paths
        .iter()
        .flat_map(|path| files_in(path))
        .peekable();
    while paths.peek().is_some() {
        let batch: Vec<Result<PathBuf>> = paths.by_ref().take(BATCH).collect();
        let check = |file: Result<PathBuf>| {
            file.and_then(|path| check_file(&path, &old, &policy))
                .unwrap_or_else(|error| Outcome {
                    errors: vec![error],
                    ..Outcome::default()
                })
        };
        for outcome in batch.into_par_iter().map(check).collect::<Vec<_>>() {
            printer.print(&outcome.findings)?;
            outcome.errors.iter().for_each(complain);
            let refusals = outcome
                .findings
                .iter()
                .filter(|finding| finding.severity == Severity::Deny)
                .count();
            tally.refusals += refusals;
            tally.warnings += outcome.findings.len() - refusals;
            tally.checked += outcome.checked;
            tally.passed_over += outcome.passed_over;
            tally.unlisted += outcome.unlisted;
            tally.unreadable += outcome.errors.len();
        }
    }
    printer.finish(&tally.summary(), tally.unreadable == 0)?;
    let is_refused = tally.refusals > 0 || (arguments.strict && tally.warnings > 0);
    Ok(ExitCode::from(if tally.unreadable > 0 {
        2
    } else {
        u8::from(is_refused)
    }))
}

impl Tally {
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
