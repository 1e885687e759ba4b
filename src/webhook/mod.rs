//! The HTTPS server and its routes. Each POST route is a pure function of its request and the clock.

mod admission;
mod body;
pub mod convert;
pub mod mutate_crd;
pub mod mutate_status;
mod routes;
pub mod server;
pub mod validate;

pub use routes::{Shared, health_router, router};
pub use validate::{PROBE_ANNOTATION, PROBE_ANSWER};

/// The body of an HTTP 200, with what the metrics and the log need to know of it.
pub struct Answer {
    pub body: Vec<u8>,
    pub uid: String,
    pub result: &'static str,
    pub findings: Vec<(&'static str, crate::rules::Severity)>,
}

/// The body is not a review, so there is no uid to answer to.
#[derive(Debug, thiserror::Error)]
#[error("the body is not {expected}: {cause}")]
pub struct NotAReview {
    expected: &'static str,
    cause: String,
}

/// A parser's error without the value that it quotes, which may be a secret.
fn describe(error: &serde_json::Error) -> String {
    let text = error.to_string();
    match (text.find('"'), text.rfind('"')) {
        (Some(start), Some(end)) if start < end => format!("{}{}", text[..start].trim_end(), &text[end + 1..]),
        _ => text,
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use axum::body::Body;
    use axum::http::StatusCode;
    use futures::{FutureExt, StreamExt, stream};

    use super::body::{ADMISSION_LIMIT, Rejection, Room, SMALL, SMALL_POOL};

    static SPACES: [u8; SMALL] = [b' '; SMALL];

    fn unfinished() -> Body {
        Body::from_stream(stream::iter([Ok::<_, Infallible>(&SPACES[..])]).chain(stream::pending()))
    }

    #[tokio::test]
    async fn unfinished_bodies_are_turned_away_when_their_pool_is_full_and_whole_ones_are_not() {
        let room = Room::default();
        let code = |body| {
            let outcome = room.read(body, ADMISSION_LIMIT).now_or_never()?;
            Some(outcome.map_or_else(|Rejection(code, _)| code, |_| StatusCode::OK))
        };
        let mut waiting: Vec<_> =
            (0..SMALL_POOL / SMALL).map(|_| Box::pin(room.read(unfinished(), ADMISSION_LIMIT))).collect();
        assert!(waiting.iter_mut().all(|read| read.now_or_never().is_none()));
        assert_eq!(code(unfinished()), Some(StatusCode::SERVICE_UNAVAILABLE));
        assert_eq!(code(Body::from(&SPACES[..])), Some(StatusCode::OK));

        waiting.pop();
        assert_eq!(code(unfinished()), None);
    }
}
