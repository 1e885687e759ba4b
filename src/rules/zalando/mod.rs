//! Rules that hold only where Zalando's operator runs the cluster.

pub mod clones;
pub mod databases;
pub mod dropped;
pub mod extensions;
pub mod fatal_parameters;
pub mod hba;
pub mod idle_fields;
pub mod logins;
pub mod maintenance_windows;
pub mod mounts;
pub mod names;
pub mod pods;
pub mod pooler;
pub mod removed_fields;
pub mod resources;
pub mod rolls;
pub mod services;
pub mod settings;
pub mod source_variables;
pub mod sources;
pub mod standbys;
pub mod storage;
pub mod users;
pub mod variables;
pub mod versions;
