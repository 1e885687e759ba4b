//! Takes credentials out of the operator's settings, for `render`.
//!
//! A render is of use only if it has the values, so here a value is hidden if it looks like a
//! credential, and not unless it is known to be harmless.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::model::settings::{OperatorSettings, Pairs};
use crate::text::HIDDEN;

const WORDS: &str = "pass|pwd|secret|token|key|credential|auth|dsn|sas|signature|conn";

/// The name of a variable, an annotation or an option that may hold a credential.
static NAME: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(&format!("(?i){WORDS}")).ok());
/// Text with a login, or with the value of such a name.
static TEXT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(&format!(
        r"(?i):[^\s/]+@[^\s]|://[^\s/]+@|({WORDS}|sig)[\w-]*\W?[=:]\S|-----BEGIN"
    ))
    .ok()
});

fn matches(pattern: &Option<Regex>, text: &str) -> bool {
    pattern.as_ref().is_none_or(|it| it.is_match(text))
}

fn hide(name: &str, text: &mut String) {
    let names_a_file = name.ends_with("_FILE") || name.ends_with("APPLICATION_CREDENTIALS");
    let is_suspect = matches(&NAME, name) && !(names_a_file && text.starts_with('/'));
    let without_digest = text.split("@sha256:").next().unwrap_or_default();
    if (is_suspect && !text.is_empty()) || matches(&TEXT, without_digest) {
        *text = HIDDEN.to_owned();
    }
}

pub fn hide_in_pairs(pairs: &mut Pairs) {
    pairs.iter_mut().for_each(|(name, text)| hide(name, text));
}

/// In a container or a probe. `name` is that under which `value` is passed, if it is free text.
fn hide_in_json(name: &str, value: &mut Value) {
    match value {
        Value::String(text) => hide(name, text),
        Value::Array(items) => {
            // A word of a command is the value of the option before it.
            let mut option = String::new();
            for item in items {
                let word = item
                    .as_str()
                    .filter(|it| it.starts_with('-') && !it.contains('='));
                let next = word.unwrap_or_default().to_owned();
                hide_in_json(if next.is_empty() { &option } else { "" }, item);
                option = next;
            }
        }
        Value::Object(fields) => {
            let name = fields
                .get("name")
                .and_then(Value::as_str)
                .unwrap_or_default()
                .to_owned();
            for (key, value) in fields {
                hide_in_json(if key == "value" { &name } else { "" }, value);
            }
        }
        _ => {}
    }
}

/// The value of one setting.
pub fn without_credential(name: &str, value: &Value) -> Value {
    let mut value = crate::model::settings::without_credential(name, value.clone());
    match &mut value {
        // The keys of a map name its values.
        Value::Object(pairs) => pairs.iter_mut().for_each(|(key, it)| hide_in_json(key, it)),
        other => hide_in_json("", other),
    }
    value
}

pub fn without_credentials(settings: &OperatorSettings) -> OperatorSettings {
    let mut values = settings.values();
    values
        .values_mut()
        .for_each(|value| hide_in_json("", value));
    let mut settings = settings.with(&values);
    hide_in_pairs(&mut settings.custom_pod_annotations);
    hide_in_pairs(&mut settings.custom_service_annotations);
    let installation = &mut settings.installation;
    let whole = installation
        .sidecars
        .iter_mut()
        .chain([&mut installation.liveness_probe]);
    whole.for_each(|value| hide_in_json("", value));
    settings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_looks_like_a_credential_is_hidden_and_the_rest_is_not() {
        for (name, text, is_hidden) in [
            ("AWS_SECRET_ACCESS_KEY", "/a+b", true),
            ("db_password", "a", true),
            ("AWS_ENDPOINT", "https://a:b@example.com", true),
            ("REMOTE", "https://abc@example.com", true),
            ("SOURCE", "host=a password=b", true),
            ("SOURCE", "user:b@example.com", true),
            ("OPTIONS", r#"{"apiKey":"a"}"#, true),
            ("GOOGLE_APPLICATION_CREDENTIALS", r#"{"a": 1}"#, true),
            ("GOOGLE_APPLICATION_CREDENTIALS", "/keys/key.json", false),
            ("AWS_ENDPOINT", "https://example.com:9000/a", false),
            ("", "example.com/spilo:4@sha256:12ab", false),
            ("", "https://example.com/?access_token= uid realm=/a", false),
            ("", "arn:aws:iam::1:role/db", false),
        ] {
            let mut shown = text.to_owned();
            hide(name, &mut shown);
            assert_eq!(
                shown,
                if is_hidden { HIDDEN } else { text },
                "{name}={text}"
            );
        }
    }
}
