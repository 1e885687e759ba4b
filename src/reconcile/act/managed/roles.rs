//! Connects to the primary of a managed cluster, and makes its users and databases.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use jiff::SignedDuration;
use postgres_protocol::password::scram_sha_256;
use tokio_postgres::config::SslMode;
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use super::secrets::Secrets;
use crate::model::managed::ADMINISTRATOR;
use crate::model::reason::{Reason, Statement};
use crate::pki::{issue, pinned};
use crate::reconcile::managed::roles::{
    Role, database_statement, inputs_hash, is_transient, wanted,
};
use crate::reconcile::managed::status::Blocked;
use crate::reconcile::record::Facts;
use crate::text::{Quoted, printable};

const TIME_LIMIT: Duration = Duration::from_secs(60);
const SESSION_OPTIONS: [&str; 5] = [
    // In strict synchronous mode a commit would wait for a replica.
    "-c synchronous_commit=local",
    // This keeps out the functions and operators that users have defined.
    "-c search_path=pg_catalog",
    // These two keep the verifiers of passwords out of the server's log.
    "-c log_statement=none",
    "-c log_min_error_statement=panic",
    "-c default_transaction_read_only=off",
];

pub enum Outcome {
    /// The database matches the inputs with this hash. That is the earlier hash while there is no
    /// primary to ask.
    InPlace {
        hash: Option<String>,
    },
    Waiting(Statement),
}

/// `last_hash` is the hash of the inputs with which the statements last ran.
pub async fn keep(
    secrets: &Secrets,
    last_hash: Option<String>,
    facts: Facts<'_>,
) -> Result<Outcome> {
    let versions: Vec<&str> = secrets
        .logins
        .values()
        .map(|login| &*login.secret_version)
        .collect();
    let hash = Some(inputs_hash(&facts.cluster.spec, &versions, facts.workload));
    let primary = facts
        .workload
        .leading_instance()
        .filter(|leader| leader.is_ready());
    let Some(address) = primary
        .and_then(|primary| primary.address)
        .filter(|_| hash != last_hash)
    else {
        return Ok(Outcome::InPlace { hash: last_hash });
    };
    let error =
        match tokio::time::timeout(TIME_LIMIT, run_statements(address, secrets, facts)).await {
            Ok(Ok(())) => return Ok(Outcome::InPlace { hash }),
            Ok(Err(error)) => error,
            Err(_) => anyhow!("PostgreSQL did not answer in time"),
        };
    let cause = match error
        .downcast_ref()
        .and_then(tokio_postgres::Error::as_db_error)
    {
        Some(refusal) if is_transient(refusal.code().code()) => refusal.message().to_owned(),
        Some(refusal) => {
            let message = format!("{error}: {}", refusal.message());
            return Err(Blocked(Reason::SqlFailed.with(message)).into());
        }
        None => error.root_cause().to_string(),
    };
    let message = format!("users and databases are not in place yet: {cause}");
    Ok(Outcome::Waiting(
        Reason::WaitingForDatabase.with(printable(&message, 500)),
    ))
}

async fn run_statements(address: IpAddr, secrets: &Secrets, facts: Facts<'_>) -> Result<()> {
    let lifetime = SignedDuration::from_hours(1);
    let identity = issue::leaf(&secrets.authority, ADMINISTRATOR, &[], facts.now, lifetime)?;
    let tls = MakeRustlsConnect::new(pinned::client_config(
        &secrets.server_certificate,
        &identity,
    )?);
    let mut config = Config::new();
    config
        .host("postgres")
        .hostaddr(address)
        .user(ADMINISTRATOR)
        .dbname("postgres")
        .ssl_mode(SslMode::Require)
        .connect_timeout(Duration::from_secs(5))
        .options(SESSION_OPTIONS.join(" "));
    let (client, connection) = config.connect(tls).await.context("cannot connect")?;
    let _connection = AbortOnDropHandle::new(tokio::spawn(connection));

    let spec = &facts.cluster.spec;
    for role in wanted(spec, &facts.policy.operator) {
        let password = secrets
            .logins
            .get(&role.name)
            .map(|login| login.credentials.password.clone());
        set_up_role(&client, &role, password).await?;
    }
    for (name, owner) in spec.databases.iter().flatten() {
        set_up_database(&client, name, owner).await?;
    }
    Ok(())
}

async fn set_up_role(client: &Client, role: &Role, password: Option<String>) -> Result<()> {
    let query = "SELECT 1 FROM pg_roles WHERE rolname = $1::text::name";
    let exists = client.query_opt(query, &[&role.name]).await?.is_some();
    // Only the verifier is sent, never the password. Deriving it is slow by design, and must not
    // hold up the reconciler's one thread, which also renews the Lease.
    let derive = move || password.map(|password| scram_sha_256(password.as_bytes()));
    let verifier = tokio::task::spawn_blocking(derive).await?;
    let outcome = client
        .batch_execute(&role.statement(exists, verifier.as_deref()))
        .await;
    outcome.with_context(|| format!("cannot set up the user {}", Quoted(&role.name)))
}

async fn set_up_database(client: &Client, name: &str, owner: &str) -> Result<()> {
    let query = "SELECT pg_get_userbyid(datdba) = $2::text::name \
                 FROM pg_database WHERE datname = $1::text::name";
    let row = client.query_opt(query, &[&name, &owner]).await?;
    let has_owner = row.map(|row| row.try_get(0)).transpose()?;
    let Some(statement) = database_statement(name, owner, has_owner) else {
        return Ok(());
    };
    let outcome = client.batch_execute(&statement).await;
    outcome.with_context(|| format!("cannot set up the database {}", Quoted(name)))
}
