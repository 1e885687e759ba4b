//! Rules about the configuration of Zalando's operator itself, and about a change to it.

pub mod changes;
pub mod harms;
pub mod keys;
pub mod values;
mod written;
