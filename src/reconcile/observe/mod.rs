//! Watches, and what is kept of the objects that they bring.

mod cached;
mod digests;
mod index;
mod watches;
mod workload;

pub use cached::{Binding, Cached, KindOf, Postgresql};
#[cfg(test)]
pub use digests::PodSet;
pub use digests::{Child, Failure, Instance};
pub use index::{Index, Key};
pub use watches::{Observations, Triggers, watch_all, watch_one};
pub use workload::Workload;
