//! The typed spec of a `postgresql`, and how it is read from whatever is stored.

mod fields;
mod read;

pub use fields::{Patroni, Resources, ServiceSpec, Spec, Switchover, SwitchoverType};
