//! Judges every manifest in one file.

use std::path::Path;

use anyhow::{Context, Result};

use super::files;
use super::located::Located;
use super::old::Old;
use crate::document::{Document, Node, yaml};
use crate::rules::{Kind, Operation, Policy, Subject, judge};
use crate::text::closest;

#[derive(Default)]
pub struct Outcome {
    pub findings: Vec<Located>,
    /// How many manifests were judged.
    pub checked: usize,
    /// How many documents were of other kinds.
    pub passed_over: usize,
    /// How many findings were beyond the limit for one manifest.
    pub unlisted: usize,
    pub errors: Vec<anyhow::Error>,
}

pub fn check_file(path: &Path, old: &Old, policy: &Policy) -> Result<Outcome> {
    let (text, file) = (files::read(path)?, files::display_name(path));
    let lines = std::cell::OnceCell::new();
    let mut outcome = Outcome::default();
    let read = yaml::read(&text, |located| {
        for object in files::objects(located.root()) {
            let Some(kind) = Kind::of(object) else {
                outcome.errors.extend(near_miss(object).map(|cause| {
                    anyhow::anyhow!(
                        "{file}:{}: {cause}",
                        located.position(object.anchor(), true).line
                    )
                }));
                outcome.passed_over += 1;
                continue;
            };
            let before = old
                .counterpart(kind, object)
                .and_then(|json| Ok(json.map(Document::from_json).transpose()?));
            let before = before
                .with_context(|| file.clone())
                .unwrap_or_else(|error| {
                    outcome.errors.push(error);
                    None
                });
            // What `kubectl get` prints exists already, so the rules about creating it do not
            // apply.
            let operation = if object.get("metadata").get("uid").is_set() {
                Operation::Inspect
            } else {
                Operation::Create
            };
            let mut subject = Subject::new(kind, operation, object, &policy.operator).offline();
            if let Some(before) = &before {
                subject = subject.replacing(before.root());
            }
            let verdict = judge(&subject, policy);
            let first = outcome.findings.len();
            outcome.findings.extend(verdict.findings().map(|finding| {
                let position = located.position(finding.anchor, finding.at_key);
                let line = lines
                    .get_or_init(|| text.lines().collect::<Vec<_>>())
                    .get(position.line - 1)
                    .copied();
                Located::new(&file, position, line.unwrap_or_default(), &subject, finding)
            }));
            outcome.findings[first..].sort_by_key(|finding| (finding.line, finding.column));
            outcome.checked += 1;
            outcome.unlisted += verdict.unlisted_refusals + verdict.unlisted_warnings;
        }
    });
    outcome
        .errors
        .extend(read.err().map(|error| files::located(path, &error)));
    Ok(outcome)
}

/// What is wrong with a document whose kind or apiVersion is one of ours, but misspelt.
fn near_miss(object: Node<'_>) -> Option<String> {
    let (api_version, kind) = (
        object.get("apiVersion").text().unwrap_or_default(),
        object.get("kind").text()?,
    );
    [Kind::Postgresql, Kind::Crunchy]
        .into_iter()
        .find_map(|known| {
            let is_meant = closest(kind, [known.name()]).is_some()
                && (api_version.starts_with(known.group())
                    || (kind == known.name() && !api_version.contains('.')));
            is_meant.then(|| {
                format!(
                    "this looks like a {}, but then kind must be {} and apiVersion {}/VERSION",
                    known.name(),
                    known.name(),
                    known.group()
                )
            })
        })
}
