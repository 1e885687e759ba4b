//! Pairs the old and the new manifests of one kind and name, one to one. Environments share names,
//! and a manifest in Git often has no namespace, so then its place is all that tells them apart.
//! Where that does not, nothing is guessed: the wrong partner would hide a change.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Component, Path};

use serde_json::json;

use crate::document::Node;
use crate::repository::RootKey;
use crate::text::fingerprint;

/// What a manifest is told from its namesakes by.
#[derive(Clone, PartialEq)]
pub struct Identity {
    root: Option<RootKey>,
    /// For an old one: the nearest root at or above its own that the new side has too.
    kept_root: Option<RootKey>,
    namespace: Option<String>,
    folders: Vec<OsString>,
    /// How many of the `folders` belong to the path that was given as an input.
    given: usize,
    file: Option<OsString>,
    /// It tells a repeated document from a namesake in the same file.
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
            root: None,
            kept_root: None,
            namespace: namespace.map(str::to_owned),
            file: folders.pop(),
            given: names(input).len().min(folders.len()),
            folders,
            spec: fingerprint(json!(object.get("spec")).to_string().as_bytes()),
        }
    }

    pub fn in_root(self, root: Option<&RootKey>) -> Self {
        Self {
            root: root.cloned(),
            ..self
        }
    }

    /// For an old manifest. `roots` are the keys of the new side's.
    pub fn note_roots(&mut self, roots: &HashSet<RootKey>) {
        self.kept_root = self.root.as_ref().and_then(|it| it.nearest_in(roots));
    }

    fn fits(&self, new: &Self) -> bool {
        self.root
            .as_ref()
            .is_none_or(|it| it.may_pass_to(new.root.as_ref(), self.kept_root.as_ref()))
            && (self.namespace == new.namespace
                || self.namespace.is_none()
                || new.namespace.is_none())
    }

    fn below_input(&self) -> &[OsString] {
        &self.folders[self.given..]
    }
}

/// What speaks for a pair.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Evidence {
    has_same_path: bool,
    /// Each is a sign of its own, and none outweighs another.
    signs: [usize; 5],
}

fn common<'a>(
    one: impl Iterator<Item = &'a OsString>,
    other: impl Iterator<Item = &'a OsString>,
) -> usize {
    one.zip(other).take_while(|(a, b)| a == b).count()
}

impl Evidence {
    fn of(old: &Identity, new: &Identity) -> Option<Self> {
        if !old.fits(new) {
            return None;
        }
        // The folder of --old may be a copy of the input, or of the working directory.
        let (was, places) = (old.below_input(), [new.below_input(), &new.folders]);
        let first_folders = places.map(|place| common(was.iter(), place.iter()));
        let (has_same_folder, has_same_file) = (places.contains(&was), old.file == new.file);
        Some(Self {
            has_same_path: match (&old.root, &new.root) {
                (Some(old), Some(new)) => old == new,
                _ => has_same_folder && has_same_file,
            },
            signs: [
                // This survives a move within an environment, and the next a renamed parent.
                first_folders[0].max(first_folders[1]),
                common(old.folders.iter().rev(), new.folders.iter().rev()),
                has_same_folder.into(),
                has_same_file.into(),
                (old.namespace == new.namespace).into(),
            ],
        })
    }

    /// `rival` is that of another pair with one of the same two manifests. If the other manifest of
    /// that pair is taken, it only shows which signs are no help, because all environments have
    /// them.
    fn beats(self, rival: Self, is_taken: bool) -> bool {
        let signs = || self.signs.into_iter().zip(rival.signs);
        let is_ahead = signs().any(|(ours, theirs)| ours > theirs);
        let is_behind = signs().any(|(ours, theirs)| ours < theirs);
        (self.has_same_path && !rival.has_same_path) || (is_ahead && (is_taken || !is_behind))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Partner {
    None,
    Old(usize),
    /// It may be any of these, or none.
    Ambiguous(Vec<usize>),
}

struct Pairing<'a> {
    old: &'a [&'a Identity],
    new: &'a [&'a Identity],
    /// For each of the `new`.
    partners: Vec<Option<usize>>,
    /// For each of the `old`.
    is_taken: Vec<bool>,
}

