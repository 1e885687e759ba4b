//! The embedded reconciler. It runs while pgwarden is registered and this replica holds the Lease.
//!
//! Each duty is a pure function from facts to a decision: `readiness`, `version`, `availability`,
//! `upkeep`, `cause`, `failover`, `notices`, `events`, `service`, `binding`, and the folders
//! `inspection`, `operator`, `switchover` and `managed`. `act` gathers the facts and carries the
//! decisions out. `controller` calls it when a watch brings news, for as long as `leader` holds the
//! `lease`.

mod act;
pub mod availability;
mod backoff;
mod backups;
mod binding;
mod cause;
mod controller;
mod current_conditions;
mod erasure;
mod events;
mod facts;
mod failover;
mod grace_periods;
mod herald;
mod inspection;
mod leader;
mod lease;
mod managed;
mod member_polling;
mod memory;
mod notices;
mod operator;
pub mod poolers;
mod readiness;
mod service;
mod settings;
mod status_fields;
mod storage;
mod switchover;
#[cfg(test)]
mod tests;
mod upkeep;
mod version;

pub use act::{SwitchoverRequest, TooEarly, add_conversion, finish_withdrawal, request_switchover};
pub use backups::last_backup;
pub use cause::Cause;
pub use current_conditions::{current_cause, current_conditions};
pub use leader::run;
pub use notices::judge_as;
pub use settings::Settings;
