//! Certificates: issuing them, and serving the current one.

pub mod directory;
pub mod issue;
pub mod pinned;
pub mod serving;