impl Pairing<'_> {
    /// The old manifests that are left for the new one at `index`.
    fn candidates(&self, index: usize) -> impl Iterator<Item = (Evidence, usize)> {
        let left = (0..self.old.len()).filter(|at| !self.is_taken[*at]);
        left.filter_map(move |at| Some((Evidence::of(self.old[at], self.new[index])?, at)))
    }

    /// The candidate that beats every other partner of either manifest.
    fn sure_partner(&self, index: usize) -> Option<usize> {
        let (evidence, best) = self.candidates(index).max()?;
        let beats = |old: usize, new: usize, is_taken| {
            Evidence::of(self.old[old], self.new[new]).is_none_or(|it| evidence.beats(it, is_taken))
        };
        let mut other_old = (0..self.old.len()).filter(|at| *at != best);
        let mut other_new = (0..self.new.len()).filter(|at| *at != index);
        let is_sure = other_old.all(|at| beats(at, index, self.is_taken[at]))
            && other_new.all(|at| beats(best, at, self.partners[at].is_some()));
        is_sure.then_some(best)
    }

    /// Says whether it has found a pair, which may clear up another.
    fn settle(&mut self) -> bool {
        let mut has_found = false;
        for index in 0..self.new.len() {
            if self.partners[index].is_none()
                && let Some(partner) = self.sure_partner(index)
            {
                (self.partners[index], self.is_taken[partner]) = (Some(partner), true);
                has_found = true;
            }
        }
        has_found
    }
}

/// The partner of each of the `new`.
pub fn pair(old: &[&Identity], new: &[&Identity]) -> Vec<Partner> {
    if old.iter().chain(new).any(|it| it.namespace.is_none()) {
        return pair_all(old, new);
    }
    // Then no two of different namespaces need be compared.
    let mut namespaces: HashMap<_, [Vec<usize>; 2]> = HashMap::new();
    for (side, identities) in [old, new].into_iter().enumerate() {
        for (index, identity) in identities.iter().enumerate() {
            namespaces.entry(&identity.namespace).or_default()[side].push(index);
        }
    }
    let mut partners = vec![Partner::None; new.len()];
    for [before, after] in namespaces.values() {
        let [old, new] = [(before, old), (after, new)]
            .map(|(at, all)| Vec::from_iter(at.iter().map(|it| all[*it])));
        for (index, partner) in after.iter().zip(pair_all(&old, &new)) {
            partners[*index] = match partner {
                Partner::None => Partner::None,
                Partner::Old(at) => Partner::Old(before[at]),
                Partner::Ambiguous(all) => {
                    Partner::Ambiguous(all.iter().map(|it| before[*it]).collect())
                }
            };
        }
    }
    partners
}

fn pair_all(old: &[&Identity], new: &[&Identity]) -> Vec<Partner> {
    let mut pairing = Pairing {
        old,
        new,
        partners: vec![None; new.len()],
        is_taken: vec![false; old.len()],
    };
    while pairing.settle() {}
    // That only two are left does not show that they belong together: one environment may have
    // gone, and another come.
    let partner = |index: usize| {
        if let Some(partner) = pairing.partners[index] {
            return Partner::Old(partner);
        }
        let possible: Vec<usize> = pairing.candidates(index).map(|(_, at)| at).collect();
        match possible.is_empty() {
            true => Partner::None,
            false => Partner::Ambiguous(possible),
        }
    };
    (0..new.len()).map(partner).collect()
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
            ("a/dev/db a/prod/db", "b/dev/renamed b/prod/db", "0 1"),
            ("dev/pg/db prod/db", "dev/pg/db prod/pg/db", "0 1"),
            ("dev/db prod/db=1", "dev/db staging/db=1", "0 unclear"),
            (
                "dev/pg/db prod/pg/db",
                "dev/pg/db staging/pg/db",
                "0 unclear",
            ),
            ("prod/pg/db", "prod/sql/db staging/pg/db", "unclear unclear"),
            ("dev/db prod/pg/db", "dev/pg/db prod/db", "unclear unclear"),
            ("db", "prod/db db-dev", "unclear unclear"),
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
