//! Prometheus metrics: those of this process, and those of each cluster.

mod clusters;
mod process;

pub use clusters::{ClusterHealth, ClusterSource, export_clusters};
pub use process::METRICS;
