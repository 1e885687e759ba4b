//! `pgwarden switchover`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use futures::future::select_all;
use tokio::signal::unix::{SignalKind, signal};

use super::connection::Connection;
use super::flag_values::duration;
use super::output::say;
use crate::model::key::Key;
use crate::model::spec::SwitchoverType;
use crate::reconcile::{SwitchoverRequest, request_switchover};

#[derive(clap::Args)]
pub struct Arguments {
    /// The postgresql resource
    name: String,
    /// Its namespace, if not that of the kubeconfig
    #[arg(short, long, env = "PGWARDEN_SWITCHOVER_NAMESPACE")]
    namespace: Option<String>,
    /// The Pod to promote; without it, Patroni chooses
    #[arg(long, env = "PGWARDEN_SWITCHOVER_TO", value_name = "POD")]
    to: Option<String>,
    /// With --to, promote even without a healthy primary; writes that the target has not received
    /// are lost
    #[arg(long, env = "PGWARDEN_FAILOVER")]
    failover: bool,
    /// How long to wait for the result
    #[arg(long, env = "PGWARDEN_TIMEOUT", default_value = "2m", value_parser = duration)]
    timeout: Duration,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(arguments: Arguments) -> Result<ExitCode> {
    // clap's `requires` would also take PGWARDEN_FAILOVER=false for the flag.
    if arguments.failover && arguments.to.is_none() {
        let message = "--failover needs --to <POD>\n";
        clap::Error::raw(clap::error::ErrorKind::MissingRequiredArgument, message).exit();
    }
    let client = arguments.connection.target().connect().await?;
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
    let kinds = [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
    ];
    let mut signals = kinds
        .into_iter()
        .map(signal)
        .collect::<Result<Vec<_>, _>>()?;
    let interruption = async {
        select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    };
    request_switchover(client, &request, interruption, say).await?;
    Ok(ExitCode::SUCCESS)
}
