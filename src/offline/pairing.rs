//! Pairs the old and the new manifests of one kind and name, one to one. Environments share names,
//! and a manifest in Git often has no namespace, so then its place is all that tells them apart.
//! Where that does not, nothing is guessed: the wrong partner would hide a change.

use std::ffi::OsString;
use std::path::{Component, Path};

use serde_json::json;

use crate::document::Node;
use crate::text::fingerprint;

/// What a manifest is told from its namesakes by.
#[derive(Clone, PartialEq)]
pub struct Identity {
    namespace: Option<String>,
    folders: Vec<OsString>,
    /// How many of the `folders` belong to the path that was given as an input.
    given: usize,
    file: Option<OsString>,
    spec: String,
}

fn names(path: &Path) -> Vec<OsString> {
    let steps = path.components().filter(|it| *it != Component::CurDir);
    steps.map(|it| it.as_os_str().to_owned()).collect()
}

impl Identity {
    /// `file` is `input`, or lies below it.
    pub fn new(object: Node<'_>, namespace: Option<&str>, file: &Path, input: &Path) -> Self {
        let mut folders = names(file);
        Self {
            namespace: namespace.map(str::to_owned),
            file: folders.pop(),
            given: names(input).len().min(folders.len()),
            folders,
            spec: fingerprint(json!(object.get("spec")).to_string().as_bytes()),
        }
    }

    fn fits(&self, other: &Self) -> bool {
        self.namespace == other.namespace || self.namespace.is_none() || other.namespace.is_none()
    }

    fn below_input(&self) -> &[OsString] {
        &self.folders[self.given..]
    }
}

/// What speaks for a pair. The first field counts most.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Evidence {
    has_same_named_namespace: bool,
    /// This survives the renaming of a folder further up.
    same_last_folders: usize,
    is_in_same_folder: bool,
    /// The depth of the old folder, if the manifest has moved further into it.
    moved_within: usize,
    has_same_file_name: bool,
    has_same_namespace: bool,
}

