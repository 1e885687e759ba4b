//! What one version of a repository delivers: the rendered roots, and the files that are in none.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use regex::Regex;
use serde_json::{Value, json};

use super::graph::Graph;
use super::provenance::{Provenance, Sheet, Spot};
use super::recipe::{Build, Role};
use super::root::{Root, RootKey, fingerprint_of};
use super::roots::Search;
use super::scope::Scope;
use super::signs::{holds_our_kind, pattern};
use super::stray_values::UsedValues;
use super::tools::Limits;
use super::unrendered::{Sort, Unrendered};
use super::walk::{Exclusions, Source, is_manifest, text_of};
use super::{argo, chart};
use crate::document::Document;
use crate::rules::Kind;
use crate::text::{listed, printable};

pub struct RootName {
    pub key: RootKey,
    pub shown: String,
}

/// The objects of one root.
pub struct Output {
    /// `None` for a file that was only read for the declarations in it.
    pub root: Option<Arc<RootName>>,
    /// The file that makes it a root, and the input in which that lies.
    pub file: PathBuf,
    pub input: Arc<Path>,
    pub objects: Vec<Value>,
    pub provenance: Arc<Provenance>,
}

#[derive(Default)]
pub struct Delivery {
    pub sources: Vec<Result<Source>>,
    pub outputs: Vec<Output>,
    pub unrendered: Vec<Unrendered>,
    /// Those of all its roots, with a cluster or without.
    pub root_keys: HashSet<RootKey>,
    pub remarks: Vec<String>,
    /// Whether rendering is on.
    pub renders: bool,
}

impl Delivery {
    /// Adds the roots of a repository, and takes their files from the `sources`.
    pub(super) fn render(
        &mut self,
        mut graph: Graph,
        scope: &Scope,
        exclusions: &Exclusions,
        limits: &Limits,
    ) {
        let roots = Search {
            graph: &mut graph,
            scope,
            limits,
            roots: Vec::new(),
            lent: Vec::new(),
        }
        .run();
        let (mut rendered, mut failed, mut used) =
            (Vec::new(), HashSet::new(), UsedValues::default());
        for root in &roots {
            self.root_keys.insert(root.key.clone());
            match &root.outcome {
                None => continue,
                Some(Ok(_)) => {
                    rendered.extend(&root.parts);
                    self.add_output(root, &graph, scope, exclusions);
                }
                Some(Err(cause)) => {
                    failed.extend(&root.parts);
                    self.add_unrendered(root, cause, &graph);
                }
            }
            let is_ours = |it: &&PathBuf| graph.vertices.get(*it).is_some_and(|it| it.is_ours);
            if matches!(root.recipe.build, Build::Chart(_)) {
                root.parts
                    .iter()
                    .filter(is_ours)
                    .filter_map(|it| text_of(it))
                    .for_each(|it| used.add(&it));
            }
        }
        self.add_idle(&roots, &graph);
        // A declaration that a patch has removed delivers nothing.
        let declared = graph.below(rendered.iter().copied(), |_, role| role != Role::Consulted);
        let unrendered = roots
            .iter()
            .filter(|it| it.outcome.is_none())
            .flat_map(|it| &it.parts);
        let unrendered: HashSet<&PathBuf> = unrendered.chain(failed.iter().copied()).collect();
        let done = roots.iter().filter(|it| it.is_rendered());
        let consulted = done.flat_map(|it| it.recipe.paths(Role::Consulted));
        // A ConfigMap among them is an object of its own.
        let values = consulted.filter(|file| graph.stores.iter().all(|it| it.0 != **file));
        let mut taken: HashSet<&PathBuf> = rendered
            .into_iter()
            .chain(&scope.undelivered)
            .chain(values)
            .collect();
        taken.extend(declared.into_iter().filter(|it| !unrendered.contains(it)));
        self.sources.retain_mut(|source| {
            let Some(source) = source.as_mut().ok().filter(|it| !it.is_named) else {
                return true;
            };
            source.is_in_root |= source.real.as_ref().is_some_and(|it| failed.contains(it));
            source.real.as_ref().is_none_or(|it| !taken.contains(it))
        });
        let loose = self
            .sources
            .iter()
            .flatten()
            .filter(|it| !it.is_named)
            .filter_map(|it| it.real.as_ref());
        let loose = loose.filter(|it| graph.includers(it).next().is_none());
        let charts = roots.iter().filter(|it| {
            matches!(
                (&it.recipe.build, &it.outcome),
                (Build::Chart(_), Some(Ok(_)))
            )
        });
        let is_read_by_helm = |file: &Path| {
            file.with_file_name(chart::FILE_NAME).exists()
                && (file.ends_with("values.yaml") || file.ends_with(chart::FILE_NAME))
        };
        let in_charts = charts
            .flat_map(|it| &it.parts)
            .filter(|it| is_manifest(it) && scope.has(it) && !is_read_by_helm(it));
        let named: HashSet<&PathBuf> = roots
            .iter()
            .flat_map(|it| it.recipe.paths(Role::Modifier))
            .collect();
        let is_stray = |it: &&PathBuf| {
            !named.contains(it) && graph.includers(it).all(|user| user.1 != Role::Declared)
        };
        for file in BTreeSet::from_iter(loose.chain(in_charts).filter(is_stray)) {
            let cause = "it has values of a chart with a cluster, and no HelmRelease or \
                Application names it";
            self.unrendered.extend(
                used.set_in(file)
                    .map(|it| Unrendered::of_values(graph.tree.name(file), cause, &it)),
            );
        }
        self.add_settings(&roots, &graph, scope);
    }

