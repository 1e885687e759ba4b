//! Conversion between v1 and v2beta1, by table and by round trip.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::model::condition::Condition;
use crate::model::reason::Reason;
use crate::testing::{any_json, seeded};

const CREATED: &str = "2026-01-02T03:04:05Z";
const WORDS: [&str; 9] = [
    "",
    "Creating",
    "Updating",
    "Running",
    "CreateFailed",
    "UpdateFailed",
    "SyncFailed",
    "Invalid",
    "Hibernating",
];

fn to(version: Version, object: &Value) -> Value {
    serde_json::from_str(&convert(&object.to_string(), version).unwrap()).unwrap()
}

fn object(version: Version, status: Value) -> Value {
    let mut object = json!({
        "apiVersion": version.api_version(),
        "kind": "postgresql",
        "metadata": {"generation": 4, "creationTimestamp": CREATED},
    });
    if status != json!({}) {
        object["status"] = status;
    }
    object
}

fn recorded(word: &str, generation: i64) -> Value {
    let mut conditions = Conditions::default();
    let done = Reason::SwitchoverCompleted.with("");
    let switchover = Condition::new(ConditionType::SwitchoverSuccessful, true, done);
    for condition in core_conditions(&word.into())
        .into_iter()
        .chain([switchover])
    {
        conditions.set(
            condition,
            generation,
            "2026-05-05T00:00:00Z".parse().unwrap(),
        );
    }
    json!(conditions)
}

#[test]
fn every_legacy_value_gives_its_row_of_conditions() {
    for (word, reason, truths, generation) in [
        ("", "Pending", ["Unknown", "True", "False", "Unknown"], 0),
        (
            "Creating",
            "Creating",
            ["False", "True", "False", "Unknown"],
            4,
        ),
        (
            "Updating",
            "Updating",
            ["False", "True", "False", "Unknown"],
            4,
        ),
        ("Running", "Running", ["True", "False", "False", "True"], 4),
        (
            "CreateFailed",
            "CreateFailed",
            ["False", "False", "True", "False"],
            4,
        ),
        (
            "UpdateFailed",
            "UpdateFailed",
            ["False", "False", "True", "False"],
            4,
        ),
        (
            "SyncFailed",
            "SyncFailed",
            ["False", "False", "True", "False"],
            4,
        ),
        ("Invalid", "Invalid", ["False", "False", "True", "False"], 4),
        (
            "Hibernating",
            "UnknownStatus",
            ["Unknown", "False", "False", "Unknown"],
            4,
        ),
    ] {
        let status = &to(
            Version::V2beta1,
            &object(Version::V1, json!({"PostgresClusterStatus": word})),
        )["status"];
        assert_eq!(status["observedGeneration"], generation, "{word}");
        assert_eq!(status["PostgresClusterStatus"], word);
        for (index, kind) in [
            "Ready",
            "Reconciling",
            "Stalled",
            "ReconciliationSuccessful",
        ]
        .into_iter()
        .enumerate()
        {
            let condition = &status["conditions"][index];
            let found = ["type", "status", "reason", "lastTransitionTime"]
                .map(|key| condition[key].as_str().unwrap());
            assert_eq!(found, [kind, truths[index], reason, CREATED]);
        }
    }
}

#[test]
fn conditions_about_another_value_give_way_and_the_generation_stays() {
    let stored = json!({
        "PostgresClusterStatus": "UpdateFailed",
        "observedGeneration": 3,
        "conditions": recorded("Running", 3),
    });
    let status = &to(Version::V2beta1, &object(Version::V1, stored))["status"];
    assert_eq!(status["observedGeneration"], 3);
    assert_eq!(status["conditions"][0]["status"], "False");
    assert_eq!(status["conditions"][4]["type"], "SwitchoverSuccessful");
}

#[test]
fn a_spec_change_through_v2beta1_keeps_the_generation_that_was_read() {
    let mut changed = to(
        Version::V2beta1,
        &object(Version::V1, json!({"PostgresClusterStatus": "Running"})),
    );
    changed["metadata"]["generation"] = 5.into();
    assert_eq!(
        to(Version::V1, &changed)["status"],
        json!({"PostgresClusterStatus": "Running", "observedGeneration": 4})
    );
}

#[test]
fn a_missing_legacy_value_comes_from_the_conditions_unless_they_say_pending() {
    for word in WORDS {
        let v1 = to(
            Version::V1,
            &object(
                Version::V2beta1,
                json!({"observedGeneration": 2, "conditions": recorded(word, 2)}),
            ),
        );
        assert_eq!(
            v1["status"]["PostgresClusterStatus"].as_str(),
            Some(word).filter(|word| !word.is_empty())
        );
    }
}

#[test]
fn a_bare_string_is_the_legacy_value() {
    for word in &WORDS[1..] {
        let v2beta1 = to(Version::V2beta1, &object(Version::V1, json!(word)));
        assert_eq!(
            v2beta1,
            to(
                Version::V2beta1,
                &object(Version::V1, json!({"PostgresClusterStatus": word}))
            )
        );
        assert_eq!(
            to(Version::V1, &v2beta1)["status"],
            json!({"PostgresClusterStatus": word})
        );
    }
}

