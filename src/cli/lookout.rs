//! The flags and the first steps of the commands that look at running clusters.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use kube::Client;

use super::connection::Connection;
use super::output::remark;
use crate::observe::{Found, find_operators};
use crate::offline::files;
use crate::overview::{Overview, Summary, gather};
use crate::rules::Policies;
use crate::syntax::names::is_dns_subdomain;
use crate::text::Quoted;

#[derive(clap::Args)]
pub struct Lookout {
    #[command(flatten)]
    pub connection: Connection,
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

impl Lookout {
    /// Without a `namespace` it covers all, and without a `name` every cluster there that has the
    /// labels of `selector`.
    pub async fn clusters(
        &self,
        client: &Client,
        namespace: Option<&str>,
        (name, selector): (Option<&str>, &str),
    ) -> Result<Vec<Summary>> {
        let policy = files::policy(self.config.as_deref())?;
        for word in namespace.into_iter().chain(name) {
            ensure!(
                is_dns_subdomain(word),
                "{} is not the name of an object",
                Quoted(word)
            );
        }
        // Most users may not list every Deployment, and then the settings are assumed.
        let Found { operators, fault } =
            match find_operators(client, &self.operator_namespace, None).await {
                Err(_) if self.operator_namespace.is_empty() => Found::default(),
                found => found?,
            };
        fault.iter().for_each(|fault| remark(fault));
        let policies = Policies::new(policy.into(), operators, None);
        let Overview { clusters, notes } =
            gather(client, namespace, (name, selector), &policies).await?;
        notes.iter().for_each(|note| remark(note));
        Ok(clusters)
    }
}
