//! What an operator makes of a manifest. No I/O.
//!
//! This is the one place that knows. Every value carries its origin, so whatever is said of it can
//! point to a field of the manifest. Recordings of the real operator hold the model to the truth:
//! `docs/development.md` says how to make them.

pub mod admitted;
mod archives;
pub mod claims;
pub mod contents;
pub mod crunchy;
mod decode;
mod effective;
mod field;
pub mod files;
mod image;
pub mod managed;
mod manifest;
pub mod parameters;
mod patroni;
mod pods;
pub mod references;
mod secrets;
pub mod services;
mod shared;
pub mod stored;
pub mod usage;
mod value;
pub mod zalando;

pub use decode::{Undecodable, as_child, check_type};
pub use field::{Field, repeats};
pub use manifest::{Manifest, Mode, ask_manifest};
pub use pods::{PodSet, written_variables};
pub use shared::SharedEnvironment;
pub use value::Origin;
