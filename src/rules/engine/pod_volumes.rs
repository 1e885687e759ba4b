//! The one list of volumes that the operator makes of `spec.additionalVolumes` and `spec.tls`.

use crate::document::Node;
use crate::syntax::name_set::NameSet;

pub const DATA_PATH: &str = "/home/postgres/pgdata";

/// A volume that is added to the operator's Pods.
pub struct PodVolume<'a> {
    pub name_node: Node<'a>,
    pub name: &'a str,
    pub path: &'a str,
    /// Its item in `additionalVolumes`; `None` for one made of `spec.tls`.
    pub entry: Option<Node<'a>>,
    /// Another volume has its path, so the operator makes no volume of it. It is still mounted in
    /// the containers that it names.
    pub is_skipped: bool,
}

pub(super) fn added_by<'a>(spec: Node<'a>) -> Vec<PodVolume<'a>> {
    let tls = spec.get("tls");
    let has_tls = tls.get("secretName").filled().is_some();
    let has_ca = has_tls
        && tls.get("caFile").filled().is_some()
        && tls.get("caSecretName").filled().is_some();
    let listed = spec.get("additionalVolumes").items().filter_map(|entry| {
        Some((
            entry.get("name"),
            entry.get("mountPath").text()?,
            Some(entry),
        ))
    });
    let made = [
        has_tls.then(|| (tls.get("secretName"), "/tls", None)),
        has_ca.then(|| (tls.get("caSecretName"), "/tlsca", None)),
    ];
    let mut paths = NameSet::default();
    let volume = |(name_node, path, entry): (Node<'a>, &'a str, _)| {
        Some(PodVolume {
            name_node,
            name: name_node.text()?,
            path,
            entry,
            is_skipped: path == DATA_PATH || !paths.insert(path),
        })
    };
    listed
        .chain(made.into_iter().flatten())
        .filter_map(volume)
        .collect()
}
