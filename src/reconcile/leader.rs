//! Starts and stops the reconciler's work, as pgwarden is installed or removed and as the Lease is
//! won or lost.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use kube::Client;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::act;
use super::lease::Election;
use super::settings::Settings;
use crate::crd::endpoint::Endpoint;
use crate::crd::registration;
use crate::metrics::METRICS;
use crate::observe::watch_one;

/// Runs until `stop`, and then gives up the Lease. The work has a thread of its own, so that
/// neither its load nor a fault in it reaches the webhooks.
pub async fn run(settings: Settings, stop: CancellationToken) {
    let settings = Arc::new(settings);
    while !stop.is_cancelled() {
        let (settings, stop_thread) = (Arc::clone(&settings), stop.clone());
        let thread = tokio::task::spawn_blocking(move || {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build();
            runtime.map(|runtime| runtime.block_on(run_on_this_thread(settings, stop_thread)))
        });
        if !matches!(thread.await, Ok(Ok(()))) {
            METRICS.leader.set(0);
            tracing::error!("the reconciler has failed, and starts again in 5 s");
            stop.run_until_cancelled(tokio::time::sleep(Duration::from_secs(5)))
                .await;
        }
    }
}

async fn run_on_this_thread(settings: Arc<Settings>, stop: CancellationToken) {
    let Some(client) = stop
        .run_until_cancelled(settings.target.await_configuration("the reconciler"))
        .await
    else {
        return;
    };
    let namespace = settings
        .namespace
        .as_deref()
        .unwrap_or(client.default_namespace());
    let mut election = Election::new(&client, namespace, settings.lease_duration);
    let (sender, is_installed) = watch::channel(false);
    let work = futures::future::join(
        follow_installation(&client, &settings, namespace, sender),
        lead_while_installed(&client, &settings, &mut election, is_installed),
    );
    stop.run_until_cancelled(work).await;
    METRICS.leader.set(0);
    election.release().await;
}

/// The mutating webhook configuration switches the reconciler on: `uninstall` removes it, and
/// `--validate-only` never makes it. Each change to it is sent, even if the answer stays the same.
async fn follow_installation(
    client: &Client,
    settings: &Settings,
    namespace: &str,
    is_installed: watch::Sender<bool>,
) {
    let mut changes = watch_one::<MutatingWebhookConfiguration>(client, registration::NAME);
    while let Some(configuration) = changes.next().await {
        let endpoint = configuration.as_ref().and_then(Endpoint::registered_in);
        // The replicas behind that Service hold a Lease in their own namespace, and two reconcilers
        // would fight.
        let elsewhere = endpoint
            .as_ref()
            .and_then(Endpoint::namespace)
            .filter(|home| *home != namespace);
        if let Some(home) = elsewhere {
            tracing::warn!(
                "pgwarden is installed in the namespace {home}, so this server does not reconcile"
            );
        }
        let is_enabled = configuration.is_some() && elsewhere.is_none();
        METRICS.reconciler_enabled.set(is_enabled.into());
        let has_reconciler = &settings.environment.has_reconciler;
        has_reconciler.store(is_enabled, Ordering::Relaxed);
        is_installed.send_replace(is_enabled);
    }
}

async fn lead_while_installed(
    client: &Client,
    settings: &Arc<Settings>,
    election: &mut Election,
    mut is_installed: watch::Receiver<bool>,
) {
    loop {
        if !*is_installed.borrow() {
            tracing::info!(
                "the reconciler is waiting until it reaches a cluster in which pgwarden is \
                 installed"
            );
        }
        let _ = is_installed.wait_for(|is_installed| *is_installed).await;
        let registration_changes =
            futures::stream::unfold(is_installed.clone(), async |mut receiver| {
                receiver.changed().await.ok().map(|()| ((), receiver))
            });
        let term = async {
            election.acquire().await;
            tracing::info!("this replica holds the Lease, and reconciles");
            METRICS.leader.set(1);
            tokio::select! {
                () = election.hold() => {
                    tracing::warn!("the Lease is lost; the reconciler has stopped");
                }
                () = act::run(client, Arc::clone(settings), registration_changes) => {}
            }
        };
        let removal = async { drop(is_installed.wait_for(|is_installed| !is_installed).await) };
        let is_uninstalled = tokio::select! {
            () = term => false,
            () = removal => true,
        };
        METRICS.leader.set(0);
        if is_uninstalled {
            election.release().await;
        }
    }
}
