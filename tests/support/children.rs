//! Has an API server judge and complete the children that `render` prints.

use std::collections::HashMap;

use serde_json::Value;

use super::control_plane::ControlPlane;
use super::recordings::CHILDREN;
use super::text;

/// Each of many cases has a namespace of its own, by which its children are told apart.
pub fn namespace(index: usize) -> String {
    format!("case-{index:04}")
}

/// Remembers what the API server has said of each child.
pub struct DryRuns<'a> {
    plane: &'a ControlPlane,
    answers: HashMap<String, Result<Value, String>>,
}

impl<'a> DryRuns<'a> {
    pub fn on(plane: &'a ControlPlane) -> Self {
        Self {
            plane,
            answers: HashMap::new(),
        }
    }

    /// One case's children in `list` as they would be stored, or the first refusal.
    pub fn of_case(&mut self, list: &Value, index: usize) -> Result<Vec<Value>, String> {
        let namespace = namespace(index);
        let store = |child: &Value| {
            let (_, group, plural) = CHILDREN
                .iter()
                .find(|it| it.0 == text(&child["kind"]))
                .unwrap();
            let path =
                format!("/{group}/namespaces/default/{plural}?dryRun=All&fieldValidation=Strict");
            let json = child.to_string().replace(&namespace, "default");
            let ask = |json: &String| {
                let answer =
                    self.plane
                        .api
                        .call("POST", &path, &serde_json::from_str(json).unwrap());
                answer.map_err(|failure| failure.message)
            };
            self.answers.entry(json).or_insert_with_key(ask).clone()
        };
        // They stand in the order of their cases.
        let all = list["items"].as_array().unwrap();
        let namespace_of = |child: &Value| text(&child["metadata"]["namespace"]);
        let from_first = all[all.partition_point(|it| namespace_of(it) < namespace)..].iter();
        from_first
            .take_while(|it| namespace_of(it) == namespace)
            .map(store)
            .collect()
    }
}
