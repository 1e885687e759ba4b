//! A rule in words, for `pgwarden rules` and for the docs.

use anyhow::Result;
use serde_json::Value;

use super::catalog::judge;
use super::engine::example::Example;
use super::engine::finding::Severity;
use super::engine::judge::{Verdict, how_to_allow};
use super::engine::policy::Policy;
use super::engine::rule::{Rule, When};
use super::engine::subject::{Mode, Operation, Subject};
use crate::document::Document;
use crate::model::metadata::ALLOW_ANNOTATION;

/// The verdict on `new`, in the circumstances in which a rule of `when` runs.
pub fn verdict(when: When, new: &Value, old: Option<&Value>, policy: &Policy) -> Result<Verdict> {
    let (new, old) = (new.to_string(), old.map(Value::to_string));
    let (new, old) = (
        Document::from_json(&new)?,
        old.as_deref().map(Document::from_json).transpose()?,
    );
    let operation = if when == When::Delete {
        Operation::Delete
    } else {
        Operation::Create
    };
    let mut subject = Subject::new(
        crate::rules::engine::subject::Kind::of(new.root()).unwrap_or(super::Kind::Postgresql),
        operation,
        new.root(),
        &policy.operator,
    );
    if let Some(old) = &old {
        subject = subject.replacing(old.root());
    }
    Ok(judge(
        &if when == When::Offline {
            subject.offline()
        } else {
            subject
        },
        policy,
    ))
}

pub fn on_example(rule: &Rule, example: &Example, change: &str) -> Result<Verdict> {
    let old = example.old.map(|old| example.manifest(old)).transpose()?;
    verdict(
        rule.when,
        &example.manifest(change)?,
        old.as_ref(),
        &Policy::default(),
    )
}

/// Such as `deny, on update: operator, managed`.
pub fn summary(rule: &Rule) -> String {
    let modes = rule.modes.iter().map(|mode| match mode {
        Mode::Operator => "operator",
        Mode::Managed => "managed",
        Mode::Crunchy => "Crunchy",
    });
    let when = match rule.when {
        When::Always => "",
        When::Create => ", on create",
        When::Update => ", on update",
        When::Delete => ", on delete",
        When::Offline => ", in check only",
    };
    let severity = if rule.severity == Severity::Deny {
        "deny"
    } else {
        "warn"
    };
    format!("{severity}{when}: {}", modes.collect::<Vec<_>>().join(", "))
}

/// Markdown that also reads well in a terminal.
pub fn explanation(rule: &Rule) -> Result<String> {
    let mut text = format!("### {}\n\n{}\n\n{}\n\n", rule.id, summary(rule), rule.why);
    if let Some(example) = rule.examples.first() {
        let verdict = on_example(rule, example, example.fails)?;
        let finding = verdict
            .findings()
            .find(|finding| finding.rule == rule.id && finding.path == example.path);
        let before = example
            .old
            .map(|old| format!("before: {{{old}}}\n"))
            .unwrap_or_default();
        text += &format!(
            "```yaml\n{before}fails:  {{{}}}\npasses: {{{}}}\n```\n\n",
            example.fails, example.passes
        );
        if let Some(finding) = finding {
            // The remedy below says how to allow it.
            let ending = rule
                .legitimate_if
                .map(|case| how_to_allow(rule, case))
                .unwrap_or_default();
            let message = finding
                .message
                .strip_suffix(&ending)
                .unwrap_or(&finding.message);
            text += &format!("> `{}`: {message}\n\n", finding.path);
        }
    }
    text += &format!("Remedy: {}.", rule.remedy);
    if let Some(case) = rule.legitimate_if {
        text += &format!(
            " If {case}, set the annotation `{ALLOW_ANNOTATION}: {}`.",
            rule.id
        );
    }
    Ok(text + "\n")
}

/// The whole of `docs/rules.md`.
pub fn page() -> Result<String> {
    let mut page = String::from(include_str!("page_introduction.md"));
    for (subject, rules) in crate::rules::catalog::SECTIONS {
        page += &format!("\n## {subject}\n");
        for rule in *rules {
            page += &format!("\n{}", explanation(rule)?);
        }
    }
    Ok(page)
}
