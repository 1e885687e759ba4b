//! The roots that Argo CD's Applications declare.

use std::path::{Path, PathBuf};

use globset::Glob;
use serde_json::{Value, json};
use walkdir::WalkDir;

use super::recipe::{Build, Links, Recipe, Release, Role, items, kustomize_fields, text};
use super::tree::Tree;
use super::values::argo_values;
use super::walk::{is_manifest, json_of};
use super::{chart, kustomization};

/// The JSON pointers of an Application's sources.
pub fn sources(application: &Value) -> Vec<String> {
    match items(&application["spec"]["sources"]).count() {
        0 => vec!["/spec/source".to_owned()],
        count => (0..count).map(|it| format!("/spec/sources/{it}")).collect(),
    }
}

fn is_here(source: &Value, tree: &Tree) -> bool {
    text(&source["repoURL"]).is_some_and(|it| tree.may_be_at(it))
}

/// The `valueFiles` of a source. Those of a remote `chart` are followed only into this repository.
pub fn value_files(application: &Value, helm: &Value, chart: Option<&Path>, tree: &Tree) -> Links {
    let mut links = Links::default();
    for file in items(&helm["valueFiles"]).filter_map(text) {
        let found = match file.strip_prefix('$').and_then(|it| it.split_once('/')) {
            Some((name, path)) => {
                let source = items(&application["spec"]["sources"]).find(|it| it["ref"] == name);
                source
                    .filter(|it| is_here(it, tree))
                    .and_then(|_| tree.below_top(path))
            }
            None if file.starts_with('/') => chart.and_then(|_| tree.below_top(file)),
            None => chart.and_then(|it| tree.resolve(it, file).ok()),
        };
        if found.is_some() || helm["ignoreMissingValueFiles"] != true {
            let missing = || "has a file of values that is not in the repository".to_owned();
            links.add(found.ok_or_else(missing), Role::Modifier);
        }
    }
    links
}

pub fn of_source(application: &Value, source: &Value, tree: &Tree) -> Option<Recipe> {
    let is_ours = is_here(source, tree) && source["chart"].is_null();
    let path = text(&source["path"]).filter(|_| is_ours)?;
    // Every repository has a top, so that it exists shows nothing.
    let is_sure = !tree.names.is_empty() || !path.trim_matches(['.', '/']).is_empty();
    let folder = tree.below_top(path).filter(|it| it.is_dir() && is_sure)?;
    let source = &overridden(application, source, &folder, tree);
    let is_plain = source["directory"].is_object();
    let mut recipe = match () {
        () if chart::is_chart(&folder) && !is_plain => {
            of_chart(application, &source["helm"], folder, tree)?
        }
        () if kustomization::file_in(&folder).is_some() && !is_plain => {
            of_kustomization(&source["kustomize"], folder, tree)
        }
        // What a plugin makes of other files is not known, so they are read as they stand.
        () if source["plugin"].is_object() => return None,
        () => of_directory(&source["directory"], folder, tree),
    };
    let namespace = text(&application["spec"]["destination"]["namespace"]);
    recipe.finish.namespace = namespace.map(str::to_owned);
    let destination = ["name", "server"].map(|it| text(&application["spec"]["destination"][it]));
    let is_another = |it: &&str| *it != "in-cluster" && !it.contains("kubernetes.default");
    recipe.destination = destination
        .into_iter()
        .flatten()
        .find(is_another)
        .map(str::to_owned);
    Some(recipe)
}

/// A source with the options that files in its folder give it.
fn overridden(application: &Value, source: &Value, folder: &Path, tree: &Tree) -> Value {
    let (mut source, name) = (
        source.clone(),
        text(&application["metadata"]["name"]).unwrap_or_default(),
    );
    for file in [
        ".argocd-source.yaml".to_owned(),
        format!(".argocd-source-{name}.yaml"),
    ] {
        let options = tree.resolve(folder, &file).ok().and_then(|it| json_of(&it));
        if let Some(options) = options.filter(Value::is_object) {
            json_patch::merge(&mut source, &options);
        }
    }
    source
}

