//! Files of values for a local chart that nothing in the repository is known to name, as when a
//! script or an ApplicationSet gives them to Helm.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::signs::pattern;
use super::walk::json_of;

/// The first one or two keys of each value that our templates read.
#[derive(Default)]
pub struct UsedValues(BTreeSet<Vec<String>>);

impl UsedValues {
    pub fn add(&mut self, template: &str) {
        static VALUE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\.Values\.(\w+)(?:\.(\w+))?"));
        for found in VALUE.captures_iter(template) {
            self.0.insert(
                found
                    .iter()
                    .skip(1)
                    .flatten()
                    .map(|it| it.as_str().to_owned())
                    .collect(),
            );
        }
    }

    /// Those of them that a file sets. One key alone is a sign only in a file that is called so, or
    /// that has few others.
    pub fn set_in(&self, file: &Path) -> Option<Value> {
        self.0.first()?;
        let values = json_of(file).filter(|it| it["kind"].is_null())?;
        let is_called_so = file
            .iter()
            .rev()
            .take(3)
            .any(|it| it.to_string_lossy().contains("values"));
        let all = values.as_object()?.keys();
        let used = all
            .clone()
            .filter(|key| self.0.iter().any(|it| it[0] == **key));
        let is_telling = is_called_so || 2 * used.count() >= all.count();
        let keys = self.0.iter().filter(|it| it.len() > 1 || is_telling);
        let set = keys.filter_map(|it| Some((it, values.pointer(&format!("/{}", it.join("/")))?)));
        Some(Vec::from_iter(set))
            .filter(|it| !it.is_empty())
            .map(|it| json!(it))
    }
}
