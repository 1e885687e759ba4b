//! The dry run by which `install` and `doctor` reach the server, and what the server says of itself
//! in answer. Only it knows its flags, its config file and what it may read.

use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use crate::model::neighbour::Kind;
use crate::model::operator::{Operator, is_the_operators};
use crate::model::surroundings::{Selection, Surroundings};
use crate::rules::Policies;

/// A dry run that carries this annotation is refused whatever the policy, which shows that calls
/// arrive. If its value is the uid of the ValidatingWebhookConfiguration, which shows that the
/// sender may read that, a `Report` follows the answer, as JSON.
pub const PROBE_ANNOTATION: &str = "pgwarden.dev/probe";
pub const PROBE_ANSWER: &str = "pgwarden received this probe";

#[derive(Clone, Copy, Default)]
pub struct Flags<'a> {
    pub operator_namespaces: &'a [String],
    pub looks_up: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub looks_up: bool,
    /// The plural of each kind, and whether a lookup of it has just worked.
    pub lookups: Vec<(String, bool)>,
    pub operator_namespaces: Vec<String>,
    pub operators: Vec<OperatorReport>,
    /// Why the operator's settings cannot be read.
    pub fault: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OperatorReport {
    pub source: String,
    pub must_restart: bool,
    /// Where the config file says otherwise.
    pub contradictions: Vec<String>,
}

impl Report {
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
                .filter(|(key, _)| is_the_operators(key));
            let differing = ours.filter(|(key, value)| theirs.get(*key) != Some(value));
            OperatorReport {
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
