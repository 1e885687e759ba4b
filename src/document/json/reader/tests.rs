//! The JSON reader must agree with serde_json on every input.

use proptest::prelude::*;

use super::*;
use crate::document::tree::MAX_VALUES;
use crate::testing::{any_json, seeded};

/// What the reader makes of `json`, and whether it can skip it.
fn ours(json: &str) -> (Option<serde_json::Value>, bool) {
    let whole = Document::from_json(json)
        .ok()
        .map(|document| serde_json::to_value(document.root()).unwrap());
    (
        whole,
        skip(json.as_bytes(), 0, MAX_DEPTH).is_ok_and(|end| is_end(json.as_bytes(), end)),
    )
}

#[track_caller]
fn assert_agrees(json: &str) {
    let theirs: Option<serde_json::Value> = serde_json::from_str(json).ok();
    let (whole, is_skipped) = ours(json);
    assert_eq!(whole, theirs, "{json}");
    // Neither reader checks an escape in a string that it skips.
    let they_skip = serde_json::from_str::<serde::de::IgnoredAny>(json).is_ok();
    assert!(
        is_skipped == theirs.is_some() || is_skipped == they_skip,
        "{json}"
    );
}

#[test]
fn numbers_words_and_punctuation_read_as_in_serde_json() {
    let values = "0 -0 01 -1 1. .1 1.5 1e3 1E+3 1e999 +1 999999999999999999 18446744073709551615 \
                  18446744073709551616 \
        -9223372036854775809 true tru truee null nul False [] [,] [1,] [1,,2] [1]] [1} {} {,} \
        {\"a\":{},\"b\":{},\"c\":1} {\"a\":{},\"b\"} {\"a\":{},\" {\"a\":{},} \
        {\"a\"} {\"a\":} {\"a\":1,} {a:1} \
        \"\\ud83d\\ude00\" \"\\ud83d\" \"\\u00e\" \"\\x\" \"é \u{0} 1\u{0}";
    for value in values
        .split(' ')
        .chain(["", " ", "1 2", "\t[ 1 ,\r\n{ \"a\" : { } } ] "])
    {
        assert_agrees(value);
        assert_agrees(&format!("[{value}]"));
    }
}

#[test]
fn an_escape_is_read_at_every_place_in_a_chunk() {
    for escape in [
        r#"\""#, r"\\", r#"\\\""#, r#"\\""#, r"\n", r"\u00e9", "\\", "\n", "\"", "é",
    ] {
        for (before, after) in (0..40).flat_map(|before| (0..20).map(move |after| (before, after)))
        {
            for start in ["", r#"\""#] {
                assert_agrees(&format!(
                    "\"{start}{}{escape}{}\"",
                    "a".repeat(before),
                    "b".repeat(after)
                ));
            }
        }
    }
}

