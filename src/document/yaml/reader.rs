//! Turns the parser's events into documents, with aliases and merge keys expanded within limits.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use granit_parser::{Event, Parser, ScalarStyle, Span, Tag};

use super::position::{Position, ReadError, fault};
use crate::document::node::Node;
use crate::document::scalar;
use crate::document::tree::{Document, MAX_VALUES, Value};

const MAX_DEPTH: usize = 100;
/// Bounds what aliases of long strings can expand to.
const MAX_TEXT_BYTES: usize = 256 << 20;

pub struct Located<'a> {
    pub document: Document<'a>,
    /// For each entry: where its key is, and where its value is.
    positions: Vec<(Position, Position)>,
}

impl Located<'_> {
    pub fn root(&self) -> Node<'_> {
        self.document.root()
    }

    /// The position of the entry `anchor`. That is its value's if it is a scalar and `at_key` is
    /// false, and otherwise its key's.
    pub fn position(&self, anchor: u32, at_key: bool) -> Position {
        let (key, value) = self.positions[anchor as usize];
        let is_scalar = !matches!(
            self.document.entries[anchor as usize].value,
            Value::Map | Value::List | Value::Null
        );
        if is_scalar && !at_key { value } else { key }
    }
}

/// A node before aliases and merge keys are expanded.
struct Tree<'a> {
    value: Value<'a>,
    position: Position,
    children: Vec<Child<'a>>,
    height: usize,
}

#[derive(Clone)]
struct Child<'a> {
    key: Cow<'a, str>,
    key_position: Position,
    tree: Rc<Tree<'a>>,
}

struct Reader<'a> {
    parser: Parser<'a, granit_parser::StrInput<'a>>,
    /// Where the parser's text starts in the file.
    origin: Position,
    anchors: HashMap<usize, Rc<Tree<'a>>>,
    /// How many values the document has so far, and how many of them merge keys have brought in.
    values: usize,
    merged: usize,
}

impl<'a> Reader<'a> {
    fn position(&self, line: usize, column_from_zero: usize) -> Position {
        let first_column = if line <= 1 { self.origin.column } else { 1 };
        Position {
            line: self.origin.line + line.saturating_sub(1),
            column: first_column + column_from_zero,
        }
    }

    fn next(&mut self) -> Result<(Event<'a>, Position), ReadError> {
        loop {
            match self.parser.next_event() {
                Some(Ok((Event::Comment(..), _))) => {}
                Some(Ok((event, Span { start, .. }))) => {
                    return Ok((event, self.position(start.line(), start.col())));
                }
                Some(Err(error)) => {
                    return fault(
                        self.position(error.marker().line(), error.marker().col()),
                        error.info(),
                    );
                }
                None => return Ok((Event::StreamEnd, self.origin)),
            }
        }
    }

    fn tree(
        &mut self,
        event: Event<'a>,
        position: Position,
        depth: usize,
    ) -> Result<Rc<Tree<'a>>, ReadError> {
        let too_deep = || {
            fault(
                position,
                format!("nested more than {MAX_DEPTH} levels deep"),
            )
        };
        if depth > MAX_DEPTH {
            return too_deep();
        } else if self.values > MAX_VALUES {
            return too_large(position);
        }
        let (value, mut children, anchor) = match event {
            Event::Alias(anchor) => {
                return self.anchors.get(&anchor).cloned().map_or_else(
                    || fault(position, "an alias refers to the value that holds it"),
                    Ok,
                );
            }
            Event::Scalar(text, style, anchor, tag) => {
                (typed(text, style, tag.as_deref()), Vec::new(), anchor)
            }
            Event::SequenceStart(_, anchor, _) => (Value::List, self.items(depth)?, anchor),
            Event::MappingStart(_, anchor, _) => (Value::Map, self.fields(depth)?, anchor),
            _ => return fault(position, "a value was expected"),
        };
        let height = children
            .iter()
            .map(|child| child.tree.height + 1)
            .max()
            .unwrap_or(0);
        if height > MAX_DEPTH {
            return too_deep();
        }
        children.shrink_to_fit();
        let tree = Rc::new(Tree {
            value,
            position,
            children,
            height,
        });
        if anchor != 0 {
            self.anchors.insert(anchor, Rc::clone(&tree));
        }
        Ok(tree)
    }

    fn items(&mut self, depth: usize) -> Result<Vec<Child<'a>>, ReadError> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(items),
                (event, key_position) => {
                    self.values += 1;
                    items.push(Child {
                        key: "".into(),
                        key_position,
                        tree: self.tree(event, key_position, depth + 1)?,
                    });
                }
            }
        }
    }

    fn fields(&mut self, depth: usize) -> Result<Vec<Child<'a>>, ReadError> {
        let mut fields = Vec::new();
        loop {
            let (event, key_position) = self.next()?;
            if event == Event::MappingEnd {
                return Ok(keep_last_of_each_key(fields));
            }
            self.values += 1;
            let is_merge =
                matches!(&event, Event::Scalar(text, ScalarStyle::Plain, ..) if text == "<<");
            let key = key_text(&*self.tree(event, key_position, depth + 1)?)?;
            let (event, position) = self.next()?;
            let tree = self.tree(event, position, depth + 1)?;
            if is_merge {
                self.merge(&tree, &mut fields)?;
            } else {
                fields.push(Child {
                    key,
                    key_position,
                    tree,
                });
            }
        }
    }

    /// As in kubectl, a merge overrides the keys above it, and earlier maps in a list override
    /// later ones.
    fn merge(&mut self, source: &Tree<'a>, fields: &mut Vec<Child<'a>>) -> Result<(), ReadError> {
        let maps: Vec<&Tree<'a>> = match source.value {
            Value::List => source
                .children
                .iter()
                .rev()
                .map(|item| &*item.tree)
                .collect(),
            _ => vec![source],
        };
        for map in maps {
            self.merged += 1 + map
                .children
                .iter()
                .map(|child| 1 + child.key.len() / 64)
                .sum::<usize>();
            if map.value != Value::Map {
                return fault(source.position, "<< needs a map or a list of maps");
            } else if self.merged > MAX_VALUES {
                return too_large(source.position);
            }
            fields.extend(map.children.iter().cloned());
        }
        Ok(())
    }
}

