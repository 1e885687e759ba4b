//! The manifest under review, with the manifest that it replaces and the operator's settings.

use std::borrow::Cow;
use std::cell::OnceCell;

use super::roles::Role;
use crate::document::Node;
use crate::model::metadata::{CONTROLLER_ANNOTATION, MANAGER};
use crate::model::resource;
use crate::model::settings::OperatorSettings;
use crate::postgres::hba;
use crate::postgres::parameters::Definition;
use crate::postgres::value::patroni_boolean;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Postgresql,
    Crunchy,
}

impl Kind {
    pub fn identify(group: &str, kind: &str) -> Option<Self> {
        [Self::Postgresql, Self::Crunchy]
            .into_iter()
            .find(|known| known.group() == group && known.name() == kind)
    }

    pub fn of(object: Node<'_>) -> Option<Self> {
        Self::identify(
            object.get("apiVersion").text()?.split_once('/')?.0,
            object.get("kind").text()?,
        )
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
    /// Nothing is being written: the manifest is one that is already stored.
    Inspect,
}

/// Who runs a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Zalando's operator runs a `postgresql`.
    Operator,
    /// pgwarden runs a `postgresql` itself.
    Managed,
    /// Crunchy's operator runs a `PostgresCluster`.
    Crunchy,
}

impl Mode {
    pub const ALL: [Self; 3] = [Self::Operator, Self::Managed, Self::Crunchy];
}

/// A PostgreSQL parameter that the manifest sets.
pub struct Parameter<'a> {
    /// In lower case.
    pub name: Cow<'a, str>,
    pub value: Cow<'a, str>,
    pub node: Node<'a>,
    pub definition: Option<&'static Definition>,
}

/// The facts that most rules ask for.
pub(super) struct Basics {
    pub major: Option<u32>,
    pub instances: i64,
    pub is_standby: bool,
    pub is_clone: bool,
}

impl Parameter<'_> {
    pub fn number(&self) -> Option<f64> {
        self.definition?.number(&self.value)
    }

    pub fn is(&self, word: &str) -> bool {
        self.value.eq_ignore_ascii_case(word)
    }

    pub fn flag(&self) -> Option<bool> {
        patroni_boolean(&self.value)
    }
}

/// Each line of `pg_hba`, with the list item that holds it, parsed or with its fault.
pub type HbaLines<'a> = Vec<(Node<'a>, Result<hba::Line<'a>, String>)>;

/// Each of these is worked out when the first rule asks for it, and kept for the other rules.
#[derive(Default)]
pub struct Cache<'a> {
    pub(super) roles: OnceCell<Vec<Role<'a>>>,
    pub(super) parameters: OnceCell<Vec<Parameter<'a>>>,
    pub(super) basics: OnceCell<Basics>,
    pub hba_lines: OnceCell<HbaLines<'a>>,
}

pub struct Subject<'a> {
    pub kind: Kind,
    pub operation: Operation,
    pub mode: Mode,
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
    pub cache: Cache<'a>,
}

impl<'a> Subject<'a> {
    pub fn new(
        kind: Kind,
        operation: Operation,
        object: Node<'a>,
        settings: &'a OperatorSettings,
    ) -> Self {
        let metadata = object.get("metadata");
        let annotations = metadata.get("annotations");
        let mode = match (kind, annotations.get(CONTROLLER_ANNOTATION).text()) {
            (Kind::Crunchy, _) => Mode::Crunchy,
            (_, Some(MANAGER)) => Mode::Managed,
            _ => Mode::Operator,
        };
        let name = metadata.get("name").text().unwrap_or_default();
        Self {
            kind,
            operation,
            mode,
            offline: false,
            object,
            metadata,
            spec: object.get("spec"),
            name,
            settings,
            annotations,
            old: None,
            cache: Cache::default(),
        }
    }

    pub fn replacing(self, old: Node<'a>) -> Self {
        let old = Self {
            offline: self.offline,
            ..Self::new(self.kind, Operation::Inspect, old, self.settings)
        };
        Self {
            operation: Operation::Update,
            old: Some(Box::new(old)),
            ..self
        }
    }

    pub fn offline(self) -> Self {
        Self {
            offline: true,
            old: self.old.map(|old| Box::new(old.offline())),
            ..self
        }
    }

    /// The manifest that an update replaces.
    pub fn old(&self) -> Option<&Self> {
        self.old.as_deref()
    }

    pub fn annotation(&self, key: &'a str) -> Node<'a> {
        self.annotations.lookup(key)
    }
}
