//! Logs in to the primary of a managed cluster, to make its users and to see that its configuration
//! is in force.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use jiff::SignedDuration;
use tokio_postgres::config::SslMode;
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use super::roles;
use super::secrets::Secrets;
use crate::model::managed::ADMINISTRATOR;
use crate::model::reason::{Reason, Statement};
use crate::pki::{issue, pinned};
use crate::reconcile::act::pass::Pass;
use crate::reconcile::managed::in_force;
use crate::reconcile::managed::roles::is_transient;
use crate::reconcile::managed::status::Blocked;
use crate::reconcile::record::Facts;
use crate::status::legacy::is_reported_ready;
use crate::text::printable;

/// How often a cluster that reads Ready is looked into.
const VISITING_INTERVAL: Duration = Duration::from_secs(300);
const TIME_LIMIT: Duration = Duration::from_secs(60);
const SESSION_OPTIONS: [&str; 6] = [
    // In strict synchronous mode a commit would wait for a replica.
    "-c synchronous_commit=local",
    // This keeps out the functions and operators that users have defined.
    "-c search_path=pg_catalog",
    // These two keep the verifiers of passwords out of the server's log.
    "-c log_statement=none",
    "-c log_min_error_statement=panic",
    "-c default_transaction_read_only=off",
    // The user's limit is for the user's statements.
    "-c statement_timeout=0",
];

#[derive(Debug, thiserror::Error)]
#[error("cannot log in")]
struct CannotLogIn;

/// Says what is being waited for, or `None` if all is in place or there is no primary to ask.
pub async fn keep(pass: &mut Pass<'_>, secrets: &Secrets) -> Result<Option<Statement>> {
    let primary = pass
        .workload
        .leading_instance()
        .filter(|leader| leader.is_ready());
    let Some(address) = primary.and_then(|primary| primary.address) else {
        return Ok(None);
    };
    let hash = Some(roles::hash(secrets, pass.facts()));
    let are_roles_due = hash != pass.record.progress.roles_hash;
    let is_routine = is_reported_ready(pass.cluster()) && !are_roles_due;
    if is_routine
        && pass
            .last_visit()
            .is_some_and(|at| at.elapsed() < VISITING_INTERVAL)
    {
        return Ok(None);
    }
    let visit = visit(address, secrets, are_roles_due, pass.facts());
    let outcome = tokio::time::timeout(TIME_LIMIT, visit).await;
    let error = match outcome.unwrap_or_else(|_| Err(anyhow!("PostgreSQL did not answer in time")))
    {
        Ok(()) => {
            pass.record.progress.roles_hash = hash;
            *pass.last_visit() = Some(Instant::now());
            return Ok(None);
        }
        Err(error) if error.is::<Blocked>() => return Err(error),
        Err(error) => error,
    };
    let cause = match error
        .downcast_ref()
        .and_then(tokio_postgres::Error::as_db_error)
    {
        Some(refusal) if is_transient(refusal.code().code()) => refusal.message().to_owned(),
        Some(refusal) => {
            let reason = if error.is::<CannotLogIn>() {
                Reason::LoginFailed
            } else {
                Reason::SqlFailed
            };
            bail!(Blocked(
                reason.with(format!("{error}: {}", refusal.message()))
            ));
        }
        None => error.root_cause().to_string(),
    };
    // A database that is out of pgwarden's reach for a moment is no reason to take Ready back.
    let message = printable(
        &format!("the database has not let pgwarden in yet: {cause}"),
        500,
    );
    Ok((!is_routine).then(|| Reason::WaitingForDatabase.with(message)))
}

async fn visit(
    address: IpAddr,
    secrets: &Secrets,
    are_roles_due: bool,
    facts: Facts<'_>,
) -> Result<()> {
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
    let (client, connection) = config.connect(tls).await.context(CannotLogIn)?;
    let _connection = AbortOnDropHandle::new(tokio::spawn(connection));
    if are_roles_due {
        roles::set_up(&client, secrets, facts).await?;
    }
    check_configuration(&client).await
}

async fn check_configuration(client: &Client) -> Result<()> {
    let texts = async |query: &str| {
        let rows = client
            .query(query, &[])
            .await
            .context("cannot read the configuration")?;
        let texts: Result<Vec<String>, _> = rows.iter().map(|row| row.try_get(0)).collect();
        anyhow::Ok(texts?)
    };
    let faults = in_force::Faults {
        hba_errors: texts(in_force::HBA_ERRORS).await?,
        not_applied: texts(in_force::NOT_APPLIED).await?,
        pending_restart: texts(in_force::PENDING_RESTART).await?,
    };
    Ok(faults.check()?)
}
