//! Rules that hold only for Crunchy's `PostgresCluster`.

pub mod access;
pub mod backups;
pub mod configuration;
pub mod instances;
mod state;
pub mod storage;
pub mod versions;
