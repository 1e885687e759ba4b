//! The dry run by which `install` and `doctor` reach the server, and what the server says of itself
//! in answer. Only it knows its flags, its config file and what it may read.

use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use super::admission::forbidden;
use super::answer::Answer;
use crate::document::Node;
use crate::model::neighbour::Kind;
use crate::model::operator::{Operator, Setting};
use crate::model::settings::without_credential;
use crate::model::surroundings::{Selection, Surroundings};
use crate::rules::Policies;

/// A dry run that carries this annotation is refused whatever the policy, which shows that calls
/// arrive. If its value is the uid of the ValidatingWebhookConfiguration, which shows that the
/// sender may read that, a `ServerInfo` follows the answer, as JSON.
pub const PROBE_ANNOTATION: &str = "pgwarden.dev/probe";
pub const PROBE_ANSWER: &str = "pgwarden received this probe";

#[derive(Clone, Copy, Default)]
pub struct Flags<'a> {
    pub operator_namespaces: &'a [String],
    pub looks_up: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ServerInfo {
    pub looks_up: bool,
    /// The plural of each kind, and whether a lookup of it has just worked.
    pub lookups: Vec<(String, bool)>,
    pub operator_namespaces: Vec<String>,
    pub operators: Vec<OperatorInfo>,
    /// Why the operator's settings cannot be read.
    pub fault: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OperatorInfo {
    pub source: String,
    pub must_restart: bool,
    /// Where the config file says otherwise.
    pub contradictions: Vec<String>,
}

impl ServerInfo {
    pub fn new(policies: &Policies, surroundings: &Surroundings, flags: Flags<'_>) -> Self {
        let works = |kind: Kind| {
            let answers: Vec<_> = trials(kind)
                .into_iter()
                .map(|it| surroundings.select(kind, it))
                .collect();
            (
                kind.resource().2.to_owned(),
                answers.iter().all(Option::is_some),
            )
        };
        let of_operator = |operator: &Operator| {
            let theirs = operator.settings.values();
            let ours = policies
                .configured()
                .configured
                .iter()
                .filter(|(key, _)| Setting::named(key).is_some());
            let ours = ours.map(|(key, value)| (key, without_credential(key, value.clone())));
            let differing = ours.filter(|(key, value)| theirs.get(*key) != Some(value));
            OperatorInfo {
                source: operator.source.clone(),
                must_restart: operator.awaited.is_some(),
                contradictions: differing
                    .map(|(key, value)| format!("{key} is {value} and not {}", theirs[key]))
                    .collect(),
            }
        };
        Self {
            looks_up: flags.looks_up,
            lookups: Kind::iter().map(works).collect(),
            operator_namespaces: flags.operator_namespaces.to_vec(),
            operators: policies.operators().map(of_operator).collect(),
            fault: policies.fault.clone(),
        }
    }
}

/// Without `info`, the annotation's value is handed on to be checked.
pub(super) fn answer(uid: &str, annotation: Node<'_>, info: Option<ServerInfo>) -> Answer {
    match info {
        Some(info) => forbidden(uid, format!("{PROBE_ANSWER}: {}", serde_json::json!(info))),
        None => Answer {
            proof: annotation.non_empty().map(str::to_owned),
            ..forbidden(uid, PROBE_ANSWER.to_owned())
        },
    }
}

/// Reads that need the same rights as those which the rules make of this kind.
fn trials(kind: Kind) -> Vec<Selection> {
    let get = Selection::Named("pgwarden-probe".to_owned());
    let list = Selection::Labelled(PROBE_ANNOTATION.to_owned(), "none".to_owned());
    match kind {
        Kind::Secret | Kind::ConfigMap | Kind::PriorityClass => vec![get],
        Kind::ResourceQuota | Kind::LimitRange | Kind::Pod => vec![list],
        _ => vec![get, list],
    }
}
