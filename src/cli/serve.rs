//! `pgwarden serve`.

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use super::connection::Connection;
use super::flag_values::{duration, namespace};
use crate::observe::Environment;
use crate::offline::files;
use crate::pki::serving::ServingCertificate;
use crate::pki::{directory, secret};
use crate::reconcile;
use crate::webhook::server::Server;
use crate::webhook::{Shared, health_router, listen, router};

#[derive(clap::Args)]
pub struct Arguments {
    /// The address for HTTPS: the webhooks, health and metrics; [::] takes IPv4 too
    #[arg(
        long,
        env = "PGWARDEN_LISTEN",
        default_value = "[::]:8443",
        value_name = "ADDRESS"
    )]
    listen: SocketAddr,
    /// The address for plain HTTP: health and metrics
    #[arg(
        long,
        env = "PGWARDEN_METRICS_LISTEN",
        default_value = "[::]:8080",
        value_name = "ADDRESS"
    )]
    metrics_listen: SocketAddr,
    /// Holds tls.crt, tls.key and ca.crt, which are made if it is empty [default:
    /// ~/.local/state/pgwarden/certs]
    #[arg(long, env = "PGWARDEN_CERT_DIR", value_name = "DIR")]
    cert_dir: Option<PathBuf>,
    /// Share a certificate with the other replicas in this Secret, renew it, and keep every
    /// caBundle right
    #[arg(
        long,
        env = "PGWARDEN_CERT_SECRET",
        value_name = "NAME",
        conflicts_with = "cert_dir"
    )]
    cert_secret: Option<String>,
    /// With --cert-secret, how long each step of a change of CA is given to reach everyone
    #[arg(
        long,
        env = "PGWARDEN_CERT_OVERLAP",
        default_value = "10m",
        value_parser = duration,
        value_name = "TIME"
    )]
    cert_overlap: Duration,
    /// More names or addresses for a certificate that pgwarden makes
    #[arg(
        long,
        env = "PGWARDEN_CERT_HOST",
        value_name = "HOST",
        value_delimiter = ','
    )]
    cert_host: Vec<String>,
    /// Admit only HTTPS clients with a certificate from this CA
    #[arg(long, env = "PGWARDEN_CLIENT_CA_FILE", value_name = "FILE")]
    client_ca_file: Option<PathBuf>,
    /// Rule severities and the operator's settings, in YAML
    #[arg(long, env = "PGWARDEN_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Read the settings of Zalando's operator from its Deployment in this namespace; repeatable
    #[arg(
        long,
        env = "PGWARDEN_OPERATOR_NAMESPACE",
        value_name = "NAME",
        value_delimiter = ',',
        value_parser = namespace
    )]
    operator_namespace: Vec<String>,
    /// Validate the manifest alone, and look up no other object
    #[arg(long, env = "PGWARDEN_NO_LOOKUPS")]
    no_lookups: bool,
    /// Serve the webhooks alone
    #[arg(long, env = "PGWARDEN_NO_RECONCILER")]
    no_reconciler: bool,
    /// Leave PostgresqlBindings alone
    #[arg(long, env = "PGWARDEN_NO_BINDINGS")]
    no_bindings: bool,
    /// Leave resources with acid.zalan.do/controller: pgwarden alone
    #[arg(long, env = "PGWARDEN_NO_MANAGED_MODE")]
    no_managed_mode: bool,
    /// Do not log in to the databases to see whether their manifests are in effect
    #[arg(long, env = "PGWARDEN_NO_DATABASE_CHECKS")]
    no_database_checks: bool,
    /// Log in to them even with --no-bindings and --no-managed-mode, where nothing else reads
    /// Secrets
    #[arg(long, env = "PGWARDEN_DATABASE_CHECKS")]
    database_checks: bool,
    /// How often to look inside a database while nothing changes
    #[arg(
        long,
        env = "PGWARDEN_DATABASE_CHECK_INTERVAL",
        default_value = "1m",
        value_parser = duration,
        value_name = "TIME"
    )]
    database_check_interval: Duration,
    /// In managed mode, how long a restarted member has to come back before the cluster reads
    /// Stalled
    #[arg(
        long,
        env = "PGWARDEN_MEMBER_TIMEOUT",
        default_value = "10m",
        value_parser = duration,
        value_name = "TIME"
    )]
    member_timeout: Duration,
    /// Where the Lease and that Secret are [default: the namespace of the kubeconfig or the Pod]
    #[arg(long, env = "PGWARDEN_SERVE_NAMESPACE")]
    namespace: Option<String>,
    /// How long after its holder's death the Lease passes on
    #[arg(
        long,
        env = "PGWARDEN_LEASE_DURATION",
        default_value = "15s",
        value_parser = duration,
        value_name = "TIME"
    )]
    lease_duration: Duration,
    /// How long the operator may write no status for a change before it reads WaitingForOperator
    #[arg(
        long,
        env = "PGWARDEN_OPERATOR_ANSWER_TIME",
        default_value = "1m",
        value_parser = duration,
        value_name = "TIME"
    )]
    operator_answer_time: Duration,
    /// The operator's resync_period [default: the operator's own setting, or 30m]
    #[arg(
        long,
        env = "PGWARDEN_OPERATOR_RESYNC_PERIOD",
        value_parser = duration,
        value_name = "TIME"
    )]
    operator_resync_period: Option<Duration>,
    /// How long to go on serving after SIGTERM, while clients are steered elsewhere
    #[arg(
        long,
        env = "PGWARDEN_SHUTDOWN_DELAY",
        default_value = "5s",
        value_parser = duration,
        value_name = "TIME"
    )]
    shutdown_delay: Duration,
    /// The form of log lines
    #[arg(
        long,
        env = "PGWARDEN_LOG_FORMAT",
        default_value = "text",
        value_parser = ["text", "json"]
    )]
    log_format: String,
    /// error, warn, info or debug; debug logs every review
    #[arg(
        long,
        env = "PGWARDEN_LOG_LEVEL",
        default_value = "info",
        value_name = "LEVEL"
    )]
    log_level: LevelFilter,
    #[command(flatten)]
    connection: Connection,
}

