//! A rule in words, for `pgwarden rules` and for the docs.

use anyhow::Result;
use serde_json::Value;

use super::catalog::{is_house_rule, judge, judge_configuration};
use super::config;
use super::engine::example::{Example, NAMESPACE, TIME, example};
use super::engine::finding::Severity;
use super::engine::judge::{Verdict, how_to_allow};
use super::engine::policy::{Level, Policy};
use super::engine::rule::{Rule, When};
use super::engine::subject::{Operation, Subject};
use super::engine::toll::Toll;
use super::operator::harms::{Evidence, courses};
use crate::document::Document;
use crate::model::inventory::Inventory;
use crate::model::kind::Kind;
use crate::model::metadata::ALLOW_ANNOTATION;
use crate::model::neighbour::{self, Neighbour};
use crate::model::operator::{ConfigurationKind, Own, Setup};
use crate::model::release::Release;
use crate::model::surroundings::{Lookup, Selection, Source, Surroundings};
use crate::render::Mode;

/// The verdict on `new`, in the circumstances in which a rule of `when` runs.
pub fn verdict(
    when: When,
    (new, old): (&Value, Option<&Value>),
    inventory: &Inventory,
    policy: &Policy,
) -> Verdict {
    let own = new["kind"].as_str().and_then(Own::named);
    if let Some(kind) = own.and_then(Own::as_configuration) {
        return on_configuration(kind, (new, old), inventory, policy);
    }
    let (new, old) = (Document::of_value(new), old.map(Document::of_value));
    let operation = match when {
        When::Delete => Operation::Delete,
        _ => Operation::Create,
    };
    let kind = Kind::of(new.root()).unwrap_or(Kind::Postgresql);
    let answer = |lookup: &Lookup| inventory.answer(lookup, NAMESPACE, None);
    let answers = |lookups: &[Lookup]| lookups.iter().map(answer).collect();
    Surroundings::settle(Source::Files, answers, |surroundings| {
        let mut subject = Subject::new(kind, operation, new.root(), &policy.operator)
            .within(NAMESPACE, surroundings)
            .at_time(TIME);
        if let Some(old) = &old {
            subject = subject.replacing(old.root());
        }
        if when == When::Offline {
            subject = subject.offline(None);
        }
        judge(&subject, policy)
    })
}

/// Under the newest release, which runs the clusters of the `inventory`, or else a minimal one.
fn on_configuration(
    kind: ConfigurationKind,
    (new, old): (&Value, Option<&Value>),
    inventory: &Inventory,
    policy: &Policy,
) -> Verdict {
    let setup = |object: &Value| Setup::new((kind, object.clone()), None, Some(Release::NEWEST));
    let (after, before, mut toll) = (setup(new), old.map(setup), Toll::default());
    let find = |lookup| {
        inventory
            .answer(&lookup, NAMESPACE, None)
            .unwrap_or_default()
    };
    let clusters = find(Lookup {
        kind: neighbour::Kind::Postgresql,
        selection: Selection::All,
    });
    let minimal = example("", "", "")
        .manifest("")
        .unwrap_or_default()
        .to_string();
    let json = clusters.first().map_or(&*minimal, Neighbour::manifest);
    if let Some((before, cluster)) = before.as_ref().zip(Document::from_json(json).ok()) {
        let subject = Subject::new(
            Kind::Postgresql,
            Operation::Inspect,
            cluster.root(),
            &after.operator.settings,
        );
        let shared = subject.shared;
        let subject = subject.replacing_under(cluster.root(), &before.operator.settings, shared);
        let has_secret =
            &|name: &str| !find(Lookup::named(neighbour::Kind::Secret, name)).is_empty();
        toll.add(
            subject.name,
            &courses(
                &subject,
                Evidence {
                    pods: None,
                    has_secret,
                    is_first: false,
                },
            ),
            None,
        );
    }
    let change = before.as_ref().map(|it| (it, &toll));
    judge_configuration(&after, change, policy)
}

pub fn policy_of(rule: &Rule, example: &Example) -> Result<Policy> {
    let settings = example.settings.unwrap_or_default();
    let mut policy = config::parse(&format!("operator: {{{settings}}}"))?;
    policy.operator.are_read = example.settings.is_some();
    // No setting says this, but the lack of an operator.
    policy.operator.have_no_operator = rule.id == "no-operator";
    if is_house_rule(rule.id) {
        policy.rules.insert(rule.id.to_owned(), Level::Deny);
    }
    Ok(policy)
}

pub fn on_example(rule: &Rule, example: &Example, change: &str) -> Result<Verdict> {
    let old = example.old.map(|old| example.manifest(old)).transpose()?;
    let manifests = (&example.manifest(change)?, old.as_ref());
    Ok(verdict(
        rule.when,
        manifests,
        &example.inventory()?,
        &policy_of(rule, example)?,
    ))
}

/// Such as `deny, on update: operator, managed`.
pub fn summary(rule: &Rule) -> String {
    let modes = rule.modes.iter().map(|mode| match mode {
        Mode::Operator => "operator",
        Mode::Managed => "managed",
        Mode::Crunchy => "Crunchy",
        Mode::Binding => "binding",
        Mode::Configuration => "configuration",
    });
    let when = match rule.when {
        When::Always | When::Surroundings => "",
        When::Create => ", on create",
        When::Update => ", on update",
        When::Delete => ", on delete",
        When::Offline => ", in check only",
    };
    let severity = match rule.severity {
        _ if is_house_rule(rule.id) => "off",
        Severity::Deny => "deny",
        Severity::Warn => "warn",
    };
    format!("{severity}{when}: {}", modes.collect::<Vec<_>>().join(", "))
}

/// Markdown that also reads well in a terminal.
pub fn explanation(rule: &Rule) -> Result<String> {
    let why = rule.why.concat();
    let mut text = format!("### {}\n\n{}\n\n{}\n\n", rule.id, summary(rule), why.trim());
    if let Some(example) = rule.examples.first() {
        let verdict = on_example(rule, example, example.fails)?;
        let finding = verdict
            .findings()
            .find(|finding| finding.rule == rule.id && finding.path == example.path);
        let circumstances = [
            example
                .settings
                .map(|settings| format!("under:  {{{settings}}}\n")),
            (!example.among.is_empty()).then(|| format!("among:  [{}]\n", example.among)),
            example.old.map(|old| format!("before: {{{old}}}\n")),
        ];
        let before: String = circumstances.into_iter().flatten().collect();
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
        for rule in rules.iter().copied().flatten() {
            page += &format!("\n{}", explanation(rule)?);
        }
    }
    Ok(page)
}
