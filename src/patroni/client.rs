//! Calls to one member's REST API.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use futures::future::join_all;
use http_body_util::{BodyExt, Full, Limited};
use hyper::{Method, Request, header};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use super::member::{MemberState, Members};
use crate::model::managed::PATRONI_PORT;
use crate::pki::client;
use crate::render::managed::secrets::Credentials;
use crate::text::printable;

const READ_TIME: Duration = Duration::from_secs(3);
/// Patroni itself gives up on a switchover after 20 s, with default settings.
const ACTION_TIME: Duration = Duration::from_secs(45);
const MAX_ANSWER_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum CallError {
    /// The request was never sent.
    #[error("Patroni cannot be reached: {0}")]
    Unreachable(String),
    #[error("Patroni answered {code}: {text}")]
    Refused { code: u16, text: String },
    /// The request may have taken effect.
    #[error("Patroni gave no result: {0}")]
    NoResult(String),
}

impl CallError {
    /// Whether PostgreSQL was stopped and did not start again. Patroni says so only in its text.
    pub fn is_failed_restart(&self) -> bool {
        matches!(self, Self::Refused { text, .. } if text.contains("restart failed"))
    }
}

/// A request that changes the cluster. Its fields are the body of the call.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Action {
    /// Since the leader is named, Patroni refuses a repeated request once the lock has moved.
    Switchover {
        leader: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        candidate: Option<String>,
    },
    Failover {
        candidate: String,
    },
    /// With `restart_pending`, only a member whose settings wait for a restart is restarted.
    Restart {
        restart_pending: bool,
    },
}

impl Action {
    pub fn path(&self) -> &'static str {
        match self {
            Self::Switchover { .. } => "/switchover",
            Self::Failover { .. } => "/failover",
            Self::Restart { .. } => "/restart",
        }
    }
}

/// Asks the members in these Pods, all at once, what they say of themselves.
pub async fn ask_members(pods: &[(String, Address)]) -> Members {
    let answers = pods
        .iter()
        .map(async |(pod, address)| Some((pod.clone(), Patroni::at(*address).state().await.ok()?)));
    join_all(answers).await.into_iter().flatten().collect()
}

/// Where a member's REST API is.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub struct Address {
    /// Always the Pod's `status.podIP`: an address that a member publishes could point anywhere.
    pub ip: IpAddr,
    pub has_tls: bool,
}

/// The way into the REST API of a managed cluster.
pub struct Login {
    pub credentials: Credentials,
    /// Over TLS, they go only to a server that has a certificate from this authority, in PEM.
    pub authority: String,
    /// A name in that certificate.
    pub host: String,
}

pub struct Patroni<'a> {
    address: Address,
    login: Option<&'a Login>,
}

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

impl<'a> Patroni<'a> {
    pub fn at(address: Address) -> Self {
        Self {
            address,
            login: None,
        }
    }

    pub fn logged_in(self, login: Option<&'a Login>) -> Self {
        Self { login, ..self }
    }

    fn socket(&self) -> SocketAddr {
        SocketAddr::new(self.address.ip, PATRONI_PORT)
    }

    /// A call without a login gives nothing away, and its caller may not know the authority.
    fn tls(&self) -> anyhow::Result<(ClientConfig, ServerName<'static>)> {
        Ok(match self.login {
            Some(login) => (
                client::trusting(&login.authority)?,
                login.host.clone().try_into()?,
            ),
            None => (client::unverified(None)?, self.address.ip.into()),
        })
    }

    async fn connect(&self) -> std::io::Result<Box<dyn Stream>> {
        let stream = TcpStream::connect(self.socket()).await?;
        if !self.address.has_tls {
            return Ok(Box::new(stream));
        }
        let (config, name) = self.tls().map_err(std::io::Error::other)?;
        Ok(Box::new(
            TlsConnector::from(Arc::new(config))
                .connect(name, stream)
                .await?,
        ))
    }

    pub async fn state(&self) -> Result<MemberState, CallError> {
        // Patroni 3 answers 503, with the same document, while PostgreSQL is down.
        let (_, body) = self
            .exchange(Method::GET, "/patroni", None, READ_TIME)
            .await?;
        serde_json::from_slice(&body)
            .map(|json| MemberState::read(&json))
            .map_err(|_| CallError::NoResult("its answer is not JSON".into()))
    }

    pub async fn act(&self, action: &Action) -> Result<(), CallError> {
        let (code, answer) = self
            .exchange(
                Method::POST,
                action.path(),
                Some(&json!(action)),
                ACTION_TIME,
            )
            .await?;
        let text = printable(String::from_utf8_lossy(&answer).trim(), 200);
        match code {
            200..300 => Ok(()),
            503 if text.contains("status unknown") => Err(CallError::NoResult(text)),
            _ => Err(CallError::Refused { code, text }),
        }
    }

    async fn exchange(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
        limit: Duration,
    ) -> Result<(u16, Bytes), CallError> {
        let stream = timeout(READ_TIME, Box::pin(self.connect()))
            .await
            .unwrap_or_else(|_| Err(std::io::ErrorKind::TimedOut.into()));
        let stream = stream.map_err(|error| {
            let of_tls = error.get_ref().map(ToString::to_string);
            CallError::Unreachable(of_tls.unwrap_or_else(|| error.kind().to_string()))
        })?;
        let exchange = async {
            let mut request = Request::builder()
                .method(method)
                .uri(path)
                .header(header::HOST, self.socket().to_string());
            if let Some(Credentials { username, password }) = self.login.map(|it| &it.credentials) {
                let encoded = BASE64_STANDARD.encode(format!("{username}:{password}"));
                request = request.header(header::AUTHORIZATION, format!("Basic {encoded}"));
            }
            let request = request.body(Full::new(Bytes::from(
                body.map(Value::to_string).unwrap_or_default(),
            )))?;
            let (mut sender, connection) =
                hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
            let _connection = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(connection));
            let response = sender.send_request(request).await?;
            let code = response.status().as_u16();
            let body = Limited::new(response.into_body(), MAX_ANSWER_BYTES)
                .collect()
                .await?;
            Ok::<_, Box<dyn std::error::Error + Send + Sync>>((code, body.to_bytes()))
        };
        match timeout(limit, exchange).await {
            Ok(outcome) => outcome.map_err(|error| CallError::NoResult(error.to_string())),
            Err(_) => Err(CallError::NoResult(format!(
                "no answer in {} s",
                limit.as_secs()
            ))),
        }
    }
}