    /// What decides whether, or how often, a folder with a cluster is delivered.
    fn add_settings(&mut self, roots: &[Root], graph: &Graph, scope: &Scope) {
        let ours = Vec::from_iter(
            graph
                .vertices
                .iter()
                .filter(|it| it.1.is_ours && scope.leads_to(it.0))
                .map(|it| it.0),
        );
        let mut add = |file: &Path, cause, content: &str| {
            self.unrendered.push(Unrendered::new(
                Sort::Setting,
                graph.tree.name(file),
                cause,
                content,
            ));
        };
        let users = graph.above(ours.iter().copied().cloned());
        for (file, set) in &graph.application_sets {
            let folders = argo::reach_of_set(set, &graph.tree);
            if users
                .iter()
                .any(|it| folders.iter().any(|folder| it.starts_with(folder)))
            {
                add(
                    file,
                    "its ApplicationSet may deliver a cluster, and pgwarden runs no generator",
                    &set["spec"].to_string(),
                );
            }
        }
        let declared = roots
            .iter()
            .filter(|it| it.is_declared() && it.outcome.is_some());
        let folders = declared
            .flat_map(|it| &it.parts)
            .filter(|it| ours.contains(it))
            .flat_map(|it| it.ancestors().skip(1));
        for folder in BTreeSet::from_iter(folders.filter(|it| graph.tree.holds(it))) {
            let file = folder.join(".sourceignore");
            text_of(&file).inspect(|it| add(&file, "Flux may leave a cluster out for it", it));
        }
    }

