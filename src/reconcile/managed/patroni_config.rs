//! Decides whether Patroni's dynamic configuration must change, and whether the members have read
//! it.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Map, Value};

use super::status::Blocked;
use crate::model::reason::Reason;
use crate::model::settings::OperatorSettings;
use crate::model::spec::Spec;
use crate::patroni::published::{Annotations, DYNAMIC_CONFIG};
use crate::render::managed::patroni_config::dynamic;
use crate::text::Quoted;

/// Beside the configuration: the time by which every member has read it.
const READ_BY_ANNOTATION: &str = "pgwarden.dev/configuration-read-by";
/// Patroni's default for the seconds between its loops.
const DEFAULT_LOOP_WAIT: u64 = 10;

#[derive(Debug, PartialEq)]
pub enum Step {
    /// These annotations must be set on `NAME-config`.
    Write(Annotations),
    AwaitMembers,
    Nothing,
}

/// A line break would take every member down at its next start, so it is never written, even if it
/// got past admission.
pub fn check_writable(spec: &Spec) -> Result<(), Blocked> {
    let mut parameters = spec.postgresql.parameters.iter();
    match parameters.find(|(_, value)| value.as_str().is_some_and(|text| text.contains('\n'))) {
        None => Ok(()),
        Some((name, _)) => Err(Blocked(Reason::ConfigurationNotInForce.with(format!(
            "the configuration is not applied, because the parameter {} has a line break; in YAML, \
             write >- in place of |",
            Quoted(name)
        )))),
    }
}

/// `stored` are the annotations of `NAME-config`.
pub fn next_step(
    spec: &Spec,
    stored: &Annotations,
    settings: &OperatorSettings,
    now: Timestamp,
) -> Step {
    let current: Map<String, Value> = stored
        .get(DYNAMIC_CONFIG)
        .and_then(|json| serde_json::from_str(json).ok())
        .unwrap_or_default();
    let wanted = dynamic(spec, settings, &current);
    if wanted != current {
        // Patroni does not say which configuration a member has read, but each reads it once a
        // loop.
        let loop_wait = current
            .get("loop_wait")
            .and_then(Value::as_u64)
            .unwrap_or(DEFAULT_LOOP_WAIT);
        let read_by = now
            .checked_add(Duration::from_secs(loop_wait.min(60) + 3))
            .unwrap_or(now);
        return Step::Write(Annotations::from([
            (DYNAMIC_CONFIG.to_owned(), Value::from(wanted).to_string()),
            (READ_BY_ANNOTATION.to_owned(), read_by.to_string()),
        ]));
    }
    let read_by = stored
        .get(READ_BY_ANNOTATION)
        .and_then(|time| time.parse::<Timestamp>().ok());
    if read_by > Some(now) {
        Step::AwaitMembers
    } else {
        Step::Nothing
    }
}
