//! JSON, read into a tree or held as text.
//!
//! The reader is our own for two reasons. A review is mostly text to be skipped, and serde_json
//! takes longer to skip it than this takes to build the tree. And serde_json's `raw_value` feature
//! gives one map key a meaning of its own, so that an object with that key cannot be read. No crate
//! in the build may turn that feature on.

mod raw;
mod reader;
mod repair;
mod scan;

pub use raw::{Cursor, RawJson};
pub use reader::Scope;
pub use repair::{is_cut, repaired};
pub use scan::JsonError;
