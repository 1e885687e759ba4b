//! A manifest as a flat, read-only tree that borrows its text and can name the path of any value.

mod json;
mod node;
mod pairs;
mod scalar;
mod tree;
pub mod yaml;

pub use json::{Cursor, JsonError, RawJson, Scope, is_cut, repaired};
pub use node::Node;
pub use pairs::{changed_keys, pair_up};
pub use tree::{Document, Value};
