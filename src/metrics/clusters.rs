//! The gauges of each cluster. They are read from their source at each scrape, so a deleted cluster
//! leaves no series behind, and neither does a replica that has lost the Lease.

use std::sync::{Mutex, PoisonError, Weak};

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::gauge::ConstGauge;

/// What is not known has no series.
#[derive(Clone, Debug)]
pub struct ClusterHealth {
    pub namespace: String,
    pub name: String,
    pub is_ready: bool,
    pub is_available: Option<bool>,
    pub is_paused: bool,
    pub instances: i64,
    pub ready_instances: i64,
    pub lag_bytes: Option<u64>,
    pub findings: usize,
}

pub trait ClusterSource: Send + Sync {
    fn clusters(&self) -> Vec<ClusterHealth>;
}

static SOURCE: Mutex<Option<Weak<dyn ClusterSource>>> = Mutex::new(None);

/// Exports the clusters of `source` for as long as it lives.
pub fn export_clusters(source: Weak<dyn ClusterSource>) {
    *SOURCE.lock().unwrap_or_else(PoisonError::into_inner) = Some(source);
}

struct Gauge {
    name: &'static str,
    help: &'static str,
    value: fn(&ClusterHealth) -> Option<i64>,
}

const GAUGES: [Gauge; 7] = [
    Gauge {
        name: "cluster_ready",
        help: "1 while the cluster is Ready at its current generation.",
        value: |cluster| Some(cluster.is_ready.into()),
    },
    Gauge {
        name: "cluster_available",
        help: "1 while the cluster is Available.",
        value: |cluster| cluster.is_available.map(i64::from),
    },
    Gauge {
        name: "cluster_paused",
        help: "1 while Patroni is paused.",
        value: |cluster| Some(cluster.is_paused.into()),
    },
    Gauge {
        name: "cluster_instances",
        help: "How many instances the cluster is to have.",
        value: |cluster| Some(cluster.instances),
    },
    Gauge {
        name: "cluster_ready_instances",
        help: "How many instances are ready.",
        value: |cluster| Some(cluster.ready_instances),
    },
    Gauge {
        name: "cluster_replication_lag_bytes",
        help: "How much WAL the replica that is furthest behind has yet to replay.",
        value: |cluster| cluster.lag_bytes?.try_into().ok(),
    },
    Gauge {
        name: "cluster_findings",
        help: "How many findings the rules have on the stored manifest.",
        value: |cluster| cluster.findings.try_into().ok(),
    },
];

#[derive(Debug)]
pub struct Clusters;

impl Collector for Clusters {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> std::fmt::Result {
        let source = SOURCE
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone();
        let Some(source) = source.and_then(|source| source.upgrade()) else {
            return Ok(());
        };
        let clusters = source.clusters();
        for gauge in GAUGES {
            let mut family =
                encoder.encode_descriptor(gauge.name, gauge.help, None, MetricType::Gauge)?;
            for cluster in &clusters {
                if let Some(value) = (gauge.value)(cluster) {
                    let labels = [("namespace", &*cluster.namespace), ("name", &cluster.name)];
                    ConstGauge::new(value).encode(family.encode_family(&labels)?)?;
                }
            }
        }
        Ok(())
    }
}
