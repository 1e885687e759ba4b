//! Finds the sections of a manifest that describe a kind of Pod.

use super::backups::repos;
use crate::rules::engine::prelude::*;

/// Those that may have `tolerations`, `resources` and the like, and of which Pods are made.
pub fn pod_sections<'a>(subject: &Subject<'a>) -> impl Iterator<Item = Node<'a>> + use<'a> {
    let others = (subject.mode == Crunchy).then(|| of_crunchy(subject));
    let own = others.is_none().then_some(subject.spec);
    own.into_iter()
        .chain(others.into_iter().flatten())
        .filter(Node::is_map)
}

fn of_crunchy<'a>(subject: &Subject<'a>) -> Vec<Node<'a>> {
    let spec = subject.spec;
    let (backups, source) = (spec.at(&["backups", "pgbackrest"]), spec.get("dataSource"));
    let has_replicas = |section: Node<'a>| (section, section.get("replicas").integer() != Some(0));
    let others = [
        (
            backups.get("repoHost"),
            repos(subject).any(|repo| repo.get("volume").is_set()),
        ),
        (backups.get("jobs"), true),
        has_replicas(spec.at(&["proxy", "pgBouncer"])),
        has_replicas(spec.at(&["userInterface", "pgAdmin"])),
        (source.get("postgresCluster"), subject.is_create()),
        (source.get("pgbackrest"), subject.is_create()),
    ];
    let others = others
        .into_iter()
        .filter_map(|(section, is_made)| is_made.then_some(section));
    spec.get("instances").items().chain(others).collect()
}
