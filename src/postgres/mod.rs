//! What PostgreSQL accepts in its configuration. No I/O.

pub mod hba;
pub mod initdb;
pub mod parameters;
pub mod value;
