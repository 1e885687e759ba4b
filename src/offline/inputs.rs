//! The input files in pieces, and the operator's objects among them, which must be known before any
//! manifest is judged.

use anyhow::Result;
use rayon::prelude::*;

use super::files;
use super::own_object::{OwnObject, may_be_in};
use super::patches::Patches;
use super::unrendered::{SkipReason, read_part, skip_reason_in_chart};
use super::walk::Source;
use crate::document::Node;
use crate::document::yaml::{Part, Position};

/// So much of a stream, which cannot be read twice, is searched for the operator's objects.
const LOOK_AHEAD_BYTES: usize = 2 << 20;

pub enum Piece {
    Part(Source, Result<Part>),
    /// A file that is not read at all.
    Skipped(SkipReason),
    Unreadable(anyhow::Error),
}

pub type Pieces = Box<dyn Iterator<Item = Piece>>;

pub fn pieces(source: Result<Source>) -> Pieces {
    let source = match source {
        Ok(source) => source,
        Err(error) => return Box::new([Piece::Unreadable(error)].into_iter()),
    };
    match skip_reason_in_chart(&source) {
        Some(reason) => Box::new([Piece::Skipped(reason)].into_iter()),
        None => Box::new(files::parts(&source.path).map(move |it| Piece::Part(source.clone(), it))),
    }
}

/// Finds the objects that may be the operator's.
pub struct Search<'a> {
    pub patches: &'a Patches,
    pub default_namespace: &'a str,
}

impl Search<'_> {
    pub fn in_piece(&self, piece: &Piece) -> Vec<OwnObject> {
        let mut found = Vec::new();
        let Piece::Part(source, Ok(part)) = piece else {
            return found;
        };
        if may_be_in(&part.text) {
            // A fault is reported when the part is checked.
            let _ = read_part(source, part, |located, lines_before| {
                let position = |node: Node<'_>, at_key| {
                    let position = located.position(node.anchor(), at_key);
                    Position {
                        line: lines_before + position.line,
                        ..position
                    }
                };
                for object in files::objects(located.root()) {
                    let own = OwnObject::read(
                        object,
                        self.default_namespace,
                        [&source.path, &source.input],
                    );
                    let own = own.filter(|_| !self.patches.hold(source, object));
                    found.extend(own.map(|it| it.placed(object, position)));
                }
            });
        }
        found
    }

    /// The objects in `sources`, and then all their pieces, of which few are in memory at a time.
    pub fn ahead(
        &self,
        sources: Vec<Result<Source>>,
    ) -> (Vec<OwnObject>, impl Iterator<Item = Pieces> + use<>) {
        let files = Vec::from_iter(sources.iter().flatten().filter(|it| it.real.is_some()));
        let in_file = |source: &Source| {
            Vec::from_iter(pieces(Ok(source.clone())).flat_map(|it| self.in_piece(&it)))
        };
        let mut found: Vec<OwnObject> = files.into_par_iter().flat_map_iter(in_file).collect();
        let open = |source: Result<Source>| -> Box<dyn FnOnce() -> Pieces> {
            if source.as_ref().is_ok_and(|it| it.real.is_some()) {
                return Box::new(|| pieces(source));
            }
            let (mut rest, mut read, mut bytes) = (pieces(source), Vec::new(), 0);
            while bytes < LOOK_AHEAD_BYTES
                && let Some(piece) = rest.next()
            {
                bytes += piece.size();
                found.extend(self.in_piece(&piece));
                read.push(piece);
            }
            Box::new(|| Box::new(read.into_iter().chain(rest)))
        };
        let opened = Vec::from_iter(sources.into_iter().map(open));
        (found, opened.into_iter().map(|it| it()))
    }
}

impl Piece {
    pub fn size(&self) -> usize {
        match self {
            Self::Part(_, Ok(part)) => part.text.len(),
            _ => 0,
        }
    }
}
