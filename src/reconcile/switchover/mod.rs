//! Decides how a trigger is carried out.
//!
//! The timeline goes into the status before Patroni is called, and a timeline that has moved on
//! means that the trigger is done. So a trigger moves the primary at most once, wherever pgwarden
//! is killed.

mod attempt;
mod placement;
mod plan;
mod progress;
mod refusal;
mod replay;
mod request;
mod step;
#[cfg(test)]
mod tests;

pub use attempt::{deferred, with_answer, with_baseline};
pub use placement::Placement;
pub use progress::{Progress, Watcher};
pub use refusal::likely_cause;
pub use replay::with_replay_in_mind;
pub use request::Request;
pub use step::{Decision, Step, needs_members, next_step};
