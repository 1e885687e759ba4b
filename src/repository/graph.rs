//! Which files and folders of a repository include which, as they are written.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde_json::{Value, json};

use super::declarations::{self, declared_by};
use super::recipe::{Links, Role};
use super::signs::names_ours;
use super::stores::{self, Stores};
use super::tree::Tree;
use super::values::Insight;
use super::walk::text_of;
use super::{chart, kustomization, values};
use crate::document::yaml::{self, Parts, decoded};

#[derive(Clone, Copy, PartialEq, Default)]
pub enum Shape {
    #[default]
    File,
    Kustomization,
    Chart,
    /// A Component or a library chart, which is never a root.
    Piece,
}

#[derive(Default)]
pub struct Vertex {
    pub shape: Shape,
    pub links: Links,
    /// Whether it concerns our kinds by itself, and not only by what it includes.
    pub is_ours: bool,
    /// Its objects of Flux and Argo CD.
    declarations: Vec<Value>,
}

impl Vertex {
    fn of_file(path: &Path) -> Self {
        let mut vertex = Self::default();
        if path.extension().is_some_and(|it| it == "tgz") {
            return Self {
                is_ours: chart::packs_ours(path),
                ..vertex
            };
        }
        let parts = File::open(path).ok().map(|it| Parts::new(decoded(it)));
        for part in parts.into_iter().flatten().flatten() {
            vertex.is_ours = vertex.is_ours || names_ours(&part.text);
            let declares = declarations::may_be_in(&part.text);
            let is_unclear = !vertex.is_ours && values::may_look_like_ours(&part.text);
            if (declares || is_unclear) && !part.text.contains("openAPIV3Schema") {
                for document in yaml::readable(&part.text) {
                    let root = document.root();
                    vertex.is_ours |= is_unclear && !Insight::of(root).opaque.is_empty();
                    let api_version = root.get("apiVersion").text().unwrap_or_default();
                    vertex
                        .declarations
                        .extend(declarations::may_be_in(api_version).then(|| json!(root)));
                }
            }
        }
        vertex
    }

    fn of(tree: &Tree, path: &Path) -> Self {
        if path.is_file() {
            return Self::of_file(path);
        }
        let (links, is_piece, shape) = match kustomization::file_in(path) {
            Some(file) if !chart::is_chart(path) => {
                let (links, is_component) = kustomization::read(tree, path, &file);
                (links, is_component, Shape::Kustomization)
            }
            // Either tool may be run on it, so both must be safe.
            Some(file) => {
                let (mut links, more) = (
                    chart::read(tree, path),
                    kustomization::read(tree, path, &file).0,
                );
                links.targets.extend(more.targets);
                links.obstacle = links.obstacle.or(more.obstacle);
                (links, false, Shape::Kustomization)
            }
            None if chart::is_chart(path) => (
                chart::read(tree, path),
                chart::is_library(path),
                Shape::Chart,
            ),
            None => (Links::default(), true, Shape::Piece),
        };
        Self {
            shape: if is_piece { Shape::Piece } else { shape },
            is_ours: links.may_hide_ours,
            links,
            ..Self::default()
        }
    }
}

pub struct Graph {
    pub tree: Tree,
    pub vertices: BTreeMap<PathBuf, Vertex>,
    /// For each path, what links to it.
    users: HashMap<PathBuf, Vec<(PathBuf, Role)>>,
    /// The objects that declarations name, with their files.
    pub stores: Vec<(PathBuf, Value)>,
    /// Argo CD's ApplicationSets, with their files.
    pub application_sets: Vec<(PathBuf, Value)>,
}

