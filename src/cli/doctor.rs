//! `pgwarden doctor`.

use std::process::ExitCode;

use anyhow::Result;

use super::connection::Connection;
use super::output::say;
use crate::install::doctor::{Check, Severity, examine};

pub async fn run(connection: Connection) -> Result<ExitCode> {
    let mut code = ExitCode::SUCCESS;
    for Check {
        name,
        outcome,
        severity,
        remedy,
    } in examine(connection.target().connect().await?).await?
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
