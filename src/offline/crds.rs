//! The CRDs that `--with` supplies, which take the place of the built-in schemas.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::json;

use crate::crd::published;
use crate::crd::schema::Schema;
use crate::document::Node;
use crate::rules::Kind;

#[derive(Default)]
pub struct Crds {
    /// With the kind and the version. Of two for one, the last counts.
    schemas: Vec<(Kind, String, Schema)>,
}

impl Crds {
    /// Says whether the object is the CRD of one of our kinds.
    pub fn add(&mut self, object: Node<'_>) -> Result<bool> {
        let text = |path| object.at(path).text().unwrap_or_default();
        let kind = Kind::identify(text(&["spec", "group"]), text(&["spec", "names", "kind"]));
        let Some(kind) = kind.filter(|_| text(&["kind"]) == "CustomResourceDefinition") else {
            return Ok(false);
        };
        let versions = object.at(&["spec", "versions"]).items();
        let served = versions.filter(|it| it.get("served").is_true());
        let specs: Vec<(&str, Node<'_>)> = served
            .filter_map(|version| {
                let spec = version.at(&["schema", "openAPIV3Schema", "properties", "spec"]);
                Some((version.get("name").text()?, spec))
            })
            .collect();
        let mut names: Vec<&str> = specs.iter().map(|(name, _)| *name).collect();
        if kind == Kind::Postgresql && !names.contains(&"v2beta1") {
            names.push("v2beta1");
        }
        for (version, spec) in specs.into_iter().filter(|(_, spec)| spec.is_map()) {
            let mut spec = json!(spec);
            if kind == Kind::Postgresql {
                published::extend_postgresql(&mut spec);
            }
            let schema = Schema::deserialize(published::object(spec, kind.group(), &names));
            let schema = schema
                .with_context(|| format!("the CRD of {} has a broken schema", kind.name()))?;
            self.schemas.push((kind, version.to_owned(), schema));
        }
        Ok(true)
    }

    /// For a version that the CRD lacks it is the schema of another, which says so.
    pub fn schema_for(&self, kind: Kind, object: Node<'_>) -> Option<&Schema> {
        let version = object.get("apiVersion").text()?.split_once('/')?.1;
        let of_kind = || self.schemas.iter().rev().filter(|(it, ..)| *it == kind);
        let (.., schema) = of_kind()
            .find(|(_, it, _)| it == version)
            .or(of_kind().next())?;
        Some(schema)
    }
}
