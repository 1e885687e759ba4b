//! The names that nearly every file of rules needs.

pub use super::example::example;
pub use super::finding::Draft;
pub use super::finding::Severity::{Deny, Warn};
pub use super::reporter::Reporter;
pub(crate) use super::rule::rules;
pub use super::rule::{Rule, When};
pub use super::scope::{Section, Sections};
pub use super::subject::Subject;
pub use crate::document::Node;
pub use crate::model::kind::Kind;
pub use crate::model::neighbour::{self, Neighbour};
pub use crate::model::phase::Phase;
pub use crate::model::surroundings::{Fact, Selection};
pub use crate::render::Mode::{Binding, Configuration, Crunchy, Managed, Operator};
pub use crate::text::{Quoted, either, printable};
