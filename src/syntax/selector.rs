//! Reads a label selector as kubectl writes it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};

use super::names::{is_label_key, is_label_value};
use crate::text::Quoted;

fn requirement(text: &str) -> Option<LabelSelectorRequirement> {
    let (key, operator, values) = if let Some((head, list)) = text.split_once('(') {
        let (key, word) = head.trim().split_once(' ')?;
        let operator = match word.trim() {
            "in" => "In",
            "notin" => "NotIn",
            _ => return None,
        };
        (key, operator, list.strip_suffix(')')?.split(',').collect())
    } else if let Some((key, value)) = text.split_once("!=") {
        (key, "NotIn", vec![value])
    } else if let Some((key, value)) = text.split_once("==").or(text.split_once('=')) {
        (key, "In", vec![value])
    } else if let Some(key) = text.strip_prefix('!') {
        (key, "DoesNotExist", Vec::new())
    } else {
        (text, "Exists", Vec::new())
    };
    let key = key.trim().to_owned();
    let values: Vec<String> = values.iter().map(|value| value.trim().to_owned()).collect();
    let is_valid = is_label_key(&key) && values.iter().all(|value| is_label_value(value));
    is_valid.then(|| LabelSelectorRequirement {
        key,
        operator: operator.to_owned(),
        values: Some(values),
    })
}

/// The empty text selects everything.
pub fn parse(text: &str) -> Result<LabelSelector, String> {
    let mut is_in_list = false;
    let parts = text.split(|character| {
        is_in_list = (is_in_list || character == '(') && character != ')';
        character == ',' && !is_in_list
    });
    let mut requirements = Vec::new();
    for part in parts.filter(|_| !text.is_empty()) {
        requirements.push(requirement(part.trim()).ok_or_else(|| {
            let part = Quoted(part);
            format!("{part} is not a requirement such as a=b, a!=b, a, !a or a in (b,c)")
        })?);
    }
    Ok(LabelSelector {
        match_expressions: Some(requirements),
        match_labels: None,
    })
}

#[cfg(test)]
mod tests {
    use kube::core::Selector;
    use serde_json::json;

    use super::*;

    #[test]
    fn every_form_of_requirement_is_read() {
        let selector = parse("a=b, c notin (d, e),!f").unwrap();
        let expected = json!([
            {"key": "a", "operator": "In", "values": ["b"]},
            {"key": "c", "operator": "NotIn", "values": ["d", "e"]},
            {"key": "f", "operator": "DoesNotExist", "values": []},
        ]);
        assert_eq!(json!(selector), json!({"matchExpressions": expected}));
        let text = Selector::try_from(selector).unwrap().to_string();
        assert_eq!(text, "a in (b),c notin (d,e),!f");
        assert!(parse("a in b").unwrap_err().contains("\"a in b\""));
    }
}
