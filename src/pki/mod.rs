//! Certificates: issuing them, and serving the current one.

pub mod client;
pub mod directory;
pub mod issue;
mod rotation;
pub mod secret;
pub mod serving;