#[test]
fn depth_and_size_are_bounded_in_what_is_read_and_not_in_what_is_skipped() {
    let nested = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
    assert!(Document::from_json(&nested(128)).is_ok());
    assert_eq!(
        Document::from_json(&nested(129)).unwrap_err(),
        JsonError::TooDeep
    );
    let bulk = format!(r#"{{"managedFields":{}}}"#, nested(100_000));
    assert!(Document::from_json_in(&bulk, Scope::Metadata).is_ok());
    assert_eq!(
        Document::from_json_in(&bulk.replace("[]", "[}"), Scope::Metadata).unwrap_err(),
        JsonError::Malformed
    );
    assert_eq!(
        Document::from_json(&format!("[{}0]", "0,".repeat(MAX_VALUES))).unwrap_err(),
        JsonError::TooLarge
    );
}

#[test]
fn bulk_is_left_out_only_where_kubernetes_puts_it() {
    let object = concat!(
        r#"{"metadata":{"managedFields":[1],"name":"a"},"#,
        r#""spec":{"metadata":{"managedFields":[2]}}}"#
    );
    let review = format!(r#"{{"request":{{"oldObject":{object}}}}}"#);
    let document = Document::from_json_in(&review, Scope::Review).unwrap();
    assert_eq!(
        serde_json::to_string(&document.root().get("request").get("oldObject")).unwrap(),
        object.replace(r#""managedFields":[1],"#, "")
    );
}

#[proptest::property_test(config = seeded(3000))]
fn any_json_whole_or_damaged_reads_as_in_serde_json(
    #[strategy = any_json()] value: serde_json::Value,
    place: prop::sample::Index,
    #[strategy = r#"[\\"{}\[\],: 0e.u-]{0,2}"#] patch: String,
) {
    let embedded = serde_json::json!([value.to_string(), value]).to_string();
    assert_agrees(&format!("{value:#}"));
    assert_agrees(&embedded);
    let (head, tail) = embedded.split_at(embedded.floor_char_boundary(place.index(embedded.len())));
    assert_agrees(head);
    assert_agrees(&format!(
        "{head}{patch}{}",
        &tail[tail.ceil_char_boundary(1)..]
    ));
}

/// Each value below `node` with its path, as a search for its key finds it.
fn found_by_search(node: Node<'_>, into: &mut Vec<(String, serde_json::Value)>) {
    into.push((node.path(), serde_json::json!(node)));
    for child in node
        .fields()
        .map(|(key, _)| node.get(key))
        .chain(node.items())
    {
        found_by_search(child, into);
    }
}

#[proptest::property_test(config = seeded(500))]
fn a_spec_that_is_partly_copied_from_the_first_reads_as_it_does_alone(
    #[strategy = prop::collection::vec(("[a-f\"]{0,2}", any_json(), any_json(), 0..5), 0..20)]
    fields: Vec<(String, serde_json::Value, serde_json::Value, i32)>,
) {
    let (mut new, mut old) = (serde_json::json!({}), serde_json::json!({}));
    for (key, value, other, fate) in &fields {
        match fate {
            0 => new[key] = value.clone(),
            1 => old[key] = value.clone(),
            2 => (new[key], old[key]) = (value.clone(), other.clone()),
            _ => (new[key], old[key]) = (value.clone(), value.clone()),
        }
    }
    let request = serde_json::json!({"object": {"spec": new}, "oldObject": {"spec": old}});
    let review = serde_json::json!({"request": request}).to_string();
    let documents = [Scope::Review, Scope::Whole].map(|it| Document::from_json_in(&review, it));
    let documents = documents.map(Result::unwrap);
    let [copied, read] = documents.each_ref().map(|document| {
        let mut found = Vec::new();
        found_by_search(document.root(), &mut found);
        found
    });
    assert_eq!(copied, read);

    let request = documents[0].root().get("request");
    for (key, ..) in &fields {
        let [ours, theirs] = ["object", "oldObject"].map(|it| request.at(&[it, "spec", key]));
        assert_eq!(ours.is_identical(theirs), new[key] == old[key]);
    }
}

#[test]
fn a_longer_number_and_a_field_in_between_are_not_taken_for_the_first_specs() {
    let specs = [
        r#"{"a":1,"b":2,"c":3,"d":4}"#,
        r#"{"a":1,"c":3,"d":4}"#,
        r#"{"a":1,"b":2,"c":3,"d":4}"#,
        r#"{"a":1,"b":23,"c":3,"d":4}"#,
    ];
    let object = format!(r#"{{"spec":{}}}"#, specs.join(r#","spec":"#));
    let document = Document::from_json_in(&object, Scope::Object).unwrap();
    assert_eq!(serde_json::to_string(&document.root()).unwrap(), object);
}

#[test]
fn every_key_of_a_large_map_is_found_and_of_two_alike_the_first() {
    let fields: Vec<String> = (0..600)
        .map(|number| format!(r#""{}-key-{}":[{number}]"#, number % 7, number % 500))
        .chain([r#""0-key-0":[600]"#.to_owned()])
        .collect();
    let json = format!("{{{}}}", fields.join(","));
    let document = Document::from_json(&json).unwrap();
    for number in 0..600 {
        let key = format!("{}-key-{}", number % 7, number % 500);
        let first = document.root().get(&key).items().next();
        assert_eq!(first.and_then(|it| it.integer()), Some(number));
    }
    assert!(!document.root().get("0-key-900").is_set());
}

#[test]
fn a_text_with_many_specs_has_each_read_or_copied_from_once() {
    let object = format!(r#"{{{}"status":1}}"#, r#""spec":{"a":1,"b":2},"#.repeat(4));
    let document = Document::from_json_in(&object, Scope::Object).unwrap();
    // A copy borrows its key from the original's text.
    let mut places: Vec<_> = document
        .root()
        .fields()
        .filter_map(|(_, spec)| Some(spec.fields().next()?.0.as_ptr()))
        .collect();
    places.dedup();
    assert_eq!(places.len(), 2);
}

#[test]
fn maps_with_few_keys_get_no_shortcuts_however_deep_they_are() {
    let chain = r#"{"a":"#.repeat(100) + "1" + &"}".repeat(100);
    assert!(Document::from_json(&chain).unwrap().shortcuts.is_empty());
}
