//! The objects that pgwarden makes for a cluster or a binding, built by pure functions. No I/O.
//!
//! Their names are in `model::names`. `ownership` marks them as pgwarden's, and `drift` tells
//! whether a live one still matches.

pub mod disruption_budget;
pub mod drift;
pub mod dropped;
pub mod metadata;
pub mod origins;
pub mod ownership;
pub mod patroni_config;
pub mod pod_template;
pub mod rbac;
pub mod secrets;
pub mod service_copy;
pub mod services;
pub mod stateful_set;
pub mod tls_files;
