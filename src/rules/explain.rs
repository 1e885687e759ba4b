//! A rule in words, for `pgwarden rules` and for the docs.

use anyhow::Result;
use serde_json::Value;

use super::policy::Policy;
use super::rule::{CRUNCHY, Example, MANAGED, OPERATOR, Rule, When};
use super::{Operation, Severity, Subject, Verdict, judge};
use crate::document::Document;
use crate::model::metadata::ALLOW_ANNOTATION;

/// The verdict on `new`, in the circumstances in which a rule of `when` runs.
pub fn verdict(when: When, new: &Value, old: Option<&Value>, policy: &Policy) -> Result<Verdict> {
    let (new, old) = (new.to_string(), old.map(Value::to_string));
    let (new, old) = (Document::from_json(&new)?, old.as_deref().map(Document::from_json).transpose()?);
    let operation = if when == When::Delete { Operation::Delete } else { Operation::Create };
    let mut subject = Subject::new(
        crate::rules::Kind::of(new.root()).unwrap_or(super::Kind::Postgresql),
        operation,
        new.root(),
        &policy.operator,
    );
    if let Some(old) = &old {
        subject = subject.replacing(old.root());
    }
    Ok(judge(&if when == When::Offline { subject.offline() } else { subject }, policy))
}

pub fn on_example(rule: &Rule, example: &Example, change: &str) -> Result<Verdict> {
    let old = example.old.map(|old| example.manifest(old)).transpose()?;
    verdict(rule.when, &example.manifest(change)?, old.as_ref(), &Policy::default())
}

/// Such as `deny, on update: operator, managed`.
pub fn summary(rule: &Rule) -> String {
    let runners = [(OPERATOR, "operator"), (MANAGED, "managed"), (CRUNCHY, "Crunchy")]
        .into_iter()
        .filter(|(runner, _)| rule.runners & runner != 0);
    let when = match rule.when {
        When::Always => "",
        When::Create => ", on create",
        When::Update => ", on update",
        When::Delete => ", on delete",
        When::Offline => ", in check only",
    };
    let severity = if rule.severity == Severity::Deny { "deny" } else { "warn" };
    format!("{severity}{when}: {}", runners.map(|(_, name)| name).collect::<Vec<_>>().join(", "))
}

/// Markdown that also reads well in a terminal.
pub fn explanation(rule: &Rule) -> Result<String> {
    let mut text = format!("### {}\n\n{}\n\n{}\n\n", rule.id, summary(rule), rule.why);
    if let Some(example) = rule.examples.first() {
        let verdict = on_example(rule, example, example.fails)?;
        let finding = verdict.findings().find(|finding| finding.rule == rule.id && finding.path == example.path);
        let before = example.old.map(|old| format!("before: {{{old}}}\n")).unwrap_or_default();
        text += &format!("```yaml\n{before}fails:  {{{}}}\npasses: {{{}}}\n```\n\n", example.fails, example.passes);
        text += &finding
            .map(|finding| {
                format!("> `{}`: {}\n\n", finding.path, finding.message.split("; if ").next().unwrap_or_default())
            })
            .unwrap_or_default();
    }
    text += &format!("Remedy: {}.", rule.remedy);
    if let Some(case) = rule.legitimate_if {
        text += &format!(" If {case}, set the annotation `{ALLOW_ANNOTATION}: {}`.", rule.id);
    }
    Ok(text + "\n")
}

/// The whole of `docs/rules.md`.
pub fn page() -> Result<String> {
    let mut page = String::from(
        "# Rules\n\n<!-- Written by scripts/generate. -->\n\n\
         Under each id stands its severity, and whom it applies to: a `postgresql` that Zalando's operator runs, one in\n\
         managed mode, or a Crunchy `PostgresCluster`. A refusing rule only warns where the manifest may work after all, as in a\n\
         clone or a standby. Examples are changes to a valid manifest of two instances named `shop-db`; keys other than\n\
         `metadata` and `status` belong in `spec`. [Validation](validation.md) says how findings are shown and allowed.\n",
    );
    for (subject, rules) in crate::rules::SUBJECTS {
        page += &format!("\n## {subject}\n");
        for rule in *rules {
            page += &format!("\n{}", explanation(rule)?);
        }
    }
    Ok(page)
}
