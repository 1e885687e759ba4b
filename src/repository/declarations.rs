//! What an object of Flux or Argo CD has delivered from this repository.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::recipe::{Recipe, Role};
use super::stores::Stores;
use super::tree::Tree;
use super::values::argo_values;
use super::walk::json_of;
use super::{argo, flux};

/// A text without these words declares nothing.
pub fn may_be_in(text: &str) -> bool {
    text.contains(".toolkit.fluxcd.io/") || text.contains("argoproj.io/")
}

#[derive(Default)]
pub struct Declared {
    /// Each with the JSON pointer of the part of the object that it stands for.
    pub recipes: Vec<(String, Recipe)>,
    /// The files from which a remote chart gets values.
    pub consulted: Vec<PathBuf>,
}

fn merged(layers: impl IntoIterator<Item = Value>) -> Value {
    let mut values = json!({});
    for layer in layers.into_iter().filter(Value::is_object) {
        json_patch::merge(&mut values, &layer);
    }
    values
}

/// A release of a remote chart gets the values written into it that it takes from elsewhere.
pub fn declared_by(object: &mut Value, tree: &Tree, stores: Stores<'_>) -> Declared {
    let mut found = Declared::default();
    let group = object["apiVersion"]
        .as_str()
        .and_then(|it| it.split('/').next());
    let whole = |recipe| ("/spec".to_owned(), recipe);
    match (group, object["kind"].as_str()) {
        _ if !object["spec"].is_object() => {}
        (Some("kustomize.toolkit.fluxcd.io"), Some("Kustomization")) => {
            found
                .recipes
                .extend(flux::of_kustomization(&object["spec"], tree, stores).map(whole));
        }
        (Some("helm.toolkit.fluxcd.io"), Some("HelmRelease")) => {
            found
                .recipes
                .extend(flux::of_release(object, tree, stores).map(whole));
            let mut remote = Recipe::default();
            object["spec"]["values"] = merged(flux::values(&object["spec"], stores, &mut remote));
            found
                .consulted
                .extend(remote.paths(Role::Consulted).cloned());
        }
        (Some("argoproj.io"), Some("Application")) => {
            for pointer in argo::sources(object) {
                let source = object.pointer(&pointer).cloned().unwrap_or_default();
                let recipe = argo::of_source(object, &source, tree);
                found.recipes.extend(recipe.map(|it| (pointer.clone(), it)));
                let files = argo::value_files(object, &source["helm"], None, tree).targets;
                let layers = files.iter().filter_map(|it| json_of(&it.0));
                let values = merged(layers.chain([argo_values(&source["helm"])]));
                if let Some(Value::Object(helm)) = object.pointer_mut(&format!("{pointer}/helm")) {
                    helm.insert("valuesObject".to_owned(), values);
                }
                found.consulted.extend(files.into_iter().map(|it| it.0));
            }
        }
        _ => {}
    }
    found
}
