//! What holds for a change to any field.

use proptest::prelude::*;

use super::*;
use crate::crd::shape::Shape;
use crate::crd::zalando::SPEC;
use crate::testing::{any_json, seeded};

/// For each value that `shape` can hold, a whole in which it is the one and the other.
fn variations(shape: Shape) -> Vec<[Value; 2]> {
    let wrapped = |inner, wrap: &dyn Fn(Value) -> Value| {
        variations(inner)
            .into_iter()
            .map(|both| both.map(wrap))
            .collect::<Vec<_>>()
    };
    match shape {
        Shape::Any | Shape::Text => vec![[json!("1"), json!("2")]],
        Shape::Integer => vec![[json!(2), json!(3)]],
        Shape::Flag => vec![[json!(false), json!(true)]],
        Shape::List(item) => wrapped(*item, &|mut item| {
            if let Value::Object(fields) = &mut item {
                fields.entry("name").or_insert("a".into());
            }
            json!([item])
        }),
        Shape::Map(value) => wrapped(*value, &|value| json!({"a": value})),
        Shape::Partial([]) => vec![[json!({"a": "1"}), json!({"a": "2"})]],
        Shape::Object(fields) | Shape::Partial(fields) => fields
            .iter()
            .flat_map(|field| wrapped(field.shape, &|value| json!({field.name: value})))
            .collect(),
    }
}

#[test]
fn every_field_of_the_crd_has_an_effect() {
    let all = variations(SPEC);
    assert!(all.len() > 150);
    for [first, second] in all {
        let [first, second] = [first, second].map(|spec| {
            let mut whole = manifest("");
            json_patch::merge(&mut whole["spec"], &spec);
            whole
        });
        for (old, new) in [
            (&first, &second),
            (&manifest(""), &second),
            (&second, &manifest("")),
        ] {
            let found = between(old, new, "", changes).listed;
            let is_known = |change: &Change| !change.detail.contains("does not know");
            assert!(
                !found.is_empty() && found.iter().all(is_known),
                "{found:?} for {}",
                second["spec"]
            );
        }
    }
    assert_eq!(
        effect("", "fieldOfALaterRelease: 1", ""),
        Some(Effect::Unknown)
    );
}

#[proptest::property_test(config = seeded(1000))]
fn any_value_in_any_field_gives_printable_lines_and_none_against_itself(
    field: prop::sample::Index,
    #[strategy = any_json()] was: Value,
    #[strategy = any_json()] is: Value,
    is_managed: bool,
) {
    let [old, new] = [was, is].map(|value| {
        let mut whole = manifest(if is_managed { MANAGED } else { "" });
        whole["spec"][field.get(SPEC.fields()).name] = value;
        whole
    });
    let details = between(&old, &new, "", changes)
        .listed
        .into_iter()
        .map(|it| it.path + &it.detail);
    for line in details.chain(between(&old, &new, "", outlook).warnings) {
        prop_assert!(!line.contains(char::is_control), "{line:?}");
    }
    prop_assert!(between(&new, &new, "", changes).listed.is_empty());
}
