//! The work of `check`, `plan`, `render` and `convert` on users' files. Only with `--live` is a
//! cluster read.

mod check;
mod convert;
mod crds;
pub mod files;
mod inputs;
mod installations;
mod live;
mod located;
mod old;
mod operators;
mod own_object;
mod pairing;
mod patches;
mod plan;
mod reached;
mod reconfiguration;
mod rendered;
mod unrendered;
mod verdict;
mod versions;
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
