//! `PostgresClusterStatus` and the conditions of a managed cluster, from the outcome of a pass. No I/O.

use crate::reconcile::assess;
use crate::reconcile::assess::{Facts, Statement};
use crate::status::condition::{Readiness, Truth, readiness};
use crate::status::legacy::Legacy;
use crate::status::record::Record;

pub const INVALID: &str = "Invalid";

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// Nothing is left to do, though instances may still be on their way.
    Done,
    Underway(Statement),
    Failed(Statement),
}

pub fn has_run(legacy: &Legacy) -> bool {
    !matches!(&*legacy.0, "" | "Creating" | "CreateFailed" | INVALID)
}

/// Puts the outcome on the record, and gives the legacy value to write with it.
pub fn conclude(record: &mut Record, outcome: &Outcome, facts: &Facts<'_>) -> Legacy {
    let before = facts.cluster.legacy();
    let three = match outcome {
        Outcome::Done => assess::when_running(record, facts),
        Outcome::Underway((reason, message)) => readiness(Readiness::Underway, reason, message),
        Outcome::Failed((reason, message)) => readiness(Readiness::Stuck, reason, message),
    };
    let is_updating = record.observed_generation != Some(facts.cluster.generation)
        || before.0.starts_with("Updat");
    let [underway, failed] = match () {
        () if !has_run(&before) => ["Creating", "CreateFailed"],
        () if is_updating => ["Updating", "UpdateFailed"],
        () => ["Running", "SyncFailed"],
    };
    let word = match outcome {
        Outcome::Failed((INVALID, _)) => INVALID,
        Outcome::Failed(_) => failed,
        _ if three[0].status == Truth::True => "Running",
        _ => underway,
    };
    let legacy = Legacy(word.to_owned());
    let mut core = legacy.conditions();
    core[3].message = if word == "Running" {
        "pgwarden has carried out this generation".to_owned()
    } else {
        three[0].message.clone()
    };
    core[..3].clone_from_slice(&three);
    record.observed_generation = Some(facts.cluster.generation);
    record.progress.last_primary = facts.workload.last_primary(record);
    assess::complete(record, core, facts);
    legacy
}
