//! Logs in to the primary of a managed cluster, to make its users and to see that its configuration
//! is in force.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use jiff::SignedDuration;
use tokio_postgres::config::SslMode;
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::roles;
use super::secrets::Secrets;
use crate::model::managed::ADMINISTRATOR;
use crate::model::reason::{Reason, Statement};
use crate::observe::Workload;
use crate::pki::{self, issue};
use crate::reconcile::act::pass::Pass;
use crate::reconcile::binding::users_to_record;
use crate::reconcile::facts::Facts;
use crate::reconcile::managed::in_force;
use crate::reconcile::managed::roles::is_transient;
use crate::reconcile::managed::status::Blocked;
use crate::reconcile::memory::Visits;
use crate::render::managed::pod_template::image;
use crate::status::legacy::is_reported_ready;
use crate::text::printable;

/// How often a cluster that reads Ready is looked into.
const VISITING_INTERVAL: Duration = Duration::from_secs(300);
/// How long such a cluster may be out of pgwarden's reach before Ready is taken back.
const PATIENCE: Duration = Duration::from_secs(600);
const RETRY_INTERVAL: Duration = Duration::from_secs(30);
const TIME_TO_MAKE_ROLES: Duration = Duration::from_secs(60);
/// This is short, since a failover from a hung primary has to wait for the pass to end.
const TIME_TO_CHECK: Duration = Duration::from_secs(5);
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
    let Some(address) = primary_address(&pass.workload) else {
        return Ok(None);
    };
    let hash = Some(roles::hash(secrets, pass.facts()));
    let are_roles_due = hash != pass.status_fields.progress.roles_hash;
    let is_routine = is_reported_ready(pass.cluster()) && !are_roles_due;
    let last_good = pass.visits().last_good;
    if is_routine && last_good.is_some_and(|at| at.elapsed() < VISITING_INTERVAL) {
        return Ok(None);
    }
    let error = match visit(address, secrets, are_roles_due, pass.facts()).await {
        Ok(()) => {
            pass.status_fields.progress.roles_hash = hash;
            pass.status_fields.progress.users =
                users_to_record(pass.cluster(), pass.context.operator_settings());
            *pass.visits() = Visits {
                last_good: Some(Instant::now()),
                failing_since: None,
            };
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
    let failing_since = *pass.visits().failing_since.get_or_insert_with(Instant::now);
    if is_routine && failing_since.elapsed() < PATIENCE {
        pass.wake_in(RETRY_INTERVAL);
        return Ok(None);
    }
    let message = format!("the database has not let pgwarden in yet: {cause}");
    Ok(Some(
        Reason::WaitingForDatabase.with(printable(&message, 500)),
    ))
}

/// Fails if the primary cannot load its configuration, since a member that was restarted with it
/// would stay down. A new image may bring what is lacking, such as a locale, so it is given a try.
pub async fn check_before_disturbing(secrets: &Secrets, facts: Facts<'_>) -> Result<(), Blocked> {
    let leader = facts.workload.leading_instance();
    let keeps_image = leader.is_some_and(|leader| leader.image == image(&facts.cluster.spec));
    let Some(address) = primary_address(facts.workload).filter(|_| keeps_image) else {
        return Ok(());
    };
    let error = visit(address, secrets, false, facts).await.err();
    error
        .and_then(|error| error.downcast().ok())
        .map_or(Ok(()), Err)
}

fn primary_address(workload: &Workload) -> Option<IpAddr> {
    let primary = workload.leading_instance();
    primary.filter(|primary| primary.is_ready())?.address
}

async fn visit(
    address: IpAddr,
    secrets: &Secrets,
    are_roles_due: bool,
    facts: Facts<'_>,
) -> Result<()> {
    let limit = if are_roles_due {
        TIME_TO_MAKE_ROLES
    } else {
        TIME_TO_CHECK
    };
    let work = log_in_and_work(address, secrets, are_roles_due, facts);
    let outcome = tokio::time::timeout(limit, work).await;
    outcome.unwrap_or_else(|_| Err(anyhow!("PostgreSQL did not answer in time")))
}

async fn log_in_and_work(
    address: IpAddr,
    secrets: &Secrets,
    are_roles_due: bool,
    facts: Facts<'_>,
) -> Result<()> {
    let lifetime = SignedDuration::from_hours(1);
    let identity = issue::leaf(&secrets.authority, ADMINISTRATOR, &[], facts.now, lifetime)?;
    let tls = MakeRustlsConnect::new(pki::client::pinned(&secrets.server_certificate, &identity)?);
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
    let work = async move {
        if are_roles_due {
            roles::set_up(&client, secrets, facts).await?;
        }
        check_configuration(&client).await
    };
    // The connection logs out once the client is dropped. To cut it would put an error into
    // PostgreSQL's log.
    let (outcome, _) = tokio::join!(work, connection);
    outcome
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
