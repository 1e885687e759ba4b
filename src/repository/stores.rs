//! Finds the objects that one of Flux's names: its source, and its ConfigMaps and Secrets.

use std::path::{Path, PathBuf};

use serde_json::Value;

pub const KINDS: [&str; 3] = ["ConfigMap", "Secret", "GitRepository"];

/// What a declaration can refer to.
#[derive(Clone, Copy)]
pub struct Stores<'a> {
    /// The objects of the roots above it, the nearest first. They are as the cluster gets them.
    pub delivered: &'a [&'a [Value]],
    /// Those of other roots, each with the file at the top of the declarations that lead to it.
    pub lent: &'a [(PathBuf, Value)],
    /// Those in the repository's files.
    pub written: &'a [(PathBuf, Value)],
    /// The files that have led to the declaration.
    pub near: &'a [PathBuf],
}

fn is(object: &Value, kind: &str, name: &Value) -> bool {
    object["kind"] == kind && object["metadata"]["name"] == *name
}

impl<'a> Stores<'a> {
    pub fn above(&self, kind: &str, name: &Value) -> Option<&'a Value> {
        self.delivered
            .iter()
            .copied()
            .flatten()
            .find(|it| is(it, kind, name))
    }

    /// The namesakes whose files are nearest to the declaration.
    fn nearest(&self, kind: &str, name: &Value) -> Vec<&'a (PathBuf, Value)> {
        let closeness = |file: &Path| {
            let shared =
                |other: &PathBuf| file.iter().zip(other).take_while(|(a, b)| a == b).count();
            self.near.iter().map(shared).max()
        };
        let mut found = Vec::from_iter(self.written.iter().filter(|it| is(&it.1, kind, name)));
        let nearest = found.iter().map(|it| closeness(&it.0)).max();
        found.retain(|it| Some(closeness(&it.0)) == nearest);
        found
    }

    /// With the files in which it may be written.
    pub fn find(&self, kind: &str, name: &Value) -> (Option<&'a Value>, Vec<&'a PathBuf>) {
        // Another folder at the top is that of another Kubernetes cluster.
        let top = self.near.last().and_then(|it| it.parent());
        let lent = Vec::from_iter(
            self.lent
                .iter()
                .filter(|it| it.0.parent() == top && is(&it.1, kind, name)),
        );
        let written = self.nearest(kind, name);
        let candidates = if lent.is_empty() { &written } else { &lent };
        let only = candidates
            .first()
            .filter(|first| candidates.iter().all(|it| it.1 == first.1));
        (
            self.above(kind, name).or(only.map(|it| &it.1)),
            written.iter().map(|it| &it.0).collect(),
        )
    }
}
