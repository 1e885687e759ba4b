//! What may hold a cluster and was not rendered, and whether it has changed.

use std::collections::HashMap;

use serde_json::Value;

use crate::text::fingerprint;

#[derive(Clone, Copy, PartialEq)]
pub enum Sort {
    /// A root, or the values of one.
    Root,
    /// A chart whose cluster is turned off under all the values that are known.
    Idle,
    /// A template or a patch that is in no root.
    Loose,
    /// One in a root that is itself reported.
    InRoot,
    /// It bears on what is delivered, and is worth a word only when it changes.
    Setting,
}

#[derive(Clone)]
pub struct Unrendered {
    pub sort: Sort,
    pub name: String,
    pub cause: String,
    /// It changes with everything that can change what is made.
    fingerprint: String,
}

impl Unrendered {
    pub fn new(sort: Sort, name: String, cause: &str, content: &str) -> Self {
        Self {
            sort,
            name,
            cause: cause.to_owned(),
            fingerprint: fingerprint(content.as_bytes()),
        }
    }

    pub fn of_values(name: String, cause: &str, values: &Value) -> Self {
        Self::new(Sort::Root, name, cause, &values.to_string())
    }

    /// Those of `these` that `those` do not have as they are.
    fn without<'a>(these: &'a [Self], those: &[Self]) -> Vec<&'a Self> {
        let mut left: HashMap<&str, usize> = HashMap::new();
        those
            .iter()
            .for_each(|it| *left.entry(&it.fingerprint).or_default() += 1);
        let is_alone = |it: &&Self| match left.get_mut(&*it.fingerprint) {
            Some(count @ 1..) => {
                *count -= 1;
                false
            }
            // A chart that is turned on or off shows as a cluster that comes or goes.
            _ => it.sort != Sort::Idle || those.iter().any(|other| other.sort == Sort::Idle),
        };
        these
            .iter()
            .filter(|it| it.sort != Sort::InRoot)
            .filter(is_alone)
            .collect()
    }

    /// A line for each that has come, gone or changed.
    pub fn changes(old: &[Self], new: &[Self]) -> Vec<String> {
        let (added, mut gone) = (Self::without(new, old), Self::without(old, new));
        gone.retain(|old| old.sort != Sort::Idle && added.iter().all(|it| it.name != old.name));
        let line =
            |it: &Self, what| format!("{} has changed, and {what} rendered: {}", it.name, it.cause);
        let added = added.into_iter().map(|it| line(it, "was not"));
        let mut lines = Vec::from_iter(
            added.chain(
                gone.into_iter()
                    .map(|it| line(it, "its old version was not")),
            ),
        );
        lines.sort();
        lines.dedup();
        lines
    }
}
