//! `pgwarden status`.

mod companions;
mod page;
mod table;

use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;

use super::lookout::Lookout;
use super::output::{emit, emit_styled, remark};
use crate::overview::Details;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// The postgresql resource to show in full; without it, a table of all
    name: Option<String>,
    /// The namespace, if not that of the kubeconfig
    #[arg(short, long, env = "PGWARDEN_STATUS_NAMESPACE")]
    namespace: Option<String>,
    /// Show the clusters of every namespace
    #[arg(
        short = 'A',
        long,
        env = "PGWARDEN_ALL_NAMESPACES",
        conflicts_with = "name"
    )]
    all_namespaces: bool,
    /// Show only the clusters with these labels, as in team=shop
    #[arg(short = 'l', long, env = "PGWARDEN_SELECTOR", conflicts_with = "name")]
    selector: Option<String>,
    /// Show only the clusters that are not Ready or not Available, are paused, or have an alarm
    #[arg(long, env = "PGWARDEN_UNHEALTHY")]
    unhealthy: bool,
    /// The form of the output
    #[arg(
        short,
        long,
        env = "PGWARDEN_STATUS_OUTPUT",
        value_enum,
        default_value = "text"
    )]
    output: Format,
    #[command(flatten)]
    lookout: Lookout,
}

pub async fn run(arguments: Arguments) -> Result<ExitCode> {
    let client = arguments.lookout.connection.target().connect().await?;
    let namespace = arguments
        .namespace
        .as_deref()
        .unwrap_or(client.default_namespace());
    let namespace = Some(namespace).filter(|_| !arguments.all_namespaces);
    let (name, selector) = (arguments.name.as_deref(), arguments.selector.as_deref());
    let choice = (name, selector.unwrap_or_default());
    let mut clusters = arguments
        .lookout
        .clusters(&client, namespace, choice)
        .await?;
    clusters.retain(|cluster| !arguments.unhealthy || !cluster.is_healthy());
    match (arguments.output, &clusters[..]) {
        (Format::Json, _) => emit(&(serde_json::to_string_pretty(&clusters)? + "\n"))?,
        (Format::Text, []) => remark(&format!(
            "there is no {}postgresql {}in {}",
            if arguments.unhealthy {
                "unhealthy "
            } else {
                ""
            },
            if selector.is_some() {
                "with these labels "
            } else {
                ""
            },
            namespace.map_or("any namespace".to_owned(), |it| format!(
                "the namespace {it}"
            ))
        )),
        (Format::Text, [cluster]) if name.is_some() => {
            let details = Details::gather(&client, cluster).await;
            details.notes.iter().for_each(|note| remark(note));
            emit_styled(&page::page(cluster, &details, Timestamp::now())?)?;
        }
        (Format::Text, _) => emit_styled(&table::table(&clusters, namespace.is_none())?)?,
    }
    Ok(ExitCode::SUCCESS)
}