/// Only our own lines: those of libraries can quote objects, Secrets included.
fn start_logging(arguments: &Arguments) {
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    let lines = if arguments.log_format == "json" {
        lines
            .json()
            .flatten_event(true)
            .with_span_list(false)
            .boxed()
    } else {
        lines.with_ansi(std::io::stderr().is_terminal()).boxed()
    };
    tracing_subscriber::registry()
        .with(lines)
        .with(Targets::new().with_target("pgwarden", arguments.log_level))
        .init();
}

fn default_cert_dir() -> Result<PathBuf> {
    let state = std::env::var_os("XDG_STATE_HOME")
        .filter(|path| !path.is_empty())
        .map(PathBuf::from);
    Ok(state
        .or_else(|| Some(std::env::home_dir()?.join(".local/state")))
        .context("there is no home folder; give --cert-dir")?
        .join("pgwarden/certs"))
}

fn certificate_hosts(arguments: &Arguments) -> Vec<String> {
    let mut hosts = vec![
        "localhost".to_owned(),
        "127.0.0.1".to_owned(),
        "::1".to_owned(),
    ];
    let address = Some(arguments.listen.ip())
        .filter(|address| !address.is_unspecified())
        .map(|address| address.to_string());
    hosts.extend(address.filter(|address| !hosts.contains(address)));
    hosts.extend(arguments.cert_host.iter().cloned());
    hosts
}

async fn bind(address: SocketAddr, flag: &str) -> Result<TcpListener> {
    listen(address)
        .await
        .with_context(|| format!("cannot listen on {address}; choose another address with {flag}"))
}

