//! The work of `check`, `plan` and `convert` on users' files. Only with `--live` is a cluster read.

mod check;
mod convert;
mod crds;
pub mod files;
mod live;
mod located;
mod old;
mod pairing;
mod patches;
mod plan;
mod unrendered;
mod verdict;
mod walk;
mod world;

pub use check::{Outcome, Run};
pub use convert::convert_file;
pub use live::Live;
pub use located::{Located, MAX_SHOWN_LINE};
pub use old::Old;
pub use plan::{Plan, prune};
pub use walk::Exclusions;
pub use world::World;
