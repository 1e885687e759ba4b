//! The command line: a file for each command.

mod check;
mod convert;
mod deploy;
mod doctor;
mod findings;
mod input;
mod install;
mod probe;
mod rules;
mod selector;
mod serve;
mod switchover;
mod uninstall;

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::text::printable;

/// Admission and conversion webhooks, with a reconciler, for Zalando's postgresql resources.
#[derive(Parser)]
#[command(name = "pgwarden", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve the webhooks and run the reconciler
    Serve(serve::Arguments),
    /// Register pgwarden with the cluster; safe to repeat
    Install(install::Arguments),
    /// Undo install; works with the server down, and deletes no resource
    Uninstall(uninstall::Arguments),
    /// Check manifests with the webhook's rules; exits 0, 1 (refused) or 2 (could not read)
    Check(check::Arguments),
    /// List the rules, or explain one
    Rules(rules::Arguments),
    /// Convert the postgresql resources in a file between v1 and v2
    Convert(convert::Arguments),
    /// Move a cluster's primary, and wait for the result
    Switchover(switchover::Arguments),
    /// Check an installation, and say how to mend what is wrong
    Doctor,
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
}

/// Runs the command in the process's arguments.
pub fn run() -> ExitCode {
    let command = Arguments::parse().command;
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let failure = if matches!(
        command,
        Command::Convert(_) | Command::Check(_) | Command::Rules(_)
    ) {
        2
    } else {
        1
    };
    let outcome = match command {
        Command::Serve(arguments) => block_on(serve::run(arguments)),
        Command::Install(arguments) => block_on(install::run(arguments)),
        Command::Uninstall(arguments) => block_on(uninstall::run(arguments)),
        Command::Check(arguments) => check::run(&arguments),
        Command::Rules(arguments) => rules::run(&arguments),
        Command::Doctor => block_on(doctor::run()),
        Command::Completions { shell } => completions(shell),
        Command::Convert(arguments) => convert::run(&arguments),
        Command::Switchover(arguments) => block_on(switchover::run(arguments)),
    };
    outcome.unwrap_or_else(|error| {
        complain(&error);
        ExitCode::from(failure)
    })
}

fn completions(shell: clap_complete::Shell) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(
        shell,
        &mut <Arguments as clap::CommandFactory>::command(),
        "pgwarden",
        &mut script,
    );
    emit(&String::from_utf8_lossy(&script)).map(|()| ExitCode::SUCCESS)
}

fn block_on(command: impl Future<Output = Result<ExitCode>>) -> Result<ExitCode> {
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(command);
    runtime.shutdown_background();
    outcome
}

fn complain(error: &anyhow::Error) {
    let lines: Vec<String> = format!("{error:#}")
        .lines()
        .map(|line| printable(line, 2000))
        .collect();
    let _ = writeln!(std::io::stderr(), "error: {}", lines.join("\n"));
}

/// A line of progress. Unlike `println!` it does not panic, or stop the work, when the reader has gone.
fn say(line: impl AsRef<str>) {
    let _ = writeln!(std::io::stdout(), "{}", printable(line.as_ref(), 4000));
}

/// Writes a command's result. A reader that has seen enough, as `head` does, is no error.
fn emit(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(anyhow::Error::from(error).context("cannot write the output"))
        }
        _ => Ok(()),
    }
}

/// Such as `90s` or `30m`, up to a day.
fn duration(text: &str) -> Result<Duration, String> {
    let parsed = text
        .parse::<jiff::SignedDuration>()
        .ok()
        .and_then(|duration| Duration::try_from(duration).ok());
    parsed
        .filter(|duration| duration.as_secs() <= 86_400)
        .ok_or_else(|| "write a time of up to 24h, such as 90s or 30m".to_owned())
}

/// YAML that kubectl reads back as the same value.
fn to_yaml(value: &impl serde::Serialize) -> Result<String> {
    Ok(serde_saphyr::to_string_with_options(
        value,
        serde_saphyr::ser_options! { prefer_block_scalars: false },
    )?)
}
