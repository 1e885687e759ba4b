//! What a POST route gives back: an answer to the review, or why the body is not a review.

/// The body of an HTTP 200, with what the metrics and the log need to know of it.
#[derive(Default)]
pub struct Answer {
    pub body: Vec<u8>,
    pub uid: String,
    pub result: &'static str,
    pub findings: Vec<(&'static str, crate::rules::Severity)>,
    /// Where the lookups of the review are to be made.
    pub namespace: String,
    pub purpose: crate::observe::Purpose,
    /// What a probe offers in order to get the `ServerInfo`, if that is yet to be checked.
    pub proof: Option<String>,
    /// The object's, where there is something to log about it.
    pub name: String,
}

/// The body is not a review, so there is no uid to answer to.
#[derive(Debug, thiserror::Error)]
#[error("the body is not {expected}: {cause}")]
pub struct NotAReview {
    pub expected: &'static str,
    pub cause: String,
}

/// A parser's error without the value that it quotes, which may be a secret.
pub fn describe(error: &serde_json::Error) -> String {
    let text = error.to_string();
    match (text.find('"'), text.rfind('"')) {
        (Some(start), Some(end)) if start < end => {
            format!("{}{}", text[..start].trim_end(), &text[end + 1..])
        }
        _ => text,
    }
}
