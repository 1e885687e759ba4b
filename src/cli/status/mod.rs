//! `pgwarden status`.

mod page;
mod table;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;

use super::connection::Connection;
use super::output::{emit, emit_styled, remark};
use crate::observe::{Found, find_operators};
use crate::offline::files;
use crate::overview::{Overview, gather, recent_events};
use crate::rules::Policies;
use crate::syntax::names::is_dns_subdomain;
use crate::text::Quoted;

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
    connection: Connection,
    /// Where the operator is [default: the only namespace that has one]
    #[arg(
        long,
        env = "PGWARDEN_OPERATOR_NAMESPACE",
        value_name = "NAME",
        value_delimiter = ',',
        value_parser = super::flag_values::namespace
    )]
    operator_namespace: Vec<String>,
    /// Rule severities and the operator's settings, as for serve
    #[arg(long, env = "PGWARDEN_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

pub async fn run(arguments: Arguments) -> Result<ExitCode> {
    let policy = files::policy(arguments.config.as_deref())?;
    let client = arguments.connection.target().connect().await?;
    let namespace = arguments
        .namespace
        .as_deref()
        .unwrap_or(client.default_namespace());
    let namespace = Some(namespace).filter(|_| !arguments.all_namespaces);
    let name = arguments.name.as_deref();
    for word in namespace.into_iter().chain(name) {
        anyhow::ensure!(
            is_dns_subdomain(word),
            "{} is not the name of an object",
            Quoted(word)
        );
    }
    // Most users may not list every Deployment, and then the settings are assumed.
    let Found { operators, fault } =
        match find_operators(&client, &arguments.operator_namespace, None).await {
            Err(_) if arguments.operator_namespace.is_empty() => Found::default(),
            found => found?,
        };
    fault.iter().for_each(|fault| remark(fault));
    let policies = Policies::new(policy.into(), operators, None);
    let Overview { clusters, notes } = gather(&client, namespace, name, &policies).await?;
    notes.iter().for_each(|note| remark(note));
    match (arguments.output, &clusters[..]) {
        (Format::Json, _) => emit(&(serde_json::to_string_pretty(&clusters)? + "\n"))?,
        (Format::Text, []) => remark(&match namespace {
            Some(namespace) => format!("there is no postgresql in the namespace {namespace}"),
            None => "there is no postgresql in any namespace".to_owned(),
        }),
        (Format::Text, [cluster]) if name.is_some() => {
            let events = recent_events(&client, cluster)
                .await
                .unwrap_or_else(|error| {
                    remark(&format!("no Events are shown: {error:#}"));
                    Vec::new()
                });
            emit_styled(&page::page(cluster, &events, Timestamp::now())?)?;
        }
        (Format::Text, _) => emit_styled(&table::table(&clusters, namespace.is_none())?)?,
    }
    Ok(ExitCode::SUCCESS)
}