impl Graph {
    /// `files` are the canonical paths at which the search begins.
    pub fn of(tree: Tree, files: BTreeSet<PathBuf>) -> Self {
        let is_heading = |it: &&PathBuf| {
            kustomization::FILE_NAMES
                .iter()
                .chain([&chart::FILE_NAME])
                .any(|name| it.ends_with(name))
        };
        let folders = files.iter().filter(is_heading).filter_map(|it| it.parent());
        let all = Vec::from_iter(folders.map(Path::to_owned).chain(files.iter().cloned()));
        let mut graph = Self {
            tree,
            vertices: BTreeMap::new(),
            users: HashMap::new(),
            stores: Vec::new(),
            application_sets: Vec::new(),
        };
        graph.add(all);
        graph.link_declarations();
        graph
    }

    /// With all that they lead to.
    pub fn add(&mut self, mut paths: Vec<PathBuf>) {
        while !paths.is_empty() {
            let new =
                BTreeSet::from_iter(paths.drain(..).filter(|it| !self.vertices.contains_key(it)));
            let read = new
                .into_par_iter()
                .map(|it| (Vertex::of(&self.tree, &it), it));
            for (vertex, path) in read.collect::<Vec<_>>() {
                for (target, role) in &vertex.links.targets {
                    self.users
                        .entry(target.clone())
                        .or_default()
                        .push((path.clone(), *role));
                    paths.push(target.clone());
                }
                self.vertices.insert(path, vertex);
            }
        }
    }

    fn link_declarations(&mut self) {
        let mut declarations = Vec::new();
        for (file, vertex) in &mut self.vertices {
            declarations.extend(vertex.declarations.drain(..).map(|it| (file.clone(), it)));
        }
        if declarations.is_empty() {
            return;
        }
        let in_file = |file: &PathBuf| {
            let text =
                text_of(file).filter(|text| stores::KINDS.iter().any(|it| text.contains(it)));
            let text = text.filter(|it| it.len() < 1 << 20).unwrap_or_default();
            let objects = yaml::readable(&text).into_iter().map(|it| json!(it.root()));
            let stores = objects.filter(|it| stores::KINDS.iter().any(|kind| it["kind"] == *kind));
            Vec::from_iter(stores.map(|it| (file.clone(), it)))
        };
        self.stores = self
            .vertices
            .par_iter()
            .flat_map_iter(|it| in_file(it.0))
            .collect();
        self.application_sets = declarations
            .extract_if(.., |it| it.1["kind"] == "ApplicationSet")
            .collect();
        for (file, mut object) in declarations {
            let near = std::slice::from_ref(&file);
            let stores = Stores {
                delivered: &[],
                lent: &[],
                written: &self.stores,
                near,
            };
            let declared = declared_by(&mut object, &self.tree, stores);
            let as_seen_from_here = |(path, role)| match role {
                Role::Consulted => (path, role),
                _ => (path, Role::Declared),
            };
            let targets = declared
                .recipes
                .into_iter()
                .flat_map(|it| it.1.links.targets);
            let consulted = declared
                .consulted
                .into_iter()
                .map(|it| (it, Role::Consulted));
            let targets = Vec::from_iter(targets.map(as_seen_from_here).chain(consulted));
            self.add(targets.iter().map(|it| it.0.clone()).collect());
            for (target, role) in &targets {
                self.users
                    .entry(target.clone())
                    .or_default()
                    .push((file.clone(), *role));
            }
            self.vertices
                .entry(file)
                .or_default()
                .links
                .targets
                .extend(targets);
        }
    }

    pub fn targets(&self, path: &Path) -> &[(PathBuf, Role)] {
        self.vertices.get(path).map_or(&[], |it| &it.links.targets)
    }

