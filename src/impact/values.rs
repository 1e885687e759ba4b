//! The old and the new value of a change, as they may be shown. A plan lands in the comments of a
//! pull request, so whatever may hold a secret is hidden.

use foldhash::HashSet;

use super::diff::{Difference, ORDER, Pair};
use crate::document::{Node, Value};
use crate::postgres::parameters::{self, MAJORS};
use crate::postgres::value::boolean;
use crate::syntax::quantity::Quantity;
use crate::text::printable;

const HIDDEN: &str = "(hidden)";
const MAX_LENGTH: usize = 160;
const MAX_ITEMS: usize = 20;
/// Below these keys stands free text of the user's.
const FREE_TEXT: [&str; 14] = [
    "env",
    "environmentVariables",
    "command",
    "args",
    "options",
    "global",
    "exec",
    "httpHeaders",
    "lifecycle",
    "flexVolume",
    "csi",
    "filter",
    "exporters",
    "dynamicConfiguration",
];
const SECRET_WORDS: [&str; 10] = [
    "pass",
    "pwd",
    "secret",
    "token",
    "key",
    "credential",
    "conninfo",
    "command",
    "auth",
    "://",
];
/// These only name an object or an entry in it.
const NAMING_KEYS: [&str; 8] = [
    "name",
    "secretName",
    "caSecretName",
    "secretNamespace",
    "claimName",
    "privateKeyFile",
    "topologyKey",
    "key",
];

#[derive(Debug, PartialEq)]
pub enum Values {
    /// `None` where there is no value.
    Replaced {
        old: Option<String>,
        new: Option<String>,
    },
    /// The entries that a list of texts loses and gains.
    Entries {
        removed: Vec<String>,
        added: Vec<String>,
    },
    Reordered,
    /// The whole cluster comes or goes.
    Whole,
}

pub fn values(difference: &Difference<'_>) -> Values {
    let (keys, Pair { old, new }) = (&difference.keys[..], difference.leaf());
    let is_list =
        |node: Node<'_>| *node.value() == Value::List && node.items().all(|it| it.text().is_some());
    if keys.last() == Some(&ORDER) {
        return Values::Reordered;
    }
    if !is_list(old) || !is_list(new) {
        let [old, new] = [old, new].map(|node| {
            node.is_set()
                .then(|| printable(&shown(keys, node), MAX_LENGTH))
        });
        return Values::Replaced { old, new };
    }
    let only_in = |list: Node<'_>, other: Node<'_>| {
        let others: HashSet<_> = other.items().map(|item| item.text()).collect();
        let mut items = list.items().filter(|item| !others.contains(&item.text()));
        let first = items.by_ref().take(MAX_ITEMS);
        let mut lines: Vec<_> = first
            .map(|it| printable(&shown(keys, it), MAX_LENGTH))
            .collect();
        lines.extend(
            Some(items.count())
                .filter(|rest| *rest > 0)
                .map(|rest| format!("and {rest} more")),
        );
        lines
    };
    match (only_in(old, new), only_in(new, old)) {
        (removed, added) if removed.is_empty() && added.is_empty() => Values::Reordered,
        (removed, added) => Values::Entries { removed, added },
    }
}

fn shown(keys: &[&str], node: Node<'_>) -> String {
    match node.value() {
        Value::List => {
            let items: Vec<String> = node
                .items()
                .take(MAX_ITEMS)
                .map(|it| shown(keys, it))
                .collect();
            format!("[{}]", items.join(", "))
        }
        Value::Map => {
            let field = |(key, child)| format!("{key}: {}", shown(&[keys, &[key]].concat(), child));
            let fields: Vec<String> = node.fields().take(MAX_ITEMS).map(field).collect();
            format!("{{{}}}", fields.join(", "))
        }
        Value::Null => "null".to_owned(),
        Value::Bool(flag) => flag.to_string(),
        _ if may_be_secret(keys, &node.scalar().unwrap_or_default()) => HIDDEN.to_owned(),
        Value::Text(text) => format!("\"{text}\""),
        Value::Integer(_) | Value::Float(_) => node.scalar().unwrap_or_default().into_owned(),
    }
}

fn has_secret_word(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    let has_login = text
        .split_once('@')
        .is_some_and(|(user, host)| user.contains(':') && !host.starts_with("sha"));
    let has_query = text.contains('?') && text.contains('=');
    has_login || has_query || SECRET_WORDS.iter().any(|word| text.contains(word))
}

fn may_be_secret(keys: &[&str], value: &str) -> bool {
    let last = keys.last().copied().unwrap_or_default();
    let is_free_text = keys.iter().any(|key| FREE_TEXT.contains(key));
    let is_reference = keys.iter().any(|key| key.ends_with("Ref"));
    match keys {
        [.., "parameters", name] => {
            let name = name.to_ascii_lowercase();
            let known = MAJORS
                .rev()
                .find_map(|major| parameters::definition(&name, major));
            match known.map(|definition| &definition.kind) {
                Some(parameters::Type::Text) => has_secret_word(&name) || has_secret_word(value),
                Some(_) => false,
                // An application keeps what it likes in parameters of its own.
                None => {
                    has_secret_word(&name)
                        || !(boolean(value).is_some()
                            || (value.len() < 8 && Quantity::parse(value).is_some()))
                }
            }
        }
        // An annotation may hold a whole configuration, with its login.
        _ if keys.iter().any(|key| key.ends_with("nnotations")) => {
            has_secret_word(last) || has_secret_word(value) || value.len() > 24
        }
        [_, field, ..] if field.starts_with("users") && !is_free_text => value.contains(' '),
        [_, "databases", _] => false,
        _ if last == "name" || (NAMING_KEYS.contains(&last) && (is_reference || !is_free_text)) => {
            false
        }
        // An option of a line, such as ldapbindpasswd.
        [.., "pg_hba"] => value.contains('=') || value.contains('#'),
        _ => is_free_text || has_secret_word(last) || has_secret_word(value),
    }
}
