//! The lines of one plan: each change with its values, its effect and why.

use std::collections::BTreeMap;

use anstyle::Style;

use crate::cli::findings::level;
use crate::cli::layout::{BAD, DOUBTFUL, FAINT, GOOD, PLAIN};
use crate::impact::reconfiguration::PREFIX;
use crate::impact::{Change, Effect, Values};
use crate::offline::{Located, Plan};
use crate::rules::Severity;

pub type Line = (Style, String);

pub fn style_of(effect: Effect) -> Style {
    match effect {
        Effect::None => FAINT,
        Effect::Create | Effect::Online => GOOD,
        Effect::Unknown | Effect::Restart | Effect::Roll => DOUBTFUL,
        Effect::Upgrade | Effect::Stop | Effect::Delete => BAD,
    }
}

/// Such as `postgresql shop/shop-db`.
pub fn title(plan: &Plan) -> String {
    let namespace = plan.namespace.as_ref().map(|name| format!("{name}/"));
    format!(
        "{} {}{}",
        plan.kind.name(),
        namespace.unwrap_or_default(),
        plan.name
    )
}

/// Whether the change is one of the operator, which is shown once for all its clusters.
pub fn is_shared(plan: &Plan, change: &Change) -> bool {
    !plan.is_of_operator() && change.path.starts_with(PREFIX)
}

/// Whether it needs a section of its own.
pub fn has_news(plan: &&Plan) -> bool {
    let has_own = plan.changes.iter().any(|it| !is_shared(plan, it))
        || plan.findings.iter().any(|it| !it.is_by_operator);
    has_own && !plan.is_of_operator()
}

/// Such as `1 roll, 2 online, 5 unchanged`. Of an incomplete plan, no cluster is called that.
pub fn totals(plans: &[Plan], is_complete: bool) -> String {
    let mut counts: BTreeMap<Effect, usize> = BTreeMap::new();
    let plans = Vec::from_iter(plans.iter().filter(|it| !it.is_of_operator()));
    for plan in plans.iter().filter(|plan| !plan.changes.is_empty()) {
        *counts.entry(plan.effect).or_default() += 1;
    }
    let unchanged = plans.len() - counts.values().sum::<usize>();
    let parts = counts.iter().rev().map(|(effect, count)| match effect {
        Effect::None => format!("{count} without effect"),
        effect => format!("{count} {}", effect.as_ref()),
    });
    parts
        .chain([if is_complete {
            format!("{unchanged} unchanged")
        } else {
            "incomplete".to_owned()
        }])
        .collect::<Vec<_>>()
        .join(", ")
}

fn of_change(
    Change {
        path,
        effect,
        detail,
        values,
    }: &Change,
) -> Vec<Line> {
    let mut lines = match values {
        Values::Whole => {
            let sign = if *effect == Effect::Delete { '-' } else { '+' };
            return vec![(style_of(*effect), format!("{sign} {detail}"))];
        }
        Values::Replaced {
            old: Some(old),
            new: Some(new),
        } => vec![format!("~ {path}: {old} -> {new}")],
        Values::Replaced {
            old: Some(old),
            new: None,
        } => vec![format!("- {path}: {old}")],
        Values::Replaced { new, .. } => {
            vec![format!("+ {path}: {}", new.as_deref().unwrap_or("null"))]
        }
        Values::Unchanged => vec![format!("! {path}")],
        Values::Reordered => vec![format!("~ {path}: in another order")],
        Values::Entries { removed, added } => {
            let removed = removed.iter().map(|entry| format!("- {path}: {entry}"));
            removed
                .chain(added.iter().map(|entry| format!("+ {path}: {entry}")))
                .collect()
        }
    }
    .into_iter()
    .map(|line| (PLAIN, line))
    .collect::<Vec<_>>();
    lines.push((
        style_of(*effect),
        format!("    {}: {detail}", effect.as_ref()),
    ));
    lines
}

fn of_finding(finding: &Located) -> Line {
    let Located {
        file,
        line,
        path,
        message,
        rule,
        ..
    } = finding;
    let style = if finding.severity == Severity::Deny {
        BAD
    } else {
        DOUBTFUL
    };
    (
        style,
        format!(
            "! {}: {path}: {message} [{rule}] ({file}:{line})",
            level(finding)
        ),
    )
}

/// Each begins with a sign or a space, and has yet to be made printable.
pub fn lines(plan: &Plan) -> Vec<Line> {
    let (shared, own): (Vec<_>, Vec<_>) = plan.changes.iter().partition(|it| is_shared(plan, it));
    let shared = shared.first().map(|it| {
        (
            style_of(it.effect),
            format!("! {}, by the change of the operator", it.effect.as_ref()),
        )
    });
    let changes = own.into_iter().flat_map(of_change).chain(shared);
    let rest = Some(plan.unlisted_changes).filter(|count| *count > 0);
    let rest = rest.map(|count| {
        (
            FAINT,
            format!("~ and {count} more changes, none of them more disruptive"),
        )
    });
    let root = plan.root.iter().map(|it| (FAINT, format!("  from {it}")));
    root.chain(changes)
        .chain(rest)
        .chain(
            plan.findings
                .iter()
                .filter(|it| !it.is_by_operator)
                .map(of_finding),
        )
        .collect()
}
