//! Decides the steps that disturb members: a Pod to replace, a member to restart, or a primary to
//! move. One member is disturbed at a time.

mod handover;
mod members;
mod order;
mod plan;
#[cfg(test)]
mod tests;

pub use handover::holds_trigger;
pub use members::awaited_sync_standby;
pub use plan::{Operation, Plan, Rollout, after_answer, plan};
