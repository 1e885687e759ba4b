//! A secret is planted at every place of each schema, and no output of `check` or `plan` shows it.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::convert::command;
use crate::support::process::{pgwarden, run};
use crate::support::*;

/// Each planted secret is this, followed by the number of its place.
const SECRET: &str = "kt7wqzx";
const COMMANDS: [&str; 7] = [
    "check --output text",
    "check --output json",
    "check --output sarif",
    "check --output github",
    "plan --output text",
    "plan --output json",
    "plan --output markdown",
];

/// The keys that lead to a place. `[]` is an item of a list, and `*` any key of a map.
type Place = Vec<String>;

/// Every place, and not only those for a string: a secret also lands where it does not belong.
fn places(schema: &Value, at: Place, found: &mut Vec<Place>) {
    let named = schema["properties"].as_object().into_iter().flatten();
    let unnamed = [("[]", "items"), ("*", "additionalProperties")];
    let children = (named.map(|(key, it)| (&**key, it)))
        .chain(unnamed.map(|(key, part)| (key, &schema[part])));
    for (key, child) in children.filter(|(_, it)| it.is_object()) {
        places(child, [&at[..], &[key.to_owned()]].concat(), found);
    }
    if at.len() > 1 && at[0] != "status" {
        found.push(at);
    }
}

fn plant(value: &mut Value, place: &[String], secret: &str) {
    let Some((key, rest)) = place.split_first() else {
        return *value = secret.into();
    };
    if key == "[]" {
        if !value.is_array() {
            *value = json!([null]);
        }
        return plant(&mut value[0], rest, secret);
    }
    plant(&mut value[key.replace('*', "any")], rest, secret);
}

fn minimal(kind: &str) -> Value {
    match kind {
        "postgresql" => manifest("db", ""),
        "postgresqlbinding" => read_yaml(in_repository("manifests/examples/good/binding.yaml")),
        _ => yaml(
            "{apiVersion: postgres-operator.crunchydata.com/v1beta1, kind: PostgresCluster, \
             metadata: {name: db}, spec: {postgresVersion: 17, instances: [{dataVolumeClaimSpec: \
             {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}",
        ),
    }
}

/// The places from which a secret reaches any output, where `form` has it in place of `SECRET`. It
/// is added, changed and removed.
fn leaking_places(kind: &str, form: &str) -> BTreeSet<String> {
    let schema = serde_json::from_str(&command(&format!("schema {kind}"), "").ok()).unwrap();
    let mut all = Vec::new();
    places(&schema, Vec::new(), &mut all);
    assert!(all.len() > 5);
    let folder = TempDir::new().unwrap();
    for (file, prefix) in [
        ("plain", None),
        ("planted", Some("a")),
        ("other", Some("b")),
    ] {
        let document = |(number, place): (usize, &Place)| {
            let mut object = minimal(kind);
            object["metadata"]["name"] = format!("db{number}").into();
            if let Some(prefix) = prefix {
                let secret = form.replace("SECRET", &format!("{prefix}{SECRET}{number}"));
                plant(&mut object, place, &secret);
            }
            format!("---\n{}", serde_saphyr::to_string(&object).unwrap())
        };
        let documents: String = all.iter().enumerate().map(document).collect();
        std::fs::write(folder.path().join(file), documents).unwrap();
    }

    let (secret, mut leaking) = (Regex::new(&format!(r"(?i){SECRET}(\d+)")), BTreeSet::new());
    let changes = [
        ("plain", "planted"),
        ("planted", "other"),
        ("other", "plain"),
    ];
    let mut runs: Vec<_> = COMMANDS.iter().map(|it| (it, changes[0])).collect();
    runs.extend(changes[1..].iter().map(|change| (&COMMANDS[4], *change)));
    if all.len() > 1000 {
        // The other outputs are made of the same findings and plans.
        runs = vec![runs[0], runs[7]];
    }
    for (arguments, (old, new)) in runs {
        let mut command = pgwarden(folder.path());
        command
            .current_dir(folder.path())
            .args(arguments.split(' '));
        let outcome = run(command.args(["--old", old, new]), "");
        assert!(
            outcome.code < Some(2) && !outcome.stdout.is_empty(),
            "{outcome:?}"
        );
        let output = outcome.stdout + &outcome.stderr;
        let found = secret.as_ref().unwrap().captures_iter(&output);
        leaking.extend(found.map(|it| all[it[1].parse::<usize>().unwrap()].join(".")));
    }
    leaking
}

#[test]
fn a_login_or_an_option_is_shown_from_nowhere() {
    for kind in ["postgresql", "postgrescluster", "postgresqlbinding"] {
        for form in [
            "postgres://app:SECRET@db/shop",
            "--dsn=SECRET",
            "login password=SECRET",
        ] {
            assert_eq!(leaking_places(kind, form), BTreeSet::new(), "{form}");
        }
    }
}

#[test]
fn a_bare_word_is_shown_only_from_where_a_name_belongs() {
    let free_text = "password secret secret_access_key key_id token env.[].value command args \
                     annotations.* parameters.* global.* options users.*";
    let is_free_text = |place: &String| {
        let place = place.trim_end_matches(".[]").to_lowercase();
        free_text.split(' ').any(|end| place.ends_with(end))
    };
    for kind in ["postgresql", "postgrescluster"] {
        let mut shown = leaking_places(kind, "SECRET");
        assert!(shown.contains("metadata.labels.*"), "{shown:?}");
        shown.retain(is_free_text);
        assert_eq!(shown, BTreeSet::new());
    }
}

#[test]
fn a_secret_that_is_nearly_of_a_harmless_form_is_not_shown() {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("old"), manifest("db", "").to_string()).unwrap();
    for change in [
        "dockerImage: 'user:SECRET@shared.example.com/spilo:1'",
        "users: {'app:SECRET': []}, podAnnotations: {'password:SECRET': null}",
        "patroni: {pg_hba: [local all all ldap ldapbindpasswd SECRET, host all all a md5 SECRET]}",
        "patroni: {initdb: {auth-password: SECRET}}",
        "postgresql: {parameters: {timescaledb.license_key: SECRET, cron.password: SECRET}}",
    ] {
        let planted = manifest("db", &change.replace("SECRET", SECRET));
        for arguments in COMMANDS {
            let mut command = pgwarden(folder.path());
            command
                .current_dir(folder.path())
                .args(arguments.split(' '));
            let yaml = serde_saphyr::to_string(&planted).unwrap();
            let outcome = run(command.args(["--old", "old", "-"]), yaml);
            assert!(outcome.code < Some(2), "{outcome:?}");
            assert!(!format!("{outcome:?}").contains(SECRET), "{outcome:?}");
        }
    }
}
