//! The resources, settings and names that pgwarden works with, as plain types. No I/O.

pub mod crunchy;
pub mod managed;
pub mod metadata;
pub mod names;
pub mod resource;
pub mod settings;
pub mod users;
