//! Reads the file behind `--config`. Nothing in it is passed over in silence.

use serde::Deserialize;
use serde_json::{Value, json};

use super::engine::policy::{Level, Policy};
use crate::document::yaml::{Located, ReadError};
use crate::document::{Node, yaml};
use crate::model::settings::OperatorSettings;
use crate::syntax::quantity::Quantity;
use crate::text::{Quoted, closest};

type Fault<'a> = (Node<'a>, String);

pub fn parse(text: &str) -> Result<Policy, ReadError> {
    let mut documents: Vec<Located<'_>> = Vec::new();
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
    known_fields(root, &["warnOnly", "rules", "operator"], "setting")?;
    let warn_only = root.get("warnOnly");
    if warn_only.is_set() && *warn_only.value() != crate::document::Value::Bool(warn_only.is_true())
    {
        return Err((warn_only, "warnOnly must be true or false".to_owned()));
    }
    let mut policy = Policy {
        warn_only: warn_only.is_true(),
        operator: operator(root.get("operator"))?,
        ..Policy::default()
    };
    for (id, node) in known_fields(
        root.get("rules"),
        &crate::rules::catalog::all()
            .map(|rule| rule.id)
            .collect::<Vec<_>>(),
        "rule",
    )? {
        let level = match node.scalar().as_deref() {
            Some("deny") => Level::Deny,
            Some("warn") => Level::Warn,
            // YAML reads a bare `off` as false.
            Some("off" | "false") => Level::Off,
            _ => return Err((node, format!("the level of {id} must be deny, warn or off"))),
        };
        policy.rules.insert(id.to_owned(), level);
    }
    Ok(policy)
}

fn operator(section: Node<'_>) -> Result<OperatorSettings, Fault<'_>> {
    let mut settings = json!(OperatorSettings::default());
    let names: Vec<String> = settings
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.keys().cloned())
        .collect();
    for (key, node) in known_fields(
        section,
        &names.iter().map(String::as_str).collect::<Vec<_>>(),
        "operator setting",
    )? {
        let value = match (&settings[key], node.scalar()) {
            (Value::String(_), Some(text)) if text == "false" => "off".into(),
            (Value::String(_), Some(text)) => text.into(),
            _ => serde_json::to_value(node).unwrap_or_default(),
        };
        OperatorSettings::deserialize(json!({key: value}))
            .map_err(|error| (node, format!("{key}: {error}")))?;
        if key.ends_with("_limit")
            && value
                .as_str()
                .is_some_and(|text| !text.is_empty() && Quantity::parse(text).is_none())
        {
            return Err((node, format!("{key} must be an amount such as 500m or 1Gi")));
        }
        settings[key] = value;
    }
    OperatorSettings::deserialize(settings).map_err(|error| (section, error.to_string()))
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
