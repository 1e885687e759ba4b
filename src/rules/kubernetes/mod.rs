//! What Kubernetes demands of a manifest and of the objects that are made of it, in any mode.

pub mod backups;
pub mod claims;
pub mod clashes;
pub mod containers;
mod forms;
pub mod image_names;
pub mod kubelet;
pub mod labels;
pub mod limit_ranges;
pub mod missing_objects;
pub mod mounts;
pub mod names;
pub mod pod_security;
pub mod quotas;
pub mod resources;
pub mod scheduling;
pub mod schema;
pub mod services;
pub mod storage;
pub mod structure;
#[cfg(test)]
mod tests;
pub mod variables;
pub mod volume_sources;
pub mod volumes;
