//! The work of `check`, `plan`, `render` and `convert` on users' files. Only with `--live` is a
//! cluster read.

mod check;
mod classify;
mod convert;
mod crds;
pub mod files;
mod inputs;
mod installations;
mod judging;
mod live;
mod located;
mod object;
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
mod world;

pub use check::{CheckResult, Request, Run};
pub use convert::convert_file;
pub use judging::Task;
pub use live::Live;
pub use located::{Located, MAX_SHOWN_LINE};
pub use plan::{Plan, prune};
pub use world::World;
