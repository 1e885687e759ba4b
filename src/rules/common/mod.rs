//! Rules that hold in more than one mode: under Zalando's operator, in managed mode, or under
//! Crunchy's operator.

pub mod allowed_rules;
pub mod backups;
pub mod claims;
pub mod clashes;
pub mod conflicting_parameters;
pub mod databases;
pub mod fatal_parameters;
pub mod hba;
pub mod holders;
pub mod house;
pub mod ignored_parameters;
pub mod image_names;
pub mod initdb;
pub mod labels;
pub mod libraries;
pub mod limit_ranges;
pub mod load_balancers;
pub mod locales;
pub mod missing_objects;
pub mod names;
pub mod patroni;
pub mod pod_security;
pub mod pods;
pub mod protection;
pub mod quotas;
pub mod references;
pub mod resources;
pub mod scheduling;
pub mod schema;
pub mod services;
pub mod slots;
pub mod standbys;
pub mod storage;
pub mod structure;
pub mod switchover;
#[cfg(test)]
mod tests;
pub mod tls;
pub mod users;
pub mod versions;
pub mod volumes;
