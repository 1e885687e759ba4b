//! What a change to a manifest does to the running cluster. No I/O.
//!
//! `diff` finds each value that differs. `operator`, `managed` and `crunchy` give it an effect, and
//! `health` says what that means for the cluster as it is just now. `reconfiguration` does the same
//! for a change to the operator itself.

mod changes;
mod crunchy;
mod diff;
mod effect;
mod health;
mod managed;
mod operator;
mod parameters;
pub mod reconfiguration;
mod rendered;
mod shared;
#[cfg(test)]
mod tests;
mod values;

pub use changes::{Change, Changes, Outlook, changes, outlook};
pub use effect::Effect;
pub use values::{Values, shown};
