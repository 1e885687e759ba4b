//! `pgwarden convert`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::output::emit;
use crate::model::resource::Version;
use crate::offline::convert_file;

#[derive(clap::Args)]
pub struct Arguments {
    /// The version to convert to
    #[arg(long, env = "PGWARDEN_CONVERT_TO", value_parser = ["v1", "v2beta1"])]
    to: String,
    /// YAML or JSON, or - for standard input; the output has the same format, and other kinds pass
    /// through
    file: PathBuf,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let version = if arguments.to == "v1" {
        Version::V1
    } else {
        Version::V2beta1
    };
    emit(&convert_file(&arguments.file, version)?)?;
    Ok(ExitCode::SUCCESS)
}
