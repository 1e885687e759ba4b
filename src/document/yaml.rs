//! Documents from YAML or JSON text as kubectl reads it, with the position of every value.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use granit_parser::{Event, Parser, ScalarStyle, Span, Tag};
use serde::de::IgnoredAny;

use super::node::Node;
use super::scalar;
use super::tree::{Document, MAX_VALUES, Value};

const MAX_DEPTH: usize = 100;
/// Bounds what aliases of long strings can expand to.
const MAX_TEXT_BYTES: usize = 256 << 20;

/// Line and column, both from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

#[derive(Debug, thiserror::Error)]
#[error("{}:{}: {cause}", position.line, position.column)]
pub struct ReadError {
    pub position: Position,
    pub cause: String,
}

fn fault<T>(position: Position, cause: impl Into<String>) -> Result<T, ReadError> {
    Err(ReadError {
        position,
        cause: cause.into(),
    })
}

pub struct Located<'a> {
    pub document: Document<'a>,
    /// For each entry: where its key is, and where its value is.
    positions: Vec<(Position, Position)>,
}

impl Located<'_> {
    pub fn root(&self) -> Node<'_> {
        self.document.root()
    }

    /// Where the entry `anchor` stands: a scalar at its value, unless `at_key`; all else at its
    /// key.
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
        }
        let (value, children, anchor) = match event {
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

fn read_stream<'a>(
    text: &'a str,
    origin: Position,
    each: &mut impl FnMut(Located<'a>),
) -> Result<(), ReadError> {
    let mut reader = Reader {
        parser: Parser::new_from_str(text),
        origin,
        anchors: HashMap::new(),
        merged: 0,
    };
    loop {
        match reader.next()? {
            (Event::StreamEnd, _) => return Ok(()),
            (Event::StreamStart | Event::DocumentStart(..), _) => {}
            (Event::DocumentEnd, _) => (reader.anchors, reader.merged) = (HashMap::new(), 0),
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
                if located.root().is_set() {
                    each(located);
                }
            }
        }
    }
}

