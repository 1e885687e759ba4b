//! Runs the rules and settles the severity of each finding.

use foldhash::{HashMap, HashSet};

use super::finding::{Draft, Finding, Report, Severity};
use super::policy::{Level, Policy};
use super::rule::{Rule, When};
use super::subject::{Mode, Operation, Subject};
use crate::model::metadata::ALLOW_ANNOTATION;

/// How many findings of each severity are listed. An answer has to fit in a terminal and in an
/// audit log.
const MAX_FINDINGS: usize = 100;

#[derive(Debug, Default)]
pub struct Verdict {
    pub refusals: Vec<Finding>,
    /// Refusals that were waived come first.
    pub warnings: Vec<Finding>,
    pub unlisted_refusals: usize,
    pub unlisted_warnings: usize,
    /// Whether the manifest would be refused, were it not for warn-only mode.
    pub would_refuse: bool,
}

impl Verdict {
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.refusals.iter().chain(&self.warnings)
    }
}

/// Rules, sorted once by the mode in which they run.
pub struct RuleSet {
    ids: Vec<&'static str>,
    by_mode: [Vec<&'static Rule>; Mode::ALL.len()],
}

impl RuleSet {
    pub fn new(rules: Vec<&'static Rule>) -> Self {
        let of_mode = |mode| {
            rules
                .iter()
                .copied()
                .filter(|rule| rule.modes.contains(&mode))
                .collect()
        };
        Self {
            ids: rules.iter().map(|rule| rule.id).collect(),
            by_mode: Mode::ALL.map(of_mode),
        }
    }

    fn run<'a>(&'static self, rule: &Rule, subject: &Subject<'a>) -> Vec<Draft<'a>> {
        let mut report = Report::new(&self.ids);
        if rule.modes.contains(&subject.mode) && rule.when.holds_for(subject) {
            (rule.check)(subject, &mut report);
        }
        report.drafts
    }

    /// Runs every rule that applies, and returns those that have found something.
    fn run_all<'a>(&'static self, subject: &Subject<'a>) -> Vec<(&'static Rule, Vec<Draft<'a>>)> {
        let (mut found, mut report) = (Vec::new(), Report::new(&self.ids));
        for rule in self.by_mode[subject.mode as usize]
            .iter()
            .filter(|rule| rule.when.holds_for(subject))
        {
            (rule.check)(subject, &mut report);
            if !report.drafts.is_empty() {
                found.push((*rule, std::mem::take(&mut report.drafts)));
            }
        }
        found
    }

    pub fn judge(&'static self, subject: &Subject<'_>, policy: &Policy) -> Verdict {
        let old = subject.old();
        let mut verdict = Verdict::default();
        let is_being_deleted =
            |subject: &Subject<'_>| subject.metadata.get("deletionTimestamp").is_set();
        if subject.operation != Operation::Create
            && (is_being_deleted(subject) || old.is_some_and(is_being_deleted))
        {
            return verdict;
        }
        let allowed = subject
            .annotation(ALLOW_ANNOTATION)
            .text()
            .unwrap_or_default();
        let mut waived = Vec::new();
        for (rule, drafts) in self.run_all(subject) {
            let level = policy.rules.get(rule.id).copied();
            if level == Some(Level::Off) {
                continue;
            }
            let refuses = |draft: &Draft<'_>| {
                level.map_or(
                    rule.severity == Severity::Deny && !draft.only_warns,
                    |level| level == Level::Deny,
                )
            };
            let mut were_there = Vec::new();
            let mut is_allowed = false;
            if drafts.iter().any(refuses) {
                is_allowed = allowed.split(',').any(|id| id.trim() == rule.id);
                if let (Some(old), When::Always | When::Offline) = (old, rule.when) {
                    were_there = inherited(&drafts, &self.run(rule, old));
                }
            }
            for (index, draft) in drafts.iter().enumerate() {
                let waiver = match () {
                    () if !refuses(draft) => None,
                    () if were_there.get(index) == Some(&true) => {
                        Some("not refused, as it was there before")
                    }
                    () if is_allowed => Some("allowed by annotation"),
                    () if policy.warn_only => {
                        verdict.would_refuse = true;
                        Some("would be refused, but for warn-only mode")
                    }
                    () => None,
                };
                let (severity, list, unlisted) = match waiver {
                    Some(_) => (Severity::Warn, &mut waived, &mut verdict.unlisted_warnings),
                    None if refuses(draft) => (
                        Severity::Deny,
                        &mut verdict.refusals,
                        &mut verdict.unlisted_refusals,
                    ),
                    None => (
                        Severity::Warn,
                        &mut verdict.warnings,
                        &mut verdict.unlisted_warnings,
                    ),
                };
                if list.len() < MAX_FINDINGS {
                    list.push(finish(rule, draft, severity, waiver));
                } else {
                    *unlisted += 1;
                }
            }
        }
        verdict.warnings.splice(..0, waived);
        verdict.unlisted_warnings += verdict.warnings.len().saturating_sub(MAX_FINDINGS);
        verdict.warnings.truncate(MAX_FINDINGS);
        verdict
    }
}

/// For each draft, whether the old manifest has the same mistake. A mistake may have moved in its
/// list, but each old one excuses only one new one.
fn inherited(drafts: &[Draft<'_>], old: &[Draft<'_>]) -> Vec<bool> {
    let identity = |draft: &Draft<'_>| {
        let scalar = draft.node.scalar();
        let value = draft
            .identity
            .as_deref()
            .or(scalar.as_deref())
            .unwrap_or_default();
        // Many findings can share one long value, so its start and its length stand for it.
        (
            draft.node.path_without_positions(),
            value[..value.floor_char_boundary(512)].to_owned(),
            value.len(),
        )
    };
    let mut excuses: HashMap<_, usize> = HashMap::default();
    for draft in old {
        *excuses.entry(identity(draft)).or_default() += 1;
    }
    let old_paths: HashSet<String> = old.iter().map(|draft| draft.node.path()).collect();
    let mut order: Vec<usize> = (0..drafts.len()).collect();
    order.sort_by_cached_key(|&index| !old_paths.contains(&drafts[index].node.path()));

    let mut result = vec![false; drafts.len()];
    for index in order {
        if let Some(left @ 1..) = excuses.get_mut(&identity(&drafts[index])) {
            *left -= 1;
            result[index] = true;
        }
    }
    result
}

/// The end of a refusal's message, for a rule that may be overridden in some `case`.
pub fn how_to_allow(rule: &Rule, case: &str) -> String {
    format!(
        "; if {case}, set the annotation {ALLOW_ANNOTATION}: {}",
        rule.id
    )
}

fn finish(
    rule: &'static Rule,
    draft: &Draft<'_>,
    severity: Severity,
    waiver: Option<&str>,
) -> Finding {
    let mut message = [
        &*draft.cause,
        "; ",
        draft.remedy.as_deref().unwrap_or(rule.remedy),
    ]
    .concat();
    match (waiver, rule.legitimate_if) {
        (Some(waiver), _) => message += &format!(" ({waiver})"),
        (None, Some(case)) if severity == Severity::Deny => {
            message += &how_to_allow(rule, case);
        }
        _ => {}
    }
    let path = Some(draft.node.path())
        .filter(|path| !path.is_empty())
        .unwrap_or_else(|| "object".to_owned());
    Finding {
        rule: rule.id,
        severity,
        path,
        message,
        anchor: draft.node.anchor(),
        at_key: draft.at_key,
    }
}
