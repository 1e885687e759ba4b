//! `pgwarden doctor`.

use std::process::ExitCode;

use anyhow::Result;

use super::output::say;
use crate::install::doctor::{Check, Severity, examine};
use crate::kubernetes::connect;

pub async fn run() -> Result<ExitCode> {
    let mut code = ExitCode::SUCCESS;
    for Check {
        name,
        outcome,
        severity,
        remedy,
    } in examine(connect().await?).await?
    {
        match (&outcome, severity) {
            (Ok(detail), _) => say(&format!("ok    {name}: {detail}")),
            (Err(error), Severity::Warning) => say(&format!("warn  {name}: {error:#}")),
            (Err(error), Severity::Failure) => {
                say(&format!("FAIL  {name}: {error:#}"));
                code = ExitCode::FAILURE;
            }
        }
        if outcome.is_err() {
            say(&format!("      remedy: {remedy}"));
        }
    }
    Ok(code)
}
