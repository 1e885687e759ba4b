//! The metrics of this process. Every label value is a constant of the program, so their number is
//! bounded.

use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::clusters::Clusters;

type Labels<const N: usize> = [(&'static str, &'static str); N];
type KindLabel = [(&'static str, String); 1];

pub struct Metrics {
    reviews: Family<Labels<2>, Counter>,
    review_seconds: Family<Labels<1>, Histogram, fn() -> Histogram>,
    findings: Family<Labels<2>, Counter>,
    lookups: Family<Labels<2>, Counter>,
    reconciles: Family<Labels<2>, Counter>,
    unreadable_objects: Family<KindLabel, Counter>,
    broken_watches: Family<KindLabel, Gauge>,
    pub certificate_expiry: Gauge,
    pub leader: Gauge,
    pub reconciler_enabled: Gauge,
    registry: Registry,
}

pub static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
    let mut metrics = Metrics {
        reviews: Family::default(),
        review_seconds: Family::new_with_constructor(|| {
            Histogram::new(exponential_buckets(0.000_1, 4.0, 10))
        }),
        findings: Family::default(),
        lookups: Family::default(),
        reconciles: Family::default(),
        unreadable_objects: Family::default(),
        broken_watches: Family::default(),
        certificate_expiry: Gauge::default(),
        leader: Gauge::default(),
        reconciler_enabled: Gauge::default(),
        registry: Registry::with_prefix("pgwarden"),
    };
    let registry = &mut metrics.registry;
    registry.register(
        "reviews",
        "Calls of the webhook routes",
        metrics.reviews.clone(),
    );
    registry.register(
        "review_duration_seconds",
        "From a call's headers to its answer",
        metrics.review_seconds.clone(),
    );
    registry.register(
        "findings",
        "Findings given in admission",
        metrics.findings.clone(),
    );
    registry.register(
        "lookups",
        "Reads of the objects around a manifest",
        metrics.lookups.clone(),
    );
    registry.register(
        "reconciles",
        "Passes of the reconciler",
        metrics.reconciles.clone(),
    );
    registry.register(
        "unreadable_objects",
        "Objects that a watch has passed over because they cannot be read",
        metrics.unreadable_objects.clone(),
    );
    registry.register(
        "broken_watches",
        "Watches that keep failing",
        metrics.broken_watches.clone(),
    );
    registry.register(
        "certificate_expiry_timestamp_seconds",
        "When the certificate being served expires",
        metrics.certificate_expiry.clone(),
    );
    registry.register(
        "leader",
        "1 while this replica holds the Lease",
        metrics.leader.clone(),
    );
    registry.register(
        "reconciler_enabled",
        "1 while this replica holds the Lease or stands by for it",
        metrics.reconciler_enabled.clone(),
    );
    registry.register_collector(Box::new(Clusters));
    metrics
});

impl Metrics {
    pub fn count_review(&self, route: &'static str, result: &'static str, took: Duration) {
        self.reviews
            .get_or_create(&[("route", route), ("result", result)])
            .inc();
        self.review_seconds
            .get_or_create(&[("route", route)])
            .observe(took.as_secs_f64());
    }

    pub fn count_finding(&self, rule: &'static str, severity: &'static str) {
        self.findings
            .get_or_create(&[("rule", rule), ("severity", severity)])
            .inc();
    }

    pub fn count_lookup(&self, kind: &'static str, result: &'static str) {
        self.lookups
            .get_or_create(&[("kind", kind), ("result", result)])
            .inc();
    }

    pub fn count_reconcile(&self, kind: &'static str, result: &'static str) {
        self.reconciles
            .get_or_create(&[("kind", kind), ("result", result)])
            .inc();
    }

    pub fn count_unreadable(&self, kind: &str) {
        self.unreadable_objects
            .get_or_create(&[("kind", kind.to_owned())])
            .inc();
    }

    pub fn broken_watches(&self, kind: &str) -> Gauge {
        self.broken_watches
            .get_or_create_owned(&[("kind", kind.to_owned())])
    }

    /// Thousands of clusters make megabytes of text, so each scrape takes over the memory of the
    /// last, if that has been sent.
    pub fn render(&self) -> Bytes {
        static LAST: Mutex<Bytes> = Mutex::new(Bytes::new());
        let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
        let mut text = std::mem::take(&mut *last)
            .try_into_mut()
            .unwrap_or_default();
        text.clear();
        // Writing to memory cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        *last = text.freeze();
        last.clone()
    }
}
