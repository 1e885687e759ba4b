//! Runs the rules and settles the severity of each finding.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};

use super::finding::{Draft, Finding, Severity};
use super::policy::{Level, Levels, Policy, UNPROTECTED};
use super::reporter::Reporter;
use super::rule::{Rule, When};
use super::subject::{Mode, Operation, Subject};
use crate::model::metadata::ALLOW_ANNOTATION;
use crate::model::neighbour::Kind;
use crate::model::settings::OperatorSettings;
use crate::model::surroundings::Fact;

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

    /// How many findings there are, listed or not.
    pub fn total(&self) -> usize {
        self.findings().count() + self.unlisted_refusals + self.unlisted_warnings
    }
}

/// Rules, sorted once by the mode in which they run.
pub struct RuleSet {
    ids: Vec<&'static str>,
    by_mode: [Vec<&'static Rule>; Mode::ALL.len()],
    /// These run only where the policy gives them a level.
    house_rules: &'static [Rule],
}

impl RuleSet {
    /// `rules` are all, the `house_rules` among them.
    pub fn new(rules: Vec<&'static Rule>, house_rules: &'static [Rule]) -> Self {
        let of_mode = |mode| {
            rules
                .iter()
                .copied()
                .filter(|rule| rule.modes.contains(&mode))
                .filter(|rule| house_rules.iter().all(|house| house.id != rule.id))
                .collect()
        };
        Self {
            ids: rules.iter().map(|rule| rule.id).collect(),
            by_mode: Mode::ALL.map(of_mode),
            house_rules,
        }
    }

    pub fn is_house_rule(&self, id: &str) -> bool {
        self.house_rules.iter().any(|rule| rule.id == id)
    }

    fn levels<'p>(&self, subject: &Subject<'_>, policy: &'p Policy) -> Cow<'p, Levels> {
        if !policy.depends_on_namespace() {
            return Cow::Borrowed(&policy.rules);
        }
        let namespace = subject.neighbour(Kind::Namespace, subject.namespace);
        let mut levels = policy.levels(subject.namespace, namespace.present(), |id| {
            !self.is_house_rule(id)
        });
        // A Namespace that could not be read may be a protected one.
        let was_sought = subject.surroundings.can_tell() && !subject.namespace.is_empty();
        let was_unread = was_sought && matches!(namespace, Fact::Unknown);
        if was_unread && levels.get(UNPROTECTED) == Some(&Level::Deny) {
            levels.to_mut().insert(UNPROTECTED.to_owned(), Level::Warn);
        }
        levels
    }

