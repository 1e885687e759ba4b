//! `users` and `databases`, through SQL. Nothing is ever dropped.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use postgres_protocol::escape::{escape_identifier, escape_literal};
use serde_json::{Value, json};
use tokio_postgres::config::SslMode;
use tokio_util::task::AbortOnDropHandle;

use super::Blocked;
use super::secrets::Secrets;
use super::status::Outcome;
use crate::model::managed::ADMINISTRATOR;
use crate::model::settings::OperatorSettings;
use crate::model::users::{FLAGS, flag};
use crate::pki::{issue, pinned};
use crate::reconcile::cluster::Cluster;
use crate::reconcile::pass::Pass;
use crate::text::{Quoted, fingerprint, printable};

const TIME_LIMIT: Duration = Duration::from_secs(60);

pub struct Role {
    pub name: String,
    /// Each of `FLAGS`, on or off, so that a flag taken out of the manifest is taken away.
    attributes: [bool; FLAGS.len()],
}

impl Role {
    pub fn can_log_in(&self) -> bool {
        FLAGS
            .iter()
            .zip(self.attributes)
            .any(|(name, is_on)| *name == "login" && is_on)
    }

    fn statement(&self, exists: bool, verifier: Option<&str>) -> String {
        let attributes: Vec<String> = FLAGS
            .iter()
            .zip(self.attributes)
            .map(|(name, is_on)| format!("{}{name}", if is_on { "" } else { "no" }))
            .collect();
        let password = verifier.map(|verifier| format!(" PASSWORD {}", escape_literal(verifier)));
        format!(
            "{} ROLE {} {}{}",
            if exists { "ALTER" } else { "CREATE" },
            escape_identifier(&self.name),
            attributes.join(" "),
            password.unwrap_or_default()
        )
    }
}

/// Only the verifier is sent, so the password cannot appear in the server's log. Deriving one is slow by design,
/// and must not hold up the reconciler's one thread, which also renews the Lease.
async fn verifier(password: String) -> Result<String> {
    Ok(tokio::task::spawn_blocking(move || {
        postgres_protocol::password::scram_sha_256(password.as_bytes())
    })
    .await?)
}

pub fn wanted(cluster: &Cluster, settings: &OperatorSettings) -> Vec<Role> {
    let declared = cluster.spec["users"]
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, _)| !settings.is_reserved_user(name) && *name != ADMINISTRATOR);
    let role = |(name, flags): (&String, &Value)| {
        let given = |attribute| {
            flags
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|text| flag(text.as_str()?))
                .find(|(name, _)| *name == attribute)
        };
        Role {
            name: name.clone(),
            attributes: FLAGS.map(|attribute| {
                given(attribute)
                    .map_or(matches!(attribute, "login" | "inherit"), |(_, is_on)| is_on)
            }),
        }
    };
    [Role {
        name: settings.super_username.clone(),
        attributes: [true; FLAGS.len()],
    }]
    .into_iter()
    .chain(declared.map(role))
    .collect()
}

