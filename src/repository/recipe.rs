//! How the objects of a root are made, and from which files.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;
use serde_json::{Map, Value};

use super::tree::{Obstacle, may_hide_ours};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Its objects are passed on.
    Resource,
    /// A resource whose values may be copied into the others.
    Donor,
    /// A patch, a component, a template or values.
    Modifier,
    /// Flux or Argo CD makes another root of it.
    Declared,
    /// A ConfigMap in it gives variables or values.
    Consulted,
}

/// The files and folders that something loads.
#[derive(Clone, Default)]
pub struct Links {
    pub targets: Vec<(PathBuf, Role)>,
    /// The first one.
    pub obstacle: Option<Obstacle>,
    /// Whether one of our kinds may be behind an obstacle.
    pub may_hide_ours: bool,
}

impl Links {
    pub fn add(&mut self, target: Result<PathBuf, Obstacle>, role: Role) -> Option<PathBuf> {
        let target = target.map_err(|it| self.block(it)).ok()?;
        self.targets.push((target.clone(), role));
        Some(target)
    }

    pub fn block(&mut self, obstacle: impl Into<Obstacle>) {
        let obstacle = obstacle.into();
        self.may_hide_ours |= may_hide_ours(&obstacle);
        self.obstacle.get_or_insert(obstacle);
    }
}

/// What is serialized of a recipe is what its outcome depends on, beside its files.
#[derive(Clone, Default, Serialize)]
pub struct Recipe {
    #[serde(skip)]
    pub folder: PathBuf,
    /// The resources and components, or the chart and its files of values, in their order.
    #[serde(skip)]
    pub links: Links,
    pub build: Build,
    pub finish: Finish,
    /// What it takes from objects that the repository does not show.
    #[serde(skip)]
    pub unseen: Vec<String>,
    /// The ConfigMaps that it names, and that no root above it has.
    #[serde(skip)]
    pub sought: Vec<String>,
    /// The Kubernetes cluster to which Argo CD delivers it, unless that is Argo CD's own.
    pub destination: Option<String>,
}

impl Recipe {
    pub fn of(target: PathBuf, build: Build) -> Self {
        let mut recipe = Self {
            folder: target.clone(),
            build,
            ..Self::default()
        };
        recipe.links.add(Ok(target), Role::Resource);
        recipe
    }

    pub fn paths(&self, role: Role) -> impl Iterator<Item = &PathBuf> {
        self.links
            .targets
            .iter()
            .filter(move |it| it.1 == role)
            .map(|it| &it.0)
    }
}

#[derive(Clone, Serialize)]
pub enum Build {
    /// With the fields of a kustomization around the resources. Files alone need no tool.
    Resources(Map<String, Value>),
    Chart(Release),
}

impl Default for Build {
    fn default() -> Self {
        Self::Resources(Map::new())
    }
}

#[derive(Clone, Default, Serialize)]
pub struct Release {
    pub name: String,
    /// Each overrides those before it, and the files.
    pub values: Vec<Value>,
    /// Such as `--set=a.b=c`.
    pub settings: Vec<String>,
    /// None of them runs.
    pub post_renderers: Value,
}

/// What Flux or Argo CD does to the objects afterwards.
#[derive(Clone, Default, Serialize)]
pub struct Finish {
    pub namespace: Option<String>,
    /// Whether it replaces the one that an object has.
    pub forces_namespace: bool,
    /// Labels and annotations.
    pub metadata: Value,
    pub variables: Option<Variables>,
}

#[derive(Clone, Default, Serialize)]
pub struct Variables {
    /// `None` for one that is set, to a secret.
    pub known: BTreeMap<String, Option<String>>,
    /// Whether there may be more.
    pub is_open: bool,
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|it| !it.is_empty())
}

/// The `keys` that `from` has, for a kustomization. A patch is never taken from a path.
pub fn kustomize_fields(from: &Value, keys: &[&str]) -> Map<String, Value> {
    let inline = |it: &Value| serde_json::json!({"patch": it["patch"], "target": it["target"]});
    let field = |key: &&str| match &from[key] {
        Value::Null => None,
        list if *key == "patches" => Some((key.to_string(), items(list).map(inline).collect())),
        other => Some((key.to_string(), other.clone())),
    };
    keys.iter().filter_map(field).collect()
}
