//! Finds the roots of a repository and renders those that concern us. Flux and Argo CD are asked as
//! the cluster would get them: a root's rendered objects declare the next roots.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde_json::{Value, json};

use super::build::build;
use super::chart;
use super::declarations::declared_by;
use super::graph::{Graph, Shape};
use super::kustomization;
use super::provenance::may_become;
use super::recipe::{Build, Recipe, Release, Role};
use super::scope::Scope;
use super::signs::names_ours;
use super::stores::Stores;
use super::tools::Limits;
use super::tree::Obstacle;
use super::walk::text_of;
use crate::document::{Document, yaml};
use crate::text::{fingerprint, printable};

/// Declarations can multiply each other without end.
const MAX_RENDERED: usize = 2000;

pub struct Root {
    /// The same in both versions of the repository.
    pub key: String,
    pub name: String,
    pub recipe: Recipe,
    /// The file that makes it a root.
    pub file: PathBuf,
    /// The files of its declaration, those that override first.
    pub declared_in: Vec<PathBuf>,
    /// The root among whose objects it is declared, by its number, and the place there.
    parent: Option<(usize, usize, String)>,
    /// Its files and folders, those that override first.
    pub parts: Vec<PathBuf>,
    /// Whether all of it is asked for, and not only what comes from some of its files.
    pub is_asked_for: bool,
    /// `None` if it does not concern us.
    pub outcome: Option<Result<Vec<Value>, Obstacle>>,
}

impl Root {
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

pub struct Search<'a> {
    pub graph: &'a mut Graph,
    pub scope: &'a Scope,
    pub limits: &'a Limits,
    pub roots: Vec<Root>,
}

