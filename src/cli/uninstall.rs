//! `pgwarden uninstall`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use super::connection::Connection;
use super::flag_values::duration;
use super::output::say;
use crate::install::{preview_uninstall, uninstall};

#[derive(clap::Args)]
pub struct Arguments {
    /// Say what would be done, and change nothing
    #[arg(long, env = "PGWARDEN_DRY_RUN")]
    dry_run: bool,
    /// How long to wait for the operator to finish what it is creating or updating
    #[arg(long, env = "PGWARDEN_TIMEOUT", default_value = "2m", value_parser = duration)]
    timeout: Duration,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(arguments: Arguments) -> Result<ExitCode> {
    let client = arguments.connection.target().connect().await?;
    if arguments.dry_run {
        preview_uninstall(&client, say).await?;
    } else {
        uninstall(&client, arguments.timeout, say).await?;
    }
    Ok(ExitCode::SUCCESS)
}