/// The ends of the values in `text`, if it is a stream of JSON objects.
fn json_ends(text: &str) -> Option<Vec<usize>> {
    if !text.trim_start().starts_with('{') {
        return None;
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    std::iter::from_fn(|| Some(values.next()?.ok().map(|_| values.byte_offset()))).collect()
}

pub fn is_json(text: &str) -> bool {
    json_ends(text).is_some()
}

/// Calls `each` with every document that is not empty, up to the first fault.
pub fn read<'a>(text: &'a str, mut each: impl FnMut(Located<'a>)) -> Result<(), ReadError> {
    let mut origin = Position { line: 1, column: 1 };
    let mut start = 0;
    for end in json_ends(text).unwrap_or_else(|| vec![text.len()]) {
        let part = &text[start..end];
        read_stream(part, origin, &mut each)?;
        origin = position_after(part, origin);
        start = end;
    }
    Ok(())
}

fn position_after(text: &str, origin: Position) -> Position {
    match text.rsplit_once('\n') {
        Some((_, last)) => Position {
            line: origin.line + text.matches('\n').count(),
            column: 1 + last.chars().count(),
        },
        None => Position {
            column: origin.column + text.chars().count(),
            ..origin
        },
    }
}

/// The text of a file in UTF-8 or UTF-16, without its byte-order mark.
pub fn decode(bytes: Vec<u8>) -> Result<String, ReadError> {
    let start = Position { line: 1, column: 1 };
    let unit: fn([u8; 2]) -> u16 = match bytes[..] {
        [0xff, 0xfe, ..] | [1..=127, 0, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] | [0, 1..=127, ..] => u16::from_be_bytes,
        _ => {
            return String::from_utf8(bytes)
                .map(without_marks)
                .or_else(|error| {
                    let valid = String::from_utf8_lossy(
                        &error.as_bytes()[..error.utf8_error().valid_up_to()],
                    );
                    fault(
                        position_after(&valid, start),
                        "this is neither UTF-8 nor UTF-16; save the file as UTF-8",
                    )
                });
        }
    };
    let (pairs, odd_byte) = bytes.as_chunks::<2>();
    let mut text = String::new();
    let whole = char::decode_utf16(pairs.iter().map(|pair| unit(*pair)))
        .all(|c| c.map(|c| text.push(c)).is_ok());
    if whole && odd_byte.is_empty() {
        Ok(without_marks(text))
    } else {
        fault(
            position_after(&text, start),
            "this is broken UTF-16; save the file as UTF-8",
        )
    }
}

/// Files joined with `cat` have a mark at the start of each.
fn without_marks(text: String) -> String {
    if text.contains('\u{feff}') {
        text.trim_start_matches('\u{feff}')
            .replace("\n\u{feff}", "\n")
    } else {
        text
    }
}

/// The first document of `text` as JSON; null if there is none.
pub fn to_json(text: &str) -> Result<serde_json::Value, ReadError> {
    let mut first = None;
    read(text, |located| {
        first.get_or_insert_with(|| {
            serde_json::to_value(located.root())
                .or_else(|error| fault(located.position(0, true), error.to_string()))
        });
    })?;
    first.unwrap_or(Ok(serde_json::Value::Null))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn anchors_merges_and_repeated_keys_read_as_in_kubectl() {
        let text = "a: &a {x: 1, z: 2}\nb: {x: 0, <<: *a, z: 3}\nc: 1\nc: !!str on\non: '0600'";
        let expected =
            json!({"a": {"x": 1, "z": 2}, "b": {"x": 1, "z": 3}, "c": "on", "true": "0600"});
        assert_eq!(to_json(text).unwrap(), expected);
    }

    #[test]
    fn json_streams_keep_their_positions_tabs_and_escapes() {
        let mut found = Vec::new();
        read(
            "{\"a\":\"\\ud83d\\ude00\\/\"}\n{\n\t\"a\": \"b\"}",
            |located| {
                let a = located.root().get("a");
                let Position { line, column } = located.position(a.anchor(), false);
                found.push((a.text().unwrap().to_owned(), line, column));
            },
        )
        .unwrap();
        assert_eq!(found, [("😀/".to_owned(), 1, 6), ("b".to_owned(), 3, 7)]);
    }

    #[test]
    fn alias_bombs_deep_nesting_and_cycles_are_errors() {
        let mut bomb = "a0: &a0 [x]\n".to_owned();
        let mut tower = bomb.clone();
        for level in 1..200 {
            if level < 30 {
                bomb += &format!("a{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1);
            }
            tower += &format!("a{level}: &a{level} [*a{}]\n", level - 1);
        }
        let brackets = "[".repeat(150) + &"]".repeat(150);
        for (text, cause) in [
            (&*bomb, "aliases expanded"),
            (&tower, "levels deep"),
            (&brackets, "levels deep"),
            ("a: &a [*a]", "alias"),
        ] {
            let error = to_json(text).unwrap_err();
            assert!(error.cause.contains(cause), "{error}");
        }
    }

    #[test]
    fn every_encoding_gives_the_same_text() {
        let text = "a: é\n";
        let utf16 = |mark: &str, bytes: fn(u16) -> [u8; 2]| {
            format!("{mark}{text}")
                .encode_utf16()
                .flat_map(bytes)
                .collect::<Vec<u8>>()
        };
        for bytes in [
            format!("\u{feff}{text}").into_bytes(),
            utf16("\u{feff}", u16::to_le_bytes),
            utf16("\u{feff}", u16::to_be_bytes),
            utf16("", u16::to_le_bytes),
        ] {
            assert_eq!(decode(bytes).unwrap(), text);
        }
        assert_eq!(
            decode(b"a: 1\nb: \xe9".to_vec()).unwrap_err().position,
            Position { line: 2, column: 4 }
        );
    }
}
