//! What a rule is, what it may ask of a manifest, and how its findings become a verdict.

pub mod example;
pub mod finding;
pub mod judge;
pub mod policy;
pub mod prelude;
pub mod reporter;
pub mod rule;
pub mod scope;
pub mod subject;
pub mod toll;
