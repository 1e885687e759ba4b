//! Rules: small functions from a manifest, and the one before it, to findings. No I/O.

mod finding;
mod judge;
pub mod policy;
pub mod roles;
mod rule;
mod subject;

mod service;
mod structure;
pub mod switchover;

pub use finding::{Finding, Severity};
pub use judge::{Verdict, judge};
pub use rule::Rule;
pub use subject::{Kind, Operation, Subject};

/// What a file of rules needs.
mod prelude {
    pub use super::finding::Report;
    pub use super::rule::*;
    pub use super::subject::*;
    pub use crate::document::Node;
    pub use crate::text::*;
}

/// The rules by subject, in the order in which their findings are shown.
pub const SUBJECTS: &[(&str, &[Rule])] =
    &[("Structure", structure::RULES), ("Switchover", switchover::RULES), ("Services", service::RULES)];

pub fn all() -> impl Iterator<Item = &'static Rule> {
    SUBJECTS.iter().flat_map(|(_, rules)| *rules)
}

#[cfg(test)]
mod tests;

#[cfg(test)]
pub fn example_manifest(change: &str) -> serde_json::Value {
    rule::example("", "", "").manifest(change).unwrap()
}
