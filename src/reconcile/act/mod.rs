//! The one layer of the reconciler that does I/O. It gathers facts, asks the duties what follows
//! from them, and carries their decisions out.
//!
//! `start` connects the watches to the passes. A pass over a cluster is in `operator` or `managed`,
//! and one over a binding is in `binding`.

mod binding;
mod binding_crd;
mod children;
mod context;
mod conversion;
mod crd_guard;
mod events;
mod examiner;
mod health;
mod managed;
mod operator;
mod pass;
mod request;
mod resource;
mod service;
mod start;
mod switchover;
mod withdrawal;

pub use conversion::{TooEarly, add_conversion};
pub use request::{SwitchoverRequest, request_switchover};
pub use start::run;
pub use withdrawal::finish_withdrawal;
