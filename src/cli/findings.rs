//! The output of `check`: text like a compiler's, JSON, SARIF or GitHub's annotations. It is
//! written as the findings come.

use std::io::Write;

use anyhow::Result;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::output::{complain, emit};
use crate::offline::{Located, MAX_SHOWN_LINE};
use crate::rules;
use crate::rules::Severity;
use crate::text::printable;

const RESERVED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Sarif,
    Github,
}

pub fn level(finding: &Located) -> &'static str {
    if finding.severity == Severity::Deny {
        "error"
    } else {
        "warning"
    }
}

/// The cluster comes last, so that what reads a line from its start finds the path there.
fn in_words(finding: &Located) -> String {
    format!(
        "{}: {} (in {})",
        finding.path,
        finding.message,
        finding.cluster()
    )
}

fn as_text(finding: &Located) -> String {
    let Located {
        file,
        line,
        column,
        rule,
        ..
    } = finding;
    let source = finding.source.as_ref().map(|source| {
        format!(
            "{line:>5} | {source}\n      | {:>1$}\n",
            "^",
            (*column).min(MAX_SHOWN_LINE)
        )
    });
    let root = finding
        .root
        .as_ref()
        .map(|it| format!("      = rendered from {it}\n"));
    format!(
        "{file}:{line}:{column}: {}: {} [{rule}]\n{}{}",
        level(finding),
        in_words(finding),
        source.unwrap_or_default(),
        root.unwrap_or_default()
    )
}

fn as_sarif(finding: &Located) -> Value {
    let uri =
        utf8_percent_encode(finding.file.trim_start_matches("./"), RESERVED_IN_PATHS).to_string();
    json!({
        "ruleId": finding.rule,
        "level": level(finding),
        "message": {"text": in_words(finding)},
        "locations": [
            {
                "physicalLocation": {
                    "artifactLocation": {"uri": uri},
                    "region": {"startLine": finding.line, "startColumn": finding.column},
                },
            },
        ],
    })
}

/// Text within a workflow command of GitHub Actions, where it must not end the command.
fn escaped(text: &str) -> String {
    text.replace('%', "%25")
        .replace('\r', "%0D")
        .replace('\n', "%0A")
}

fn as_annotation(finding: &Located) -> String {
    let file = escaped(finding.file.trim_start_matches("./"))
        .replace(':', "%3A")
        .replace(',', "%2C");
    let place = match &*finding.file {
        "<stdin>" => String::new(),
        _ => format!("file={file},line={},col={},", finding.line, finding.column),
    };
    let text = escaped(&in_words(finding));
    format!(
        "::{} {place}title={}::{text}\n",
        level(finding),
        finding.rule
    )
}

pub struct Printer {
    format: Format,
    has_printed: bool,
}

impl Printer {
    pub fn start(format: Format) -> Result<Self> {
        let describe = |rule: &rules::Rule| {
            json!({
                "id": rule.id,
                "shortDescription": {"text": rule.why},
                "help": {"text": rule.remedy},
            })
        };
        match format {
            Format::Text | Format::Github => {}
            Format::Json => emit("[")?,
            Format::Sarif => {
                let tool = json!({
                    "driver": {
                        "name": "pgwarden",
                        "version": env!("CARGO_PKG_VERSION"),
                        "rules": rules::all().map(describe).collect::<Vec<_>>(),
                    },
                });
                let schema = "https://json.schemastore.org/sarif-2.1.0.json";
                emit(&format!(
                    r#"{{"$schema":"{schema}","version":"2.1.0","runs":["#
                ))?;
                emit(&format!(
                    r#"{{"tool":{tool},"columnKind":"unicodeCodePoints","results":["#
                ))?;
            }
        }
        Ok(Self {
            format,
            has_printed: false,
        })
    }

    pub fn print(&mut self, findings: &[Located]) -> Result<()> {
        let mut text = String::new();
        for finding in findings {
            let separator = if std::mem::replace(&mut self.has_printed, true) {
                ",\n"
            } else {
                "\n"
            };
            text += &match self.format {
                Format::Text => as_text(finding),
                Format::Github => as_annotation(finding),
                Format::Json => separator.to_owned() + &serde_json::to_string(finding)?,
                Format::Sarif => format!("{separator}{}", as_sarif(finding)),
            };
        }
        emit(&text)
    }

    /// Says why an input could not be read.
    pub fn complain(&self, error: &anyhow::Error) -> Result<()> {
        complain(error);
        match self.format {
            Format::Github => emit(&format!(
                "::error::{}\n",
                escaped(&printable(&format!("{error:#}"), 2000))
            )),
            _ => Ok(()),
        }
    }

    pub fn finish(self, summary: &str, was_all_read: bool) -> Result<()> {
        let end = if self.has_printed { "\n]" } else { "]" };
        match self.format {
            Format::Text | Format::Github => return emit(&format!("{summary}\n")),
            Format::Json => emit(&format!("{end}\n"))?,
            Format::Sarif => emit(&format!(
                "{end},\"invocations\":[{{\"executionSuccessful\":{was_all_read}}}]}}]}}\n"
            ))?,
        }
        let _ = writeln!(std::io::stderr(), "{summary}");
        Ok(())
    }
}
