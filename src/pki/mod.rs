//! Certificates: issuing them, and serving the current one.

pub mod directory;
pub mod issue;
pub mod serving;
