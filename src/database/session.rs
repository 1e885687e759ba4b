//! One connection to PostgreSQL. tokio-postgres would answer a request for a cleartext password,
//! and take any number of SCRAM iterations and any size of message, so this speaks the protocol
//! through the crate beneath it.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use fallible_iterator::FallibleIterator;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;
use rustls::ClientConfig;
use rustls::pki_types::CertificateDer;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::model::managed::POSTGRES_PORT;
use crate::model::metadata::MANAGER;

const CONNECT_TIME: Duration = Duration::from_secs(2);
/// For all that the server sends on one connection.
const MAX_BYTES: usize = 128 << 10;
/// Four times PostgreSQL's default.
const MAX_ITERATIONS: u32 = 16_384;
/// These go before every query. They are no options of the connection, since those would hide the
/// server's own values.
const PRECAUTIONS: &str = "BEGIN ISOLATION LEVEL READ COMMITTED, READ ONLY; \
    SET LOCAL statement_timeout = '3s'; SET LOCAL search_path = pg_catalog, pg_temp; \
    SET LOCAL jit = off";

/// Hashing a password is slow by design, and gets no more than this many threads.
static HASHING: Semaphore = Semaphore::const_new(2);

/// Why a database was not checked.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Obstacle {
    #[error("the primary's Pod does not belong to the cluster's StatefulSet")]
    ForeignPod,
    #[error("the Secret of the replication user cannot be read")]
    NoLogin,
    #[error("pgwarden cannot connect to port {POSTGRES_PORT} of the primary")]
    Unreachable,
    #[error("the server offers no TLS")]
    NoTls,
    #[error("the server asks for a kind of login that is not safe")]
    UnsafeLogin,
    #[error("the server does not let the replication user in")]
    LoginRefused,
    #[error("the server refuses the query")]
    QueryRefused,
    #[error("the server has not answered in time")]
    TimedOut,
    #[error("the server's answer is too large or cannot be read")]
    Garbled,
}

impl From<std::io::Error> for Obstacle {
    fn from(_: std::io::Error) -> Self {
        Self::Garbled
    }
}

/// It has no `Debug`, so it cannot be logged.
pub struct Login {
    pub user: String,
    /// `None` where `tls` has a certificate to log in with.
    pub password: Option<String>,
    pub tls: Arc<ClientConfig>,
}

pub struct Session {
    stream: TlsStream<TcpStream>,
    room: usize,
}

impl Session {
    pub async fn open(address: IpAddr, login: &Login) -> Result<Self, Obstacle> {
        let Ok(Ok(mut stream)) =
            timeout(CONNECT_TIME, TcpStream::connect((address, POSTGRES_PORT))).await
        else {
            return Err(Obstacle::Unreachable);
        };
        stream.set_nodelay(true)?;
        let mut request = BytesMut::new();
        frontend::ssl_request(&mut request);
        stream.write_all(&request).await?;
        match stream.read_u8().await? {
            b'S' => {}
            b'N' => return Err(Obstacle::NoTls),
            _ => return Err(Obstacle::Garbled),
        }
        let connector = TlsConnector::from(Arc::clone(&login.tls));
        Ok(Self {
            stream: connector.connect(address.into(), stream).await?,
            room: MAX_BYTES,
        })
    }

