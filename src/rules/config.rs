//! Reads the file behind `--config`. Nothing in it is passed over in silence.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::ParseExpressionError;
use serde::Deserialize;
use serde_json::{Value, json};

use super::engine::policy::{Level, Levels, Override, Policy};
use crate::document::yaml::{Located, ReadError};
use crate::document::{Node, yaml};
use crate::model::settings::{OperatorSettings, Values, without_credential};
use crate::syntax::quantity::Quantity;
use crate::text::{Quoted, closest};

type Fault<'a> = (Node<'a>, String);

pub fn parse(text: &str) -> Result<Policy, ReadError> {
    let mut documents: Vec<Located> = Vec::new();
    yaml::read(text, |located| documents.push(located))?;
    match &documents[..] {
        [] => Ok(Policy::default()),
        [located] => policy(located.root()).map_err(|(node, cause)| ReadError {
            position: located.position(node.anchor(), true),
            cause,
        }),
        [_, second, ..] => Err(ReadError {
            position: second.position(0, true),
            cause: "the configuration must be one document".to_owned(),
        }),
    }
}

/// The fields of a map whose keys must all be among `known`.
fn known_fields<'a>(
    map: Node<'a>,
    known: &[&str],
    what: &str,
) -> Result<Vec<(&'a str, Node<'a>)>, Fault<'a>> {
    if map.is_set() && !map.is_map() {
        return Err((
            map,
            format!("this must be a map, with a {what} for each key"),
        ));
    }
    let check = |(key, node): (&'a str, Node<'a>)| {
        let hint = || {
            closest(key, known.iter().copied())
                .map(|near| format!("; did you mean {near}?"))
                .unwrap_or_default()
        };
        known.contains(&key).then_some((key, node)).ok_or_else(|| {
            (
                node,
                format!("there is no {what} {}{}", Quoted(key), hint()),
            )
        })
    };
    map.fields().map(check).collect()
}

