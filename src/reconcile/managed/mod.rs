//! Decides what to do for a cluster that pgwarden runs itself. Every decision follows from what is
//! there, so a pass may be cut off anywhere.

pub mod certificates;
pub mod deletion;
pub mod in_force;
pub mod patroni_config;
pub mod roles;
pub mod rollout;
pub mod startup;
pub mod stateful_set;
pub mod status;
pub mod volumes;
