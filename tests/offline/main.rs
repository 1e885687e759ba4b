//! The binary on its own: no cluster and no other program.

#[path = "../support/mod.rs"]
mod support;

mod check;
mod convert;
mod docs;
mod gate;
mod generated;
mod layout;
mod memory;
mod operation;
mod operator_changes;
mod plan;
mod reconfigurations;
mod render;
mod repository;
mod secrets;
mod serve;