/// `None` once the database matches the manifest, or while there is no primary to ask.
pub async fn keep(pass: &mut Pass<'_>, secrets: &Secrets) -> Result<Option<Outcome>> {
    let versions: Vec<&str> = secrets
        .passwords
        .values()
        .map(|(_, version)| version.as_str())
        .collect();
    // With the timeline, since a failover can lose the last commits.
    let inputs = json!([
        pass.cluster.spec["users"],
        pass.cluster.spec["databases"],
        versions,
        pass.workload.state.system_identifier,
        pass.workload.timeline()
    ]);
    let hash = Some(fingerprint(inputs.to_string().as_bytes()));
    let address = pass
        .workload
        .leading_instance()
        .filter(|leader| leader.is_ready())
        .and_then(|leader| leader.address);
    let Some(address) = address.filter(|_| pass.record.progress.roles_hash != hash) else {
        return Ok(None);
    };

    let outcome = tokio::time::timeout(
        TIME_LIMIT,
        apply(address, &pass.cluster, pass.settings(), secrets),
    )
    .await;
    let Err(error) =
        outcome.unwrap_or_else(|_| Err(anyhow::anyhow!("PostgreSQL did not answer in time")))
    else {
        pass.record.progress.roles_hash = hash;
        return Ok(None);
    };
    let refusal = error
        .downcast_ref::<tokio_postgres::Error>()
        .and_then(tokio_postgres::Error::as_db_error);
    // These classes pass by themselves: connection, a read-only server, authentication with a certificate not yet loaded, shutdown.
    if let Some(refusal) = refusal.filter(|refusal| {
        !["08", "25", "28", "57"]
            .iter()
            .any(|class| refusal.code().code().starts_with(class))
    }) {
        return Err(Blocked("SqlFailed", format!("{error}: {}", refusal.message())).into());
    }
    pass.wake_in(Duration::from_secs(2));
    let cause = refusal.map_or_else(
        || error.root_cause().to_string(),
        |refusal| refusal.message().to_owned(),
    );
    Ok(Some(Outcome::Underway((
        "WaitingForDatabase",
        printable(
            &format!("users and databases are not in place yet: {cause}"),
            500,
        ),
    ))))
}

async fn apply(
    address: IpAddr,
    cluster: &Cluster,
    settings: &OperatorSettings,
    secrets: &Secrets,
) -> Result<()> {
    let identity = issue::leaf(
        &secrets.authority,
        ADMINISTRATOR,
        &[],
        Timestamp::now(),
        SignedDuration::from_hours(1),
    )?;
    let tls = tokio_postgres_rustls::MakeRustlsConnect::new(pinned::client_config(
        &secrets.server_certificate,
        &identity,
    )?);
    let mut config = tokio_postgres::Config::new();
    config
        .host("postgres")
        .hostaddr(address)
        .user(ADMINISTRATOR)
        .dbname("postgres")
        .ssl_mode(SslMode::Require)
        .connect_timeout(Duration::from_secs(5));
    // In strict synchronous mode a commit would wait for a replica; the search path keeps out users' own operators.
    config.options("-c synchronous_commit=local -c search_path=pg_catalog -c log_statement=none -c log_min_error_statement=panic -c default_transaction_read_only=off");
    let (client, connection) = config.connect(tls).await.context("cannot connect")?;
    let _connection = AbortOnDropHandle::new(tokio::spawn(connection));

    for role in wanted(cluster, settings) {
        let exists = client
            .query_opt(
                "SELECT 1 FROM pg_roles WHERE rolname = $1::text::name",
                &[&role.name],
            )
            .await?
            .is_some();
        let verifier = match secrets.passwords.get(&role.name) {
            Some((password, _)) => Some(verifier(password.clone()).await?),
            None => None,
        };
        client
            .batch_execute(&role.statement(exists, verifier.as_deref()))
            .await
            .with_context(|| format!("cannot set up the user {}", Quoted(&role.name)))?;
    }
    for (name, owner) in cluster.spec["databases"]
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(|(name, owner)| Some((name, owner.as_str()?)))
    {
        let found = client
            .query_opt(
                "SELECT pg_get_userbyid(datdba) = $2::text::name FROM pg_database WHERE datname = $1::text::name",
                &[name, &owner],
            )
            .await?;
        let statement = match found.map(|row| row.try_get(0)).transpose()? {
            Some(true) => continue,
            Some(false) => format!(
                "ALTER DATABASE {} OWNER TO {}",
                escape_identifier(name),
                escape_identifier(owner)
            ),
            None => format!(
                "CREATE DATABASE {} OWNER {}",
                escape_identifier(name),
                escape_identifier(owner)
            ),
        };
        client
            .batch_execute(&statement)
            .await
            .with_context(|| format!("cannot set up the database {}", Quoted(name)))?;
    }
    Ok(())
}
