//! The manifest under review, with the questions that many rules ask of it.

use std::cell::OnceCell;

use super::rule::{CRUNCHY, MANAGED, OPERATOR, Runners};
use crate::document::Node;
use crate::model::metadata::{CONTROLLER_ANNOTATION, MANAGER};
use crate::model::resource;
use crate::model::settings::OperatorSettings;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Postgresql,
    Crunchy,
}

impl Kind {
    pub fn identify(group: &str, kind: &str) -> Option<Self> {
        [Self::Postgresql, Self::Crunchy].into_iter().find(|known| known.group() == group && known.name() == kind)
    }

    pub fn of(object: Node<'_>) -> Option<Self> {
        Self::identify(object.get("apiVersion").text()?.split_once('/')?.0, object.get("kind").text()?)
    }

    pub fn group(self) -> &'static str {
        match self {
            Self::Postgresql => resource::GROUP,
            Self::Crunchy => crate::model::crunchy::GROUP,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Postgresql => resource::KIND,
            Self::Crunchy => "PostgresCluster",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Create,
    Update,
    Delete,
    /// No write: a look at what is already stored.
    Inspect,
}

/// Worked out when the first rule asks, and kept for the others.
#[derive(Default)]
pub(super) struct Parsed<'a> {
    pub roles: OnceCell<Vec<crate::rules::roles::Role<'a>>>,
    pub parameters: OnceCell<Vec<crate::rules::situation::Parameter<'a>>>,
    pub hba: OnceCell<crate::rules::hba::Parsed<'a>>,
    pub basics: OnceCell<crate::rules::situation::Basics>,
}

pub struct Subject<'a> {
    pub kind: Kind,
    pub operation: Operation,
    pub runner: Runners,
    /// No API server has checked the manifest against its CRD.
    pub offline: bool,
    pub object: Node<'a>,
    pub metadata: Node<'a>,
    pub spec: Node<'a>,
    /// Empty while the API server has yet to generate it.
    pub name: &'a str,
    pub settings: &'a OperatorSettings,
    annotations: Node<'a>,
    old: Option<Box<Self>>,
    pub(super) parsed: Parsed<'a>,
}

impl<'a> Subject<'a> {
    pub fn new(kind: Kind, operation: Operation, object: Node<'a>, settings: &'a OperatorSettings) -> Self {
        let metadata = object.get("metadata");
        let annotations = metadata.get("annotations");
        let runner = match (kind, annotations.get(CONTROLLER_ANNOTATION).text()) {
            (Kind::Crunchy, _) => CRUNCHY,
            (_, Some(MANAGER)) => MANAGED,
            _ => OPERATOR,
        };
        let name = metadata.get("name").text().unwrap_or_default();
        Self {
            kind,
            operation,
            runner,
            offline: false,
            object,
            metadata,
            spec: object.get("spec"),
            name,
            settings,
            annotations,
            old: None,
            parsed: Parsed::default(),
        }
    }

    pub fn replacing(self, old: Node<'a>) -> Self {
        let old = Self { offline: self.offline, ..Self::new(self.kind, Operation::Inspect, old, self.settings) };
        Self { operation: Operation::Update, old: Some(Box::new(old)), ..self }
    }

    pub fn offline(self) -> Self {
        Self { offline: true, old: self.old.map(|old| Box::new(old.offline())), ..self }
    }

    /// The manifest that an update replaces.
    pub fn old(&self) -> Option<&Self> {
        self.old.as_deref()
    }

    pub fn annotation(&self, key: &'a str) -> Node<'a> {
        self.annotations.lookup(key)
    }
}
