//! What is kept of the Events in which the operator says why it failed.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Event;

use super::index::Digest;
use crate::model::metadata::MANAGER;
use crate::text::printable;

#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub cluster_uid: Option<String>,
    pub time: Timestamp,
    pub text: String,
}

impl Digest for Failure {}

impl Failure {
    pub fn read(event: &Event) -> Option<Self> {
        let is_ours = event.reporting_component.as_deref() == Some(MANAGER);
        let is_about_its_work =
            matches!(event.reason.as_deref(), Some("Create" | "Update" | "Sync"));
        let (time, text) = time_and_text(event)?;
        (is_about_its_work && !is_ours).then(|| Self {
            cluster_uid: event.involved_object.uid.clone(),
            time,
            text,
        })
    }
}

/// When an Event last happened, and its message, made fit to show.
pub fn time_and_text(event: &Event) -> Option<(Timestamp, String)> {
    let created = event.metadata.creation_timestamp.as_ref();
    let time = event.last_timestamp.as_ref().or(created)?.0;
    Some((
        time,
        printable(&without_passwords(event.message.as_ref()?), 1000),
    ))
}

/// The operator quotes the SQL that failed, password hash included.
fn without_passwords(text: &str) -> String {
    match text.to_ascii_uppercase().find("PASSWORD '") {
        Some(start) => format!("{}PASSWORD [withheld]", &text[..start]),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_in_the_operators_error_is_withheld() {
        let text = "dB error: no, query: CREATE ROLE \"é\" ENCRYPTED PASSWORD 'md5abc';";
        assert_eq!(
            without_passwords(text),
            "dB error: no, query: CREATE ROLE \"é\" ENCRYPTED PASSWORD [withheld]"
        );
    }
}
