//! No rule quotes a secret. The examples lead into each rule, and a secret is put into their
//! values.

use super::*;

const SECRET: &str = "kt7wqzx9";

/// The JSON pointer of each string below `value`.
fn strings(value: &Value, at: &str) -> Vec<String> {
    let below = |key: &str, child| {
        let step = key.replace('~', "~0").replace('/', "~1");
        strings(child, &format!("{at}/{step}"))
    };
    match value {
        Value::String(_) => vec![at.to_owned()],
        Value::Object(fields) => fields.iter().flat_map(|(key, it)| below(key, it)).collect(),
        Value::Array(items) => (items.iter().enumerate())
            .flat_map(|(index, it)| below(&index.to_string(), it))
            .collect(),
        _ => Vec::new(),
    }
}

#[test]
fn no_finding_shows_a_secret_that_is_added_to_a_value_of_an_example() {
    let (mut tried, mut leaks) = (0, Vec::new());
    for rule in all() {
        for example in rule.examples {
            let [minimal, failing] = ["", example.fails].map(|it| example.manifest(it).unwrap());
            let old = example.old.map(|it| example.manifest(it).unwrap());
            let mut places = strings(&failing, "");
            places.retain(|at| minimal.pointer(at) != failing.pointer(at));
            for (at, form) in places.iter().flat_map(|at| (0..3).map(move |it| (at, it))) {
                let mut planted = failing.clone();
                let place = planted.pointer_mut(at).unwrap();
                let value = place.as_str().unwrap();
                *place = Value::from(match form {
                    0 => format!("postgres://app:{SECRET}@{value}"),
                    1 => format!("{value} password={SECRET}"),
                    _ => format!("{value},--dsn={SECRET}"),
                });
                let manifests = (&planted, old.as_ref());
                let verdict = in_circumstances_of((rule, example), rule.when, manifests);
                let lines = verdict.findings().map(Finding::line);
                leaks.extend(lines.filter(|line| line.to_lowercase().contains(SECRET)));
                tried += 1;
            }
        }
    }
    assert!(tried > 1000, "{tried}");
    assert!(leaks.is_empty(), "{}", leaks.join("\n"));
}

#[test]
fn a_password_in_the_place_of_a_key_is_not_shown() {
    let change = format!(
        "env: [{{name: A, valueFrom: {{secretKeyRef: {{name: a, key: \
                          '{SECRET}!'}}}}}}]"
    );
    let manifest = example("", "", "").manifest(&change).unwrap();
    let refusals = verdict(When::Always, &manifest, None, &Policy::default()).refusals;
    assert!(!refusals[0].line().contains(SECRET), "{refusals:?}");
}
