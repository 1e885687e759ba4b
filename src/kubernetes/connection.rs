//! Makes clients for the API server.

use std::time::Duration;

use anyhow::{Context, Result};
use kube::Client;
use kube::client::ClientBuilder;
use tower::util::MapResponseLayer;

use super::mending::mend_response;

/// A client from the usual kubeconfig, or from the Pod's service account. This makes no call.
pub async fn connect() -> Result<Client> {
    // The parser's own error is dropped, because it can quote the kubeconfig's credentials.
    let mut config = kube::Config::infer().await.ok().context(
        "there is no usable kubeconfig ($KUBECONFIG or ~/.kube/config), and this is not a Pod",
    )?;
    config.connect_timeout = Some(Duration::from_secs(5));
    let builder = ClientBuilder::try_from(config).context("the kubeconfig cannot be used")?;
    Ok(builder
        .with_layer(&MapResponseLayer::new(mend_response))
        .build())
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
