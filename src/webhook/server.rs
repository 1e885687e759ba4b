//! Accepts connections, with or without TLS, and winds them down without dropping a call.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderValue, Request, Version, header};
use hyper::body::Incoming;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

const MAX_CONNECTIONS: u32 = 1000;
const MAX_STREAMS: u32 = 64;
const HANDSHAKE_TIME: Duration = Duration::from_secs(5);
const FIRST_REQUEST_TIME: Duration = Duration::from_secs(10);
/// Longer than the API server keeps an idle connection (90 s), so we never close one that it is
/// about to use.
const IDLE_TIME: Duration = Duration::from_secs(120);
const DRAIN_TIME: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Server {
    pub router: Router,
    pub tls: Option<TlsAcceptor>,
    /// Once this is cancelled, every answer asks the client to take its next call elsewhere.
    pub leaving: CancellationToken,
    /// Once this is cancelled, no connection is accepted, and open ones finish their calls.
    pub stopping: CancellationToken,
}

impl Server {
    pub async fn run(self, listener: TcpListener) {
        self.run_with_at_most(MAX_CONNECTIONS, listener).await;
    }

    async fn run_with_at_most(self, connections: u32, listener: TcpListener) {
        let slots = Arc::new(Semaphore::new(connections as usize));
        let accepting = async {
            while let Ok(slot) = Arc::clone(&slots).acquire_owned().await {
                match listener.accept().await {
                    Ok((stream, _)) => {
                        let server = self.clone();
                        tokio::spawn(async move {
                            server.accept(stream).await;
                            drop(slot);
                        });
                    }
                    Err(error) => {
                        tracing::warn!(%error, "cannot accept a connection");
                        sleep(Duration::from_millis(100)).await;
                    }
                }
            }
        };
        self.stopping.run_until_cancelled(accepting).await;
        drop(listener);
        if timeout(DRAIN_TIME, slots.acquire_many(connections))
            .await
            .is_err()
        {
            tracing::warn!("stopping with connections still open");
        }
    }

    async fn accept(&self, stream: TcpStream) {
        let _ = stream.set_nodelay(true);
        let Some(tls) = &self.tls else {
            return self.serve(stream).await;
        };
        match timeout(HANDSHAKE_TIME, tls.accept(stream)).await {
            Ok(Ok(stream)) => self.serve(stream).await,
            Ok(Err(error)) if error.kind() == std::io::ErrorKind::InvalidData => {
                tracing::warn!(%error, "a TLS handshake failed")
            }
            Ok(Err(_)) | Err(_) => {
                tracing::debug!("a client left or stalled before the end of its TLS handshake")
            }
        }
    }

    async fn serve(&self, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
        let was_called = Arc::new(AtomicBool::new(false));
        let (router, leaving, called) = (
            TowerToHyperService::new(self.router.clone()),
            self.leaving.child_token(),
            Arc::clone(&was_called),
        );
        let service = service_fn(move |request: Request<Incoming>| {
            called.store(true, Ordering::Relaxed);
            let should_close = request.version() == Version::HTTP_11 && leaving.is_cancelled();
            let answer = router.call(request);
            async move {
                let mut response = answer.await?;
                if should_close {
                    response
                        .headers_mut()
                        .insert(header::CONNECTION, HeaderValue::from_static("close"));
                }
                Ok::<_, std::convert::Infallible>(response)
            }
        });
        let mut builder = Builder::new(TokioExecutor::new());
        builder
            .http1()
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE_TIME)
            .max_buf_size(64 << 10);
        builder
            .http2()
            .timer(TokioTimer::new())
            .max_concurrent_streams(MAX_STREAMS)
            .keep_alive_interval(Duration::from_secs(30));
        let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));

        let goes_unused = async {
            sleep(FIRST_REQUEST_TIME).await;
            while was_called.swap(false, Ordering::Relaxed) {
                sleep(IDLE_TIME).await;
            }
        };
        let stopping = self.stopping.child_token();
        let grace = tokio::select! {
            _ = connection.as_mut() => return,
            () = goes_unused => Duration::from_secs(1),
            () = stopping.cancelled() => DRAIN_TIME,
        };
        connection.as_mut().graceful_shutdown();
        let _ = timeout(grace, connection).await;
    }
}

#[cfg(test)]
#[tokio::test]
async fn a_connection_over_the_limit_waits_until_another_closes() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    async fn is_answered(stream: &mut TcpStream, patience: Duration) -> bool {
        timeout(patience, stream.read_exact(&mut [0; 8]))
            .await
            .is_ok_and(|read| read.is_ok())
    }

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let (leaving, stopping) = Default::default();
    tokio::spawn(
        Server {
            router: Router::new(),
            tls: None,
            leaving,
            stopping,
        }
        .run_with_at_most(2, listener),
    );
    let call = async || {
        let mut stream = TcpStream::connect(address).await.unwrap();
        stream
            .write_all(b"GET / HTTP/1.1\r\nhost: a\r\n\r\n")
            .await
            .unwrap();
        stream
    };
    let (mut first, mut second, mut third) = (call().await, call().await, call().await);

    assert!(
        is_answered(&mut first, DRAIN_TIME).await && is_answered(&mut second, DRAIN_TIME).await
    );
    assert!(!is_answered(&mut third, Duration::from_millis(300)).await);
    drop(first);
    assert!(is_answered(&mut third, DRAIN_TIME).await);
}
