//! Follows one trigger from outside, by the status alone, for `pgwarden switchover`.

use jiff::Timestamp;

use super::request::message_prefix;
use crate::model::condition::{Condition, ConditionType, Truth};
use crate::model::reason::{Reason, Statement};
use crate::model::status_fields::StatusFields;

/// Patroni's answer while no member can take over, which includes a loop or two after one has
/// started.
const NO_CANDIDATE: u16 = 412;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    /// The reconciler has said nothing about the trigger.
    Unanswered,
    Underway,
    Succeeded,
    /// The trigger will never run again, and the primary is not the one that was asked for.
    EndedOtherwise,
    /// The reconciler would go on trying, unless the request is withdrawn.
    Failed,
}

pub struct Watcher {
    trigger: String,
    /// What the condition said before the trigger was set.
    earlier: Option<Statement>,
    /// The last thing that it said about the trigger.
    latest: Option<Statement>,
    failures: u32,
    /// A refusal that may pass is sat out if the next try comes before this time.
    last_retry: Timestamp,
}

fn switchover_condition(status_fields: &StatusFields) -> Option<&Condition> {
    status_fields
        .conditions
        .get(ConditionType::SwitchoverSuccessful)
}

impl Watcher {
    pub fn new(trigger: &str, before: &StatusFields, last_retry: Timestamp) -> Self {
        Self {
            trigger: trigger.to_owned(),
            earlier: switchover_condition(before).map(Condition::statement),
            latest: None,
            failures: 0,
            last_retry,
        }
    }

    /// How far the trigger has come, and a line about it if there is news. `is_still_set` says
    /// whether the manifest still has this trigger.
    pub fn look(
        &mut self,
        status_fields: &StatusFields,
        is_still_set: bool,
    ) -> (Progress, Option<String>) {
        let ours = switchover_condition(status_fields)
            .filter(|condition| self.is_about_trigger(condition, status_fields, is_still_set));
        let Some(condition) = ours else {
            return (Progress::Unanswered, None);
        };
        let before = self.latest.replace(condition.statement());
        let news = (before != self.latest).then(|| {
            let text = condition
                .message
                .trim_start_matches(&message_prefix(&self.trigger));
            format!("{}: {text}", condition.reason.as_ref())
        });
        let is_sat_out = self.sits_out(condition, status_fields);
        let progress = match (condition.status, &condition.reason) {
            (Truth::True, _) => Progress::Succeeded,
            (Truth::False, Reason::OtherInstancePromoted | Reason::TriggerNotRun) => {
                Progress::EndedOtherwise
            }
            (Truth::False, _) if !is_sat_out => Progress::Failed,
            _ => Progress::Underway,
        };
        (progress, news)
    }

    fn is_about_trigger(
        &self,
        condition: &Condition,
        status_fields: &StatusFields,
        is_still_set: bool,
    ) -> bool {
        let statement = Some(condition.statement());
        let attempted = status_fields
            .switchover_attempt()
            .map(|attempt| &attempt.trigger);
        let handled = status_fields
            .patroni
            .as_ref()
            .and_then(|patroni| patroni.switchover.as_ref());
        match condition.reason {
            _ if statement == self.latest => true,
            // With these two reasons the status does not name the trigger.
            Reason::WaitingForRoll | Reason::SwitchoverAbandoned => {
                let is_withdrawn =
                    condition.reason == Reason::SwitchoverAbandoned && self.latest.is_some();
                (is_still_set || is_withdrawn) && statement != self.earlier
            }
            _ => attempted.or(handled) == Some(&self.trigger),
        }
    }

    /// Giving up comes straight after a failure, so that the withdrawal never crosses the next
    /// call.
    fn sits_out(&mut self, condition: &Condition, status_fields: &StatusFields) -> bool {
        let Some(attempt) = status_fields.switchover_attempt() else {
            return false;
        };
        let has_just_failed =
            std::mem::replace(&mut self.failures, attempt.failures) < attempt.failures;
        // A reconciler of format version 1 records no code, so then any refusal may be this one.
        let may_pass = condition.reason == Reason::PatroniRefused
            && attempt.refused_with.is_none_or(|code| code == NO_CANDIDATE);
        may_pass && (!has_just_failed || attempt.retry_at < Some(self.last_retry))
    }
}
