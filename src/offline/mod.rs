//! The work of `check` and `convert` on users' files, with no cluster.

mod check;
mod convert;
pub mod files;
mod located;
mod old;
mod walk;

pub use check::{Outcome, check_files};
pub use convert::convert_file;
pub use located::{Located, MAX_SHOWN_LINE};
pub use old::Old;
