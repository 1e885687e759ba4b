//! `pgwarden sync`.

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde_json::json;

use super::lookout::Lookout;
use super::output::say;
use crate::kubernetes::{merge, within};
use crate::model::metadata::SYNC_ANNOTATION;
use crate::model::resource::Postgresql;
use crate::overview::effects_of_sync;

#[derive(clap::Args)]
pub struct Arguments {
    /// The postgresql resource
    name: String,
    /// Its namespace, if not that of the kubeconfig
    #[arg(short, long, env = "PGWARDEN_SYNC_NAMESPACE")]
    namespace: Option<String>,
    /// Only say what it would do
    #[arg(long, env = "PGWARDEN_SYNC_DRY_RUN")]
    dry_run: bool,
    #[command(flatten)]
    lookout: Lookout,
}

pub async fn run(arguments: Arguments) -> Result<ExitCode> {
    let client = arguments.lookout.connection.target().connect().await?;
    let namespace = arguments
        .namespace
        .as_deref()
        .unwrap_or(client.default_namespace());
    let name = &*arguments.name;
    let found = arguments
        .lookout
        .clusters(&client, Some(namespace), (Some(name), ""))
        .await?;
    let cluster = found.first().context("the resource is gone")?;
    ensure!(
        !cluster.is_managed,
        "{name} is in managed mode, where nothing is postponed; pgwarden status {name} says what \
         it waits for"
    );
    effects_of_sync(cluster).iter().for_each(|line| say(line));
    if arguments.dry_run {
        return Ok(ExitCode::SUCCESS);
    }
    // With the uid, a namesake that was made since is left alone.
    let annotations = json!({SYNC_ANNOTATION: Timestamp::now()});
    let patch = json!({"metadata": {"uid": cluster.uid, "annotations": annotations}});
    merge(
        &within::<Postgresql>(&client, Some(namespace)),
        name,
        &patch,
    )
    .await?;
    say(&format!(
        "asked the operator to update {namespace}/{name}; pgwarden status {name} follows it"
    ));
    Ok(ExitCode::SUCCESS)
}
