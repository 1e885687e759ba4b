//! Installing pgwarden in a cluster.

pub mod manifests;
