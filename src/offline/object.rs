//! An object among the inputs, which can say where each of its values is written.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};

use super::pairing::Identity;
use crate::document::yaml::{Located, Part};
use crate::document::{Document, Node};
use crate::repository::{Provenance, RootName, Spot};
use crate::rules::Kind;

/// In the place of a file.
pub const LIVE: &str = "<live>";

/// Where an object comes from.
#[derive(Clone)]
pub struct Home {
    /// For a rendered object, the file that makes its root one.
    pub file: Arc<Path>,
    /// The path that was given: that file, or a folder above it.
    pub input: Arc<Path>,
    pub root: Option<Arc<RootName>>,
}

impl Home {
    pub fn root_name(&self) -> Option<String> {
        self.root.as_ref().map(|it| it.shown.clone())
    }
}

/// A part of a file, whose lines are found when one is first asked for.
pub struct Text {
    pub part: Part,
    starts: OnceLock<Vec<usize>>,
}

impl Text {
    pub fn new(part: Part) -> Arc<Self> {
        Arc::new(Self {
            part,
            starts: OnceLock::new(),
        })
    }

    /// By its number in the file.
    pub fn line(&self, number: usize) -> Option<&str> {
        let Part { text, lines_before } = &self.part;
        let starts = || {
            [0].into_iter()
                .chain(text.match_indices('\n').map(|it| it.0 + 1))
                .collect()
        };
        let start = self
            .starts
            .get_or_init(starts)
            .get(number.checked_sub(lines_before + 1)?)?;
        text[*start..].lines().next()
    }
}

#[derive(Clone)]
enum Body {
    /// With its anchor, as a document may be a List.
    Written(Arc<Located>, u32, Arc<Text>),
    Rendered(Arc<Document<'static>>, Arc<Provenance>),
}

#[derive(Clone)]
pub struct Object {
    pub home: Home,
    body: Body,
}

impl Object {
    pub fn written(home: &Home, document: &Arc<Located>, node: Node<'_>, text: &Arc<Text>) -> Self {
        Self {
            home: home.clone(),
            body: Body::Written(document.clone(), node.anchor(), text.clone()),
        }
    }

    pub fn rendered(home: &Home, json: &Value, provenance: &Arc<Provenance>) -> Self {
        let document = Document::of_value(json).into_owned();
        Self {
            home: home.clone(),
            body: Body::Rendered(document.into(), provenance.clone()),
        }
    }

    /// What the cluster has of an input.
    pub fn live(home: &Home, document: Document<'static>) -> Self {
        let provenance = Provenance::new(Vec::new(), Spot::at(LIVE, 1));
        Self {
            home: home.clone(),
            body: Body::Rendered(document.into(), provenance.into()),
        }
    }

    pub fn node(&self) -> Node<'_> {
        match &self.body {
            Body::Written(document, anchor, _) => document.root().anchored_at(*anchor).as_root(),
            Body::Rendered(document, _) => document.root(),
        }
    }

    pub fn name(&self) -> &str {
        self.node()
            .at(&["metadata", "name"])
            .text()
            .unwrap_or_default()
    }

    pub fn identity(&self, namespace: &str) -> Identity {
        let Home { file, input, root } = &self.home;
        let namespace = Some(namespace).filter(|it| !it.is_empty());
        Identity::new(self.node(), namespace, file, input).in_root(root.as_ref().map(|it| &it.key))
    }

    /// Of the value with this `anchor`, or of its key.
    pub fn locate(&self, anchor: u32, at_key: bool) -> Spot {
        match &self.body {
            Body::Written(document, _, text) => {
                let position = document.position(anchor, at_key);
                let line = text.line(position.line).map(str::to_owned);
                Spot {
                    file: self.home.file.to_path_buf(),
                    position,
                    line,
                }
            }
            Body::Rendered(_, provenance) => provenance.locate(self.node(), anchor, at_key),
        }
    }

    /// Where it begins.
    pub fn start(&self) -> Spot {
        self.locate(self.node().anchor(), true)
    }
}

/// A cluster that is not among the inputs.
pub struct Stored {
    pub kind: Kind,
    pub json: String,
    /// Where it begins.
    pub start: Spot,
    pub root: Option<String>,
}

impl Stored {
    pub fn of(kind: Kind, object: &Object) -> Self {
        Self {
            kind,
            json: json!(object.node()).to_string(),
            start: object.start(),
            root: object.home.root_name(),
        }
    }

    pub fn live(kind: Kind, json: &str) -> Self {
        Self {
            kind,
            json: json.to_owned(),
            start: Spot::at(LIVE, 1),
            root: None,
        }
    }
}
