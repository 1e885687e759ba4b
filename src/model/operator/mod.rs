//! An installation of Zalando's operator: which clusters it takes, and with which settings.

mod configuration;
mod defaults;
mod deployment;
mod forms;
mod keys;
mod setup;

pub use configuration::{Configuration, ConfigurationKind};
pub use deployment::{Launch, Operator};
pub use forms::{Form, go_seconds};
pub use keys::{Bearing, Place, Setting};
pub use setup::{Own, Setup};
