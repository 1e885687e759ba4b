//! The load: HTTP/1.1 over TLS on kept connections, which is how the API server calls a Service.

use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::future::join_all;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;

use crate::support::https::Client;

const CONNECTIONS: usize = 16;

pub struct Connection(SendRequest<Full<Bytes>>);

impl Connection {
    pub async fn open(client: &Client) -> Self {
        let (sender, connection) = handshake(TokioIo::new(client.connect().await.unwrap()))
            .await
            .unwrap();
        tokio::spawn(connection);
        Self(sender)
    }

    pub async fn post(&mut self, path: &str, body: &Bytes) -> Bytes {
        let request = hyper::Request::post(path)
            .header("host", "localhost")
            .header("content-type", "application/json");
        self.0.ready().await.unwrap();
        let response = self
            .0
            .send_request(request.body(Full::new(body.clone())).unwrap())
            .await
            .unwrap();
        assert_eq!(response.status(), 200);
        response.into_body().collect().await.unwrap().to_bytes()
    }
}

pub async fn connections(client: &Client) -> Vec<Connection> {
    join_all((0..CONNECTIONS).map(|_| Connection::open(client))).await
}

/// How many calls end within about `time`, with every connection kept busy.
pub async fn flat_out(
    connections: &mut [Connection],
    path: &str,
    body: &Bytes,
    time: Duration,
) -> usize {
    let end = Instant::now() + time;
    let one = async |connection: &mut Connection| {
        let mut count = 0;
        while Instant::now() < end {
            connection.post(path, body).await;
            count += 1;
        }
        count
    };
    join_all(connections.iter_mut().map(one))
        .await
        .into_iter()
        .sum()
}

/// Milliseconds for each of `count` calls, one every `interval`. A call that could not be sent on
/// time, because the one before was still under way, counts from when it was due.
pub async fn paced(
    connection: &mut Connection,
    path: &str,
    body: &Bytes,
    interval: Duration,
    count: u32,
) -> Vec<f64> {
    let (start, mut times) = (Instant::now(), Vec::new());
    for due in (1..=count).map(|index| start + interval * index) {
        let is_late = Instant::now() > due;
        tokio::time::sleep_until(due.into()).await;
        let sent = if is_late { due } else { Instant::now() };
        connection.post(path, body).await;
        times.push(sent.elapsed().as_secs_f64() * 1e3);
    }
    times
}
