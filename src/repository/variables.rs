//! Flux's substitution of variables, as far as their values are known.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::recipe::Variables;
use super::signs::pattern;
use crate::document::yaml;

const SWITCH: &str = "kustomize.toolkit.fluxcd.io/substitute";

impl Variables {
    pub fn fill(&self, object: &mut Value) {
        let is_off = |key: &&str| object["metadata"][key][SWITCH] == "disabled";
        if !["labels", "annotations"].iter().any(is_off) {
            self.fill_value(object);
        }
    }

    fn fill_value(&self, value: &mut Value) {
        match value {
            Value::String(text) if text.contains("${") => {
                let filled = self.filled(text);
                // Flux fills in YAML, where kustomize has left such a text without its quotes.
                let is_plain = !text.contains(['\n', '#']) && !text.contains(": ");
                let may_be_typed = is_plain && text.starts_with("${") && !filled.contains("${");
                let typed = may_be_typed.then(|| yaml::to_json(&filled).ok()).flatten();
                *value = typed.unwrap_or(filled.into());
            }
            Value::Array(items) => items.iter_mut().for_each(|it| self.fill_value(it)),
            Value::Object(fields) => {
                for (key, mut child) in std::mem::take(fields) {
                    self.fill_value(&mut child);
                    fields.insert(self.filled(&key), child);
                }
            }
            _ => {}
        }
    }

    /// A variable that has no known value stays, as a placeholder.
    fn filled(&self, text: &str) -> String {
        static VARIABLE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"\$\$\{|\$\{(\w+)(?::?[=-]((?:\$\{[^{}]*\}|[^{}])*))?\}"));
        let value = |found: &Captures<'_>| {
            let known = self.known.get(found.get(1)?.as_str());
            let default = found.get(2).map(|it| self.filled(it.as_str()));
            let default = default.as_deref();
            match known {
                Some(Some(value)) if value.is_empty() => default.or(Some("")),
                Some(value) => value.as_deref(),
                None => default.filter(|_| !self.is_open),
            }
            .map(str::to_owned)
        };
        let filled = |found: &Captures<'_>| value(found).unwrap_or_else(|| found[0].to_owned());
        VARIABLE.replace_all(text, filled).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn known_values_are_filled_in_and_typed_and_the_rest_stays() {
        let known = [("N", Some("3")), ("V", Some("'17'")), ("KEY", None)];
        let known = known.map(|(name, it)| (name.to_owned(), it.map(str::to_owned)));
        let mut variables = Variables {
            known: known.into(),
            is_open: false,
        };
        let texts = [
            "${N}",
            "${V}",
            "${N}Gi",
            "${S:=${N}Mi}",
            "${KEY:=a}",
            "$${N}",
            "${X}",
        ];
        let before = json!({"u${N}": texts});
        let mut after = before.clone();
        variables.fill(&mut after);
        assert_eq!(
            after,
            json!({"u3": [3, "17", "3Gi", "3Mi", "${KEY:=a}", "$${N}", "${X}"]})
        );
        variables.is_open = true;
        assert_eq!(variables.filled("${S:=5Gi}"), "${S:=5Gi}");
    }
}
