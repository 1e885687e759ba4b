//! The gauges of each cluster. They are read from their source at each scrape, so a deleted cluster
//! leaves no series behind, and neither does a replica that has lost the Lease.

use std::sync::{Mutex, PoisonError, Weak};

use jiff::Timestamp;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::gauge::ConstGauge;

/// What is not known has no series.
#[derive(Clone, Debug, Default)]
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
    pub is_database_checked: Option<bool>,
    pub has_drifted: Option<bool>,
    pub is_archiving: Option<bool>,
    pub has_backup_succeeded: Option<bool>,
    pub is_storage_healthy: Option<bool>,
    pub is_certificate_valid: Option<bool>,
    pub volume_bytes: Option<u64>,
    pub free_bytes: Option<u64>,
    pub last_archived: Option<Timestamp>,
    pub last_backup: Option<Timestamp>,
    pub certificate_ends: Option<Timestamp>,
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

fn age(time: Timestamp) -> i64 {
    Timestamp::now().duration_since(time).as_secs().max(0)
}

const GAUGES: [Gauge; 18] = [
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
    Gauge {
        name: "cluster_database_checked",
        help: "1 while pgwarden can look inside the database.",
        value: |cluster| cluster.is_database_checked.map(i64::from),
    },
    Gauge {
        name: "cluster_drifted",
        help: "1 while the database has more than the manifest declares.",
        value: |cluster| cluster.has_drifted.map(i64::from),
    },
    Gauge {
        name: "cluster_continuous_archiving",
        help: "1 while WAL is being archived, and 0 while that fails.",
        value: |cluster| cluster.is_archiving.map(i64::from),
    },
    Gauge {
        name: "cluster_last_backup_succeeded",
        help: "0 while the last logical backup has failed, is stuck or is overdue.",
        value: |cluster| cluster.has_backup_succeeded.map(i64::from),
    },
    Gauge {
        name: "cluster_storage_healthy",
        help: "0 while a volume is almost full or being deleted, or a slot holds much WAL.",
        value: |cluster| cluster.is_storage_healthy.map(i64::from),
    },
    Gauge {
        name: "cluster_certificate_valid",
        help: "0 while the primary's certificate ends within 14 days.",
        value: |cluster| cluster.is_certificate_valid.map(i64::from),
    },
    Gauge {
        name: "cluster_volume_size_bytes",
        help: "The size of the fullest volume.",
        value: |cluster| cluster.volume_bytes?.try_into().ok(),
    },
    Gauge {
        name: "cluster_volume_free_bytes",
        help: "The free space on the fullest volume.",
        value: |cluster| cluster.free_bytes?.try_into().ok(),
    },
    Gauge {
        name: "cluster_last_archived_age_seconds",
        help: "The time since WAL was last archived.",
        value: |cluster| cluster.last_archived.map(age),
    },
    Gauge {
        name: "cluster_last_backup_age_seconds",
        help: "The time since a logical backup last succeeded.",
        value: |cluster| cluster.last_backup.map(age),
    },
    Gauge {
        name: "cluster_certificate_expiry_timestamp_seconds",
        help: "When the primary's certificate ends.",
        value: |cluster| cluster.certificate_ends.map(Timestamp::as_second),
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
