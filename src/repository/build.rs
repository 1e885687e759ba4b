//! Carries out a recipe.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Map, Value, json};
use tempfile::TempDir;

use super::chart;
use super::recipe::{Build, Finish, Recipe, Release, Role, items};
use super::signs::names_ours;
use super::tools::Limits;
use super::tree::{Obstacle, relative};
use super::values::metadata_of;
use super::walk::text_of;
use crate::document::yaml;
use crate::model::neighbour;
use crate::rules::Kind;

/// Charts ask whether the cluster has these.
const API_VERSIONS: [&str; 2] = ["v1", "v1beta1"];

/// `reaches_out` says whether a kustomization loads a file that is not below its own folder.
pub fn build(recipe: &Recipe, reaches_out: bool, limits: &Limits) -> Result<Vec<Value>, Obstacle> {
    let resources = Vec::from_iter(recipe.paths(Role::Resource));
    let is_bare =
        |fields: &Map<_, _>| fields.is_empty() && recipe.paths(Role::Modifier).count() == 0;
    let mut objects = Vec::new();
    match &recipe.build {
        Build::Resources(fields) if is_bare(fields) && resources.iter().all(|it| it.is_file()) => {
            for text in resources.iter().filter_map(|it| text_of(it)) {
                // Only a file of ours must be readable.
                objects_in(&text, &mut objects)
                    .or_else(|it| if names_ours(&text) { Err(it) } else { Ok(()) })?;
            }
        }
        Build::Resources(fields) => {
            let text = match resources[..] {
                [only] if is_bare(fields) => limits.run(kustomize(only, reaches_out)),
                _ => in_scratch(limits, |folder| wrapped(recipe, fields, folder)),
            };
            objects_in(&text?, &mut objects)?;
        }
        Build::Chart(release) => {
            objects_in(
                &in_scratch(limits, |it| helm(recipe, release, it))?,
                &mut objects,
            )?;
        }
    }
    objects.iter_mut().for_each(|it| finish(&recipe.finish, it));
    Ok(objects)
}

fn objects_in(text: &str, into: &mut Vec<Value>) -> Result<(), Obstacle> {
    fn add(object: Value, into: &mut Vec<Value>) {
        match object["kind"]
            .as_str()
            .is_some_and(|it| it.ends_with("List"))
            && object["items"].is_array()
        {
            true => items(&object["items"]).for_each(|it| add(it.clone(), into)),
            false => into.push(object),
        }
    }
    let read = yaml::read(text, |it| add(json!(it.root()), into));
    read.map_err(|fault| format!("its YAML cannot be parsed: {}", fault.cause))
}

fn in_scratch(
    limits: &Limits,
    prepare: impl FnOnce(&Path) -> std::io::Result<Vec<Command>>,
) -> Result<String, Obstacle> {
    let fault = |error| format!("a temporary folder cannot be written: {error}");
    let scratch = TempDir::new().map_err(fault)?;
    let commands = scratch.path().canonicalize().and_then(|it| prepare(&it));
    limits.run(commands.map_err(fault)?)
}

fn kustomize(folder: &Path, reaches_out: bool) -> Vec<Command> {
    let command = |(program, verb)| {
        let mut command = Command::new(program);
        command.arg(verb).arg(folder);
        // Flux allows that too, and the walk has found every file inside the repository.
        command.args(reaches_out.then_some("--load-restrictor=LoadRestrictionsNone"));
        command
    };
    [("kustomize", "build"), ("kubectl", "kustomize")]
        .map(command)
        .into()
}

/// Writes the kustomization that Flux or Argo CD would, outside the repository.
fn wrapped(
    recipe: &Recipe,
    fields: &Map<String, Value>,
    folder: &Path,
) -> std::io::Result<Vec<Command>> {
    let paths = |role| {
        let path = |it: &PathBuf| relative(it, folder).to_string_lossy().into_owned();
        Value::from_iter(recipe.paths(role).map(path))
    };
    let mut kustomization = Value::Object(fields.clone());
    kustomization["resources"] = paths(Role::Resource);
    kustomization["components"] = paths(Role::Modifier);
    std::fs::write(folder.join("kustomization.yaml"), kustomization.to_string())?;
    Ok(kustomize(folder, true))
}

fn helm(recipe: &Recipe, release: &Release, folder: &Path) -> std::io::Result<Vec<Command>> {
    let mut command = Command::new("helm");
    // A chart's schema can name URLs, which Helm would fetch.
    command.args(["template", "--skip-schema-validation", "--skip-tests"]);
    command
        .env("HELM_PLUGINS", folder.join("no-plugins"))
        .env_remove("HELM_NAMESPACE");
    command.args(
        recipe
            .finish
            .namespace
            .iter()
            .map(|it| format!("--namespace={it}")),
    );
    for (kind, version) in Kind::ALL
        .into_iter()
        .flat_map(|it| API_VERSIONS.map(|v| (it, v)))
    {
        let api = format!("{}/{version}", kind.group());
        command.arg(format!("--api-versions={api},{api}/{}", kind.name()));
    }
    // Helm would part a file's own name at a comma, and take the rest for a URL.
    let files = recipe
        .paths(Role::Modifier)
        .map(|it| text_of(it).unwrap_or_default());
    for (number, text) in files
        .chain(release.values.iter().map(Value::to_string))
        .enumerate()
    {
        let file = folder.join(format!("values-{number}.yaml"));
        std::fs::write(&file, text)?;
        command.arg("--values").arg(file);
    }
    command.args(&release.settings).args(["--", &release.name]);
    command.arg(chart::assembled(&recipe.folder, &folder.join("chart"), 0)?);
    Ok(vec![command])
}

fn finish(finish: &Finish, object: &mut Value) {
    let document = crate::document::Document::of_value(object);
    let is_namespaced = neighbour::Kind::of(document.root()).is_none_or(|it| it.is_namespaced());
    if let Some(metadata) = metadata_of(object) {
        let is_free =
            finish.forces_namespace || metadata.get("namespace").is_none_or(Value::is_null);
        if let Some(namespace) = finish
            .namespace
            .as_deref()
            .filter(|_| is_free && is_namespaced)
        {
            metadata.insert("namespace".to_owned(), namespace.into());
        }
        for key in ["labels", "annotations"]
            .into_iter()
            .filter(|it| finish.metadata[it].is_object())
        {
            json_patch::merge(
                metadata.entry(key).or_insert(json!({})),
                &finish.metadata[key],
            );
        }
    }
    finish.variables.iter().for_each(|it| it.fill(object));
}
