//! Certificates: issuing them, and serving the current one.

pub mod directory;
pub mod issue;
pub mod pinned;
mod rotation;
pub mod secret;
pub mod serving;
