//! Finds the roots of a repository and renders those that concern us. Flux and Argo CD are asked as
//! the cluster would get them: a root's rendered objects declare the next roots.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde_json::{Value, json};

use super::build::build;
use super::declarations::declared_by;
use super::graph::{Graph, Shape};
use super::recipe::{Build, Recipe, Release, Role};
use super::root::{Root, RootKey};
use super::scope::Scope;
use super::signs::data_names_ours;
use super::stores::Stores;
use super::tools::Limits;
use super::tree::Obstacle;
use super::walk::text_of;
use super::{chart, kustomization};
use crate::text::printable;

/// Declarations can multiply each other without end.
const MAX_RENDERED: usize = 2000;

pub struct Search<'a> {
    pub graph: &'a mut Graph,
    pub scope: &'a Scope,
    pub limits: &'a Limits,
    pub roots: Vec<Root>,
    /// The ConfigMaps of other roots that declarations name, each with the file at the top of its
    /// line.
    pub lent: Vec<(PathBuf, Value)>,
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
                .filter(|it| it.is_rendered() || it.is_lone_file());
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
            let mut next = Vec::from_iter(unread.iter().copied().filter(is_first));
            if let Some(start) = next.iter().copied().find(|it| self.is_in_circle(it)) {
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
            let is_loose = includers.peek().is_none() && !self.scope.undelivered.contains(*file);
            let is_wanted = is_loose
                || (includers.any(|it| it.1 != Role::Modifier) && self.scope.may_concern(file));
            !self.graph.targets(file).is_empty()
                && file.is_file()
                && (is_wanted || self.is_in_circle(file))
        };
        self.graph.vertices.keys().filter(declares)
    }

    /// A path with a variable in it shows only once rendered that its folder is declared.
    fn without_doubles(mut self) -> Vec<Root> {
        let declared = self.roots.iter().filter(|it| it.is_declared());
        let declared: HashSet<PathBuf> = declared.map(|it| it.recipe.folder.clone()).collect();
        self.roots
            .retain(|it| it.is_declared() || !declared.contains(&it.recipe.folder));
        // A chart that needs one of its other files of values is no root without them.
        let rendered = self.roots.iter().filter(|it| it.is_rendered());
        let rendered: HashSet<PathBuf> = rendered.map(|it| it.recipe.folder.clone()).collect();
        self.roots.retain(|it| {
            !(matches!(it.outcome, Some(Err(_)))
                && it.file.ends_with(chart::FILE_NAME)
                && rendered.contains(&it.recipe.folder))
        });
        self.roots
    }

    fn undeclared_root(&self, target: &Path, file: &Path, build: Build) -> Root {
        let is_heading = file.ends_with(chart::FILE_NAME) || matches!(build, Build::Resources(_));
        let named = if is_heading { target } else { file };
        Root {
            key: RootKey::of(&self.graph.tree.key(named)),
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
            if !self
                .graph
                .includers(folder)
                .all(|it| it.1 == Role::Resource && kustomization::is_copied_by(folder, &it.0))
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
                let root = &self.roots[number];
                if root.is_rendered()
                    && let Some((parent, object, pointer)) = root.parent.clone()
                {
                    // Its values have been used, so they are not searched for manifests.
                    self.forget(parent, object, &pointer);
                }
            }
            let parents = first..self.roots.len();
            let drafts = Vec::from_iter(parents.clone().flat_map(|it| self.declared_in(it).0));
            self.borrow_config_maps(&drafts);
            for number in parents {
                let (declared, objects, consulted) = self.declared_in(number);
                let root = &mut self.roots[number];
                root.recipe
                    .links
                    .targets
                    .extend(consulted.into_iter().map(|it| (it, Role::Consulted)));
                if let Some(Ok(completed)) = &mut root.outcome {
                    *completed = objects;
                }
                wave.extend(declared);
            }
        }
    }

    /// Renders the roots that may deliver a ConfigMap which one of the `drafts` takes values from.
    fn borrow_config_maps(&mut self, drafts: &[Root]) {
        let needing = drafts.iter().filter(|it| self.concerns_us(it));
        let names = Vec::from_iter(needing.flat_map(|it| &it.recipe.sought));
        if names.is_empty() {
            return;
        }
        let targets = drafts.iter().flat_map(|it| &it.recipe.links.targets);
        self.graph.add(targets.map(|it| it.0.clone()).collect());
        let lent = |root: &Root| {
            let parts = self.parts_of(&root.recipe);
            let has_one = |text: String| {
                (text.contains("\nkind: ConfigMap")
                    || text.starts_with("kind: ConfigMap")
                    || text.contains("configMapGenerator"))
                    && names.iter().any(|it| text.contains(*it))
            };
            let objects = parts
                .iter()
                .filter_map(|it| text_of(it))
                .any(has_one)
                .then(|| self.build(&root.recipe, &parts).ok());
            let is_sought = |it: &Value| {
                it["kind"] == "ConfigMap"
                    && names.iter().any(|name| it["metadata"]["name"] == **name)
            };
            Vec::from_iter(
                objects
                    .flatten()
                    .into_iter()
                    .flatten()
                    .filter(is_sought)
                    .map(|it| (self.line_of(root).last().unwrap_or(root).file.clone(), it)),
            )
        };
        let declared = Vec::from_iter(
            self.roots
                .iter()
                .chain(drafts)
                .filter(|it| it.is_declared())
                .take(MAX_RENDERED),
        );
        let found: Vec<_> = declared.into_par_iter().flat_map_iter(lent).collect();
        self.lent.extend(found);
    }

    fn forget(&mut self, root: usize, object: usize, pointer: &str) {
        if let Some(Ok(objects)) = &mut self.roots[root].outcome {
            objects[object].pointer_mut(pointer).map(Value::take);
        }
    }

    /// A root, the one that declares it, and so on.
    fn line_of<'r>(&'r self, root: &'r Root) -> impl Iterator<Item = &'r Root> {
        std::iter::successors(Some(root), |it| Some(&self.roots[it.parent.as_ref()?.0]))
    }

    /// Whether it is delivered by a root that it declares, as after `flux bootstrap`.
    fn is_in_circle(&self, file: &PathBuf) -> bool {
        let targets = self.graph.targets(file).iter().map(|it| &it.0);
        self.graph
            .below(targets, |_, role| role != Role::Consulted)
            .contains(&file)
    }

    fn concerns_us(&self, root: &Root) -> bool {
        let targets = || root.recipe.links.targets.iter().map(|it| &it.0);
        let is_ours = || {
            data_names_ours(&json!(root.recipe))
                || targets().any(|it| self.graph.leads_to_ours(it, true))
        };
        (root.is_asked_for || targets().any(|it| self.scope.may_concern(it))) && is_ours()
    }

    fn parts_of(&self, recipe: &Recipe) -> Vec<PathBuf> {
        let own = recipe
            .links
            .targets
            .iter()
            .filter(|it| it.1 != Role::Consulted);
        let parts = self.graph.below(own.map(|it| &it.0), |_, role| {
            !matches!(role, Role::Declared | Role::Consulted)
        });
        parts.into_iter().cloned().collect()
    }

    fn carry_out(&self, root: &mut Root, is_too_many: bool) {
        let recipe = &mut root.recipe;
        // The folders of a kustomization that Flux writes have no bearing on each other.
        if matches!(recipe.build, Build::Resources(_)) && recipe.paths(Role::Resource).count() > 1 {
            recipe.links.targets.retain(|it| {
                it.1 != Role::Resource || it.0.is_file() || self.graph.leads_to_ours(&it.0, true)
            });
        }
        root.parts = self.parts_of(&root.recipe);
        root.outcome = (root.is_lone_file() || self.concerns_us(root)).then(|| match is_too_many {
            true => Err(format!("there are more than {MAX_RENDERED} roots")),
            false => self.build(&root.recipe, &root.parts),
        });
    }

    /// No tool runs unless every one of the `parts` is free of obstacles.
    fn build(&self, recipe: &Recipe, parts: &[PathBuf]) -> Result<Vec<Value>, Obstacle> {
        let graph = &*self.graph;
        let of_part = |it: &PathBuf| {
            let obstacle = graph.vertices.get(it)?.links.obstacle.as_ref()?;
            Some(format!("{} {obstacle}", graph.tree.name(it)))
        };
        let own = recipe.links.obstacle.as_ref().map(|it| format!("it {it}"));
        let reaches_out = parts.iter().any(|folder| {
            folder.is_dir()
                && graph
                    .targets(folder)
                    .iter()
                    .any(|it| !it.0.starts_with(folder) && it.0.is_file())
        });
        let obstacle = own.or_else(|| parts.iter().find_map(of_part));
        let outcome = obstacle.map_or_else(|| build(recipe, reaches_out, self.limits), Err);
        // The tools name whole paths, which for a commit are those of its copy.
        let top = graph.tree.boundary.join("");
        outcome.map_err(|it| printable(&it.replace(&*top.to_string_lossy(), ""), 400))
    }

    /// The roots that one declares, its objects with their values completed, and the files of
    /// those.
    fn declared_in(&self, number: usize) -> (Vec<Root>, Vec<Value>, Vec<PathBuf>) {
        let line = Vec::from_iter(self.line_of(&self.roots[number]));
        let (parent, delivered) = (line[0], Vec::from_iter(line.iter().map(|it| it.objects())));
        let near = Vec::from_iter(line.iter().map(|it| it.file.clone()));
        let stores = Stores {
            delivered: &delivered,
            lent: &self.lent,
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
                    key: parent.key.child(
                        format!(
                            "{kind} {namespace}/{name} {}",
                            self.graph.tree.key(&recipe.folder).display()
                        ),
                        recipe.destination.clone(),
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
        (found, objects, consulted)
    }
}
