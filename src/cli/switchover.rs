//! `pgwarden switchover`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use super::duration::duration;
use super::output::say;
use crate::kubernetes::connect;
use crate::model::key::Key;
use crate::model::spec::SwitchoverType;
use crate::reconcile::{SwitchoverRequest, request_switchover};

#[derive(clap::Args)]
pub struct Arguments {
    /// The postgresql resource
    name: String,
    /// Its namespace, if not that of the kubeconfig
    #[arg(short, long, env = "PGWARDEN_NAMESPACE")]
    namespace: Option<String>,
    /// The Pod to promote; without it, Patroni chooses
    #[arg(long, env = "PGWARDEN_TO", value_name = "POD")]
    to: Option<String>,
    /// Promote even without a healthy primary; writes that the target has not received are lost
    #[arg(long, env = "PGWARDEN_FAILOVER", requires = "to")]
    failover: bool,
    /// How long to wait for the result
    #[arg(long, env = "PGWARDEN_TIMEOUT", default_value = "2m", value_parser = duration)]
    timeout: Duration,
}

pub async fn run(arguments: Arguments) -> Result<ExitCode> {
    let client = connect().await?;
    let namespace = arguments
        .namespace
        .unwrap_or_else(|| client.default_namespace().to_owned());
    let request = SwitchoverRequest {
        cluster: Key {
            namespace,
            name: arguments.name,
        },
        kind: if arguments.failover {
            SwitchoverType::Failover
        } else {
            SwitchoverType::Switchover
        },
        target: arguments.to,
        timeout: arguments.timeout,
    };
    request_switchover(client, &request, say).await?;
    Ok(ExitCode::SUCCESS)
}