impl Evidence {
    fn of(old: &Identity, new: &Identity) -> Option<Self> {
        // The folder of --old may be a copy of the input, or of the working directory.
        let (was, places) = (old.below_input(), [new.below_input(), &new.folders]);
        let from_the_end = old.folders.iter().rev().zip(new.folders.iter().rev());
        old.fits(new).then(|| Self {
            has_same_named_namespace: old.namespace.is_some() && old.namespace == new.namespace,
            same_last_folders: from_the_end.take_while(|(a, b)| a == b).count(),
            is_in_same_folder: places.contains(&was),
            moved_within: was.len() * usize::from(places.iter().any(|it| it.starts_with(was))),
            has_same_file_name: old.file == new.file,
            has_same_namespace: old.namespace == new.namespace,
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Partner {
    None,
    Old(usize),
    /// It may be any of these, or none.
    Ambiguous(Vec<usize>),
}

/// The index with the best evidence, unless another has as good.
fn sole_best(all: impl Iterator<Item = Option<Evidence>>) -> Option<usize> {
    let (mut best, mut holder) = (None, None);
    for (index, evidence) in all.enumerate() {
        if evidence > best {
            (best, holder) = (evidence, Some(index));
        } else if evidence == best {
            holder = None;
        }
    }
    holder
}

/// The partner of each of the `new`.
pub fn pair(old: &[&Identity], new: &[&Identity]) -> Vec<Partner> {
    let mutual_best = |(index, it): (usize, &&Identity)| {
        let best = sole_best(old.iter().map(|old| Evidence::of(old, it)))?;
        let its_best = sole_best(new.iter().map(|new| Evidence::of(old[best], new)));
        (its_best == Some(index)).then_some(best)
    };
    let settled: Vec<Option<usize>> = new.iter().enumerate().map(mutual_best).collect();
    let mut is_left = vec![true; old.len()];
    settled.iter().flatten().for_each(|it| is_left[*it] = false);
    let left: Vec<usize> = (0..old.len()).filter(|it| is_left[*it]).collect();

    let partner = |(index, it): (usize, &&Identity)| {
        if let Some(partner) = settled[index] {
            return Partner::Old(partner);
        }
        let possible: Vec<usize> = left
            .iter()
            .copied()
            .filter(|at| old[*at].fits(it))
            .collect();
        let mut rivals =
            (0..new.len()).filter(|other| *other != index && settled[*other].is_none());
        let has_not_moved = |old: &Identity, new: &Identity| {
            Evidence::of(old, new).is_some_and(|it| it.is_in_same_folder && it.has_same_file_name)
        };
        let mut in_place = possible.clone();
        in_place.retain(|at| has_not_moved(old[*at], it));
        match (&possible[..], &in_place[..]) {
            ([], _) => Partner::None,
            (_, &[only]) if !rivals.any(|other| has_not_moved(old[only], new[other])) => {
                Partner::Old(only)
            }
            // That only two are left does not show that they belong together: one environment may
            // have gone, and another come.
            (&[only], [])
                if old[only].spec == it.spec && !rivals.any(|other| old[only].fits(new[other])) =>
            {
                Partner::Old(only)
            }
            _ => Partner::Ambiguous(possible),
        }
    };
    new.iter().enumerate().map(partner).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::Document;

    /// Each word is `PATH`, with `@NAMESPACE` and `=SPEC` if it has them. No two specs are alike
    /// unless they are given.
    fn side(input: &str, words: &str) -> Vec<Identity> {
        let identity = |word: &str| {
            let (rest, spec) = word.split_once('=').unwrap_or((word, input));
            let (path, namespace) = rest
                .split_once('@')
                .map_or((rest, None), |it| (it.0, Some(it.1)));
            let json = json!({"spec": spec}).to_string();
            let (document, input) = (Document::from_json(&json).unwrap(), Path::new(input));
            Identity::new(document.root(), namespace, &input.join(path), input)
        };
        words.split_whitespace().map(identity).collect()
    }

    #[test]
    fn a_pair_needs_evidence_that_no_other_pair_has() {
        for (old, new, expected) in [
            ("all", "db/cluster", "0"),
            ("a/dev/db a/prod/db", "b/prod/db b/dev/db", "1 0"),
            ("a/dev a/prod", "b/prod b/dev", "1 0"),
            ("dev/db prod/db", "dev/renamed", "0"),
            ("dev/all prod/all", "dev/all prod/pg/cluster", "0 1"),
            ("db dev/db", "dev/db db", "1 0"),
            ("prod/db", "prod/db staging/db", "0 none"),
            ("db@a db@b", "x/y@b z@a z@c", "1 0 none"),
            ("dev/db prod/db@a", "dev/db@a prod/db@a", "0 1"),
            ("x/db@a y/db@a z/db@a", "x/db@a y/db", "0 1"),
            ("dev/db prod/db=1", "dev/db production/db=1", "0 1"),
            ("dev/db prod/db", "dev/db staging/db", "0 unclear"),
            ("dev/db prod/db", "one/db two/db", "unclear unclear"),
            ("dev prod", "development", "unclear"),
            ("prod/db", "one/db two/db", "unclear unclear"),
            ("all=1 all=2", "all=1 all=1", "unclear unclear"),
            ("a@a b@b", "db", "unclear"),
        ] {
            let (before, after) = (side("old", old), side("new", new));
            let partners = pair(&Vec::from_iter(&before), &Vec::from_iter(&after));
            let word = |partner: &Partner| match partner {
                Partner::None => "none".to_owned(),
                Partner::Old(index) => index.to_string(),
                Partner::Ambiguous(_) => "unclear".to_owned(),
            };
            let words: Vec<String> = partners.iter().map(word).collect();
            assert_eq!(words.join(" "), expected, "{old} -> {new}");
        }
    }
}
