//! Tells from a text that cannot be, or need not be, parsed whether it concerns our kinds.

use std::sync::LazyLock;

use regex::Regex;

use crate::rules::Kind;

pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is well-formed")
}

const COLON: &str = r#"["']?\s*:?\s*["']?"#;

fn any(values: [&str; 3]) -> String {
    values.map(regex::escape).join("|")
}

fn has_our_group(text: &str) -> bool {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        let groups = any(Kind::ALL.map(Kind::group));
        pattern(&format!(r"(?m)^[^#\n]*apiVersion{COLON}({groups})"))
    });
    Kind::ALL.iter().any(|it| text.contains(it.group())) && LINE.is_match(text)
}

/// Whether a document of the text is of one of our kinds.
pub fn holds_our_kind(text: &str) -> bool {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        // Further in, the kind is that of an embedded manifest, or of a kustomization's target.
        let top = r#"(- |[^\S\n]{0,2}|[^#\n]*[{,"][ "]*)"#;
        let kinds = any(Kind::ALL.map(Kind::name));
        pattern(&format!(r"(?m)^{top}kind{COLON}({kinds})\b"))
    });
    has_our_group(text) && LINE.is_match(text)
}

/// Like `names_ours`, for data whose strings may be YAML of several lines.
pub fn data_names_ours(data: &serde_json::Value) -> bool {
    names_ours(&data.to_string().replace("\\n", "\n"))
}

/// Whether the text holds, embeds or patches one of our kinds or an object of the operator.
pub fn names_ours(text: &str) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        let kinds = any(Kind::ALL.map(Kind::name));
        let operator = "POSTGRES_OPERATOR_CONFIGURATION_OBJECT|zalando/postgres-operator|\
                        acid/postgres-operator|pod_environment_configmap|watched_namespace";
        pattern(&format!(
            r"(?m)^[^#\n]*(kind{COLON}({kinds})(?-u:\b)|{operator})"
        ))
    });
    // A CRD names its kind.
    has_our_group(text) || (!text.contains("CustomResourceDefinition") && WORDS.is_match(text))
}
