//! The binary on its own: no cluster and no other program.

#[path = "../support/mod.rs"]
mod support;

mod convert;
mod serve;
