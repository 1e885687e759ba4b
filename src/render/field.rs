//! Reads a rendered value as a `Node` reads a manifest: asking for what is not there is no error.

use std::borrow::Cow;

use serde::{Serialize, Serializer};

use super::value::{Content, Origin, Value};
use crate::document::{self, Node};
use crate::syntax::quantity::Quantity;

#[derive(Clone, Copy)]
pub struct Field<'r, 'a> {
    pub origin: Origin<'a>,
    content: &'r Content<'a>,
}

impl<'a> Value<'a> {
    pub fn read(&self) -> Field<'_, 'a> {
        Field {
            origin: self.origin,
            content: &self.content,
        }
    }

    /// This, unless it is absent or empty text, which Go programs cannot tell apart.
    pub fn or(self, other: Self) -> Self {
        if self.read().is_given() { self } else { other }
    }
}

impl<'a> From<Node<'a>> for Field<'_, 'a> {
    fn from(node: Node<'a>) -> Self {
        Self {
            origin: Origin::Manifest(node),
            content: &Content::AsWritten {
                ignores_case: false,
            },
        }
    }
}

impl<'a> From<Field<'_, 'a>> for Value<'a> {
    fn from(field: Field<'_, 'a>) -> Self {
        Self {
            origin: field.origin,
            content: field.content.clone(),
        }
    }
}

impl<'r, 'a> Field<'r, 'a> {
    /// Its node, if it stands as it is written.
    pub fn written(self) -> Option<Node<'a>> {
        self.origin
            .node()
            .filter(|_| matches!(self.content, Content::AsWritten { .. }))
    }

    pub(super) fn ignores_case(self) -> bool {
        matches!(self.content, Content::AsWritten { ignores_case: true })
    }

    /// For a node within what is written.
    fn below(self, node: Node<'a>) -> Self {
        Self {
            origin: Origin::Manifest(node),
            ..self
        }
    }

    pub fn get(self, key: &'a str) -> Self {
        if let Some(node) = self.written() {
            return self.below(if self.ignores_case() {
                node.get_ignoring_case(key)
            } else {
                node.get(key)
            });
        }
        // The fields of a volume's source stand in the volume under their own spelling.
        let is_it = |(name, value): &&(&str, Value<'a>)| {
            *name == key || (value.read().ignores_case() && name.eq_ignore_ascii_case(key))
        };
        let found = self.own_fields().iter().find(is_it);
        found.map_or_else(
            || Self {
                origin: self
                    .origin
                    .node()
                    .map_or(self.origin, |it| Origin::Manifest(it.get(key))),
                content: &Content::Absent,
            },
            |(_, value)| value.read(),
        )
    }

    pub fn at(self, path: &[&'a str]) -> Self {
        path.iter().fold(self, |field, key| field.get(key))
    }

    fn own_fields(self) -> &'r [(&'a str, Value<'a>)] {
        match self.content {
            Content::Map(fields) => fields,
            Content::Json(inner) => inner.read().own_fields(),
            _ => &[],
        }
    }

    /// Those that are set.
    pub fn fields(self) -> impl Iterator<Item = (&'a str, Self)> {
        self.children(Node::fields)
    }

    /// Like `fields`, for a map whose keys the user chooses.
    pub fn entries(self) -> impl Iterator<Item = (&'a str, Self)> {
        self.children(Node::entries)
    }

    fn children<I: Iterator<Item = (&'a str, Node<'a>)>>(
        self,
        of_node: impl Fn(&Node<'a>) -> I,
    ) -> impl Iterator<Item = (&'a str, Self)> {
        let written = self
            .written()
            .map(|node| of_node(&node))
            .into_iter()
            .flatten();
        let own = self
            .own_fields()
            .iter()
            .map(|(key, value)| (*key, value.read()));
        own.chain(written.map(move |(key, node)| (key, self.below(node))))
            .filter(|(_, field)| field.is_set())
    }

    pub fn items(self) -> impl Iterator<Item = Self> {
        let own = match self.content {
            Content::List(items) => &items[..],
            _ => &[],
        };
        let written = self
            .written()
            .map(|node| node.items())
            .into_iter()
            .flatten();
        let own = own.iter().map(Value::read).filter(|item| item.is_set());
        own.chain(written.map(move |node| self.below(node)))
    }

    pub fn is_set(self) -> bool {
        let is_made = || !matches!(self.content, Content::Absent);
        self.written().map_or_else(is_made, |node| node.is_set())
    }

    /// Set, and not to empty text.
    pub fn is_given(self) -> bool {
        self.is_set() && self.text() != Some("")
    }

    pub fn is_map(self) -> bool {
        matches!(self.content, Content::Map(_)) || self.written().is_some_and(|it| it.is_map())
    }

    pub fn is_list(self) -> bool {
        let is_list = |node: Node<'_>| *node.value() == document::Value::List;
        matches!(self.content, Content::List(_)) || self.written().is_some_and(is_list)
    }

    pub fn has_children(self) -> bool {
        self.items().next().is_some() || self.fields().next().is_some()
    }

    pub fn flag(self) -> Option<bool> {
        match (self.content, self.written().map(|node| node.value())) {
            (Content::Flag(flag), _) | (_, Some(document::Value::Bool(flag))) => Some(*flag),
            _ => None,
        }
    }

    pub fn is_true(self) -> bool {
        self.flag() == Some(true)
    }

    pub fn integer(self) -> Option<i64> {
        match self.content {
            Content::Integer(number) => Some(*number),
            _ => self.written()?.integer(),
        }
    }

    pub fn text(self) -> Option<&'r str> {
        match self.content {
            Content::Text(text) => Some(text),
            _ => self.written()?.text(),
        }
    }

    /// `text`, unless it was made for this render, and so ends with it.
    pub(super) fn lasting_text(self) -> Option<&'a str> {
        match self.content {
            Content::Text(Cow::Borrowed(text)) => Some(text),
            _ => self.written()?.text(),
        }
    }

    pub fn non_empty(self) -> Option<&'r str> {
        self.text().filter(|text| !text.is_empty())
    }

    /// A string, number or boolean as text.
    pub fn scalar(self) -> Option<Cow<'r, str>> {
        match self.content {
            Content::Text(text) => Some(Cow::Borrowed(text)),
            Content::Flag(flag) => Some(flag.to_string().into()),
            Content::Integer(number) => Some(number.to_string().into()),
            Content::Json(inner) => Some(as_go_writes(inner.read()).into()),
            _ => self.written()?.scalar(),
        }
    }

    pub fn quantity(self) -> Option<Quantity> {
        Quantity::parse(&self.scalar()?)
    }

    /// Equal as they stand. A guess equals only a guess.
    pub fn is_identical(self, other: Field<'_, 'a>) -> bool {
        let is_guess = |origin| matches!(origin, Origin::Unknown(_));
        match (
            self.content,
            other.content,
            self.written().zip(other.written()),
        ) {
            (.., Some((ours, theirs))) => ours.is_identical(theirs),
            _ if is_guess(self.origin) != is_guess(other.origin) => false,
            (Content::Json(ours), Content::Json(theirs), _) => {
                ours.read().is_identical(theirs.read())
            }
            (Content::Text(ours), Content::Text(theirs), _) => ours == theirs,
            _ if self.is_map() && other.is_map() => {
                all_pairs(self.fields(), other.fields(), |a, b| {
                    a.0 == b.0 && a.1.is_identical(b.1)
                })
            }
            _ if self.is_list() && other.is_list() => {
                all_pairs(self.items(), other.items(), Self::is_identical)
            }
            _ => self.is_set() == other.is_set() && self.scalar() == other.scalar(),
        }
    }

    /// Of two values that clash, the one that is better changed: the later, if the manifest has it.
    pub fn culprit((first, second): (Self, Self)) -> Self {
        match (first.origin, second.origin) {
            (Origin::Unknown(_), _) => first,
            (_, Origin::Manifest(_) | Origin::Unknown(_)) | (Origin::Operator, _) => second,
            _ => first,
        }
    }

    /// Calls `each` with the origin of this value and of those in it, down to what is written.
    pub fn each_origin(self, each: &mut impl FnMut(Origin<'a>)) {
        each(self.origin);
        if self.written().is_none() {
            let children = self.items().chain(self.fields().map(|(_, field)| field));
            children.for_each(|child| child.each_origin(each));
        }
    }
}

