//! The output of `check`: text like a compiler's, JSON or SARIF. It is written as the findings
//! come.

use std::io::Write;

use anyhow::Result;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde_json::{Value, json};

use super::output::emit;
use crate::document::yaml::Position;
use crate::rules;
use crate::rules::{Finding, Severity, Subject};

const RESERVED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');
const MAX_SHOWN_LINE: usize = 160;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Sarif,
}

#[derive(Serialize)]
pub struct Located {
    file: String,
    pub line: usize,
    pub column: usize,
    kind: &'static str,
    name: String,
    rule: &'static str,
    pub severity: Severity,
    path: String,
    message: String,
    #[serde(skip)]
    source: Option<String>,
}

/// The output lands in the logs of CI, so a line that may hold a secret is not repeated there.
fn is_safe_to_show(line: &str, path: &str) -> bool {
    let holds = |text: &str, words: &[&str]| {
        words
            .iter()
            .any(|word| text.to_ascii_lowercase().contains(word))
    };
    line.len() <= MAX_SHOWN_LINE
        && !line.contains(|c: char| c.is_control() && c != '\t')
        && !holds(
            line,
            &[
                "pass", "secret", "token", "key", "value", "conninfo", "_command", "://",
            ],
        )
        && !holds(path, &["env", "clone"])
}

impl Located {
    pub fn new(
        file: &str,
        position: Position,
        source: &str,
        subject: &Subject<'_>,
        finding: &Finding,
    ) -> Self {
        Self {
            file: file.to_owned(),
            line: position.line,
            column: position.column,
            kind: subject.kind.name(),
            name: subject.name.to_owned(),
            rule: finding.rule,
            severity: finding.severity,
            path: finding.path.clone(),
            message: finding.message.clone(),
            source: is_safe_to_show(source, &finding.path)
                .then(|| crate::text::printable(&source.replace('\t', " "), MAX_SHOWN_LINE)),
        }
    }

    fn level(&self) -> &'static str {
        if self.severity == Severity::Deny {
            "error"
        } else {
            "warning"
        }
    }

    fn text(&self) -> String {
        let Self {
            file,
            line,
            column,
            path,
            message,
            rule,
            ..
        } = self;
        let source = self.source.as_ref().map(|source| {
            format!(
                "{line:>5} | {source}\n      | {:>1$}\n",
                "^",
                (*column).min(MAX_SHOWN_LINE)
            )
        });
        format!(
            "{file}:{line}:{column}: {}: {path}: {message} [{rule}]\n{}",
            self.level(),
            source.unwrap_or_default()
        )
    }

    fn sarif(&self) -> Value {
        let uri =
            utf8_percent_encode(self.file.trim_start_matches("./"), RESERVED_IN_PATHS).to_string();
        json!({
            "ruleId": self.rule,
            "level": self.level(),
            "message": {"text": format!("{}: {}", self.path, self.message)},
            "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": self.line, "startColumn": self.column}}}],
        })
    }
}

pub struct Printer {
    format: Format,
    has_printed: bool,
}

impl Printer {
    pub fn start(format: Format) -> Result<Self> {
        let describe = |rule: &rules::Rule| json!({"id": rule.id, "shortDescription": {"text": rule.why}, "help": {"text": rule.remedy}});
        match format {
            Format::Text => {}
            Format::Json => emit("[")?,
            Format::Sarif => {
                let tool = json!({"driver": {"name": "pgwarden", "version": env!("CARGO_PKG_VERSION"), "rules": rules::all().map(describe).collect::<Vec<_>>()}});
                let schema = "https://json.schemastore.org/sarif-2.1.0.json";
                emit(&format!(
                    r#"{{"$schema":"{schema}","version":"2.1.0","runs":[{{"tool":{tool},"columnKind":"unicodeCodePoints","results":["#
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
                Format::Text => finding.text(),
                Format::Json => separator.to_owned() + &serde_json::to_string(finding)?,
                Format::Sarif => format!("{separator}{}", finding.sarif()),
            };
        }
        emit(&text)
    }

    pub fn finish(self, summary: &str, was_all_read: bool) -> Result<()> {
        let end = if self.has_printed { "\n]" } else { "]" };
        match self.format {
            Format::Text => return emit(&format!("{summary}\n")),
            Format::Json => emit(&format!("{end}\n"))?,
            Format::Sarif => emit(&format!(
                "{end},\"invocations\":[{{\"executionSuccessful\":{was_all_read}}}]}}]}}\n"
            ))?,
        }
        let _ = writeln!(std::io::stderr(), "{summary}");
        Ok(())
    }
}
