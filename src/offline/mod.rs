//! The work of `check`, `plan`, `render` and `convert` on users' files. Only with `--live` is a
//! cluster read.

mod check;
mod convert;
mod crds;
pub mod files;
mod live;
mod located;
mod old;
mod operators;
mod pairing;
mod patches;
mod plan;
mod rendered;
mod unrendered;
mod verdict;
mod walk;
mod world;

pub use check::{CheckResult, Run, Task};
pub use convert::convert_file;
pub use live::Live;
pub use located::{Located, MAX_SHOWN_LINE};
pub use old::Old;
pub use plan::{Plan, prune};
pub use walk::Exclusions;
pub use world::World;
