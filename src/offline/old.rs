//! The manifests that `check --old` compares with.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;

use super::files;
use super::walk::files_in;
use crate::document::{Node, yaml};
use crate::rules::Kind;

struct Manifest {
    namespace: Option<String>,
    json: String,
}

/// The old manifests by kind and name.
#[derive(Default)]
pub struct Old(HashMap<(&'static str, String), Vec<Manifest>>);

fn name_and_namespace(object: Node<'_>) -> (String, Option<String>) {
    let field = |key| object.get("metadata").get(key).text().map(str::to_owned);
    (field("name").unwrap_or_default(), field("namespace"))
}

impl Old {
    pub fn read(path: &Path) -> Result<Self> {
        let (mut old, mut is_a_list) = (Self::default(), false);
        for file in files_in(&[path.to_owned()]) {
            let file = file?;
            let mut add = |located: yaml::Located<'_>| {
                is_a_list |= files::is_list(located.root());
                for object in files::objects(located.root()) {
                    old.add(object);
                }
            };
            for part in files::parts(&file) {
                let part = part?;
                yaml::read(&part.text, &mut add).map_err(|error| {
                    files::located(&file, &error.after_lines(part.lines_before))
                })?;
            }
        }
        anyhow::ensure!(
            is_a_list || !old.0.is_empty(),
            "{} holds no postgresql or PostgresCluster to compare with",
            files::display_name(path)
        );
        Ok(old)
    }

    fn add(&mut self, object: Node<'_>) {
        if let Some(kind) = Kind::of(object) {
            let (name, namespace) = name_and_namespace(object);
            let json = serde_json::to_string(&object).unwrap_or_default();
            let namesakes = self.0.entry((kind.name(), name)).or_default();
            namesakes.push(Manifest { namespace, json });
        }
    }

    /// The old manifest that `object` updates, as JSON. One side may lack the namespace, because a
    /// manifest in Git often has none.
    pub fn counterpart(&self, kind: Kind, object: Node<'_>) -> Result<Option<&str>> {
        let (name, namespace) = name_and_namespace(object);
        let namesakes = self
            .0
            .get(&(kind.name(), name.clone()))
            .map_or(&[][..], Vec::as_slice);
        let exact = namesakes.iter().find(|old| old.namespace == namespace);
        let possible: Vec<_> = namesakes
            .iter()
            .filter(|old| old.namespace.is_none() || namespace.is_none())
            .collect();
        anyhow::ensure!(
            exact.is_some() || possible.len() <= 1,
            "--old has {name} in several namespaces; give this manifest one"
        );
        Ok(exact
            .or(possible.first().copied())
            .map(|old| old.json.as_str()))
    }
}