/// Each item whose key an earlier one has, after that one.
pub fn repeats<T: Copy, K: Eq + std::hash::Hash>(
    items: impl Iterator<Item = T>,
    key: impl Fn(T) -> Option<K>,
) -> impl Iterator<Item = (T, T)> {
    let mut seen = foldhash::HashMap::default();
    items.filter_map(move |item| Some((seen.insert(key(item)?, item)?, item)))
}

fn all_pairs<A, B>(
    mut ours: impl Iterator<Item = A>,
    mut theirs: impl Iterator<Item = B>,
    is_alike: impl Fn(A, B) -> bool,
) -> bool {
    ours.all(|a| theirs.next().is_some_and(|b| is_alike(a, b))) && theirs.next().is_none()
}

/// Go escapes these characters too.
fn as_go_writes(field: Field<'_, '_>) -> String {
    let json = serde_json::to_string(&field).unwrap_or_default();
    ['<', '>', '&', '\u{2028}', '\u{2029}']
        .into_iter()
        .fold(json, |json, character| {
            json.replace(character, &format!("\\u{:04x}", u32::from(character)))
        })
}

impl Serialize for Field<'_, '_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.content {
            Content::Absent | Content::AsWritten { .. } => self.written().serialize(serializer),
            Content::Flag(flag) => flag.serialize(serializer),
            Content::Integer(number) => number.serialize(serializer),
            Content::Text(_) | Content::Json(_) => self.scalar().serialize(serializer),
            Content::List(_) => serializer.collect_seq(self.items()),
            Content::Map(_) => serializer.collect_map(self.fields()),
        }
    }
}
