//! What a change to the operator's settings, its Pod environment or its release does to the
//! clusters, at the sync with which it starts.
//!
//! `keys` finds the settings that differ, `aspects` compares one cluster's renders, and `reach`
//! puts the two together. `survey` sums up over all clusters, and `checklist` orders an upgrade's
//! steps.

mod aspects;
mod checklist;
mod keys;
mod reach;
mod survey;
#[cfg(test)]
mod tests;

pub use checklist::Step;
pub use keys::{PREFIX, Reconfiguration};
pub use reach::{Depth, Member, Reached};
pub use survey::Survey;
