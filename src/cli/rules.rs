//! `pgwarden rules`.

use std::process::ExitCode;

use anyhow::{Context, Result};

use super::output::emit;
use crate::rules;
use crate::rules::explain;
use crate::text::{Quoted, closest};

#[derive(clap::Args)]
pub struct Arguments {
    /// The rule to explain
    id: Option<String>,
    /// Explain every rule, as a Markdown page
    #[arg(long, env = "PGWARDEN_MARKDOWN", conflicts_with = "id")]
    markdown: bool,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let text = match &arguments.id {
        None if arguments.markdown => explain::page()?,
        None => rules::all()
            .map(|rule| format!("{:38}{}\n", rule.id, explain::summary(rule)))
            .collect(),
        Some(id) => explain::explanation(rules::find(id).with_context(|| {
            let hint = closest(id, rules::all().map(|rule| rule.id)).map_or_else(
                || "pgwarden rules lists them".to_owned(),
                |near| format!("did you mean {near}?"),
            );
            format!("there is no rule {}; {hint}", Quoted(id))
        })?)?,
    };
    emit(&text)?;
    Ok(ExitCode::SUCCESS)
}
