//! `pgwarden check`.

use std::process::ExitCode;

use anyhow::{Result, anyhow, bail};

use super::findings::{Format, Printer};
use super::output::remark;
use super::sources::{Judging, Sources, remark_on_unread};
use super::tally::Tally;
use crate::offline::{Task, files};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    sources: Sources,
    #[command(flatten)]
    judging: Judging,
    /// The form of the findings
    #[arg(long, env = "PGWARDEN_OUTPUT", value_enum, default_value = "text")]
    output: Format,
}

pub fn run(
    Arguments {
        sources,
        judging,
        output,
    }: &Arguments,
) -> Result<ExitCode> {
    let mut run = sources.read(Task::Check, Some(judging))?;
    if let Some(path) = judging.old.as_deref().filter(|_| run.old.holds_nothing()) {
        bail!(
            "{} holds no postgresql or PostgresCluster to compare with",
            files::display_name(path)
        );
    }
    let (mut printer, mut tally) = (Printer::start(*output)?, Tally::default());
    run.check(|outcome| {
        printer.print(&outcome.findings)?;
        outcome
            .errors
            .iter()
            .try_for_each(|error| printer.complain(error))?;
        outcome.remarks.iter().for_each(|line| remark(line));
        tally.add(&outcome);
        Ok(())
    })?;
    tally
        .unknown
        .iter()
        .try_for_each(|it| printer.complain(&anyhow!("{it}")))?;
    tally.unrendered().iter().for_each(|line| remark(line));
    remark_on_unread(&run);
    printer.finish(&tally.summary(), tally.is_complete())?;
    Ok(tally.exit_code(judging.strict, false))
}
