//! Makes clients for the API server.

use std::time::Duration;

use anyhow::{Context, Result};
use kube::Client;
use tower::limit::ConcurrencyLimit;

const MAX_CALLS_AT_ONCE: usize = 16;

/// A client from the usual kubeconfig, or from the Pod's service account. This makes no call.
pub async fn connect() -> Result<Client> {
    // The parser's own error is dropped, because it can quote the kubeconfig's credentials.
    let mut config = kube::Config::infer().await.ok().context(
        "there is no usable kubeconfig ($KUBECONFIG or ~/.kube/config), and this is not a Pod",
    )?;
    config.connect_timeout = Some(Duration::from_secs(5));
    Client::try_from(config).context("the kubeconfig cannot be used")
}

/// Like `connect`, and waits for as long as there is no kubeconfig.
pub async fn await_configuration() -> Client {
    let mut has_logged = false;
    loop {
        match connect().await {
            Ok(client) => return client,
            Err(error) if !has_logged => {
                tracing::info!("the reconciler is waiting for a cluster: {error:#}");
                has_logged = true;
            }
            Err(_) => {}
        }
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
}

/// The same connection with a queue of its own, so that thousands of passes neither flood the API
/// server nor hold up the calls of `client`, such as the renewal of the Lease.
pub fn with_few_calls_at_once(client: &Client) -> Client {
    let inner = client.clone();
    let send = tower::service_fn(move |request| {
        let inner = inner.clone();
        async move { inner.send(request).await }
    });
    Client::new(
        ConcurrencyLimit::new(send, MAX_CALLS_AT_ONCE),
        client.default_namespace(),
    )
}
