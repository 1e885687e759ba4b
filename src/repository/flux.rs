//! The roots that Flux's Kustomizations and HelmReleases declare.

use std::path::{Path, PathBuf};

use serde_json::Value;
use walkdir::WalkDir;

use super::recipe::{
    Build, Links, Recipe, Release, Role, Variables, items, kustomize_fields, text,
};
use super::signs::{data_names_ours, names_ours};
use super::stores::Stores;
use super::tree::Tree;
use super::values::nested;
use super::walk::is_manifest;
use super::{chart, kustomization};
use crate::document::yaml;

/// The folder at `path` in a source, if that is this repository.
fn folder_in(source: &Value, path: &str, tree: &Tree, stores: Stores<'_>) -> Option<PathBuf> {
    let url = stores.find("GitRepository", &source["name"]).0;
    let url = url.and_then(|it| text(&it["spec"]["url"]));
    // Every repository has a top, so that it exists shows nothing.
    let is_top = path.trim_matches(['.', '/']).is_empty();
    let is_here = match url {
        Some(url) => {
            tree.may_be_at(url)
                && !(is_top && tree.names.is_empty() && source["name"] != "flux-system")
        }
        None => !is_top || source["name"] == "flux-system",
    };
    let folder = tree.below_top(path).filter(|it| it.is_dir());
    folder.filter(|_| is_here && source["kind"] == "GitRepository")
}

/// What Flux puts into the kustomization that it writes for a folder without one.
fn resources_in(folder: &Path, tree: &Tree, links: &mut Links) {
    let walk = WalkDir::new(folder).sort_by_file_name().into_iter();
    let mut walk = walk
        .filter_entry(|it| it.depth() == 0 || !it.file_name().as_encoded_bytes().starts_with(b"."));
    while let Some(Ok(entry)) = walk.next() {
        let is_folder = entry.file_type().is_dir();
        let has_own = is_folder && kustomization::file_in(entry.path()).is_some();
        if has_own || (is_folder && chart::is_chart(entry.path())) {
            walk.skip_current_dir();
        }
        let is_yaml =
            is_manifest(entry.path()) && entry.path().extension() != Some("json".as_ref());
        if has_own || (!is_folder && is_yaml) {
            links.add(
                tree.resolve(folder, &entry.path().to_string_lossy()),
                Role::Resource,
            );
        }
    }
}

pub fn of_kustomization(spec: &Value, tree: &Tree, stores: Stores<'_>) -> Option<Recipe> {
    let path = spec["path"].as_str().unwrap_or_default();
    let folder = folder_in(&spec["sourceRef"], path, tree, stores)?;
    let fields = kustomize_fields(spec, &["patches", "images", "namePrefix", "nameSuffix"]);
    let mut recipe = Recipe {
        build: Build::Resources(fields),
        ..Recipe::default()
    };
    resources_in(&folder, tree, &mut recipe.links);
    for component in items(&spec["components"]).filter_map(text) {
        recipe
            .links
            .add(tree.resolve(&folder, component), Role::Modifier);
    }
    if ["patchesStrategicMerge", "patchesJson6902"]
        .iter()
        .any(|it| names_ours(&spec[it].to_string()))
    {
        recipe
            .links
            .block("has patches in a form that Flux has retired");
    }
    recipe.finish.namespace = text(&spec["targetNamespace"]).map(str::to_owned);
    recipe.finish.forces_namespace = true;
    recipe.finish.metadata = spec["commonMetadata"].clone();
    if spec["postBuild"].is_object() {
        recipe.finish.variables = Some(variables(&spec["postBuild"], stores, &mut recipe));
    }
    Some(Recipe { folder, ..recipe })
}