    fn add_unrendered(&mut self, root: &Root, cause: &str, graph: &Graph) {
        // The roots that it only declares are found without it, so a fetch alone is no loss, unless
        // it also changes their declarations.
        static DECLARATION: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"HelmRelease|Application|fluxcd|[ {,]kind: *Kustomization"));
        let vertex = |it: &PathBuf| graph.vertices.get(it);
        let changes_declarations = |it: &PathBuf| {
            graph.includers(it).any(|user| user.1 == Role::Modifier)
                && text_of(it).is_some_and(|it| DECLARATION.is_match(&it))
        };
        let is_plain = matches!(&root.recipe.build, Build::Resources(it) if it.is_empty())
            && root.recipe.finish.variables.is_none();
        let is_harmless = is_plain
            && root
                .parts
                .iter()
                .filter_map(vertex)
                .any(|it| it.links.obstacle.is_some())
            && !root.parts.iter().filter_map(vertex).any(|it| it.is_ours)
            && !root.parts.iter().any(changes_declarations);
        if !is_harmless && !root.is_lone_file() {
            self.unrendered.push(Unrendered::new(
                Sort::Root,
                root.name.clone(),
                cause,
                &fingerprint_of(root, graph),
            ));
        }
    }

    /// Notes each chart that has a template of a cluster, and makes none with the values here. With
    /// others, from a script or another repository, it does.
    fn add_idle(&mut self, roots: &[Root], graph: &Graph) {
        let makes_ours = |root: &Root| root.objects().iter().any(|it| kind_of(it).is_some());
        let is_bare =
            |it: &&Root| it.file.ends_with(chart::FILE_NAME) && it.is_asked_for && it.is_rendered();
        for root in roots.iter().filter(is_bare) {
            let chart = &root.recipe.folder;
            let templates = Vec::from_iter(
                root.parts
                    .iter()
                    .filter_map(|it| text_of(it))
                    .filter(|it| holds_our_kind(it) && it.contains("{{")),
            );
            if !templates.is_empty()
                && !roots
                    .iter()
                    .any(|it| it.recipe.folder == *chart && makes_ours(it))
            {
                let mut used = UsedValues::default();
                templates.iter().for_each(|it| used.add(it));
                let content =
                    json!([templates, used.set_in(&chart.join("values.yaml"))]).to_string();
                let cause = "its cluster is turned off under the values that are known";
                self.unrendered.push(Unrendered::new(
                    Sort::Idle,
                    graph.tree.name(chart),
                    cause,
                    &content,
                ));
            }
        }
    }

    fn add_output(&mut self, root: &Root, graph: &Graph, scope: &Scope, exclusions: &Exclusions) {
        let tree = &graph.tree;
        let is_left_out =
            |it: &PathBuf| it.starts_with(&root.recipe.folder) && tree.is_excluded(it, exclusions);
        if is_left_out(&root.recipe.folder) {
            return;
        }
        let mut objects = root.objects().to_vec();
        if !root.is_asked_for || root.parts.iter().any(is_left_out) {
            let written = root.written();
            objects.retain(|object| {
                let files = written.files_of(object);
                let is_asked_for = root.is_asked_for
                    || files.is_empty()
                    || files.iter().any(|it| scope.leads_to(it));
                is_asked_for && !files.last().copied().is_some_and(is_left_out)
            });
        }
        let is_chart = matches!(root.recipe.build, Build::Chart(_));
        let lacks_value =
            |it: &Value| kind_of(it).is_some() && (is_chart || it.to_string().contains("${"));
        if let Some(unseen) =
            listed(&root.recipe.unseen).filter(|_| objects.iter().any(lacks_value))
        {
            self.remarks.push(format!(
                "{} is rendered without the values of {}",
                root.name,
                printable(&unseen, 500)
            ));
        }
        let files = root
            .declared_in
            .iter()
            .chain(root.recipe.paths(Role::Consulted))
            .chain(&root.parts);
        let sheet = |it: &PathBuf| {
            Some(Sheet {
                file: tree.shown(it),
                text: text_of(it)?,
                lines_before: 0,
            })
        };
        let is_read = |it: &&PathBuf| is_manifest(it) || it.ends_with("Kustomization");
        let (file, input) = (tree.shown(&root.file), tree.input_of(&root.file));
        self.outputs.push(Output {
            root: (!root.is_lone_file()).then(|| {
                Arc::new(RootName {
                    key: root.key.clone(),
                    shown: root.name.clone(),
                })
            }),
            provenance: Arc::new(Provenance::new(
                files.filter(is_read).filter_map(sheet).collect(),
                Spot::at(&file, 1),
            )),
            input: input.map_or(Path::new(""), |it| &it.given).into(),
            file,
            objects,
        });
    }
}

fn kind_of(object: &Value) -> Option<Kind> {
    Kind::of(Document::of_value(object).root())
}
