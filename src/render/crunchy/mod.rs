//! What Crunchy's operator makes of a `PostgresCluster`, as far as the manifest shapes it. No
//! recording holds this to the real operator.

pub mod pgbackrest;
pub mod pods;

use std::borrow::Cow;

use crate::document::Node;

pub fn repos<'a>(spec: Node<'a>) -> impl Iterator<Item = Node<'a>> + use<'a> {
    spec.at(&["backups", "pgbackrest", "repos"]).items()
}

/// Each instance set with its name. One without a name is named by its position.
pub fn instance_sets<'a>(spec: Node<'a>) -> impl Iterator<Item = (Cow<'a, str>, Node<'a>)> {
    spec.get("instances")
        .items()
        .enumerate()
        .map(|(index, set)| {
            let name = set.get("name").non_empty();
            (
                name.map_or_else(|| format!("{index:02}").into(), Cow::from),
                set,
            )
        })
}