/// The ConfigMap or Secret of an entry of `substituteFrom` or `valuesFrom`.
fn consult<'a>(entry: &Value, stores: Stores<'a>, recipe: &mut Recipe) -> Option<&'a Value> {
    let kind = text(&entry["kind"]).unwrap_or_default();
    let (found, files) = stores.find(kind, &entry["name"]);
    recipe
        .links
        .targets
        .extend(files.into_iter().map(|it| (it.clone(), Role::Consulted)));
    if kind == "ConfigMap" && stores.above(kind, &entry["name"]).is_none() {
        recipe
            .sought
            .extend(text(&entry["name"]).map(str::to_owned));
    }
    if found.is_none() || kind == "Secret" {
        recipe.unseen.push(format!(
            "the {kind} {}",
            text(&entry["name"]).unwrap_or_default()
        ));
    }
    found
}

fn pairs(map: &Value) -> impl Iterator<Item = (String, Option<String>)> {
    let shown = |it: &Value| it.as_str().map_or_else(|| it.to_string(), str::to_owned);
    let fields = map.as_object().into_iter().flatten();
    fields.map(move |(key, it)| (key.clone(), Some(shown(it))))
}

fn variables(post_build: &Value, stores: Stores<'_>, recipe: &mut Recipe) -> Variables {
    let mut variables = Variables::default();
    for entry in items(&post_build["substituteFrom"]) {
        let Some(store) = consult(entry, stores, recipe) else {
            variables.is_open = true;
            continue;
        };
        let is_secret = store["kind"] == "Secret";
        let all = pairs(&store["data"]).chain(pairs(&store["stringData"]));
        variables
            .known
            .extend(all.map(|(name, it)| (name, it.filter(|_| !is_secret))));
    }
    variables.known.extend(pairs(&post_build["substitute"]));
    variables
}

/// The values of a HelmRelease, each of which overrides those before it.
pub fn values(spec: &Value, stores: Stores<'_>, recipe: &mut Recipe) -> Vec<Value> {
    let (mut layers, mut targeted) = (Vec::new(), Vec::new());
    for entry in items(&spec["valuesFrom"]) {
        let store = consult(entry, stores, recipe).filter(|it| it["kind"] == "ConfigMap");
        let key = text(&entry["valuesKey"]).unwrap_or("values.yaml");
        let value = store.and_then(|it| yaml::to_json(it["data"][key].as_str()?).ok());
        match text(&entry["targetPath"]) {
            Some(path) => targeted.extend(value.map(|it| nested(path, it))),
            None => layers.extend(value),
        }
    }
    layers.push(spec["values"].clone());
    layers.extend(targeted);
    layers.retain(Value::is_object);
    layers
}

pub fn of_release(release: &Value, tree: &Tree, stores: Stores<'_>) -> Option<Recipe> {
    let (spec, name) = (&release["spec"], text(&release["metadata"]["name"])?);
    let chart = &spec["chart"]["spec"];
    let folder = folder_in(&chart["sourceRef"], text(&chart["chart"])?, tree, stores);
    let mut recipe = Recipe::of(folder.filter(|it| chart::is_chart(it))?, Build::default());
    for file in items(&chart["valuesFiles"]).filter_map(text) {
        let found = tree
            .below_top(file)
            .ok_or("has a file of values that is not in the repository");
        if found.is_ok() || chart["ignoreMissingValuesFiles"] != true {
            recipe
                .links
                .add(found.map_err(str::to_owned), Role::Modifier);
        }
    }
    let mut patches =
        items(&spec["postRenderers"]).flat_map(|it| items(&it["kustomize"]["patches"]));
    let may_hit_any_kind =
        patches.any(|it| it["target"].is_object() && it["target"]["kind"].is_null());
    if may_hit_any_kind || data_names_ours(&spec["postRenderers"]) {
        recipe
            .links
            .block("has a post-renderer, and pgwarden runs none");
    }
    let target = text(&spec["targetNamespace"]);
    let name = target.map_or(name.to_owned(), |it| format!("{it}-{name}"));
    recipe.build = Build::Chart(Release {
        name: text(&spec["releaseName"]).map_or(name, str::to_owned),
        values: values(spec, stores, &mut recipe),
        settings: Vec::new(),
        post_renderers: spec["postRenderers"].clone(),
    });
    recipe.finish.namespace = target
        .or(text(&release["metadata"]["namespace"]))
        .map(str::to_owned);
    Some(recipe)
}
