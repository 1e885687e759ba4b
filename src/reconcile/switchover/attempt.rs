//! The changes to the status that lead to no call: a baseline, a deferral, and Patroni's answer.

use std::time::Duration;

use jiff::Timestamp;

use super::request::{Request, condition};
use crate::model::condition::Truth;
use crate::model::reason::Reason;
use crate::model::status_fields::{Attempt, PatroniStatus, StatusFields};
use crate::patroni::client::CallError;
use crate::reconcile::backoff::backoff;

const MAX_BACKOFF: Duration = Duration::from_secs(300);
/// How long the effect of a call is awaited before the call is made again.
pub const SETTLING_TIME: Duration = Duration::from_secs(10);

/// Where nothing is on record, a trigger may date from before a restore or a loss of the status.
/// So it counts as handled, and is not run.
pub fn with_baseline(
    request: &Request<'_>,
    mut status_fields: StatusFields,
    now: Timestamp,
) -> StatusFields {
    if status_fields.patroni.is_some() {
        return status_fields;
    }
    let mut triggers = request.triggers();
    let first = triggers.next();
    let mut patroni = PatroniStatus {
        switchover: first.map(str::to_owned),
        ..PatroniStatus::default()
    };
    triggers.for_each(|other| patroni.remember(other));
    status_fields.patroni = Some(patroni);
    if let Some(trigger) = first {
        let statement = Reason::TriggerNotRun.with(
            "it was already set when pgwarden first saw this cluster, so it was not run; \
                set a new value to switch over",
        );
        let not_run = condition(trigger, Truth::False, statement);
        status_fields
            .conditions
            .set(not_run, request.generation, now);
    }
    status_fields
}

/// Says that the pending trigger waits for a rollout.
pub fn deferred(
    request: &Request<'_>,
    mut status_fields: StatusFields,
    now: Timestamp,
) -> StatusFields {
    if let Some(trigger) = request.pending_trigger(&status_fields) {
        let statement =
            Reason::WaitingForRoll.with("it will run once the replicas have their new Pods");
        let waiting = condition(trigger, Truth::Unknown, statement);
        status_fields
            .conditions
            .set(waiting, request.generation, now);
    }
    status_fields
}

/// Puts Patroni's answer into the status. Even a success is believed only once the timeline shows
/// it.
pub fn with_answer(
    request: &Request<'_>,
    mut status_fields: StatusFields,
    answer: Result<(), CallError>,
    likely_cause: Option<String>,
    now: Timestamp,
) -> StatusFields {
    let attempt = status_fields
        .patroni
        .as_mut()
        .and_then(|patroni| patroni.switchover_attempt.as_mut());
    let Some(attempt) = attempt else {
        return status_fields;
    };
    let Err(error) = answer else {
        attempt.failures = 0;
        attempt.retry_at = now.checked_add(SETTLING_TIME).ok();
        return status_fields;
    };
    count_failure(attempt, now);
    let (truth, reason) = match error {
        CallError::Unreachable(_) => (Truth::False, Reason::PatroniUnreachable),
        CallError::Refused { code, .. } => {
            attempt.refused_with = Some(code);
            (Truth::False, Reason::PatroniRefused)
        }
        CallError::NoResult(_) => (Truth::Unknown, Reason::OutcomeUnknown),
    };
    let message = match (&error, likely_cause) {
        (
            CallError::Refused {
                code: 400 | 412 | 503,
                ..
            },
            Some(cause),
        ) => {
            format!("{error}; the likely cause: {cause}")
        }
        _ => error.to_string(),
    };
    let failed = condition(&attempt.trigger, truth, reason.with(message));
    status_fields
        .conditions
        .set(failed, request.generation, now);
    status_fields
}

/// Sets the time of the next try, and returns the pause until then.
pub fn count_failure(attempt: &mut Attempt, now: Timestamp) -> Duration {
    attempt.failures = attempt.failures.saturating_add(1);
    let pause = backoff(attempt.failures.saturating_add(1), MAX_BACKOFF);
    attempt.retry_at = now.checked_add(pause).ok();
    pause
}

/// How long it is until the next try, or `None` if that may be now.
pub fn time_to_retry(attempt: &Attempt, generation: i64, now: Timestamp) -> Option<Duration> {
    // A changed spec may have mended what failed. A call that is still settling is never repeated
    // early.
    if attempt.failures > 0 && attempt.generation != generation {
        return None;
    }
    let left = Duration::try_from(attempt.retry_at?.duration_since(now)).ok()?;
    (!left.is_zero()).then_some(left)
}
