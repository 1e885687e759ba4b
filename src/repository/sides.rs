//! Opens the inputs, and their earlier version, as repositories that correspond to each other.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use super::delivery::Delivery;
use super::git::{self, Checkout};
use super::graph::Graph;
use super::scope::Scope;
use super::tools::Limits;
use super::tree::{Tree, relative};
use super::unrendered::{Sort, Unrendered};
use super::walk::{Exclusions, Input, Source, files_in, is_manifest, text_of};
use super::{chart, kustomization};
use crate::rules::Kind;
use crate::syntax::path::tidied;
use crate::text::printable;

#[derive(Clone, Copy)]
pub enum Earlier<'a> {
    Files(&'a Path),
    Commit(&'a str),
}

/// What the inputs deliver, and what they did before.
pub struct Survey {
    pub new: Delivery,
    pub old: Option<Delivery>,
    /// The old files are in it.
    _checkout: Option<Checkout>,
}

/// A repository, and its files that lie outside the inputs and may include what is in them.
struct Version {
    tree: Tree,
    others: Vec<PathBuf>,
}

impl Version {
    /// The files in other languages that make one of our kinds.
    fn programs(&self, exclusions: &Exclusions) -> Vec<Unrendered> {
        const ENDINGS: [&str; 10] = [
            "jsonnet",
            "libsonnet",
            "cue",
            "pkl",
            "nix",
            "tf",
            "j2",
            "jinja",
            "tmpl",
            "gotmpl",
        ];
        let is_program = |file: &&PathBuf| {
            ENDINGS
                .iter()
                .any(|it| file.extension() == Some(it.as_ref()))
                && self.tree.input_of(file).is_some()
                && !self.tree.is_excluded(file, exclusions)
        };
        let unrendered = |file: &PathBuf| {
            let text = text_of(file).filter(|text| {
                Kind::ALL
                    .iter()
                    .any(|it| text.contains(&format!("{}/v1", it.group())))
            })?;
            Some(Unrendered::new(
                Sort::Loose,
                self.tree.name(file),
                "it is in a language that pgwarden does not render",
                &text,
            ))
        };
        self.others
            .iter()
            .filter(is_program)
            .filter_map(unrendered)
            .collect()
    }
}

/// The inputs of one side, and the repositories in which its folders lie.
struct Side {
    inputs: Vec<Input>,
    versions: Vec<Version>,
    /// The old side, where it lies in an input.
    left_out: Option<PathBuf>,
}

fn all_below(folder: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(folder)
        .into_iter()
        .filter_entry(|it| it.file_name() != ".git");
    entries.flatten().map(|it| it.into_path()).collect()
}

impl Side {
    /// Outside Git, the repository is the working directory, or a folder that is not in that.
    fn on_disk(inputs: Vec<Input>, here: &Path) -> Self {
        let mut versions: Vec<Version> = Vec::new();
        for Input { given, at } in inputs.iter().filter(|it| it.at.is_dir()) {
            let Ok(at) = at.canonicalize() else { continue };
            let top = git::top_of(&at);
            let boundary = top.unwrap_or(if at.starts_with(here) { here } else { &at });
            if versions.iter().all(|it| it.tree.boundary != boundary) {
                let tree = Tree {
                    boundary: boundary.to_owned(),
                    tops: vec![boundary.to_owned()],
                    names: top.map(git::names).unwrap_or_default(),
                    inputs: Vec::new(),
                    here: here.to_owned(),
                    origin: here.to_owned(),
                };
                versions.push(Version {
                    tree,
                    others: top.map(git::files).unwrap_or_default(),
                });
            }
            for Version { tree, .. } in versions
                .iter_mut()
                .filter(|it| it.tree.boundary == boundary)
            {
                tree.tops.extend(top.is_none().then(|| at.clone()));
                tree.inputs.push(Input {
                    given: given.clone(),
                    at: at.clone(),
                });
            }
        }
        Self {
            inputs,
            versions,
            left_out: None,
        }
    }

    /// The side of `--old`, which is a copy of the input, or of a folder above it.
    fn of_copy(path: &Path, new: &mut Self, here: &Path) -> Self {
        let mut side = Self::on_disk(Input::all(&[path.to_owned()]), here);
        let inputs = Vec::from_iter(new.inputs.iter().filter_map(|it| it.at.canonicalize().ok()));
        new.left_out = path
            .canonicalize()
            .ok()
            .filter(|old| !inputs.iter().any(|it| it.starts_with(old)));
        let Some((old, new)) = side.versions.first_mut().zip(new.versions.first_mut()) else {
            return side;
        };
        let (copy, input) = (old.tree.inputs[0].at.clone(), new.tree.inputs[0].at.clone());
        let is_of_here = new.tree.inputs.len() > 1
            || (input != copy
                && input.starts_with(here)
                && copy.join(relative(&input, here)).is_dir());
        new.tree.origin = if is_of_here { here.to_owned() } else { input };
        old.tree.origin = copy.clone();
        let (top, steps) = (
            new.tree.counterpart(&new.tree.boundary, &old.tree),
            new.tree.origin.strip_prefix(&new.tree.boundary),
        );
        let is_whole = steps.is_ok_and(|it| copy.ends_with(it)) && top != new.tree.boundary;
        let is_own_clone = top == old.tree.boundary && top.join(".git").exists();
        // Both sides must be seen as far, or a root of one would be a mere base on the other.
        if is_whole && is_own_clone {
            new.others.retain(|it| !it.starts_with(&top));
        } else if old.tree.inputs[0].at != new.tree.inputs[0].at {
            (old.others, new.others) = (Vec::new(), Vec::new());
            old.tree.tops = vec![if is_whole { top.clone() } else { copy.clone() }];
            if !copy.starts_with(&new.tree.boundary) && is_whole {
                old.tree.boundary = top;
            }
        }
        old.tree.names.clone_from(&new.tree.names);
        side
    }

    /// The same inputs in a commit. One that the work tree has lost is taken from `new`.
    fn of_commit(
        checkout: &Checkout,
        repository: &Path,
        new: &mut Self,
        here: &Path,
    ) -> Result<Self> {
        let mut inputs = Vec::new();
        let mut places = Vec::new();
        for Input { given, .. } in &new.inputs {
            let written = tidied(&here.join(given));
            let path = Some(written)
                .filter(|it| it.starts_with(repository))
                .or_else(|| given.canonicalize().ok());
            let place = path
                .as_ref()
                .and_then(|it| it.strip_prefix(repository).ok());
            let place = place.filter(|_| given != Path::new("-")).with_context(|| {
                format!(
                    "{} is not in the Git repository",
                    printable(&given.to_string_lossy(), 1000)
                )
            })?;
            inputs.push(Input {
                given: given.clone(),
                at: checkout.top.join(place),
            });
            places.push(place.to_owned());
        }
        let has_new_place = inputs.iter().any(|it| !it.at.exists() && it.given.is_dir());
        inputs.retain(|it| it.at.exists());
        new.inputs
            .retain(|it| it.at.exists() || inputs.iter().all(|old| old.given != it.given));
        let mut rendered = Vec::from_iter(inputs.iter().filter(|it| it.at.is_dir()).cloned());
        // A manifest may have come from outside the inputs, or an input may have been renamed.
        for (from, to) in checkout.gone(repository)? {
            let is_inside = |path: &Path| places.iter().any(|it| path.starts_with(it));
            if to.as_deref().map_or(has_new_place, is_inside)
                && !is_inside(&from)
                && is_manifest(&from)
            {
                let input = Input {
                    given: relative(&repository.join(&from), here),
                    at: checkout.top.join(from),
                };
                rendered.extend((!new.versions.is_empty()).then(|| input.clone()));
                inputs.push(input);
            }
        }
        let real = |it: Input| {
            Some(Input {
                at: it.at.canonicalize().ok()?,
                ..it
            })
        };
        let tree = Tree {
            boundary: checkout.top.clone(),
            tops: vec![checkout.top.clone()],
            names: git::names(repository),
            inputs: rendered.into_iter().filter_map(real).collect(),
            here: tidied(&checkout.top.join(relative(here, repository))),
            origin: checkout.top.clone(),
        };
        // The folders that were given are gone, and what included them may be there.
        if new.versions.is_empty() && !tree.inputs.is_empty() {
            new.versions = Self::on_disk(Input::all(&[repository.to_owned()]), here).versions;
            new.versions
                .iter_mut()
                .for_each(|it| it.tree.inputs.clear());
        }
        new.versions
            .iter_mut()
            .for_each(|it| it.tree.origin = repository.to_owned());
        let others = all_below(&checkout.top);
        for chart in others
            .iter()
            .filter(|it| it.ends_with(chart::FILE_NAME))
            .filter_map(|it| it.parent())
        {
            chart::lend_archives(&repository.join(relative(chart, &checkout.top)), chart)?;
        }
        let versions =
            Vec::from_iter((!new.versions.is_empty()).then_some(Version { tree, others }));
        Ok(Self {
            inputs,
            versions,
            left_out: None,
        })
    }

    fn open(self, exclusions: &Exclusions, renders: bool) -> (Delivery, Vec<Graph>) {
        let mut sources = files_in(&self.inputs, exclusions);
        let is_old = |source: &Source| {
            source
                .at
                .canonicalize()
                .ok()
                .zip(self.left_out.as_ref())
                .is_some_and(|(file, old)| file.starts_with(old))
        };
        sources.retain(|it| self.left_out.is_none() || !it.as_ref().is_ok_and(is_old));
        let versions = Vec::from_iter(self.versions.into_iter().filter(|_| renders));
        let unrendered = versions
            .iter()
            .flat_map(|it| it.programs(exclusions))
            .collect();
        let graph = |Version { tree, others }| {
            let is_read = |it: &PathBuf| {
                is_manifest(it)
                    || kustomization::FILE_NAMES
                        .iter()
                        .any(|name| it.ends_with(name))
            };
            let others = others
                .into_iter()
                .filter(is_read)
                .filter_map(|it| it.canonicalize().ok());
            let own = Vec::from_iter(sources.iter().flatten().filter_map(|it| it.real.clone()));
            // This one has no ending, so no walk for manifests finds it.
            let folders = BTreeSet::from_iter(own.iter().filter_map(|it| it.parent()));
            let bare = Vec::from_iter(
                folders
                    .into_iter()
                    .map(|it| it.join("Kustomization"))
                    .filter(|it| it.is_file()),
            );
            let is_hidden = |it: &Path| {
                relative(it.parent().unwrap_or(it), &tree.boundary)
                    .iter()
                    .any(|it| it != "." && exclusions.hides(it))
            };
            let others = others.filter(|it| !tree.is_excluded(it, exclusions) && !is_hidden(it));
            let files = others
                .chain(own)
                .chain(bare)
                .filter(|it| tree.holds(it))
                .collect();
            Graph::of(tree, files)
        };
        let graphs = versions.into_iter().map(graph).collect();
        (
            Delivery {
                sources,
                unrendered,
                renders,
                ..Delivery::default()
            },
            graphs,
        )
    }
}

impl Survey {
    pub fn of(
        paths: &[PathBuf],
        earlier: Option<Earlier<'_>>,
        exclusions: &Exclusions,
        renders: bool,
    ) -> Result<Self> {
        let here = std::env::current_dir()
            .and_then(|it| it.canonicalize())
            .unwrap_or_default();
        let (mut new, mut checkout, mut remarks) =
            (Side::on_disk(Input::all(paths), &here), None, Vec::new());
        let old = match earlier {
            None => None,
            Some(Earlier::Files(path)) => Some(Side::of_copy(path, &mut new, &here)),
            Some(Earlier::Commit(reference)) => {
                let first = paths
                    .iter()
                    .find_map(|it| it.canonicalize().ok())
                    .unwrap_or(here.clone());
                let repository = git::top_of(&first).context("--base needs a Git repository")?;
                ensure!(
                    new.versions.len() <= 1,
                    "--base needs inputs of one Git repository"
                );
                let name = printable(reference, 200);
                let copy = Checkout::of(repository, reference)
                    .with_context(|| format!("--base {name}"))?;
                remarks.extend(copy.has_moved_on(repository).then(|| format!(
                    "{name} has commits that HEAD lacks, so they show as undone; --base {name}... \
                     compares with the commit that both share"
                )));
                Some(Side::of_commit(
                    checkout.insert(copy),
                    repository,
                    &mut new,
                    &here,
                )?)
            }
        };
        let (mut new, mut new_graphs) = new.open(exclusions, renders);
        if let Some((checkout, graph)) = checkout.as_ref().zip(new_graphs.first()) {
            let loaded = graph
                .vertices
                .keys()
                .filter(|it| it.is_file() && graph.includers(it).next().is_some());
            checkout.lend_ignored(
                &graph.tree.boundary,
                loaded.filter(|it| it.extension() != Some("tgz".as_ref())),
            )?;
        }
        let (mut old, old_graphs) = old.map(|it| it.open(exclusions, renders)).unzip();
        let mut old_graphs = old_graphs.unwrap_or_default();
        if let Some((new, old)) = new_graphs.first_mut().zip(old_graphs.first_mut()) {
            new.learn_from(old);
            old.learn_from(new);
        }
        for source in old
            .iter_mut()
            .filter(|_| checkout.is_some())
            .flat_map(|it| &mut it.sources)
            .flatten()
        {
            source.is_named = false;
        }
        let scopes = |own: &[Graph], others: &[Graph], is_newer| {
            let each = own.iter().enumerate();
            Vec::from_iter(
                each.map(|(at, it)| Scope::new(it, others.get(at), is_newer, exclusions)),
            )
        };
        let (new_scopes, old_scopes) = (
            scopes(&new_graphs, &old_graphs, true),
            scopes(&old_graphs, &new_graphs, false),
        );
        let limits = Limits::from_now();
        for (delivery, graphs, scopes) in [
            (Some(&mut new), new_graphs, new_scopes),
            (old.as_mut(), old_graphs, old_scopes),
        ] {
            if let Some(delivery) = delivery {
                graphs
                    .into_iter()
                    .zip(scopes)
                    .for_each(|(graph, scope)| delivery.render(graph, &scope, exclusions, &limits));
            }
        }
        new.remarks.extend(remarks);
        Ok(Self {
            new,
            old,
            _checkout: checkout,
        })
    }
}
