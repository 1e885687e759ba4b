//! Decides what the status says of a cluster that the operator runs.

pub mod evidence;
mod generation;
mod status;
#[cfg(test)]
mod tests;

pub use generation::Wait;
pub use status::{OperatorFacts, assess};
