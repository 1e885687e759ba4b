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
