//! Rules that repeat offline what the API server checks against the CRD.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::crd::published;
use crate::crd::schema::Schema;
use crate::rules::engine::prelude::*;

rules!(
    /// The API server refuses the manifest.
    #[deny(Operator, Managed, Crunchy, Binding)]
    #[on(Offline)]
    #[remedy("add it")]
    #[examples(
        example(
            "spec.volume.size",
            "volume: {size: null}",
            "volume: {size: 1Gi}",
        ),
        example("spec.user", "user: null", "").binding(),
    )]
    fn required_field_missing<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        if subject.name.is_empty()
            && !subject.metadata.get("name").is_set()
            && !subject.metadata.get("generateName").is_set()
        {
            report.at(subject.metadata.get("name"), "this field is required");
        }
        schema(subject).walk(subject.object, &mut |node, schema| {
            for place in schema.missing(node) {
                report.at(place, "this field is required");
            }
        });
    }

    /// The API server refuses a value that breaks an enum, a pattern or a bound of the CRD.
    /// Releases differ, so only what all of them refuse counts, unless --with supplies the CRD.
    #[deny(Operator, Managed, Crunchy, Binding)]
    #[on(Offline)]
    #[remedy("write a value that the CRD allows")]
    #[examples(
        example(
            "spec.connectionPooler.mode",
            "connectionPooler: {mode: statement}",
            "connectionPooler: {mode: session}",
        ),
        example(
            "spec.logicalBackupSchedule",
            "logicalBackupSchedule: '0 3 * * 1-5'",
            "logicalBackupSchedule: '0 3 * * 1'",
        ),
        example("spec.target", "target: replicas", "target: Replicas").binding(),
    )]
    fn crd_refuses_value<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        schema(subject).walk(subject.object, &mut |node, schema| {
            for breach in schema.breaches(node) {
                let is_version = ["spec.postgresql.version", "spec.postgresVersion"]
                    .contains(&&*breach.node.path());
                let newer = match is_version && subject.schema.is_none() {
                    true => ", or give the CRD of a newer operator with --with",
                    false => "",
                };
                let draft = report.at(breach.node, format!("by the CRD, {}", breach.cause));
                draft.remedy(breach.remedy + newer);
                if breach.is_in_key {
                    draft.in_key();
                }
            }
        });
    }

    /// kubectl refuses a key that the CRD lacks, and other clients have it dropped in silence. A
    /// newer operator may know it.
    #[warn(Operator, Managed, Crunchy, Binding)]
    #[on(Offline)]
    #[remedy("remove it")]
    #[examples(
        example(
            "spec.enableLogicalBackups",
            "enableLogicalBackups: true",
            "enableLogicalBackup: true",
        ),
        example("spec.sslMode", "sslMode: require", "sslmode: require").binding(),
    )]
    fn unknown_field<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let whole = schema(subject);
        let mut searches = 0..50;
        whole.walk(subject.object, &mut |node, schema| {
            let known = || schema.properties.keys().map(String::as_str);
            let is_unknown = |key: &str| {
                !schema.is_map()
                    && !schema.properties.is_empty()
                    && !schema.properties.contains_key(key)
            };
            // SOPS takes its own key out again.
            for (key, child) in node
                .fields()
                .filter(|(key, _)| is_unknown(key) && *key != "sops")
            {
                let suggestion = report.suggest(key, known());
                // In an object of which only some fields are known, only a likely misspelling is
                // reported. A key in another case is none, because Go reads it all the same.
                if schema.is_partial()
                    && suggestion.is_none_or(|near| near.eq_ignore_ascii_case(key))
                {
                    continue;
                }
                let draft = report.at(child, "there is no such field, so it is refused or dropped");
                if let Some(home) = searches.next().and_then(|_| home_of(key, node, whole)) {
                    draft.remedy(format!("move it to {}", printable(&home, 200)));
                }
                draft
                    .in_key()
                    .or_suggest(suggestion.map(|near| printable(near, 64)).as_deref());
            }
        });
    }
);

/// That of the CRD which the user has supplied, or else what all releases agree on.
fn schema<'a>(subject: &Subject<'a>) -> &'a Schema {
    fn read(schema: serde_json::Value) -> Schema {
        Schema::deserialize(schema).expect("the built-in schemas are well-formed")
    }
    static OPERATOR: LazyLock<Schema> = LazyLock::new(|| read(published::postgresql(true)));
    static MANAGED: LazyLock<Schema> = LazyLock::new(|| read(published::postgresql(false)));
    static CRUNCHY: LazyLock<Schema> = LazyLock::new(|| read(published::postgres_cluster()));
    static BINDING: LazyLock<Schema> = LazyLock::new(|| read(published::postgresql_binding()));
    subject.schema.unwrap_or_else(|| match subject.mode {
        Operator | Configuration => &OPERATOR,
        Managed => &MANAGED,
        Crunchy => &CRUNCHY,
        Binding => &BINDING,
    })
}

/// The object that has a field of this name, at most two steps up or down from `place`.
fn home_of(key: &str, place: Node<'_>, whole: &Schema) -> Option<String> {
    fn homes<'s>(key: &str, schema: &'s Schema, path: Vec<&'s str>, into: &mut Vec<Vec<&'s str>>) {
        let fields = &schema.of_objects().properties;
        for (name, field) in fields {
            homes(key, field, [&path[..], &[name]].concat(), into);
        }
        if fields.contains_key(key) {
            into.push(path);
        }
    }
    let mut all = Vec::new();
    homes(key, whole.properties.get("spec")?, vec!["spec"], &mut all);
    let here = place.path_without_positions();
    let here: Vec<&str> = here
        .split_terminator('.')
        .filter_map(|step| step.split('[').next())
        .collect();
    let distance = |home: &Vec<&str>| {
        let shared = here.iter().zip(home).take_while(|(a, b)| a == b).count();
        here.len() + home.len() - 2 * shared
    };
    let nearest = all.iter().min_by_key(|home| (distance(home), home.len()));
    nearest
        .filter(|home| distance(home) <= 2)
        .map(|home| home.join("."))
}
