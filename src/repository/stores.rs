//! Finds the objects that one of Flux's names: its source, and its ConfigMaps and Secrets.

use std::path::{Path, PathBuf};

use serde_json::Value;

pub const KINDS: [&str; 3] = ["ConfigMap", "Secret", "GitRepository"];

/// What a declaration can refer to.
#[derive(Clone, Copy)]
pub struct Stores<'a> {
    /// The objects of the roots above it, the nearest first. They are as the cluster gets them.
    pub delivered: &'a [&'a [Value]],
    /// Those in the repository's files.
    pub written: &'a [(PathBuf, Value)],
    /// The files that have led to the declaration.
    pub near: &'a [PathBuf],
}

impl<'a> Stores<'a> {
    /// With the files in which it may be written.
    pub fn find(&self, kind: &str, name: &Value) -> (Option<&'a Value>, Vec<&'a PathBuf>) {
        let is_it = |it: &Value| it["kind"] == kind && it["metadata"]["name"] == *name;
        let closeness = |file: &Path| {
            let shared =
                |other: &PathBuf| file.iter().zip(other).take_while(|(a, b)| a == b).count();
            self.near.iter().map(shared).max()
        };
        let mut written = Vec::from_iter(self.written.iter().filter(|it| is_it(&it.1)));
        let nearest = written.iter().map(|it| closeness(&it.0)).max();
        written.retain(|it| Some(closeness(&it.0)) == nearest);
        let only = written
            .first()
            .filter(|first| written.iter().all(|it| it.1 == first.1));
        let delivered = self
            .delivered
            .iter()
            .copied()
            .flatten()
            .find(|it| is_it(it));
        (
            delivered.or(only.map(|it| &it.1)),
            written.iter().map(|it| &it.0).collect(),
        )
    }
}