impl Search<'_> {
    pub fn run(mut self) -> Vec<Root> {
        let first = self.undeclared();
        self.render(first);
        // These stand in a root that could not be rendered, or only in the one that they declare.
        loop {
            let read = self
                .roots
                .iter()
                .filter(|it| matches!(it.outcome, Some(Ok(_))) || it.is_lone_file());
            let read: HashSet<&PathBuf> = read.flat_map(|it| &it.parts).collect();
            let unread = Vec::from_iter(self.declaring_files().filter(|it| !read.contains(it)));
            // The others may yet come out of these.
            let is_first = |file: &&PathBuf| {
                let above = self.graph.above([(*file).clone()]);
                let below = self.graph.below([*file], |_, role| role != Role::Consulted);
                unread
                    .iter()
                    .all(|it| !above.contains(*it) || below.contains(it))
            };
            let is_in_circle = |file: &&PathBuf| {
                let targets = self.graph.targets(file).iter().map(|it| &it.0);
                self.graph
                    .below(targets, |_, role| role != Role::Consulted)
                    .contains(file)
            };
            let mut next = Vec::from_iter(unread.iter().copied().filter(is_first));
            if let Some(start) = next.iter().copied().find(is_in_circle) {
                next = vec![start];
            }
            if next.is_empty() {
                return self.without_doubles();
            }
            let next = next
                .into_iter()
                .map(|it| self.undeclared_root(it, it, Build::default()));
            self.render(next.collect());
        }
    }

    fn declaring_files(&self) -> impl Iterator<Item = &PathBuf> {
        let declares = |file: &&PathBuf| {
            let mut includers = self.graph.includers(file).peekable();
            // A patch of a declaration is none.
            let is_whole = includers.peek().is_none() || includers.any(|it| it.1 != Role::Modifier);
            is_whole
                && file.is_file()
                && !self.graph.targets(file).is_empty()
                && self.scope.may_concern(file)
        };
        self.graph.vertices.keys().filter(declares)
    }

    /// A path with a variable in it shows only once rendered that its folder is declared.
    fn without_doubles(mut self) -> Vec<Root> {
        let declared = self.roots.iter().filter(|it| it.is_declared());
        let declared: HashSet<PathBuf> = declared.map(|it| it.recipe.folder.clone()).collect();
        self.roots
            .retain(|it| it.is_declared() || !declared.contains(&it.recipe.folder));
        self.roots
    }

    fn undeclared_root(&self, target: &Path, file: &Path, build: Build) -> Root {
        let is_heading = file.ends_with(chart::FILE_NAME) || matches!(build, Build::Resources(_));
        let named = if is_heading { target } else { file };
        Root {
            key: self.graph.tree.key(named).to_string_lossy().into_owned(),
            name: self.graph.tree.name(named),
            recipe: Recipe::of(target.to_owned(), build),
            file: file.to_owned(),
            declared_in: Vec::new(),
            parent: None,
            parts: Vec::new(),
            is_asked_for: self.scope.has(named),
            outcome: None,
        }
    }

    /// The kustomizations and charts that nothing includes.
    fn undeclared(&self) -> Vec<Root> {
        let mut found = Vec::new();
        for (folder, vertex) in &self.graph.vertices {
            if self.graph.includers(folder).next().is_some()
                || self.scope.undelivered.contains(folder)
            {
                continue;
            }
            match (vertex.shape, kustomization::file_in(folder)) {
                (Shape::Kustomization, Some(file)) => {
                    found.push(self.undeclared_root(folder, &file, Build::default()));
                }
                (Shape::Chart, _) => {
                    let release = Build::Chart(Release {
                        name: "release-name".to_owned(),
                        ..Release::default()
                    });
                    found.push(self.undeclared_root(
                        folder,
                        &folder.join(chart::FILE_NAME),
                        release.clone(),
                    ));
                    for file in chart::other_values(folder)
                        .into_iter()
                        .filter(|it| self.scope.has(it))
                    {
                        let mut root = self.undeclared_root(folder, &file, release.clone());
                        root.recipe.links.add(Ok(file), Role::Modifier);
                        found.push(root);
                    }
                }
                _ => {}
            }
        }
        found
    }

    /// Renders these, then those that they declare, and so on.
    fn render(&mut self, mut wave: Vec<Root>) {
        while !wave.is_empty() {
            let targets = wave.iter().flat_map(|it| &it.recipe.links.targets);
            self.graph.add(targets.map(|it| it.0.clone()).collect());
            let done = self.roots.iter().filter(|it| it.outcome.is_some()).count();
            wave.par_iter_mut()
                .for_each(|root| self.carry_out(root, done > MAX_RENDERED));
            let first = self.roots.len();
            self.roots.append(&mut wave);
            for number in first..self.roots.len() {
                if let Some((Some(Ok(_)), (parent, object, pointer))) = self.roots[number]
                    .parent
                    .clone()
                    .map(|it| (self.roots[number].outcome.as_ref(), it))
                {
                    // Its values have been used, so they are not searched for manifests.
                    self.forget(parent, object, &pointer);
                }
                wave.extend(self.declared_in(number));
            }
        }
    }

    fn forget(&mut self, root: usize, object: usize, pointer: &str) {
        if let Some(Ok(objects)) = &mut self.roots[root].outcome {
            objects[object].pointer_mut(pointer).map(Value::take);
        }
    }

    fn carry_out(&self, root: &mut Root, is_too_many: bool) {
        let (graph, scope, recipe) = (&*self.graph, self.scope, &mut root.recipe);
        let names_us = names_ours(&json!(recipe).to_string().replace("\\n", "\n"));
        // The folders of a kustomization that Flux writes have no bearing on each other.
        if matches!(recipe.build, Build::Resources(_)) && recipe.paths(Role::Resource).count() > 1 {
            recipe.links.targets.retain(|it| {
                it.1 != Role::Resource || it.0.is_file() || graph.leads_to_ours(&it.0, true)
            });
        }
        let own = recipe
            .links
            .targets
            .iter()
            .filter(|it| it.1 != Role::Consulted);
        let parts = graph.below(own.map(|it| &it.0), |_, role| {
            !matches!(role, Role::Declared | Role::Consulted)
        });
        root.parts = parts.into_iter().cloned().collect();
        let targets = || recipe.links.targets.iter().map(|it| &it.0);
        let is_ours = names_us || targets().any(|it| graph.leads_to_ours(it, true));
        let is_wanted = root.is_asked_for || targets().any(|it| scope.may_concern(it));
        if !(is_ours && is_wanted) {
            return;
        }
        let of_part = |it: &PathBuf| {
            let obstacle = graph.vertices.get(it)?.links.obstacle.as_ref()?;
            Some(format!("{} {obstacle}", graph.tree.name(it)))
        };
        let own = recipe.links.obstacle.as_ref().map(|it| format!("it {it}"));
        let too_many = is_too_many.then(|| format!("there are more than {MAX_RENDERED} roots"));
        let obstacle = own
            .or_else(|| root.parts.iter().find_map(of_part))
            .or(too_many);
        let reaches_out = root.parts.iter().any(|folder| {
            folder.is_dir()
                && graph
                    .targets(folder)
                    .iter()
                    .any(|it| !it.0.starts_with(folder) && it.0.is_file())
        });
        let outcome = obstacle.map_or_else(|| build(recipe, reaches_out, self.limits), Err);
        // The tools name whole paths, which for a commit are those of its copy.
        let top = graph.tree.boundary.join("");
        root.outcome =
            Some(outcome.map_err(|it| printable(&it.replace(&*top.to_string_lossy(), ""), 400)));
    }

    fn declared_in(&mut self, number: usize) -> Vec<Root> {
        let line =
            std::iter::successors(Some(number), |it| Some(self.roots[*it].parent.as_ref()?.0));
        let line = Vec::from_iter(line.map(|it| &self.roots[it]));
        let (parent, delivered) = (line[0], Vec::from_iter(line.iter().map(|it| it.objects())));
        let near = Vec::from_iter(line.iter().map(|it| it.file.clone()));
        let stores = Stores {
            delivered: &delivered,
            written: &self.graph.stores,
            near: &near,
        };
        let (mut objects, mut found) = (parent.objects().to_vec(), Vec::new());
        let (written, mut consulted) = (std::cell::OnceCell::new(), Vec::new());
        for (index, object) in objects.iter_mut().enumerate() {
            let declared = declared_by(object, &self.graph.tree, stores);
            consulted.extend(declared.consulted);
            for (pointer, recipe) in declared.recipes {
                let is_circle = line.iter().any(|it| {
                    it.is_declared()
                        && it.recipe.folder == recipe.folder
                        && json!(it.recipe.build) == json!(recipe.build)
                });
                if is_circle {
                    continue;
                }
                let files = written.get_or_init(|| parent.written()).files_of(object);
                let file = files.last().map_or(&parent.file, |it| it).clone();
                let [kind, namespace, name] = [
                    &object["kind"],
                    &object["metadata"]["namespace"],
                    &object["metadata"]["name"],
                ]
                .map(|it| printable(it.as_str().unwrap_or_default(), 253));
                let is_asked_for = self.scope.leads_to(&file)
                    || recipe
                        .paths(Role::Modifier)
                        .chain([&recipe.folder])
                        .any(|it| self.scope.has(it));
                found.push(Root {
                    key: format!(
                        "{} > {kind} {namespace}/{name} {}",
                        parent.key,
                        self.graph.tree.key(&recipe.folder).display()
                    ),
                    name: format!(
                        "{} for the {kind} {name} in {}",
                        self.graph.tree.name(&recipe.folder),
                        self.graph.tree.name(&file)
                    ),
                    recipe,
                    file,
                    declared_in: files.into_iter().cloned().collect(),
                    parent: Some((number, index, pointer)),
                    parts: Vec::new(),
                    is_asked_for,
                    outcome: None,
                });
            }
        }
        let root = &mut self.roots[number];
        root.recipe
            .links
            .targets
            .extend(consulted.into_iter().map(|it| (it, Role::Consulted)));
        if let Some(Ok(completed)) = &mut root.outcome {
            *completed = objects;
        }
        found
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
    let contents = parts.into_iter().filter_map(|it| std::fs::read(it).ok());
    json!([
        root.recipe,
        Vec::from_iter(contents.map(|it| fingerprint(&it)))
    ])
    .to_string()
}
