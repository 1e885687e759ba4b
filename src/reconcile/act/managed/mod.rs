//! Carries out the decisions of managed mode. `work` has the order of the steps, and each other
//! file acts on one subject.

mod claims;
mod database;
mod deletion;
mod objects;
mod patroni_store;
mod roles;
mod rollout;
mod secrets;
mod stateful_set;
mod work;

pub use objects::watch_other_children;
pub use work::run;
