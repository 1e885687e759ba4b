//! What PostgreSQL demands, in any mode.

pub mod conflicting_parameters;
pub mod databases;
pub mod extension_parameters;
pub mod fatal_parameters;
pub mod hba;
pub mod initdb;
pub mod libraries;
pub mod locales;
pub mod memory;
pub mod named_objects;
pub mod startup;
pub mod users;
