//! The clusters that a change of the operator reaches, in groups that fare alike.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anstyle::Style;

use super::lines::{is_shared, style_of};
use crate::cli::layout::{BAD, DOUBTFUL};
use crate::impact::Effect;
use crate::offline::Plan;
use crate::text::{counted, listed, printable};

pub const WIDTH: usize = 100;

pub struct Group {
    pub style: Style,
    /// Such as `roll, with an outage: 3 clusters`. It holds no user's text.
    pub heading: String,
    pub why: String,
    pub names: Vec<String>,
    pub is_outage: bool,
}

/// When the operator's `plan` takes effect, and with how much.
pub fn timing(plan: &Plan) -> Option<String> {
    let is_variable = |path: &String| path.ends_with(']');
    let paths = || plan.changes.iter().map(|it| &it.path);
    let when = match (
        paths().next()?,
        paths().all(is_variable),
        paths().any(is_variable),
    ) {
        (_, true, _) => {
            "This takes effect at each cluster's next sync, or when the operator restarts"
        }
        (.., true) => {
            "The variables take effect at each cluster's next sync, and the rest when the \
             operator restarts"
        }
        _ => "This takes effect when the operator restarts",
    };
    Some(match &plan.outlook {
        Some(outlook) => format!("{when}: {outlook}."),
        None => format!("{when}."),
    })
}

/// Those with an outage come first, then the gravest, and last the warnings that the change brings.
pub fn groups(plans: &[Plan]) -> Vec<Group> {
    type Fate<'a> = (Reverse<(bool, Effect)>, &'a str);
    let mut by_fate: BTreeMap<Fate<'_>, (BTreeSet<&str>, Vec<String>)> = BTreeMap::new();
    let mut by_rule: BTreeMap<&str, (String, Vec<String>)> = BTreeMap::new();
    for plan in plans {
        let name = [plan.namespace.as_deref(), Some(&plan.name)]
            .into_iter()
            .flatten();
        let name = printable(&Vec::from_iter(name).join("/"), 320);
        let shared = || plan.changes.iter().filter(|it| is_shared(plan, it));
        if let Some(gravest) = shared().next() {
            let fate = (Reverse((plan.outage, gravest.effect)), &*gravest.detail);
            let (paths, names) = by_fate.entry(fate).or_default();
            paths.extend(
                shared()
                    .filter(|it| it.effect == gravest.effect)
                    .map(|it| &*it.path),
            );
            names.push(name.clone());
        }
        for finding in plan.findings.iter().filter(|it| it.is_by_operator) {
            let first = || {
                (
                    format!("in {name}, {}: {}", finding.path, finding.message),
                    Vec::new(),
                )
            };
            let (_, names) = by_rule.entry(finding.rule).or_insert_with(first);
            names.extend(Some(name.clone()).filter(|it| names.last() != Some(it)));
        }
    }
    let of_fate = |((Reverse((is_outage, effect)), detail), (paths, mut names)): (
        Fate<'_>,
        (BTreeSet<&str>, Vec<String>),
    )| {
        names.sort();
        let outage = if is_outage { ", with an outage" } else { "" };
        Group {
            style: if is_outage { BAD } else { style_of(effect) },
            heading: format!(
                "{}{outage}: {}",
                effect.as_ref(),
                counted(names.len(), "cluster")
            ),
            why: format!("{}: {detail}", listed(paths).unwrap_or_default()),
            names,
            is_outage,
        }
    };
    let of_rule = |(rule, (why, names)): (&str, (String, Vec<String>))| Group {
        style: DOUBTFUL,
        heading: format!("warning {rule}: {}", counted(names.len(), "cluster")),
        why,
        names,
        is_outage: false,
    };
    by_fate
        .into_iter()
        .map(of_fate)
        .chain(by_rule.into_iter().map(of_rule))
        .collect()
}

/// As many words on each line as fit.
pub fn wrapped<'a>(
    words: impl IntoIterator<Item = &'a str>,
    between: &str,
    width: usize,
) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in words {
        match lines
            .last_mut()
            .filter(|it| it.len() + between.len() + word.len() <= width)
        {
            Some(line) => line.extend([between, word]),
            None => lines.push(word.to_owned()),
        }
    }
    lines
}

/// The operator's checklist, with a box before each step.
pub fn checklist(plan: &Plan) -> Vec<String> {
    let mut lines = Vec::new();
    for (number, step) in (1..).zip(&plan.checklist) {
        let mut start = format!("[{}] {number:2}. ", if step.done { 'x' } else { ' ' });
        for line in wrapped(step.text.split(' '), " ", WIDTH - start.len()) {
            lines.push(format!("{start}{line}"));
            start = " ".repeat(start.len());
        }
    }
    lines
}
