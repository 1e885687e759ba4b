//! `pgwarden convert`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::input;
use super::output::{emit, to_yaml};
use crate::document::{Document, Node, yaml};
use crate::model::resource::Version;
use crate::rules::Kind;
use crate::status::convert::convert;

#[derive(clap::Args)]
pub struct Arguments {
    /// The version to convert to
    #[arg(long, env = "PGWARDEN_TO", value_parser = ["v1", "v2"])]
    to: String,
    /// YAML or JSON, or - for standard input; the output has the same format, and other kinds pass
    /// through
    file: PathBuf,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let version = if arguments.to == "v1" {
        Version::V1
    } else {
        Version::V2
    };
    let text = input::read(&arguments.file)?;
    let name = input::display_name(&arguments.file);
    let (mut documents, mut count) = (Vec::new(), 0);
    yaml::read(&text, |located| {
        let line = located.position(0, true).line;
        documents.push(
            converted(located.root(), version, &mut count)
                .with_context(|| format!("{name}:{line}")),
        );
    })
    .map_err(|error| input::located(&arguments.file, &error))?;

    let is_json = yaml::is_json(&text);
    let mut output = Vec::new();
    for json in documents {
        let json = json?;
        let document = Document::from_json(&json)?;
        output.push(if is_json {
            serde_json::to_string_pretty(&document.root())? + "\n"
        } else {
            to_yaml(&document.root())?
        });
    }
    anyhow::ensure!(
        count > 0,
        "{name} holds no postgresql resource of acid.zalan.do"
    );
    emit(&output.join(if is_json { "" } else { "---\n" }))?;
    Ok(ExitCode::SUCCESS)
}

/// `object` as JSON, with every postgresql in it converted. Those and Lists are counted.
fn converted(object: Node<'_>, version: Version, count: &mut usize) -> Result<String> {
    if !input::is_list(object) {
        let json = serde_json::to_string(&object)?;
        if Kind::of(object) != Some(Kind::Postgresql) {
            return Ok(json);
        }
        *count += 1;
        return Ok(convert(&json, version)?);
    }
    *count += 1;
    let mut fields = Vec::new();
    for (key, value) in object.fields() {
        let json = match key {
            "items" => format!(
                "[{}]",
                value
                    .items()
                    .map(|item| converted(item, version, count))
                    .collect::<Result<Vec<_>>>()?
                    .join(",")
            ),
            "apiVersion" if value.text().and_then(Version::parse).is_some() => {
                serde_json::to_string(version.api_version())?
            }
            _ => serde_json::to_string(&value)?,
        };
        fields.push(format!("{}:{json}", serde_json::to_string(key)?));
    }
    Ok(format!("{{{}}}", fields.join(",")))
}
