//! Which parts of a repository are asked for, and which concern our kinds.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::graph::Graph;
use super::recipe::Role;
use super::walk::Exclusions;

pub struct Scope {
    /// What lies in the inputs, and is not excluded.
    asked: HashSet<PathBuf>,
    /// That, and all that it delivers.
    reached: HashSet<PathBuf>,
    /// What is reached and ours, and all that leads to such a thing.
    concerned: HashSet<PathBuf>,
    pub undelivered: HashSet<PathBuf>,
}

/// What is outside the inputs, and is changed by something in them: a patch, a component or a
/// variable. A declaration counts only if the `other` version lacks it.
fn dependants<'g>(graph: &'g Graph, other: Option<&Graph>) -> impl Iterator<Item = &'g PathBuf> {
    let is_inside = |it: &Path| graph.tree.input_of(it).is_some();
    let is_new = move |user: &Path, target: &Path| {
        other.is_some_and(|other| {
            let [user, target] = [user, target].map(|it| graph.tree.counterpart(it, &other.tree));
            other.targets(&user).iter().all(|it| it.0 != target)
        })
    };
    graph.vertices.keys().filter(move |user| {
        let depends = |(target, role): &(PathBuf, Role)| match role {
            Role::Resource | Role::Donor => false,
            Role::Declared => is_inside(target) && is_new(user, target),
            Role::Modifier | Role::Consulted => is_inside(target),
        };
        !is_inside(user) && graph.targets(user).iter().any(depends)
    })
}

impl Scope {
    /// Both versions get the same scope, or a cluster that stays would seem to come or to go.
    pub fn new(
        graph: &Graph,
        other: Option<&Graph>,
        is_newer: bool,
        exclusions: &Exclusions,
    ) -> Self {
        let tree = &graph.tree;
        let undelivered = other
            .map(|it| graph.undelivered(it, is_newer))
            .unwrap_or_default();
        let mut outside = HashSet::<PathBuf>::from_iter(dependants(graph, other).cloned());
        if let Some(other) = other {
            outside
                .extend(dependants(other, Some(graph)).map(|it| other.tree.counterpart(it, tree)));
        }
        let is_asked = |it: &&PathBuf| {
            let below = tree
                .input_of(it)
                .and_then(|input| it.strip_prefix(&input.at).ok());
            let folders = below.map(|rest| {
                if it.is_dir() {
                    rest
                } else {
                    rest.parent().unwrap_or(rest)
                }
            });
            let is_open = |rest: &Path| rest.iter().all(|it| !exclusions.hides(it));
            (folders.is_some_and(is_open) || outside.contains(*it))
                && !tree.is_excluded(it, exclusions)
                && !undelivered.contains(*it)
        };
        let asked = Vec::from_iter(graph.vertices.keys().filter(is_asked));
        let reached = graph.below(asked.iter().copied(), |_, role| role != Role::Consulted);
        let ours = graph.above(
            graph
                .vertices
                .iter()
                .filter(|it| it.1.is_ours)
                .map(|it| it.0.clone()),
        );
        // A patch or a variable may bear on a cluster without a word of it.
        let bears = |it: &&PathBuf| ours.contains(*it) || graph.modifies(it, &ours);
        let mut concerned = graph.above(asked.iter().copied().filter(bears).cloned());
        concerned.retain(|it| !undelivered.contains(it));
        let declared = reached
            .iter()
            .filter(|it| it.is_file() && !graph.targets(it).is_empty());
        concerned.extend(
            declared
                .filter(|it| ours.contains(**it))
                .map(|it| (*it).clone()),
        );
        Self {
            asked: asked.into_iter().cloned().collect(),
            reached: reached.into_iter().cloned().collect(),
            concerned,
            undelivered,
        }
    }

    pub fn has(&self, path: &Path) -> bool {
        self.asked.contains(path)
    }

    pub fn leads_to(&self, path: &Path) -> bool {
        self.reached.contains(path)
    }

    pub fn may_concern(&self, path: &Path) -> bool {
        self.concerned.contains(path)
    }
}
