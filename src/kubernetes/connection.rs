//! Makes clients for the API server.

use std::time::Duration;

use anyhow::{Context, Result};
use kube::client::ClientBuilder;
use kube::config::KubeConfigOptions;
use kube::{Client, Config};
use tower::util::MapResponseLayer;

use super::mending::mend_response;
use crate::text::Quoted;

/// A client from the usual kubeconfig, or from the Pod's service account. This makes no call.
pub async fn connect() -> Result<Client> {
    connect_to(None).await
}

/// Like `connect`, with another context of the kubeconfig than its current one.
pub async fn connect_to(context: Option<&str>) -> Result<Client> {
    // The parser's own error is dropped, because it can quote the kubeconfig's credentials.
    let mut config = match context {
        None => Config::infer().await.ok().context(
            "there is no usable kubeconfig ($KUBECONFIG or ~/.kube/config), and this is not a Pod",
        )?,
        Some(name) => {
            let options = KubeConfigOptions {
                context: Some(name.to_owned()),
                ..KubeConfigOptions::default()
            };
            let config = Config::from_kubeconfig(&options).await.ok();
            config
                .with_context(|| format!("no kubeconfig has a usable context {}", Quoted(name)))?
        }
    };
    config.connect_timeout = Some(Duration::from_secs(5));
    let builder = ClientBuilder::try_from(config).context("the kubeconfig cannot be used")?;
    Ok(builder
        .with_layer(&MapResponseLayer::new(mend_response))
        .build())
}

/// Like `connect`, and waits for as long as there is no kubeconfig. `who` is named in the log.
pub async fn await_configuration(who: &str) -> Client {
    let mut has_logged = false;
    loop {
        match connect().await {
            Ok(client) => return client,
            Err(error) if !has_logged => {
                tracing::info!("{who} is waiting for a cluster: {error:#}");
                has_logged = true;
            }
            Err(_) => {}
        }
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
}