/// The folders in this repository below which an ApplicationSet's paths lie.
pub fn reach_of_set(set: &Value, tree: &Tree) -> Vec<PathBuf> {
    let template = &set["spec"]["template"];
    let sources = sources(template)
        .into_iter()
        .filter_map(|it| template.pointer(&it));
    let folder = |source: &Value| {
        let path = text(&source["path"]).filter(|_| is_here(source, tree))?;
        tree.below_top(
            path.split_once("{{")
                .map_or(path, |it| it.0.rsplit_once('/').map_or("", |it| it.0)),
        )
    };
    sources.filter_map(folder).collect()
}

fn of_chart(application: &Value, helm: &Value, folder: PathBuf, tree: &Tree) -> Option<Recipe> {
    let setting = |it: &Value| {
        let flag = if it["forceString"] == true {
            "set-string"
        } else {
            "set"
        };
        let value = it["value"].as_str()?;
        // As Argo CD has it, only a list in braces has commas that part values.
        let value = if value.starts_with('{') {
            value.into()
        } else {
            value.replace(',', r"\,")
        };
        Some(format!("--{flag}={}={value}", text(&it["name"])?))
    };
    let release = Release {
        name: text(&helm["releaseName"])
            .or(text(&application["metadata"]["name"]))?
            .to_owned(),
        values: Vec::from_iter(Some(argo_values(helm)).filter(Value::is_object)),
        settings: items(&helm["parameters"]).filter_map(setting).collect(),
        post_renderers: Value::Null,
    };
    let files = value_files(application, helm, Some(&folder), tree);
    let mut recipe = Recipe::of(folder, Build::Chart(release));
    recipe.links.targets.extend(files.targets);
    recipe.links.obstacle = files.obstacle;
    Some(recipe)
}

/// kustomize's form of `[OLD=]NAME[:TAG]`.
fn image(entry: &str) -> Value {
    let (old, new) = entry
        .split_once('=')
        .map_or((None, entry), |it| (Some(it.0), it.1));
    let (new, digest) = new
        .split_once('@')
        .map_or((new, None), |it| (it.0, Some(it.1)));
    let tagged = new.rsplit_once(':').filter(|it| !it.1.contains('/'));
    let (name, tag) = tagged.map_or((new, None), |it| (it.0, Some(it.1)));
    json!({"name": old.unwrap_or(name), "newName": name, "newTag": tag, "digest": digest})
}

fn of_kustomization(options: &Value, folder: PathBuf, tree: &Tree) -> Recipe {
    let keys = [
        "patches",
        "namespace",
        "namePrefix",
        "nameSuffix",
        "commonLabels",
        "commonAnnotations",
    ];
    let mut fields = kustomize_fields(options, &keys);
    if options["images"].is_array() {
        let images = items(&options["images"]).filter_map(text).map(image);
        fields.insert("images".to_owned(), images.collect());
    }
    let mut recipe = Recipe::of(folder, Build::Resources(fields));
    for component in items(&options["components"]).filter_map(text) {
        recipe
            .links
            .add(tree.resolve(&recipe.folder, component), Role::Modifier);
    }
    recipe
}

fn of_directory(options: &Value, folder: PathBuf, tree: &Tree) -> Recipe {
    let glob = |key| Some(Glob::new(text(&options[key])?).ok()?.compile_matcher());
    let (include, exclude, mut links) = (glob("include"), glob("exclude"), Links::default());
    let depth = if options["recurse"] == true {
        usize::MAX
    } else {
        1
    };
    for entry in WalkDir::new(&folder)
        .max_depth(depth)
        .sort_by_file_name()
        .into_iter()
        .flatten()
    {
        let name = entry.path().strip_prefix(&folder).unwrap_or(entry.path());
        let is_wanted = include.iter().all(|it| it.is_match(name))
            && !exclude.iter().any(|it| it.is_match(name));
        if is_wanted && is_manifest(name) && entry.path().is_file() {
            links.add(
                tree.resolve(&folder, &entry.path().to_string_lossy()),
                Role::Resource,
            );
        }
    }
    Recipe {
        folder,
        links,
        ..Recipe::default()
    }
}
