//! Rules: small functions from a manifest, and the one before it, to findings. No I/O.
//!
//! `engine` says what a rule is and runs it. A rule lives in `zalando`, `crunchy` or `managed` if
//! it is about that mode alone, and otherwise in `common`. `catalog` lists them all.

mod bindings;
mod catalog;
mod common;
pub mod config;
mod crunchy;
mod engine;
pub mod explain;
mod managed;
mod policies;
#[cfg(test)]
mod tests;
mod zalando;

pub use catalog::{all, find, judge};
pub use common::schema::CRD_REFUSES_VALUE;
#[cfg(test)]
pub use engine::example::example;
pub use engine::finding::{Finding, Severity};
pub use engine::judge::Verdict;
pub use engine::policy::Policy;
pub use engine::rule::Rule;
pub use engine::subject::{Kind, Mode, Operation, Subject};
pub use policies::{Policies, within};
