//! Reads a typed spec from a stored one, which may hold anything. A value that does not fit costs
//! only itself, and its path is reported.

use serde_json::Value;
use serde_path_to_error::Segment;

use super::fields::Spec;

/// Each fault costs another reading of the spec. After this many, a fault costs its whole top-level
/// field, which bounds the work.
const MAX_SINGLE_FAULTS: usize = 16;

/// These fields become parts of a child. An unknown key in one of them is a fault, since the child
/// would otherwise lack it in silence. Everywhere else, unknown keys are passed over.
const COPIED_INTO_CHILDREN: [&str; 5] = [
    "env.",
    "nodeAffinity.",
    "tolerations.",
    "topologySpreadConstraints.",
    "volume.selector.",
];

/// In these maps a null declares its key, such as a user without flags. Elsewhere it is no value.
const NULL_IS_A_VALUE_IN: [&[&str]; 3] =
    [&["users"], &["patroni", "initdb"], &["patroni", "slots"]];

impl Spec {
    /// Returns the spec, and the path of each value in it that could not be read, such as
    /// `spec.tolerations[0].key`.
    pub fn read(stored: &Value) -> (Self, Vec<String>) {
        let (mut rest, mut unreadable) = (stored.clone(), Vec::new());
        drop_nulls(&mut rest, &NULL_IS_A_VALUE_IN);
        loop {
            let mut unknown = Vec::new();
            let mut note_unknown = |path: serde_ignored::Path<'_>| {
                if unknown.len() < MAX_SINGLE_FAULTS {
                    unknown.extend(copied_path(&path));
                }
            };
            let reader = serde_ignored::Deserializer::new(&rest, &mut note_unknown);
            // The error's own text is dropped, because it quotes the value, which may be a
            // password.
            let path = match serde_path_to_error::deserialize(reader) {
                Ok(spec) => return (spec, [unreadable, unknown].concat()),
                Err(error) => error.path().clone(),
            };
            let depth = if unreadable.len() < MAX_SINGLE_FAULTS {
                usize::MAX
            } else {
                1
            };
            let steps: Vec<&Segment> = path.iter().take(depth).collect();
            if !remove(&mut rest, &steps) {
                return (Self::default(), vec!["spec".to_owned()]);
            }
            unreadable.push(format!("spec.{path}"));
        }
    }
}

/// The path of an unknown key, if it lies in a field that is copied into a child.
fn copied_path(path: &serde_ignored::Path<'_>) -> Option<String> {
    // serde_ignored writes the step into an `Option` as `?`.
    let path = path.to_string().replace(".?", "");
    let is_copied = COPIED_INTO_CHILDREN
        .iter()
        .any(|field| path.starts_with(field));
    is_copied.then(|| format!("spec.{path}"))
}

/// Removes each field that is null, except below the paths in `kept`.
fn drop_nulls(value: &mut Value, kept: &[&[&str]]) {
    match value {
        _ if kept.iter().any(|path| path.is_empty()) => {}
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            for (key, value) in fields {
                let below = kept
                    .iter()
                    .filter_map(|path| path.strip_prefix(&[key.as_str()]));
                drop_nulls(value, &below.collect::<Vec<_>>());
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| drop_nulls(item, &[])),
        _ => {}
    }
}

/// Removes the deepest value that `path` leads to, and says whether there was one.
fn remove(value: &mut Value, path: &[&Segment]) -> bool {
    match (value, path) {
        (Value::Object(fields), [Segment::Map { key }, rest @ ..]) => {
            fields.get_mut(key).is_some_and(|field| remove(field, rest))
                || fields.remove(key).is_some()
        }
        (Value::Array(items), [Segment::Seq { index }, rest @ ..]) if *index < items.len() => {
            if !remove(&mut items[*index], rest) {
                items.remove(*index);
            }
            true
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::testing::{any_json, seeded, yaml};

    #[test]
    fn a_value_of_the_wrong_type_costs_only_itself_and_is_named() {
        let (spec, unreadable) = Spec::read(&yaml(
            "{numberOfInstances: 2, env: [{name: A, value: 1}], service: {type: NodePort, \
             nodePort: a}}",
        ));
        assert_eq!(unreadable, ["spec.env[0].value", "spec.service.nodePort"]);
        assert_eq!((spec.number_of_instances, &*spec.env[0].name), (2, "A"));
        assert_eq!(spec.service.unwrap().kind.as_deref(), Some("NodePort"));
    }

    #[test]
    fn an_unknown_key_is_a_fault_only_where_a_child_would_lack_it() {
        let (_, unreadable) = Spec::read(&yaml(
            "{future: 1, patroni: {future: 1}, tolerations: [{kye: a}], \
             volume: {selector: {a: b}}}",
        ));
        assert_eq!(
            unreadable,
            ["spec.tolerations.0.kye", "spec.volume.selector.a"]
        );
    }

    #[test]
    fn null_is_no_fault_and_still_declares_a_user() {
        let (spec, unreadable) = Spec::read(&yaml(
            "{env: null, podAnnotations: {a: null}, users: {app: null}}",
        ));
        assert_eq!(unreadable, [""; 0]);
        assert_eq!(spec.users, Some([("app".to_owned(), None)].into()));
    }

    #[test]
    fn a_null_is_read_the_same_whether_or_not_there_are_others() {
        for other in ["", "tls: null,"] {
            let (spec, unreadable) = Spec::read(&yaml(&format!(
                "{{{other} env: [{{name: HOSTS, value: a,b}}], patroni: {{slots: {{kept: null}}}}}}"
            )));
            assert_eq!(unreadable, [""; 0]);
            assert_eq!(json!(spec.patroni.slots), json!({"kept": null}));
        }
    }

    #[test]
    fn a_field_with_a_great_many_faults_is_given_up_and_the_others_are_kept() {
        let ranges: Value = (0..100_000).collect();
        let (spec, unreadable) =
            Spec::read(&json!({"allowedSourceRanges": ranges, "teamId": "shop"}));
        assert_eq!((spec.allowed_source_ranges, &*spec.team_id), (None, "shop"));
        assert_eq!(unreadable.len(), MAX_SINGLE_FAULTS + 1);
    }

    const FIELDS: &str =
        "env|patroni|volume|users|service|standby|nodeAffinity|tolerations|tls|future";

    #[proptest::property_test(config = seeded(500))]
    fn any_value_in_one_field_leaves_the_others_alone(
        #[strategy = FIELDS] field: String,
        #[strategy = any_json()] value: Value,
    ) {
        let (spec, unreadable) = Spec::read(&json!({"numberOfInstances": 2, &field: value}));
        prop_assert_eq!(spec.number_of_instances, 2);
        let prefix = format!("spec.{field}");
        prop_assert!(unreadable.iter().all(|path| path.starts_with(&prefix)));
    }
}