    /// What delivers it, or has it delivered.
    pub fn includers(&self, path: &Path) -> impl Iterator<Item = &(PathBuf, Role)> + use<'_> {
        self.users
            .get(path)
            .into_iter()
            .flatten()
            .filter(|it| it.1 != Role::Consulted)
    }

    /// `paths`, and all that they lead to over the links that `are_followed`. Each comes before
    /// what it includes, and the last link first, so what overrides comes before what it overrides.
    pub fn below<'p>(
        &'p self,
        paths: impl IntoIterator<Item = &'p PathBuf>,
        are_followed: impl Fn(&Path, Role) -> bool,
    ) -> Vec<&'p PathBuf> {
        let (mut open, mut seen, mut found) = (Vec::from_iter(paths), HashSet::new(), Vec::new());
        while let Some(path) = open.pop() {
            if seen.insert(path) {
                found.push(path);
                let mut next = Vec::from_iter(
                    self.targets(path)
                        .iter()
                        .filter(|it| are_followed(&it.0, it.1)),
                );
                next.sort_by_key(|it| {
                    (
                        it.1 == Role::Modifier,
                        it.1 == Role::Modifier && !it.0.is_dir(),
                    )
                });
                open.extend(next.into_iter().map(|it| &it.0));
            }
        }
        found
    }

    /// Whether it includes a file of ours or, `through_declarations`, has one delivered.
    pub fn leads_to_ours(&self, path: &Path, through_declarations: bool) -> bool {
        let path = path.to_owned();
        let below = self.below([&path], |_, role| {
            role != Role::Declared || through_declarations
        });
        below
            .iter()
            .any(|it| self.vertices.get(*it).is_some_and(|it| it.is_ours))
    }

    /// Whether it is more than a resource to one of `these`.
    pub fn modifies(&self, path: &Path, these: &HashSet<PathBuf>) -> bool {
        let mut users = self.users.get(path).into_iter().flatten();
        users.any(|(user, role)| *role != Role::Resource && these.contains(user))
    }

    /// `paths`, and all that leads to them.
    pub fn above(&self, paths: impl IntoIterator<Item = PathBuf>) -> HashSet<PathBuf> {
        let (mut open, mut found) = (Vec::from_iter(paths), HashSet::new());
        while let Some(path) = open.pop() {
            let users = self.users.get(&path).into_iter().flatten();
            if found.insert(path) {
                open.extend(users.map(|it| it.0.clone()));
            }
        }
        found
    }

    /// A root that has broken, so that it no longer shows what it includes, is ours if it was.
    pub fn learn_from(&mut self, other: &Self) {
        for (path, vertex) in self
            .vertices
            .iter_mut()
            .filter(|it| it.1.links.obstacle.is_some())
        {
            vertex.is_ours |= other.leads_to_ours(&self.tree.counterpart(path, &other.tree), false);
        }
    }

    /// What only the `other` version delivers, though its files are here too. It must not count as
    /// a manifest or a root of its own, or a cluster that was dropped would seem unchanged.
    pub fn undelivered(&self, other: &Self, is_newer: bool) -> HashSet<PathBuf> {
        let was_left_out = |path: &Path| {
            let is_still_here = |it: &Path| {
                self.vertices
                    .contains_key(&other.tree.counterpart(it, &self.tree))
            };
            // Files whose kustomization is gone may now be applied as they are, and a new overlay
            // may have been put over what was a root.
            other
                .includers(&self.tree.counterpart(path, &other.tree))
                .any(|(includer, role)| {
                    is_still_here(includer)
                        || (is_newer && (path.is_dir() || *role == Role::Declared))
                })
        };
        let loose = self
            .vertices
            .keys()
            .filter(|it| self.includers(it).next().is_none());
        let (mut open, mut found) = (
            Vec::from_iter(loose.filter(|it| was_left_out(it))),
            HashSet::new(),
        );
        while let Some(path) = open.pop() {
            if found.insert(path.clone()) {
                let targets = self
                    .targets(path)
                    .iter()
                    .filter(|it| it.1 != Role::Consulted);
                let is_cut_off =
                    |it: &&PathBuf| self.includers(it).all(|user| found.contains(&user.0));
                open.extend(targets.map(|it| &it.0).filter(is_cut_off));
            }
        }
        found
    }
}
