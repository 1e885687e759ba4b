//! The embedded reconciler: observe, decide, act. It runs while pgwarden is registered and holds the Lease.

mod assess;
mod binding;
mod children;
mod cluster;
mod controller;
mod crd_guard;
mod events;
mod lease;
mod managed;
mod memory;
mod observe;
mod pass;
mod service;
pub mod switchover;

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use lease::Lease;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::crd::registration;
use crate::kubernetes::{Kubernetes, MUTATING};
use crate::metrics::METRICS;
use crate::rules::Policy;

pub struct Settings {
    pub policy: Arc<Policy>,
    /// Where the Lease is; by default the namespace of the kubeconfig or the Pod.
    pub namespace: Option<String>,
    pub lease_duration: Duration,
    pub patience: Patience,
    pub bindings: bool,
    pub managed_mode: bool,
    /// How long a restarted or replaced member has to come back.
    pub member_timeout: Duration,
}

/// How long the operator is given to answer a generation.
#[derive(Clone, Copy)]
pub struct Patience {
    /// Until the status says that we are waiting.
    pub answer_time: Duration,
    /// Until its periodic sync must have picked the generation up.
    pub resync_period: Duration,
}

/// Runs until `stop`, and then gives up the Lease. It has a thread of its own, so that neither its load
/// nor a fault in it reaches the webhooks.
pub async fn run(settings: Settings, stop: CancellationToken) {
    let settings = Arc::new(settings);
    while !stop.is_cancelled() {
        let (settings, stop_thread) = (Arc::clone(&settings), stop.clone());
        let thread = tokio::task::spawn_blocking(move || {
            tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .map(|runtime| runtime.block_on(lead(settings, stop_thread)))
        });
        if !matches!(thread.await, Ok(Ok(()))) {
            METRICS.leader.set(0);
            tracing::error!("the reconciler has failed, and starts again in 5 s");
            stop.run_until_cancelled(tokio::time::sleep(Duration::from_secs(5)))
                .await;
        }
    }
}

async fn lead(settings: Arc<Settings>, stop: CancellationToken) {
    let Some(kubernetes) = stop
        .run_until_cancelled(Kubernetes::await_configuration())
        .await
    else {
        return;
    };
    let namespace = settings
        .namespace
        .clone()
        .unwrap_or_else(|| kubernetes.client.default_namespace().to_owned());
    let mut lease = Lease::new(
        kubernetes.own_lane(),
        namespace.clone(),
        settings.lease_duration,
    );

    // The mutating configuration is the switch: `uninstall` removes it, and `--validate-only` never makes it.
    let (publish, mut registered) = watch::channel(None);
    let watching = observe::watch_one(&kubernetes, MUTATING, registration::NAME).for_each(|configuration| {
        let configuration = configuration.filter(|configuration| {
            // The replicas behind that Service hold a Lease in their own namespace, and two reconcilers would fight.
            let home = configuration["webhooks"][0]["clientConfig"]["service"]["namespace"].as_str();
            let elsewhere = home.filter(|home| *home != namespace);
            elsewhere
                .inspect(|home| {
                    tracing::warn!("pgwarden is installed in the namespace {home}, so this server does not reconcile")
                })
                .is_none()
        });
        METRICS.reconciler_enabled.set(configuration.is_some().into());
        publish.send_replace(configuration);
        std::future::ready(())
    });
    let terms = async {
        loop {
            if registered.borrow().is_none() {
                tracing::info!(
                    "the reconciler is waiting until it reaches a cluster in which pgwarden is installed"
                );
            }
            let _ = registered.wait_for(Option::is_some).await;
            let changes = registered.clone();
            let term = async {
                lease.acquire().await;
                tracing::info!("this replica holds the Lease, and reconciles");
                METRICS.leader.set(1);
                tokio::select! {
                    () = lease.hold() => tracing::warn!("the Lease is lost; the reconciler has stopped"),
                    () = controller::run(kubernetes.clone(), Arc::clone(&settings), changes) => {}
                }
            };
            let is_uninstalled = tokio::select! {
                () = term => false,
                () = async { drop(registered.wait_for(Option::is_none).await) } => true,
            };
            METRICS.leader.set(0);
            if is_uninstalled {
                lease.release().await;
            }
        }
    };
    stop.run_until_cancelled(futures::future::join(watching, terms))
        .await;
    METRICS.leader.set(0);
    lease.release().await;
}