    /// For each finding, whether the rule would not refuse it under one of the `possible` settings.
    fn in_doubt(
        &'static self,
        (rule, report): (&Rule, &Reporter<'_>),
        subject: &Subject<'_>,
        possible: &[OperatorSettings],
        refuses: impl Fn(bool) -> bool,
    ) -> Vec<bool> {
        let refused_under = |settings| {
            let subject = subject.under(settings);
            let report = self.run(rule, &subject, 0);
            let refused = report.marks().filter(|mark| refuses(mark.only_warns));
            refused.map(|mark| mark.place).collect::<HashSet<u32>>()
        };
        let places: Vec<_> = possible.iter().map(refused_under).collect();
        let is_in_doubt = |place| places.iter().any(|refused| !refused.contains(&place));
        report.marks().map(|mark| is_in_doubt(mark.place)).collect()
    }

    /// The report keeps the text of the findings from number `first` on.
    fn run<'a>(&'static self, rule: &Rule, subject: &Subject<'a>, first: usize) -> Reporter<'a> {
        let mut report = Reporter::new(&self.ids, subject.spec, first);
        if rule.modes.contains(&subject.mode) && rule.when.holds_for(subject) {
            (rule.check)(subject, &mut report);
        }
        report
    }

    /// Runs every rule that applies, and gives those that have found something.
    fn run_all<'a>(
        &'static self,
        subject: &Subject<'a>,
        levels: &Levels,
    ) -> impl Iterator<Item = (&'static Rule, Reporter<'a>)> {
        let mut report = Reporter::new(&self.ids, subject.spec, 0);
        let rules = self.by_mode[subject.mode as usize].iter().copied();
        let turned_on = self.house_rules.iter().filter(|rule| {
            !levels.is_empty() && levels.contains_key(rule.id) && rule.modes.contains(&subject.mode)
        });
        rules
            .chain(turned_on)
            .filter(|rule| rule.when.holds_for(subject))
            // A rule that is off must cause no lookup.
            .filter(|rule| levels.is_empty() || levels.get(rule.id) != Some(&Level::Off))
            .filter_map(move |rule| {
                (rule.check)(subject, &mut report);
                let fresh = || Reporter::new(&self.ids, subject.spec, 0);
                (!report.is_empty()).then(|| (rule, std::mem::replace(&mut report, fresh())))
            })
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
        let mut waived = Vec::new();
        let levels = self.levels(subject, policy);
        for (rule, report) in self.run_all(subject, &levels) {
            let level = levels.get(rule.id).copied();
            let refuses = |only_warns: bool| {
                level.map_or(rule.severity == Severity::Deny && !only_warns, |level| {
                    level == Level::Deny
                })
            };
            let (mut were_there, mut in_doubt) = (Vec::new(), Vec::new());
            let (mut is_allowed, mut goes_back) = (false, false);
            if report.only_warns().any(refuses) {
                is_allowed = subject.allows(rule.id);
                if let (Some(old), When::Always | When::Touching(_) | When::Offline) =
                    (old, rule.when)
                {
                    were_there = inherited(&report, &self.run(rule, old, 0));
                    // What the API server refuses, or the administrator forbids, stays refused.
                    goes_back =
                        rule.when != When::Offline && level.is_none() && subject.goes_back();
                }
                if subject.mode == Mode::Operator && !policy.possible_settings.is_empty() {
                    let possible = &policy.possible_settings;
                    in_doubt = self.in_doubt((rule, &report), subject, possible, refuses);
                }
            }
            let mut later = None;
            for (index, only_warns) in report.only_warns().enumerate() {
                let waiver = match () {
                    () if !refuses(only_warns) => None,
                    () if were_there.get(index) == Some(&true) => {
                        Some("not refused, as it was there before")
                    }
                    () if goes_back => Some("not refused, as the cluster has run with it"),
                    () if in_doubt.get(index) == Some(&true) => {
                        Some("not refused, as the operator may be running with other settings")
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
                    None if refuses(only_warns) => (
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
                let has_room = list.len() < MAX_FINDINGS;
                // A refusal must be shown even if it comes behind thousands of old mistakes.
                if has_room && severity == Severity::Deny && report.draft(index).is_none() {
                    later.get_or_insert_with(|| self.run(rule, subject, index));
                }
                let draft = report.draft(index).or_else(|| later.as_ref()?.draft(index));
                match draft.filter(|_| has_room) {
                    Some(draft) => list.push(finish(rule, draft, subject, severity, waiver)),
                    None => *unlisted += 1,
                }
            }
        }
        verdict.warnings.splice(..0, waived);
        verdict.unlisted_warnings += verdict.warnings.len().saturating_sub(MAX_FINDINGS);
        verdict.warnings.truncate(MAX_FINDINGS);
        verdict
    }
}

/// For each finding, whether the old manifest has the same mistake. A mistake may have moved in its
/// list, but each old one excuses only one new one.
fn inherited(new: &Reporter<'_>, old: &Reporter<'_>) -> Vec<bool> {
    let mut excuses: HashMap<u64, u32> = HashMap::default();
    let mut old_places = HashSet::default();
    for mark in old.marks() {
        *excuses.entry(mark.mistake).or_default() += 1;
        old_places.insert(mark.place);
    }
    let mut result = vec![false; new.only_warns().count()];
    // A mistake that has stayed in its place has the first claim.
    for has_stayed in [true, false] {
        for (mark, is_excused) in new.marks().zip(&mut result) {
            if old_places.contains(&mark.place) == has_stayed
                && let Some(left @ 1..) = excuses.get_mut(&mark.mistake)
            {
                *left -= 1;
                *is_excused = true;
            }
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
    subject: &Subject<'_>,
    severity: Severity,
    waiver: Option<&str>,
) -> Finding {
    let redactor = subject.redactor();
    let remedy = draft.remedy.as_deref().map(|it| redactor.redact(it));
    let mut message =
        redactor.redact(&draft.cause) + "; " + remedy.as_deref().unwrap_or(rule.remedy);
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
