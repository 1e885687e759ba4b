//! Makes clients for the API server.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use kube::client::ClientBuilder;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use tower::util::MapResponseLayer;

use super::response_repair::repair_response;
use crate::text::{Quoted, printable};

/// The cluster to talk to. With neither field, it is that of the usual kubeconfig or of the Pod.
/// What is named and cannot be used is an error, and never leads to another cluster.
#[derive(Clone)]
pub struct Target {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

impl Target {
    /// The parser's own errors are dropped, because they can quote the kubeconfig's credentials.
    async fn config(&self) -> Result<Config> {
        let options = KubeConfigOptions {
            context: self.context.clone(),
            ..KubeConfigOptions::default()
        };
        let context = match &self.context {
            Some(name) => format!("context {}", Quoted(name)),
            None => "current context".to_owned(),
        };
        match (&self.kubeconfig, &self.context) {
            (None, None) => Config::infer().await.ok().context(
                "there is no usable kubeconfig ($KUBECONFIG or ~/.kube/config), and this is not a \
                 Pod",
            ),
            (None, Some(_)) => {
                let config = Config::from_kubeconfig(&options).await.ok();
                config.with_context(|| format!("no kubeconfig has a usable {context}"))
            }
            (Some(path), _) => {
                let name = printable(&path.to_string_lossy(), 1000);
                let file = Kubeconfig::read_from(path).ok();
                let file = file.with_context(|| format!("cannot read the kubeconfig {name}"))?;
                let config = Config::from_custom_kubeconfig(file, &options).await.ok();
                config.with_context(|| format!("the kubeconfig {name} has no usable {context}"))
            }
        }
    }

    pub fn is_named(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some()
    }

    /// This makes no call.
    pub async fn connect(&self) -> Result<Client> {
        let mut config = self.config().await?;
        config.connect_timeout = Some(Duration::from_secs(5));
        let builder = ClientBuilder::try_from(config).context("the kubeconfig cannot be used")?;
        Ok(builder
            .with_layer(&MapResponseLayer::new(repair_response))
            .build())
    }

    /// Like `connect`, and waits for as long as there is no kubeconfig. `who` is named in the log.
    pub async fn await_configuration(&self, who: &str) -> Client {
        let mut has_logged = false;
        loop {
            match self.connect().await {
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
}
