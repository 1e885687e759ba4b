//! What a rule is made of.

use super::example::Example;
use super::finding::Severity;
use super::report::Report;
use super::subject::{Mode, Operation, Subject};

/// The operations for which a rule runs.
#[derive(Clone, Copy, PartialEq)]
pub enum When {
    /// The rule looks at one manifest alone. An update is not refused for a mistake that the old
    /// manifest has too.
    Always,
    /// Like `Always`, for a rule that looks at the surroundings. At admission it runs on an update
    /// only if that changes one of these fields of the spec.
    Touching(&'static [&'static str]),
    Create,
    /// The rule looks at the step from the old manifest to the new one.
    Update,
    Delete,
    /// The rule runs only in `check`, because in a cluster the API server makes the same check
    /// first.
    Offline,
}

impl When {
    pub fn holds_for(self, subject: &Subject<'_>) -> bool {
        match self {
            Self::Always => subject.operation != Operation::Delete,
            Self::Touching(fields) => {
                let is_touched = || {
                    subject
                        .changed_fields()
                        .iter()
                        .any(|it| fields.contains(it))
                };
                subject.surroundings.can_tell()
                    && subject.operation != Operation::Delete
                    && (subject.baseline().is_none() || is_touched())
            }
            Self::Offline => subject.offline,
            Self::Create => subject.operation == Operation::Create,
            Self::Update => subject.operation == Operation::Update,
            Self::Delete => subject.operation == Operation::Delete,
        }
    }
}

pub struct Rule {
    /// Users name the rule by this, so it never changes.
    pub id: &'static str,
    pub severity: Severity,
    /// The rule runs for clusters in these modes.
    pub modes: &'static [Mode],
    pub when: When,
    /// What would happen to the cluster if the manifest were admitted.
    pub why: &'static str,
    /// Ends every message, unless the check gives a more exact remedy.
    pub remedy: &'static str,
    /// When it is right to apply the manifest all the same. It completes "if …".
    pub legitimate_if: Option<&'static str>,
    pub examples: &'static [Example],
    pub check: for<'a> fn(&Subject<'a>, &mut Report<'a>),
}