    pub fn certificate(&self) -> Option<&CertificateDer<'static>> {
        self.stream.get_ref().1.peer_certificates()?.first()
    }

    async fn send(
        &mut self,
        write: impl FnOnce(&mut BytesMut) -> std::io::Result<()>,
    ) -> Result<(), Obstacle> {
        let mut message = BytesMut::new();
        write(&mut message)?;
        self.stream.write_all(&message).await?;
        Ok(self.stream.flush().await?)
    }

    /// The length is looked at first, since the parser would make room for any.
    async fn receive(&mut self) -> Result<Message, Obstacle> {
        let mut header = [0; 5];
        self.stream.read_exact(&mut header).await?;
        let [_, length @ ..] = header;
        let size = (u32::from_be_bytes(length) as usize).max(length.len()) + 1;
        self.room = self.room.checked_sub(size).ok_or(Obstacle::Garbled)?;
        let mut message = BytesMut::from(&header[..]);
        message.resize(size, 0);
        self.stream.read_exact(&mut message[header.len()..]).await?;
        Message::parse(&mut message)?.ok_or(Obstacle::Garbled)
    }

    pub async fn log_in(&mut self, login: &Login, database: &str) -> Result<(), Obstacle> {
        let parameters = [
            ("user", &*login.user),
            ("database", database),
            ("application_name", MANAGER),
            ("client_encoding", "UTF8"),
        ];
        self.send(|out| frontend::startup_message(parameters, out))
            .await?;
        match (self.receive().await?, login.password.as_deref()) {
            (Message::AuthenticationOk, _) => {}
            (Message::AuthenticationSasl(_), Some(password)) => self.scram(password).await?,
            (Message::AuthenticationMd5Password(request), Some(password)) => {
                let hash = md5_hash(login.user.as_bytes(), password.as_bytes(), request.salt());
                self.send(|out| frontend::password_message(hash.as_bytes(), out))
                    .await?;
            }
            (Message::ErrorResponse(_), _) | (_, None) => return Err(Obstacle::LoginRefused),
            _ => return Err(Obstacle::UnsafeLogin),
        }
        loop {
            match self.receive().await? {
                Message::ReadyForQuery(_) => return Ok(()),
                Message::ErrorResponse(_) => return Err(Obstacle::LoginRefused),
                Message::AuthenticationCleartextPassword => return Err(Obstacle::UnsafeLogin),
                _ => {}
            }
        }
    }

    /// The server's own proof is not verified: nothing that follows is a secret.
    async fn scram(&mut self, password: &str) -> Result<(), Obstacle> {
        let mut scram = ScramSha256::new(password.as_bytes(), ChannelBinding::unsupported());
        self.send(|out| frontend::sasl_initial_response(SCRAM_SHA_256, scram.message(), out))
            .await?;
        let Message::AuthenticationSaslContinue(challenge) = self.receive().await? else {
            return Err(Obstacle::LoginRefused);
        };
        let fields = str::from_utf8(challenge.data()).unwrap_or_default();
        let iterations = fields
            .split(',')
            .nth(2)
            .and_then(|it| it.strip_prefix("i="));
        if !iterations.is_some_and(|it| it.parse().is_ok_and(|it: u32| it <= MAX_ITERATIONS)) {
            return Err(Obstacle::UnsafeLogin);
        }
        let turn = HASHING.acquire().await;
        let hashing = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            scram.update(challenge.data()).map(|()| scram)
        });
        let scram = hashing.await.map_err(|_| Obstacle::Garbled)??;
        self.send(|out| frontend::sasl_response(scram.message(), out))
            .await
    }

    /// Runs a `query` that gives one value of JSON, and logs out.
    pub async fn ask<T: DeserializeOwned>(mut self, query: &str) -> Result<T, Obstacle> {
        let statements = format!("{PRECAUTIONS}; {query}; COMMIT");
        self.send(|out| frontend::query(&statements, out)).await?;
        let mut answer = Err(Obstacle::Garbled);
        loop {
            match self.receive().await? {
                Message::DataRow(row) => {
                    let value = row.ranges().next()?.flatten();
                    let json = value.and_then(|range| row.buffer().get(range));
                    answer = serde_json::from_slice(json.unwrap_or_default())
                        .map_err(|_| Obstacle::Garbled);
                }
                Message::ErrorResponse(_) => answer = Err(Obstacle::QueryRefused),
                Message::ReadyForQuery(_) => break,
                _ => {}
            }
        }
        // A connection that is only cut puts an error into the server's log.
        let goodbye = |out: &mut BytesMut| {
            frontend::terminate(out);
            Ok(())
        };
        if self.send(goodbye).await.is_ok() {
            let _ = self.stream.shutdown().await;
        }
        answer
    }
}
