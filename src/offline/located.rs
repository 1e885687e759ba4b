//! A finding with its place in a file. These fields are the JSON output of `check`.

use serde::Serialize;

use super::files::display_name;
use crate::repository::Spot;
use crate::rules::{Finding, Kind, Severity, Subject};
use crate::text::{printable, shown_key};

pub const MAX_SHOWN_LINE: usize = 160;

#[derive(Serialize)]
pub struct Located {
    pub file: String,
    pub line: usize,
    pub column: usize,
    /// What its manifest was rendered from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub root: Option<String>,
    pub kind: &'static str,
    pub namespace: Option<String>,
    pub name: String,
    pub rule: &'static str,
    pub severity: Severity,
    pub path: String,
    pub message: String,
    #[serde(skip)]
    pub source: Option<String>,
    /// Whether it is a warning that only a change of the operator brings.
    #[serde(skip)]
    pub is_by_operator: bool,
    /// Whether it is a warning that the old manifest has too.
    #[serde(skip)]
    pub is_standing: bool,
}

impl Located {
    /// `NAMESPACE/NAME`, or the name alone where no namespace is known.
    pub fn cluster(&self) -> String {
        let name = if self.name.is_empty() {
            "(no name)"
        } else {
            &self.name
        };
        let namespace = self.namespace.as_ref().map(|it| printable(it, 63) + "/");
        namespace.unwrap_or_default() + &printable(name, 253)
    }

    pub fn new(mut spot: Spot, subject: &Subject<'_>, finding: &Finding) -> Self {
        let line = spot.line.take();
        Self {
            source: (line.as_deref())
                .filter(|line| line.len() <= MAX_SHOWN_LINE)
                .filter(|line| !line.contains(|c: char| c.is_control() && c != '\t'))
                .and_then(|line| subject.redactor().source_line(line))
                .map(|line| printable(&line.replace('\t', " "), MAX_SHOWN_LINE)),
            ..Self::without_source(
                &spot,
                (subject.kind, subject.namespace, subject.name),
                finding,
            )
        }
    }

    pub fn without_source(
        spot: &Spot,
        (kind, namespace, name): (Kind, &str, &str),
        finding: &Finding,
    ) -> Self {
        Self {
            file: display_name(&spot.file),
            line: spot.position.line,
            column: spot.position.column,
            root: None,
            kind: kind.name(),
            namespace: Some(shown_key(namespace).to_owned()).filter(|it| !it.is_empty()),
            name: shown_key(name).to_owned(),
            rule: finding.rule,
            severity: finding.severity,
            path: finding.path.clone(),
            message: finding.message.clone(),
            source: None,
            is_by_operator: false,
            is_standing: false,
        }
    }
}
