//! Admission and conversion webhooks, with a reconciler, for Zalando's `postgresql` resources.
//!
//! The interface is the `pgwarden` command. The library exposes only its entry point.

mod cli;
mod crd;
mod database;
mod document;
#[cfg(fuzzing)]
pub mod fuzzing;
#[cfg(all(test, not(fuzzing)))]
mod fuzzing;
mod impact;
mod install;
mod kubernetes;
mod metrics;
mod model;
mod observe;
mod offline;
mod overview;
mod patroni;
mod pki;
mod postgres;
mod reconcile;
mod render;
mod repository;
mod rules;
mod secrecy;
mod status;
mod syntax;
#[cfg(test)]
mod testing;
mod text;
mod webhook;

pub use cli::run;
