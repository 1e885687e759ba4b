//! `pgwarden switchover`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::error::ErrorKind;
use futures::future::select_all;
use tokio::signal::unix::{SignalKind, signal};

use super::flag_values::duration;
use super::output::say;
use super::shared_variables;
use crate::kubernetes::connect;
use crate::model::key::Key;
use crate::model::spec::SwitchoverType;
use crate::reconcile::{SwitchoverRequest, request_switchover};
use crate::text::Quoted;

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
}

pub async fn run(arguments: Arguments) -> Result<ExitCode> {
    let target = arguments.to.or_else(shared_variables::pod);
    if arguments.failover && target.is_none() {
        let message = "--failover needs --to <POD>\n";
        clap::Error::raw(ErrorKind::MissingRequiredArgument, message).exit();
    }
    let client = connect().await?;
    let shared_namespace = shared_variables::namespace().filter(|_| arguments.namespace.is_none());
    if let Some(namespace) = &shared_namespace {
        say(&format!(
            "looking in the namespace {}, which PGWARDEN_NAMESPACE names; if that is meant for \
             serve, give -n",
            Quoted(namespace)
        ));
    }
    let namespace = arguments
        .namespace
        .or(shared_namespace)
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
        target,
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
