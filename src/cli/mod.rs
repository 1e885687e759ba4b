//! The command line: a file for each command.

mod check;
mod connection;
mod convert;
mod doctor;
mod findings;
mod flag_values;
mod install;
mod layout;
mod lookout;
mod output;
mod plan;
mod render;
mod rules;
mod schema;
mod serve;
mod sources;
mod status;
mod switchover;
mod sync;
mod tally;
mod uninstall;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use output::{complain, emit};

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
    /// Say what applying manifests will do to the running clusters; exits as check does
    Plan(plan::Arguments),
    /// Print the objects that the operator makes of manifests; exits 0, 1 (it fails) or 2
    Render(render::Arguments),
    /// List the rules, or explain one
    Rules(rules::Arguments),
    /// Print a JSON Schema of the manifests, for editors and kubeconform
    Schema(schema::Arguments),
    /// Convert the postgresql resources in a file between v1 and v2beta1
    Convert(convert::Arguments),
    /// Show the health of clusters: a table of all, or a page about one
    Status(status::Arguments),
    /// Move a cluster's primary, and wait for the result
    Switchover(switchover::Arguments),
    /// Have the operator take up a postponed roll now, after saying what that will do
    Sync(sync::Arguments),
    /// Check an installation, and say how to fix what is wrong
    Doctor(connection::Connection),
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
}

/// Runs the command in the process's arguments.
pub fn run() -> ExitCode {
    let command = Arguments::parse().command;
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let failure = if matches!(
        command,
        Command::Convert(_)
            | Command::Check(_)
            | Command::Plan(_)
            | Command::Render(_)
            | Command::Rules(_)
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
        Command::Plan(arguments) => plan::run(&arguments),
        Command::Render(arguments) => render::run(&arguments),
        Command::Rules(arguments) => rules::run(&arguments),
        Command::Schema(arguments) => schema::run(&arguments),
        Command::Doctor(connection) => block_on(doctor::run(connection)),
        Command::Completions { shell } => completions(shell),
        Command::Convert(arguments) => convert::run(&arguments),
        Command::Status(arguments) => block_on(status::run(arguments)),
        Command::Sync(arguments) => block_on(sync::run(arguments)),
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