#[test]
fn numbers_and_nesting_beyond_any_parser_pass_as_text() {
    let odd = format!(
        "[123456789012345678901234567890, 1.10, 1e999, {}{}]",
        "[".repeat(500),
        "]".repeat(500)
    );
    let v1 =
        format!(r#"{{"apiVersion":"acid.zalan.do/v1","spec":{odd},"status":{{"odd":{odd}}}}}"#);
    assert_eq!(
        convert(&convert(&v1, Version::V2beta1).unwrap(), Version::V1).unwrap(),
        v1
    );
}

fn any_word() -> impl Strategy<Value = String> {
    prop_oneof![4 => prop::sample::select(&WORDS[..]).prop_map(String::from), 1 => ".{1,8}"]
}

fn any_recorded() -> impl Strategy<Value = Value> {
    (any_word(), 0i64..6).prop_map(|(word, generation)| recorded(&word, generation))
}

/// A field that is absent, holds anything, or, `odds` times as often as that, holds a `usual`
/// value.
fn stored_field(
    odds: u32,
    usual: impl Strategy<Value = Value>,
) -> impl Strategy<Value = Option<Value>> {
    prop::option::of(prop_oneof![odds => usual, 1 => any_json()])
}

fn with_anything_else(
    version: Version,
    fields: Vec<(&str, Option<Value>)>,
    others: (Value, Value, Value),
) -> Value {
    let status = fields
        .into_iter()
        .chain([("extra", Some(others.0).filter(Value::is_object))]);
    let mut object = object(
        version,
        status
            .filter_map(|(key, value)| Some((key, value?)))
            .collect(),
    );
    (object["spec"], object["unknown"]) = (others.1, others.2);
    object
}

#[proptest::property_test(config = seeded(1024))]
fn v1_comes_back_from_v2beta1_unchanged(
    #[strategy = stored_field(6, any_word().prop_map(Value::from))] word: Option<Value>,
    #[strategy = stored_field(6, (0i64..6).prop_map(Value::from))] generation: Option<Value>,
    #[strategy = stored_field(4, any_recorded())] conditions: Option<Value>,
    #[strategy = (any_json(), any_json(), any_json())] others: (Value, Value, Value),
) {
    let mut v1 = with_anything_else(
        Version::V1,
        vec![
            (PHASE_KEY, word),
            (OBSERVED_GENERATION, generation),
            (CONDITIONS, conditions),
        ],
        others,
    );
    let v2beta1 = to(Version::V2beta1, &v1);
    prop_assert!(v2beta1["status"]["observedGeneration"].is_i64());
    prop_assert_eq!(&v2beta1["status"]["conditions"][0]["type"], "Ready");
    // A generation that stands only in the conditions is a record too, and comes back in both
    // places.
    if v1["status"].get(OBSERVED_GENERATION).is_none()
        && v1["status"][CONDITIONS] == v2beta1["status"][CONDITIONS]
    {
        v1["status"][OBSERVED_GENERATION] =
            v1["status"][CONDITIONS][0][OBSERVED_GENERATION].clone();
    }
    prop_assert_eq!(to(Version::V1, &v2beta1), v1);
}

#[proptest::property_test(config = seeded(1024))]
fn v2beta1_comes_back_from_v1_unchanged(
    #[strategy = any_word()] word: String,
    #[strategy = prop_oneof![0i64..6, any::<i64>()]] generation: i64,
    derived: bool,
    #[strategy = (any_json(), any_json(), any_json())] others: (Value, Value, Value),
) {
    let as_read = to(
        Version::V2beta1,
        &object(Version::V1, json!({"PostgresClusterStatus": word})),
    );
    let conditions = if derived {
        as_read["status"][CONDITIONS].clone()
    } else {
        recorded(&word, generation)
    };
    let fields = vec![
        (PHASE_KEY, Some(word.into())),
        (OBSERVED_GENERATION, Some(generation.into())),
        (CONDITIONS, Some(conditions)),
    ];
    let v2beta1 = with_anything_else(Version::V2beta1, fields, others);
    prop_assert_eq!(to(Version::V2beta1, &to(Version::V1, &v2beta1)), v2beta1);
}

#[proptest::property_test(config = seeded(1024))]
fn any_status_and_any_metadata_convert(
    #[strategy = any_json()] status: Value,
    #[strategy = any_json()] metadata: Value,
) {
    for (from, other) in [
        (Version::V1, Version::V2beta1),
        (Version::V2beta1, Version::V1),
    ] {
        let converted = to(
            other,
            &json!({
                "apiVersion": from.api_version(),
                "metadata": metadata,
                "status": status,
            }),
        );
        prop_assert_eq!(&converted["metadata"], &metadata);
    }
}
