//! The embedded reconciler. It runs while pgwarden is registered and this replica holds the Lease.
//!
//! Each duty is a pure function from facts to a decision: `readiness`, `version`, `availability`,
//! `failover`, `notices`, `events`, `service`, `binding`, and the folders `operator`,
//! `switchover` and `managed`. `act` gathers the facts and carries the decisions out. `controller`
//! calls it when a watch brings news, for as long as `leader` holds the `lease`.

mod act;
pub mod availability;
mod backoff;
mod binding;
mod controller;
mod current_conditions;
mod erasure;
mod events;
mod facts;
mod failover;
mod grace_periods;
mod leader;
mod lease;
mod managed;
mod member_polling;
mod memory;
mod notices;
mod operator;
mod readiness;
mod service;
mod settings;
mod status_fields;
mod switchover;
#[cfg(test)]
mod tests;
mod version;

pub use act::{SwitchoverRequest, TooEarly, add_conversion, finish_withdrawal, request_switchover};
pub use current_conditions::current_conditions;
pub use leader::run;
pub use notices::judge_stored;
pub use settings::Settings;
