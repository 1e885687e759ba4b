//! Rules: small functions from a manifest, and the one before it, to findings. No I/O.

pub mod config;
pub mod explain;
mod finding;
mod judge;
pub mod policy;
pub mod roles;
mod rule;
mod subject;

mod situation;

pub mod bootstrap;
mod cluster_name;
mod crunchy;
mod databases;
mod hba;
mod lifecycle;
pub mod managed;
mod mounts;
mod parameters;
mod patroni;
mod pods;
mod resources;
mod service;
mod startup;
mod storage;
mod structure;
pub mod switchover;
pub mod users;

pub use finding::{Finding, Severity};
pub use judge::{Verdict, judge};
pub use rule::Rule;
pub use subject::{Kind, Operation, Subject};

/// What a file of rules needs.
mod prelude {
    pub use super::finding::Report;
    pub use super::finding::Severity::Warn;
    pub use super::rule::*;
    pub use super::subject::*;
    pub use crate::document::Node;
    pub use crate::text::*;
}

/// The rules by subject, in the order in which their findings are shown.
pub const SUBJECTS: &[(&str, &[Rule])] = &[
    ("Types and keys", structure::RULES),
    ("Names", cluster_name::RULES),
    ("Managed mode", managed::RULES),
    ("Switchover", switchover::RULES),
    ("Services and labels", service::RULES),
    ("Users", users::RULES),
    ("Databases", databases::RULES),
    ("Storage", storage::RULES),
    ("Versions, schedules and deletion", lifecycle::RULES),
    ("initdb, clones and standbys", bootstrap::RULES),
    ("pg_hba", hba::RULES),
    ("Patroni", patroni::RULES),
    ("Parameters that stop the server", startup::RULES),
    ("Parameters that are dropped or adjusted", parameters::RULES),
    ("CPU and memory", resources::RULES),
    ("Pods", pods::RULES),
    ("Volumes and TLS", mounts::RULES),
    ("Crunchy clusters", crunchy::cluster::RULES),
    ("Crunchy backups", crunchy::backups::RULES),
];

pub fn all() -> impl Iterator<Item = &'static Rule> {
    SUBJECTS.iter().flat_map(|(_, rules)| *rules)
}

pub fn find(id: &str) -> Option<&'static Rule> {
    all().find(|rule| rule.id == id)
}

#[cfg(test)]
mod tests;

#[cfg(test)]
pub fn example_manifest(change: &str) -> serde_json::Value {
    rule::example("", "", "").manifest(change).unwrap()
}