fn too_large<T>(position: Position) -> Result<T, ReadError> {
    fault(
        position,
        format!(
            "the document, with its aliases expanded, is larger than {MAX_VALUES} values or 256 MiB"
        ),
    )
}

fn typed<'a>(text: Cow<'a, str>, style: ScalarStyle, tag: Option<&Tag>) -> Value<'a> {
    let resolves = match tag.map(Tag::core_suffix) {
        Some(Some("int" | "float" | "bool" | "null")) => true,
        Some(_) => false,
        None => style == ScalarStyle::Plain,
    };
    resolves
        .then(|| scalar::resolve(&text))
        .flatten()
        .unwrap_or(Value::Text(text))
}

fn key_text<'a>(key: &Tree<'a>) -> Result<Cow<'a, str>, ReadError> {
    match &key.value {
        Value::Text(text) => Ok(text.clone()),
        Value::Bool(flag) => Ok(flag.to_string().into()),
        Value::Integer(number) => Ok(number.to_string().into()),
        Value::Float(number) => Ok(number.to_string().into()),
        Value::Map => fault(
            key.position,
            "a map is used as a key; if this is a template, render it first",
        ),
        Value::Null | Value::List => fault(key.position, "a key must be text"),
    }
}

fn keep_last_of_each_key(mut fields: Vec<Child<'_>>) -> Vec<Child<'_>> {
    let mut seen = HashSet::with_capacity(fields.len());
    let mut keep: Vec<bool> = fields
        .iter()
        .rev()
        .map(|field| seen.insert(&*field.key))
        .collect();
    fields.retain(|_| keep.pop().unwrap_or(true));
    fields
}

fn flatten<'a>(
    child: &Child<'a>,
    parent: u32,
    ordinal: u32,
    into: &mut Located<'a>,
    bytes: &mut usize,
) -> Option<()> {
    let tree = &child.tree;
    *bytes += child.key.len()
        + if let Value::Text(text) = &tree.value {
            text.len()
        } else {
            0
        };
    if *bytes > MAX_TEXT_BYTES {
        return None;
    }
    let index = into
        .document
        .push(child.key.clone(), tree.value.clone(), parent, ordinal)?;
    into.positions.push((child.key_position, tree.position));
    for (ordinal, grandchild) in (0..).zip(&tree.children) {
        flatten(grandchild, index, ordinal, into, bytes)?;
    }
    into.document.close(index);
    Some(())
}

pub fn read_stream<'a>(
    text: &'a str,
    origin: Position,
    each: &mut impl FnMut(Located<'a>),
) -> Result<(), ReadError> {
    let mut reader = Reader {
        parser: Parser::new_from_str(text),
        origin,
        anchors: HashMap::new(),
        values: 0,
        merged: 0,
    };
    loop {
        match reader.next()? {
            (Event::StreamEnd, _) => return Ok(()),
            (Event::StreamStart | Event::DocumentStart(..), _) => {}
            (Event::DocumentEnd, _) => {
                (reader.anchors, reader.values, reader.merged) = (HashMap::new(), 0, 0);
            }
            (event, position) => {
                let root = Child {
                    key: "".into(),
                    key_position: position,
                    tree: reader.tree(event, position, 0)?,
                };
                let mut located = Located {
                    document: Document::default(),
                    positions: Vec::new(),
                };
                if flatten(&root, 0, 0, &mut located, &mut 0).is_none() {
                    return too_large(position);
                }
                drop(root);
                if located.root().is_set() {
                    each(located);
                }
            }
        }
    }
}
