//! Reads request bodies within limits of size, time and total memory.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use bytes::Bytes;
use http_body_util::BodyExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};
use tokio::time::timeout;

pub const ADMISSION_LIMIT: usize = 8 << 20;
pub const CONVERSION_LIMIT: usize = 256 << 20;
/// Nearly every review is smaller than this. Such a body never waits for memory, so large and slow
/// ones cannot hold it up.
pub const SMALL: usize = 128 << 10;
const SMALL_POOL: usize = 128 << 20;
const MEDIUM_POOL: usize = 32 << 20;

pub struct Rejection(pub StatusCode, pub String);

/// The memory that request bodies may take at one time. Admission has a pool of its own, which no
/// conversion can fill.
pub struct Room {
    /// The pool for small bodies. It is charged as bytes arrive, so a body that is only announced
    /// takes none of it.
    small: Semaphore,
    admission: Arc<Semaphore>,
    medium_conversion: Arc<Semaphore>,
    large_conversion: Arc<Semaphore>,
}

impl Default for Room {
    fn default() -> Self {
        Self {
            small: Semaphore::new(SMALL_POOL),
            admission: Arc::new(Semaphore::new(MEDIUM_POOL)),
            medium_conversion: Arc::new(Semaphore::new(MEDIUM_POOL)),
            large_conversion: Arc::new(Semaphore::new(CONVERSION_LIMIT)),
        }
    }
}

/// Bytes that hold their room until they are dropped.
pub struct Held<T> {
    pub bytes: T,
    pub permit: Option<OwnedSemaphorePermit>,
}

impl AsRef<[u8]> for Held<Vec<u8>> {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Room {
    /// Reads a body of up to `limit` bytes. It gives up when the API server does: after 10 s for
    /// admission, and 30 s for conversion.
    pub async fn read(&self, mut body: Body, limit: usize) -> Result<Held<Bytes>, Rejection> {
        let patience = Duration::from_secs(if limit > ADMISSION_LIMIT { 30 } else { 10 });
        let late = || {
            Rejection(
                StatusCode::REQUEST_TIMEOUT,
                format!("the body was not read within {} s", patience.as_secs()),
            )
        };
        let outcome = timeout(patience, self.collect(&mut body, limit))
            .await
            .unwrap_or_else(|_| Err(late()));
        if matches!(outcome, Err(Rejection(StatusCode::PAYLOAD_TOO_LARGE, _))) {
            // The rest of the body is read and dropped. Otherwise a client that is still sending
            // would get a reset, and never see the answer.
            tokio::spawn(timeout(Duration::from_secs(5), async move {
                while let Some(Ok(_)) = body.frame().await {}
            }));
        }
        outcome
    }

    async fn collect(&self, body: &mut Body, limit: usize) -> Result<Held<Bytes>, Rejection> {
        let declared = body
            .size_hint()
            .exact()
            .map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        let (mut buffer, mut permit, mut reserved) = (Vec::new(), None, SMALL);
        let (mut arrived, mut charged) = (Bytes::new(), None);
        loop {
            let needed = declared.unwrap_or(buffer.len() + arrived.len());
            if needed > limit {
                return Err(Rejection(
                    StatusCode::PAYLOAD_TOO_LARGE,
                    format!("the body is larger than {} MiB", limit >> 20),
                ));
            } else if needed > reserved {
                let (pool, most) = match (limit > ADMISSION_LIMIT, needed > ADMISSION_LIMIT) {
                    (false, _) => (&self.admission, limit),
                    (true, false) => (&self.medium_conversion, ADMISSION_LIMIT),
                    (true, true) => (&self.large_conversion, limit),
                };
                reserved = declared.unwrap_or(most);
                permit = Arc::clone(pool)
                    .acquire_many_owned(reserved as u32)
                    .await
                    .ok();
            }
            if buffer.is_empty() && declared == Some(arrived.len()) {
                return Ok(Held {
                    bytes: arrived,
                    permit,
                });
            } else if !arrived.is_empty() {
                if permit.is_none() {
                    let charge = self.small.try_acquire_many(arrived.len() as u32);
                    let charge = charge.map_err(|_| {
                        Rejection(
                            StatusCode::SERVICE_UNAVAILABLE,
                            "too many unfinished bodies".to_owned(),
                        )
                    })?;
                    match &mut charged {
                        Some(so_far) => SemaphorePermit::merge(so_far, charge),
                        None => charged = Some(charge),
                    }
                }
                buffer.reserve(needed.saturating_sub(buffer.len()));
                buffer.extend_from_slice(&arrived);
            }
            arrived = match body.frame().await {
                Some(Ok(frame)) => frame.into_data().unwrap_or_default(),
                Some(Err(error)) => {
                    return Err(Rejection(
                        StatusCode::BAD_REQUEST,
                        format!("the body broke off: {error}"),
                    ));
                }
                None => {
                    return Ok(Held {
                        bytes: buffer.into(),
                        permit,
                    });
                }
            };
        }
    }
}

// Not in a module of tests: the benchmark includes this file, and there its helpers would be dead
// code.
#[cfg(test)]
#[tokio::test]
async fn unfinished_bodies_are_turned_away_when_their_pool_is_full_and_whole_ones_are_not() {
    use std::convert::Infallible;

    use futures::{FutureExt, StreamExt, stream};

    static SPACES: [u8; SMALL] = [b' '; SMALL];
    let unfinished = || {
        Body::from_stream(stream::iter([Ok::<_, Infallible>(&SPACES[..])]).chain(stream::pending()))
    };
    let room = Room::default();
    let code = |body| {
        let outcome = room.read(body, ADMISSION_LIMIT).now_or_never()?;
        Some(outcome.map_or_else(|Rejection(code, _)| code, |_| StatusCode::OK))
    };
    let mut waiting: Vec<_> = (0..SMALL_POOL / SMALL)
        .map(|_| Box::pin(room.read(unfinished(), ADMISSION_LIMIT)))
        .collect();
    assert!(waiting.iter_mut().all(|read| read.now_or_never().is_none()));
    assert_eq!(code(unfinished()), Some(StatusCode::SERVICE_UNAVAILABLE));
    assert_eq!(code(Body::from(&SPACES[..])), Some(StatusCode::OK));

    waiting.pop();
    assert_eq!(code(unfinished()), None);
}
