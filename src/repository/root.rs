//! A root: what makes it one, how it is rendered, and what came of that.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::graph::Graph;
use super::provenance::may_become;
use super::recipe::{Build, Recipe, Role};
use super::tree::Obstacle;
use super::walk::text_of;
use crate::document::{Document, yaml};
use crate::text::fingerprint;

/// What names a root in both versions of a repository: the roots that lead to it, and then itself.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct RootKey {
    steps: Vec<String>,
    /// The Kubernetes cluster to which Argo CD delivers it, unless that is Argo CD's own.
    destination: Option<String>,
}

impl RootKey {
    pub fn of(place: &Path) -> Self {
        Self {
            steps: vec![place.to_string_lossy().into_owned()],
            destination: None,
        }
    }

    pub fn child(&self, step: String, destination: Option<String>) -> Self {
        Self {
            steps: [&self.steps[..], &[step]].concat(),
            destination: destination.or(self.destination.clone()),
        }
    }

    /// The nearest root at or above it that is one of `these`. A file that only declares it does
    /// not count, as a declaration may move to another file.
    pub fn nearest_in(&self, these: &HashSet<Self>) -> Option<Self> {
        let shortest = if self.steps.len() == 2 { 2 } else { 1 };
        let mut above = (shortest..=self.steps.len())
            .rev()
            .map(|it| &self.steps[..it]);
        let with_any = |steps: &[String]| {
            [self.destination.clone(), None].map(|destination| Self {
                steps: steps.to_vec(),
                destination,
            })
        };
        above.find_map(|it| with_any(it).into_iter().find(|it| these.contains(it)))
    }

    /// Whether a cluster of this old root may be one of the `new` root, or of none. What leaves a
    /// root that is `kept`, or Flux's or Argo CD's care, is deleted wherever else it turns up.
    pub fn may_pass_to(&self, new: Option<&Self>, kept: Option<&Self>) -> bool {
        let is_declared = |it: &Self| it.steps.len() > 1;
        match (new, kept) {
            (_, Some(kept)) if kept == self => new == Some(self),
            (Some(new), Some(kept)) if !new.steps.starts_with(&kept.steps) => false,
            (Some(new), _) if is_declared(self) => {
                is_declared(new) && new.destination == self.destination
            }
            _ => !is_declared(self),
        }
    }
}

pub struct Root {
    pub key: RootKey,
    pub name: String,
    pub recipe: Recipe,
    /// The file that makes it a root.
    pub file: PathBuf,
    /// The files of its declaration, those that override first.
    pub declared_in: Vec<PathBuf>,
    /// The root among whose objects it is declared, by its number, and the place there.
    pub parent: Option<(usize, usize, String)>,
    /// Its files and folders, those that override first.
    pub parts: Vec<PathBuf>,
    /// Whether all of it is asked for, and not only what comes from some of its files.
    pub is_asked_for: bool,
    /// `None` if it does not concern us.
    pub outcome: Option<Result<Vec<Value>, Obstacle>>,
}

impl Root {
    pub fn is_rendered(&self) -> bool {
        matches!(self.outcome, Some(Ok(_)))
    }

    pub fn objects(&self) -> &[Value] {
        self.outcome
            .as_ref()
            .and_then(|it| it.as_deref().ok())
            .unwrap_or_default()
    }

    pub fn is_declared(&self) -> bool {
        self.parent.is_some()
    }

    /// Whether it is only a file that was read for its declarations.
    pub fn is_lone_file(&self) -> bool {
        self.recipe.folder == self.file
    }

    /// The objects that are written in its files, by their kinds and names.
    pub fn written(&self) -> Written<'_> {
        let mut found = BTreeMap::<_, Vec<_>>::new();
        for file in &self.parts {
            for document in yaml::readable(&text_of(file).unwrap_or_default()) {
                let object = document.root();
                let name = object.at(&["metadata", "name"]);
                let outline = json!({"kind": object.get("kind"), "metadata": {"name": name}});
                found
                    .entry(outline["kind"].to_string())
                    .or_default()
                    .push((outline, file));
            }
        }
        Written(found)
    }
}

/// By their kinds.
pub struct Written<'r>(BTreeMap<String, Vec<(Value, &'r PathBuf)>>);

impl<'r> Written<'r> {
    /// Those in which a rendered object or a patch of it stands; the one that defines it is last.
    pub fn files_of(&self, object: &Value) -> Vec<&'r PathBuf> {
        let document = Document::of_value(object);
        let of_kind = self
            .0
            .get(&object["kind"].to_string())
            .into_iter()
            .flatten();
        let mut found = Vec::from_iter(
            of_kind.filter(|it| may_become(Document::of_value(&it.0).root(), document.root())),
        );
        // `db` is also a part of `db-reports`, so only the longest name is meant.
        let length = |it: &Value| it["metadata"]["name"].as_str().map(str::len);
        let longest = found.iter().map(|it| length(&it.0)).max();
        found.retain(|it| Some(length(&it.0)) == longest);
        found.into_iter().map(|it| it.1).collect()
    }
}

/// Changes with everything that can change what a root makes of our kinds.
pub fn fingerprint_of(root: &Root, graph: &Graph) -> String {
    let matters = |path: &Path, role| match role {
        Role::Declared | Role::Consulted => false,
        Role::Resource => graph.leads_to_ours(path, true),
        Role::Donor | Role::Modifier => true,
    };
    let own = root
        .recipe
        .links
        .targets
        .iter()
        .filter(|it| matters(&it.0, it.1) || it.0 == root.recipe.folder);
    let parts = graph.below(own.map(|it| &it.0), matters);
    // Of a chart, the other templates and the texts for people make no cluster.
    let is_beside = |file: &Path| {
        let is_template = file.iter().any(|it| it == "templates")
            && file.extension().is_some_and(|it| it != "tpl");
        let is_text = file.extension().is_none_or(|it| it == "md");
        matches!(root.recipe.build, Build::Chart(_))
            && (is_template || is_text)
            && !graph.leads_to_ours(file, false)
    };
    let contents = parts
        .into_iter()
        .filter(|it| !is_beside(it))
        .filter_map(|it| std::fs::read(it).ok());
    json!([
        root.recipe,
        Vec::from_iter(contents.map(|it| fingerprint(&it)))
    ])
    .to_string()
}
