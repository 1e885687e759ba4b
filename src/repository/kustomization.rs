//! Everything that kustomize would load for a kustomization.

use std::path::{Path, PathBuf};

use super::recipe::{Links, Role};
use super::tree::{Tree, is_remote};
use super::walk::{json_of, text_of};
use crate::document::{Node, yaml};

pub const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// The kustomization of a folder. Flux's kind of that name may stand in a file of that name.
pub fn file_in(folder: &Path) -> Option<PathBuf> {
    let is_of_flux = |file: &Path| {
        let text = text_of(file).unwrap_or_default();
        text.lines()
            .any(|it| it.starts_with("apiVersion: kustomize.toolkit.fluxcd.io"))
    };
    let mut files = FILE_NAMES.iter().map(|it| folder.join(it));
    files.find(|it| it.is_file() && !is_of_flux(it))
}

/// Whether a kustomization is an environment of its own, which the one beside it in `copy` only
/// takes as a model for another namespace.
pub fn is_copied_by(folder: &Path, copy: &Path) -> bool {
    const OF_BASES: [&str; 6] = ["base", "common", "core", "default", "shared", "template"];
    let namespace = |it: &Path| {
        let kustomization = json_of(&file_in(it)?)?;
        kustomization["namespace"].as_str().map(str::to_owned)
    };
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    folder.parent() == copy.parent()
        && !OF_BASES.iter().any(|it| name.contains(it))
        && namespace(folder)
            .zip(namespace(copy))
            .is_some_and(|(own, other)| own != other)
}

/// What a kustomization loads, and whether it is a Component.
pub fn read(tree: &Tree, folder: &Path, file: &Path) -> (Links, bool) {
    let mut walk = Walk {
        tree,
        folder,
        links: Links::default(),
    };
    let mut is_component = false;
    walk.each_document(&file.to_string_lossy(), |walk, kustomization| {
        is_component |= kustomization.get("kind").text() == Some("Component");
        walk.kustomization(kustomization);
    });
    (walk.links, is_component)
}

struct Walk<'a> {
    tree: &'a Tree,
    folder: &'a Path,
    links: Links,
}

/// A field's text, or those in its list.
fn texts(node: Node<'_>) -> impl Iterator<Item = &str> {
    node.items().chain([node]).filter_map(|it| it.text())
}

/// Whether it is a document itself, and not the name of a file.
fn is_inline(entry: &str) -> bool {
    !is_remote(entry) && (entry.trim().contains(['\n', '{']) || entry.contains(": "))
}

impl Walk<'_> {
    fn follow(&mut self, reference: &str, role: Role) -> Option<PathBuf> {
        self.links
            .add(self.tree.resolve(self.folder, reference), role)
    }

    fn each_document(&mut self, reference: &str, each: impl FnMut(&mut Self, Node<'_>)) {
        match self
            .follow(reference, Role::Modifier)
            .map(|it| text_of(&it))
        {
            Some(Some(text)) => self.each_in(&text, each),
            Some(None) => self
                .links
                .block("takes its plugins' settings from a folder"),
            None => {}
        }
    }

    fn each_in(&mut self, text: &str, mut each: impl FnMut(&mut Self, Node<'_>)) {
        if let Err(fault) = yaml::read(text, |it| each(self, it.root())) {
            self.links
                .block(format!("cannot be parsed: {}", fault.cause));
        }
    }

    /// Go matches keys whatever their case, and even takes `ſ` for `s`.
    fn fields<'n>(&mut self, map: Node<'n>) -> Vec<(String, Node<'n>)> {
        if map.fields().any(|it| !it.0.is_ascii()) {
            self.links.block("has a key that is not ASCII");
        }
        map.fields()
            .map(|(key, it)| (key.to_ascii_lowercase(), it))
            .collect()
    }

    fn kustomization(&mut self, kustomization: Node<'_>) {
        let fields = self.fields(kustomization);
        // With these, any resource may give its value to any other.
        let copies_values = fields
            .iter()
            .any(|it| matches!(&*it.0, "replacements" | "vars"));
        let resource = if copies_values {
            Role::Donor
        } else {
            Role::Resource
        };
        for (key, node) in fields {
            match &*key {
                "resources" | "bases" => texts(node).for_each(|it| drop(self.follow(it, resource))),
                "components" | "crds" | "configurations" => {
                    texts(node).for_each(|it| drop(self.follow(it, Role::Modifier)));
                }
                "patchesstrategicmerge" => self.patches(node),
                "patches" | "patchesjson6902" | "replacements" | "openapi"
                | "configmapgenerator" | "secretgenerator" => {
                    self.patches(node);
                    node.items().chain([node]).for_each(|it| self.settings(it));
                }
                "generators" | "transformers" | "validators" => {
                    for entry in texts(node) {
                        match is_inline(entry) {
                            true => self.each_in(entry, Self::plugin),
                            false => self.each_document(entry, Self::plugin),
                        }
                    }
                }
                "helmcharts" | "helmchartinflationgenerator" if node.has_children() => {
                    self.links
                        .block("has helmCharts, for which kustomize would fetch and run more");
                    let values = node.items().filter_map(|it| it.get("valuesFile").text());
                    values.for_each(|it| drop(self.follow(it, Role::Modifier)));
                }
                _ => {}
            }
        }
    }

    fn patches(&mut self, list: Node<'_>) {
        for file in texts(list).filter(|it| !is_inline(it)) {
            self.follow(file, Role::Modifier);
        }
    }

    /// Those of a patch, a generator or a built-in plugin.
    fn settings(&mut self, settings: Node<'_>) {
        for (key, node) in self.fields(settings) {
            match &*key {
                "paths" => self.patches(node),
                "path" | "targetfilepath" | "envs" | "env" | "files" => {
                    for entry in texts(node).filter(|it| !it.is_empty()) {
                        let file = entry.split_once('=').filter(|_| key == "files");
                        self.follow(file.map_or(entry, |it| it.1), Role::Modifier);
                    }
                }
                "replacements" => node.items().for_each(|it| self.settings(it)),
                _ => {}
            }
        }
    }

    fn plugin(&mut self, plugin: Node<'_>) {
        let kind = plugin.get("kind").text().unwrap_or_default();
        let is_built_in = plugin.get("apiVersion").text() == Some("builtin")
            && !kind.starts_with("Helm")
            && !kind.ends_with("List");
        match is_built_in {
            true => self.settings(plugin),
            false => self.links.block("needs a plugin, and pgwarden runs none"),
        }
    }
}