pub async fn run(arguments: Arguments) -> Result<ExitCode> {
    let target = arguments.connection.target();
    if target.is_named() {
        // A misspelt name must not leave the server waiting for ever.
        target.connect().await?;
    }
    anyhow::ensure!(
        arguments.lease_duration >= Duration::from_secs(1),
        "--lease-duration must be at least 1s"
    );
    anyhow::ensure!(
        (Duration::from_millis(100)..=Duration::from_hours(24))
            .contains(&arguments.database_check_interval),
        "--database-check-interval must be from 100ms to 24h"
    );
    start_logging(&arguments);
    let environment = Environment::new(
        files::policy(arguments.config.as_deref())?,
        arguments.operator_namespace.clone(),
        !arguments.no_lookups,
    );
    tokio::spawn(Arc::clone(&environment).follow(target.clone()));
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );

    let certificate = Arc::new(ServingCertificate::default());
    let hosts = certificate_hosts(&arguments);
    if let Some(name) = arguments.cert_secret.clone() {
        let settings = secret::Settings {
            target: target.clone(),
            namespace: arguments.namespace.clone(),
            name,
            hosts,
            overlap: arguments.cert_overlap,
        };
        tokio::spawn(secret::keep(settings, Arc::clone(&certificate)));
    } else {
        let cert_dir = arguments
            .cert_dir
            .clone()
            .map_or_else(default_cert_dir, Ok)?;
        directory::fill_if_empty(&cert_dir, &hosts)?;
        tokio::spawn(directory::load(cert_dir, Arc::clone(&certificate))?);
    }
    let client_authority = arguments
        .client_ca_file
        .as_deref()
        .map(files::read)
        .transpose()?;
    let tls = TlsAcceptor::from(Arc::new(
        Arc::clone(&certificate).server_config(client_authority.as_deref())?,
    ));

    let (https, http) = (
        bind(arguments.listen, "--listen").await?,
        bind(arguments.metrics_listen, "--metrics-listen").await?,
    );
    tracing::info!(https = %https.local_addr()?, http = %http.local_addr()?, "serving");
    let (leaving, stopping) = (CancellationToken::new(), CancellationToken::new());
    let shared = Shared::new(Arc::clone(&environment), certificate, leaving.clone());
    let webhooks = Server {
        router: router(Arc::clone(&shared)),
        tls: Some(tls),
        leaving: leaving.clone(),
        stopping: stopping.clone(),
    };
    let health = Server {
        router: health_router(shared),
        tls: None,
        ..webhooks.clone()
    };
    tokio::spawn(health.run(http));
    let webhooks = tokio::spawn(webhooks.run(https));

    let drained = CancellationToken::new();
    let settings = reconcile::Settings {
        target,
        environment,
        namespace: arguments.namespace,
        lease_duration: arguments.lease_duration,
        operator_answer_time: arguments.operator_answer_time,
        operator_resync_period: arguments.operator_resync_period,
        bindings: !arguments.no_bindings,
        managed_mode: !arguments.no_managed_mode,
        database_checks: !arguments.no_database_checks
            && (arguments.database_checks || !(arguments.no_bindings && arguments.no_managed_mode)),
        check_interval: arguments.database_check_interval,
        member_timeout: arguments.member_timeout,
    };
    let reconciler =
        (!arguments.no_reconciler).then(|| tokio::spawn(reconcile::run(settings, drained.clone())));

    let delay = tokio::select! {
        _ = terminate.recv() => arguments.shutdown_delay,
        _ = interrupt.recv() => Duration::ZERO,
    };
    tracing::info!("shutting down");
    leaving.cancel();
    tokio::time::sleep(delay).await;
    stopping.cancel();
    webhooks.await?;
    drained.cancel();
    if let Some(reconciler) = reconciler {
        reconciler.await?;
    }
    Ok(ExitCode::SUCCESS)
}