fn policy(root: Node<'_>) -> Result<Policy, Fault<'_>> {
    known_fields(
        root,
        &["warnOnly", "rules", "overrides", "operator"],
        "setting",
    )?;
    let warn_only = root.get("warnOnly");
    if warn_only.is_set() && *warn_only.value() != crate::document::Value::Bool(warn_only.is_true())
    {
        return Err((warn_only, "warnOnly must be true or false".to_owned()));
    }
    let overrides = root.get("overrides");
    if overrides.is_set() && *overrides.value() != crate::document::Value::List {
        return Err((overrides, "overrides must be a list".to_owned()));
    }
    let configured = operator(root.get("operator"))?;
    Ok(Policy {
        warn_only: warn_only.is_true(),
        rules: levels(root.get("rules"))?,
        overrides: overrides
            .items()
            .map(read_override)
            .collect::<Result<_, _>>()?,
        operator: OperatorSettings::default().with(&configured),
        configured,
        possible_settings: Vec::new(),
        is_guess: false,
    })
}

fn read_override(entry: Node<'_>) -> Result<Override, Fault<'_>> {
    known_fields(entry, &["namespaceSelector", "rules"], "field")?;
    let node = entry.get("namespaceSelector");
    if !node.is_set() {
        let cause = "an override needs a namespaceSelector; {} selects every namespace";
        return Err((entry, cause.to_owned()));
    }
    known_fields(node, &["matchLabels", "matchExpressions"], "field")?;
    for expression in node.get("matchExpressions").items() {
        known_fields(expression, &["key", "operator", "values"], "field")?;
    }
    let unusable = |cause: String| (node, format!("namespaceSelector: {cause}"));
    let written = LabelSelector::deserialize(json!(node)).map_err(|it| unusable(it.to_string()))?;
    let labels = written.match_labels.iter().flat_map(BTreeMap::keys);
    let expressions = written.match_expressions.iter().flatten();
    Ok(Override {
        keys: labels
            .chain(expressions.map(|it| &it.key))
            .cloned()
            .collect(),
        selector: written
            .try_into()
            .map_err(|it: ParseExpressionError| unusable(it.0))?,
        rules: levels(entry.get("rules"))?,
    })
}

fn levels(section: Node<'_>) -> Result<Levels, Fault<'_>> {
    let ids: Vec<&str> = crate::rules::catalog::all().map(|rule| rule.id).collect();
    let mut levels = Levels::new();
    for (id, node) in known_fields(section, &ids, "rule")? {
        let level = match node.scalar().as_deref() {
            Some("deny") => Level::Deny,
            Some("warn") => Level::Warn,
            // YAML reads a bare `off` as false.
            Some("off" | "false") => Level::Off,
            _ => return Err((node, format!("the level of {id} must be deny, warn or off"))),
        };
        levels.insert(id.to_owned(), level);
    }
    Ok(levels)
}

fn operator(section: Node<'_>) -> Result<Values, Fault<'_>> {
    let defaults = OperatorSettings::default().values();
    let names: Vec<&str> = defaults.keys().map(String::as_str).collect();
    let mut settings = Values::new();
    for (key, node) in known_fields(section, &names, "operator setting")? {
        let value = match (&defaults[key], node.scalar()) {
            (Value::String(_), Some(text)) if text == "false" => "off".into(),
            (Value::String(_), Some(text)) => text.into(),
            _ => serde_json::to_value(node).unwrap_or_default(),
        };
        OperatorSettings::deserialize(json!({key: value}))
            .map_err(|error| (node, format!("{key}: {error}")))?;
        if (key.ends_with("_limit") || key.ends_with("_request"))
            && value
                .as_str()
                .is_some_and(|text| !text.is_empty() && Quantity::parse(text).is_none())
        {
            return Err((node, format!("{key} must be an amount such as 500m or 1Gi")));
        }
        settings.insert(key.to_owned(), without_credential(key, value));
    }
    Ok(settings)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::tests::found;

    #[test]
    fn levels_and_operator_settings_change_verdicts() {
        let change = "databases: {orders: robot}, tls: {secretName: a}, service: {type: NodePort, \
                      nodePort: 5432}, users: {admin: []}, enableShmVolume: false";
        assert_eq!(found(change, None, &parse("").unwrap()).len(), 5);
        let config = "rules: {user-name-protected: deny, shm-volume-stays-on: off}
operator: {infrastructure_roles: [robot], spilo_fsgroup: 103, service_node_port_range: [1024, \
                      32767], default_cpu_limit: 2}";
        assert_eq!(
            found(change, None, &parse(config).unwrap()),
            ["Deny user-name-protected spec.users[admin]"]
        );
    }

    #[test]
    fn a_mistake_is_an_error_with_its_line_and_a_suggestion() {
        for (config, error) in [
            (
                "warn_only: true",
                "1:1: there is no setting \"warn_only\"; did you mean warnOnly?",
            ),
            ("warnOnly: 'true'", "1:1: warnOnly must be true or false"),
            (
                "rules:\n  volume-shrinks: warn",
                "2:3: there is no rule \"volume-shrinks\"; did you mean volume-shrink?",
            ),
            (
                "rules:\n  volume-shrink: error",
                "2:3: the level of volume-shrink must be deny, warn or off",
            ),
            (
                "rules: [a]",
                "1:1: this must be a map, with a rule for each key",
            ),
            (
                "overrides:\n- rules: {no-backups: deny}",
                "2:3: an override needs a namespaceSelector; {} selects every namespace",
            ),
            (
                "overrides:\n- namespaceSelector: {tier: a}",
                "2:23: there is no field \"tier\"",
            ),
            (
                "overrides:\n- namespaceSelector: {}\n  rules: {no-backup: deny}",
                "3:11: there is no rule \"no-backup\"; did you mean no-backups?",
            ),
            (
                "operator:\n  max_instance: 3",
                "2:3: there is no operator setting \"max_instance\"; did you mean max_instances?",
            ),
            (
                "operator:\n  max_instances: many",
                "2:3: max_instances: invalid type: string \"many\", expected i64",
            ),
            (
                "operator:\n  min_cpu_limit: 1 core",
                "2:3: min_cpu_limit must be an amount such as 500m or 1Gi",
            ),
        ] {
            assert_eq!(parse(config).unwrap_err().to_string(), error);
        }
    }

    #[test]
    fn the_docs_name_every_operator_setting() {
        let page = include_str!("../../docs/configuration.md");
        let settings = json!(OperatorSettings::default());
        assert_eq!(
            settings
                .as_object()
                .unwrap()
                .keys()
                .find(|name| !page.contains(&format!("`{name}`"))),
            None
        );
    }
}
