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
    #[inline]
    pub fn read(&self) -> Field<'_, 'a> {
        Field {
            origin: self.origin,
            content: &self.content,
        }
    }

    /// The field of a map that the render has made.
    pub(super) fn find(&self, key: &str) -> Option<&Self> {
        self.content.find(key)
    }

    /// This, unless it is absent or empty text, which Go programs cannot tell apart.
    #[inline]
    pub fn or(self, other: Self) -> Self {
        if self.read().is_given() { self } else { other }
    }

    pub fn or_else(self, other: impl FnOnce() -> Self) -> Self {
        if self.read().is_given() {
            self
        } else {
            other()
        }
    }
}

impl<'a> Content<'a> {
    fn fields(&self) -> &[(&'a str, Value<'a>)] {
        match self {
            Self::Map(fields) => fields,
            Self::Json(inner) => match &inner.content {
                Self::Map(fields) => fields,
                _ => &[],
            },
            _ => &[],
        }
    }

    #[inline]
    fn find(&self, key: &str) -> Option<&Value<'a>> {
        // The fields of a volume's source stand in the volume under their own spelling.
        let is_it = |(name, value): &&(&str, Value<'a>)| {
            name.len() == key.len()
                && match value.content {
                    Self::AsWritten { ignores_case: true } => name.eq_ignore_ascii_case(key),
                    _ => *name == key,
                }
        };
        self.fields().iter().find(is_it).map(|(_, value)| value)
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
    #[inline]
    pub fn written(self) -> Option<Node<'a>> {
        self.origin
            .node()
            .filter(|_| matches!(self.content, Content::AsWritten { .. }))
    }

    pub(super) fn ignores_case(self) -> bool {
        matches!(self.content, Content::AsWritten { ignores_case: true })
    }

    #[inline]
    pub fn get(self, key: &'a str) -> Self {
        if let Some(value) = self.content.find(key) {
            return value.read();
        }
        let origin = match self.origin {
            Origin::Manifest(node) if self.ignores_case() => {
                Origin::Manifest(node.get_ignoring_case(key))
            }
            Origin::Manifest(node) => Origin::Manifest(node.get(key)),
            other => other,
        };
        let content = match self.content {
            Content::AsWritten { .. } => self.content,
            _ => &Content::Absent,
        };
        Self { origin, content }
    }

    /// Whether `key` is surely not set. This is quicker than `get`, which keeps its path.
    #[inline]
    pub fn lacks(&self, key: &'a str) -> bool {
        match (self.content, &self.origin) {
            (
                Content::AsWritten {
                    ignores_case: false,
                },
                Origin::Manifest(node),
            ) => !node.get(key).is_set(),
            (Content::AsWritten { .. }, Origin::Manifest(node)) => {
                !node.get_ignoring_case(key).is_set()
            }
            (content, _) => content.find(key).is_none(),
        }
    }

    pub fn at(self, path: &[&'a str]) -> Self {
        path.iter().fold(self, |field, key| field.get(key))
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
        let mut made = self.content.fields().iter();
        let mut written = self.written().map(|node| of_node(&node));
        let content = self.content;
        std::iter::from_fn(move || match &mut written {
            Some(nodes) => nodes
                .find(|it| it.1.is_set())
                .map(|(key, node)| (key, below(content, node))),
            None => made
                .find(|it| it.1.read().is_set())
                .map(|(key, value)| (*key, value.read())),
        })
    }

    #[inline]
    pub fn items(self) -> impl Iterator<Item = Self> {
        let mut made = match self.content {
            Content::List(items) => items.iter(),
            _ => [].iter(),
        };
        let (mut written, content) = (self.written().map(|node| node.items()), self.content);
        std::iter::from_fn(move || match &mut written {
            Some(nodes) => nodes.next().map(|node| below(content, node)),
            None => made.find(|it| it.read().is_set()).map(Value::read),
        })
    }

    #[inline]
    pub fn is_set(self) -> bool {
        match (self.content, &self.origin) {
            (Content::AsWritten { .. }, Origin::Manifest(node)) => node.is_set(),
            (content, _) => !matches!(content, Content::Absent),
        }
    }

    /// Set, and not to empty text.
    #[inline]
    pub fn is_given(self) -> bool {
        self.is_set() && self.text() != Some("")
    }

    #[inline]
    pub fn is_map(self) -> bool {
        matches!(self.content, Content::Map(_)) || self.written().is_some_and(|it| it.is_map())
    }

    #[inline]
    pub fn is_list(self) -> bool {
        let is_list = |node: Node<'_>| *node.value() == document::Value::List;
        matches!(self.content, Content::List(_)) || self.written().is_some_and(is_list)
    }

    pub fn has_children(self) -> bool {
        match self.is_list() {
            true => self.items().next().is_some(),
            false => self.fields().next().is_some(),
        }
    }

    #[inline]
    pub fn flag(self) -> Option<bool> {
        match (self.content, self.written().map(|node| node.value())) {
            (Content::Flag(flag), _) | (_, Some(document::Value::Bool(flag))) => Some(*flag),
            _ => None,
        }
    }

    pub fn is_true(self) -> bool {
        self.flag() == Some(true)
    }

    #[inline]
    pub fn integer(self) -> Option<i64> {
        match self.content {
            Content::Integer(number) => Some(*number),
            _ => self.written()?.integer(),
        }
    }

    #[inline]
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

    #[inline]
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
            (Content::Integer(ours), Content::Integer(theirs), _) => ours == theirs,
            (Content::Flag(ours), Content::Flag(theirs), _) => ours == theirs,
            (Content::Absent, Content::Absent, _) => true,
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

/// For a node within the `content` that is written.
fn below<'r, 'a>(content: &'r Content<'a>, node: Node<'a>) -> Field<'r, 'a> {
    let origin = Origin::Manifest(node);
    Field { origin, content }
}

/// Each item whose key an earlier one has, after that one.
pub fn repeats<T: Copy, K: Eq + std::hash::Hash>(
    items: impl Iterator<Item = T>,
    key: impl Fn(T) -> Option<K>,
) -> impl Iterator<Item = (T, T)> {
    // Most lists are short, and for those a search is quicker than a hash.
    const FEW: usize = 8;
    let (mut first, mut rest) = (Vec::<(K, T)>::new(), foldhash::HashMap::default());
    items.filter_map(move |item| {
        let key = key(item)?;
        if let Some((_, earlier)) = first.iter_mut().find(|(other, _)| *other == key) {
            return Some((std::mem::replace(earlier, item), item));
        } else if first.len() == FEW {
            return Some((rest.insert(key, item)?, item));
        }
        first.reserve_exact(FEW - first.len());
        first.push((key, item));
        None
    })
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
