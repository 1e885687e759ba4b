//! What a rule is, what it may ask of a manifest, and how its findings become a verdict.

mod effective;
pub mod example;
pub mod finding;
pub mod judge;
pub mod policy;
pub mod prelude;
pub mod reporter;
pub mod rule;
pub mod subject;
