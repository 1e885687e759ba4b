//! A label selector as kubectl writes it, and as a webhook configuration holds it.

use serde_json::{Value, json};

use crate::syntax::names::{is_label_key, is_label_value};
use crate::text::Quoted;

#[derive(Clone, Debug)]
pub struct Selector {
    pub text: String,
    pub json: Value,
}

fn requirement(text: &str) -> Option<Value> {
    let (key, operator, values) = if let Some((head, list)) = text.split_once('(') {
        let (key, word) = head.trim().split_once(' ')?;
        let operator = [("in", "In"), ("notin", "NotIn")]
            .into_iter()
            .find(|(known, _)| *known == word.trim())?
            .1;
        (
            key,
            operator,
            list.strip_suffix(')')?.split(',').map(str::trim).collect(),
        )
    } else if let Some((key, value)) = text.split_once("!=") {
        (key, "NotIn", vec![value.trim()])
    } else if let Some((key, value)) = text.split_once("==").or(text.split_once('=')) {
        (key, "In", vec![value.trim()])
    } else {
        text.strip_prefix('!')
            .map_or((text, "Exists", Vec::new()), |key| {
                (key, "DoesNotExist", Vec::new())
            })
    };
    (is_label_key(key.trim()) && values.iter().all(|value| is_label_value(value)))
        .then(|| json!({"key": key.trim(), "operator": operator, "values": values}))
}

pub fn parse(text: &str) -> Result<Selector, String> {
    let mut in_list = false;
    let parts = text.split(|c| {
        in_list = (in_list || c == '(') && c != ')';
        c == ',' && !in_list
    });
    let read = |part: &str| {
        requirement(part.trim()).ok_or_else(|| {
            format!(
                "{} is not a requirement such as a=b, a!=b, a, !a or a in (b,c)",
                Quoted(part)
            )
        })
    };
    Ok(Selector {
        text: text.to_owned(),
        json: json!({"matchExpressions": parts.filter(|_| !text.is_empty()).map(read).collect::<Result<Vec<_>, _>>()?}),
    })
}

/// The way back, for a selector that a webhook configuration holds.
pub fn to_text(selector: &Value) -> String {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let labels = selector["matchLabels"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, value)| format!("{key}={}", text(value)));
    let expressions = selector["matchExpressions"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|expression| {
            let (key, values) = (
                text(&expression["key"]),
                expression["values"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(text)
                    .collect::<Vec<_>>(),
            );
            match &*text(&expression["operator"]) {
                "Exists" => key,
                "DoesNotExist" => format!("!{key}"),
                operator => format!(
                    "{key} {} ({})",
                    operator.to_ascii_lowercase(),
                    values.join(",")
                ),
            }
        });
    labels.chain(expressions).collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_requirement_is_read() {
        let expected = crate::testing::yaml(
            "matchExpressions: [{key: a, operator: In, values: [b]}, {key: c, operator: NotIn, values: [d, e]}, {key: f, operator: DoesNotExist, values: []}]",
        );
        assert_eq!(parse("a=b, c notin (d, e),!f").unwrap().json, expected);
        assert_eq!(to_text(&expected), "a in (b),c notin (d,e),!f");
        assert!(parse("a in b").unwrap_err().contains("\"a in b\""));
    }
}
