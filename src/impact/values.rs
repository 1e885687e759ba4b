//! The old and the new value of a change, as they may be shown.

use foldhash::HashSet;

use super::diff::{Difference, ORDER, Pair};
use crate::document::{Node, Value};
use crate::secrecy;
use crate::text::{HIDDEN, printable, shown_key};

pub const MAX_LENGTH: usize = 160;
const MAX_ITEMS: usize = 20;

#[derive(Clone, Debug, PartialEq)]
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
    Unchanged,
    /// The whole cluster comes or goes.
    Whole,
}

pub fn values(difference: &Difference<'_>) -> Values {
    if difference.keys.is_empty() {
        return Values::Unchanged;
    }
    let (keys, Pair { old, new }) = (&keys_of_fields(difference)[..], difference.leaf());
    let is_list =
        |node: Node<'_>| *node.value() == Value::List && node.items().all(|it| it.text().is_some());
    if difference.keys.last() == Some(&ORDER) {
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

/// The keys as `secrecy` takes them: without those of items, but for the variables of `env`.
fn keys_of_fields<'a>(difference: &Difference<'a>) -> Vec<&'a str> {
    let mut keys = difference.keys[..1].to_vec();
    for (parent, key) in difference.pairs.iter().zip(&difference.keys[1..]) {
        let is_item = [parent.old, parent.new]
            .iter()
            .any(|it| *it.value() == Value::List);
        if !is_item || keys.last() == Some(&"env") {
            keys.push(key);
        }
    }
    keys
}

/// The value at `keys`, on one line.
pub fn shown(keys: &[&str], node: Node<'_>) -> String {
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
            let field = |(key, child)| {
                format!(
                    "{}: {}",
                    shown_key(key),
                    shown(&[keys, &[key]].concat(), child)
                )
            };
            let fields: Vec<String> = node.fields().take(MAX_ITEMS).map(field).collect();
            format!("{{{}}}", fields.join(", "))
        }
        value => match (
            secrecy::shown(keys, &node.scalar().unwrap_or("null".into())),
            value,
        ) {
            (_, Value::Null) => "null".to_owned(),
            (text, Value::Text(_)) if text != HIDDEN => format!("\"{text}\""),
            (text, _) => text.into_owned(),
        },
    }
}
