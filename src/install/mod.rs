//! Installs pgwarden in a cluster, checks an installation, and removes it.

pub mod at_url;
pub mod doctor;
mod earlier;
pub mod in_cluster;
mod manifests;
mod operator_settings;
mod options;
mod probe;
mod uninstall;

pub use options::Options;
pub use uninstall::{preview_uninstall, uninstall};
