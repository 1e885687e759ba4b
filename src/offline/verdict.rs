//! The verdict on a manifest in a file, which may have values that are not known yet.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::document::{Document, Node};
use crate::rules::{Finding, Policy, Subject, Verdict, judge};
use crate::syntax::placeholder::holds_placeholder;

/// How many of the findings' own values are tried in the place of the placeholders.
const MAX_GUESSES: usize = 8;
const MAX_KEYS: usize = 32;
const OF_CRD: [&str; 2] = ["crd-refuses-value", "required-field-missing"];

pub fn judge_file(subject: &Subject<'_>, policy: &Policy) -> Verdict {
    let mut verdict = judge(subject, policy);
    // Where another rule refuses the same value, it says more than the CRD does.
    let explained = verdict
        .refusals
        .iter()
        .filter(|it| !OF_CRD.contains(&it.rule));
    let explained: HashSet<String> = explained.map(|it| it.path.clone()).collect();
    verdict
        .refusals
        .retain(|it| !OF_CRD.contains(&it.rule) || !explained.contains(&it.path));
    let manifests = [Some(subject), subject.old()];
    let is_unfinished = |it: &&Subject<'_>| {
        // What an API server has stored means what it says.
        !it.metadata.get("uid").is_set() && it.object.holds_text(holds_placeholder)
    };
    if verdict.total() > 0 && manifests.iter().flatten().any(is_unfinished) {
        keep_what_is_certain(&mut verdict, subject, policy);
    }
    verdict
}

/// Keeps the findings that stand whatever the placeholders turn out to be. A finding about one
/// field may rest on another, so the manifest is judged again with several values in their place.
fn keep_what_is_certain(verdict: &mut Verdict, subject: &Subject<'_>, policy: &Policy) {
    let place = |finding: &Finding| subject.object.anchored_at(finding.anchor);
    let is_about_placeholder = |finding: &Finding| {
        let last_key = finding.path.rsplit('[').next().filter(|_| finding.at_key);
        // A message that quotes a placeholder is about it.
        let value = place(finding).text().filter(|_| !finding.at_key);
        [value, last_key, Some(&finding.message)]
            .into_iter()
            .flatten()
            .any(holds_placeholder)
    };
    retain(verdict, |finding| !is_about_placeholder(finding));
    // A name that one field refers to may be the one that another field will get.
    let names = verdict
        .findings()
        .filter_map(|it| place(it).text())
        .take(MAX_GUESSES);
    let guesses = [json!("a"), json!(1), json!(3), json!(true), json!(false)];
    for guess in guesses
        .into_iter()
        .chain(names.map(Value::from))
        .collect::<Vec<_>>()
    {
        let mut keys = Vec::new();
        let mut fill = |it: &Subject<'_>| filled_in(it.object, &guess, &mut keys);
        let (new, old) = (fill(subject), subject.old().map(fill));
        let (new, old) = (
            Document::of_value(&new),
            old.as_ref().map(Document::of_value),
        );
        let again = judge(
            &subject.with_manifests(new.root(), old.as_ref().map(Document::root)),
            policy,
        );
        let is_cut_short = again.total() > again.findings().count();
        retain(verdict, |finding| {
            let path = keys
                .iter()
                .fold(finding.path.clone(), |path, (key, filled)| {
                    path.replace(&format!("[{key}]"), &format!("[{filled}]"))
                });
            let is_same = |it: &Finding| (it.rule, &it.path) == (finding.rule, &path);
            is_cut_short || again.findings().any(is_same)
        });
    }
}

fn retain(verdict: &mut Verdict, is_kept: impl Fn(&Finding) -> bool) {
    verdict.refusals.retain(&is_kept);
    verdict.warnings.retain(&is_kept);
}

/// `keys` gets each key with a placeholder, and what stands for it.
fn filled_in(node: Node<'_>, guess: &Value, keys: &mut Vec<(String, String)>) -> Value {
    match node.text() {
        Some(text) if holds_placeholder(text) => guess.clone(),
        _ if !node.has_children() => json!(node),
        _ if node.is_map() => node
            .fields()
            .map(|(key, child)| (key_for(key, guess, keys), filled_in(child, guess, keys)))
            .collect(),
        _ => node
            .items()
            .map(|item| filled_in(item, guess, keys))
            .collect(),
    }
}

fn key_for(key: &str, guess: &Value, keys: &mut Vec<(String, String)>) -> String {
    if !holds_placeholder(key) || keys.len() == MAX_KEYS {
        return key.to_owned();
    }
    if let Some((_, filled)) = keys.iter().find(|(it, _)| it == key) {
        return filled.clone();
    }
    let filled = guess.as_str().unwrap_or("a").to_owned() + &"a".repeat(keys.len());
    keys.push((key.to_owned(), filled.clone()));
    filled
}

/// Whether the API server would refuse it for its schema, whatever the policy says.
pub fn is_refused_by_crd(subject: &Subject<'_>) -> bool {
    let mut verdict = judge(subject, &Policy::default());
    let is_of_crd = |it: &Finding| OF_CRD.contains(&it.rule) || it.rule == "wrong-type";
    retain(&mut verdict, is_of_crd);
    if verdict.refusals.is_empty() {
        return false;
    } else if subject.object.holds_text(holds_placeholder) {
        keep_what_is_certain(&mut verdict, subject, &Policy::default());
    }
    !verdict.refusals.is_empty()
}
