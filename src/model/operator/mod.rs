//! An installation of Zalando's operator: which clusters it takes, and with which settings.

mod configuration;
mod defaults;
mod deployment;

pub use configuration::{Configuration, ConfigurationKind, is_the_operators};
pub use deployment::{Launch, Operator};
