//! A rendered value, which borrows the manifest's text and knows where it comes from.

use std::borrow::Cow;

use crate::document::Node;

#[derive(Clone, Copy)]
pub enum Origin<'a> {
    /// The node may be an absent one: the place where the value would stand.
    Manifest(Node<'a>),
    Setting(&'static str),
    Operator,
    /// From this setting, whose value is not known. What stands for it is a guess.
    Unknown(&'static str),
}

impl<'a> Origin<'a> {
    pub fn node(self) -> Option<Node<'a>> {
        match self {
            Self::Manifest(node) => Some(node),
            _ => None,
        }
    }
}

impl std::fmt::Display for Origin<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Manifest(node) => f.write_str(&node.path()),
            Self::Setting(name) | Self::Unknown(name) => write!(f, "the operator's {name}"),
            Self::Operator => f.write_str("the operator"),
        }
    }
}

#[derive(Clone)]
pub(super) enum Content<'a> {
    Absent,
    /// The node of its origin, with all below it.
    AsWritten {
        ignores_case: bool,
    },
    Flag(bool),
    Integer(i64),
    Text(Cow<'a, str>),
    List(Vec<Value<'a>>),
    Map(Vec<(&'a str, Value<'a>)>),
    /// Text that holds this one value as JSON.
    Json(Box<Value<'a>>),
}

#[derive(Clone)]
pub struct Value<'a> {
    pub(super) origin: Origin<'a>,
    pub(super) content: Content<'a>,
}

/// A map. Each value is anything that turns into a `Value`; a `Node` stands as it is written.
macro_rules! object {
    ($($key:tt: $value:expr),* $(,)?) => {
        $crate::render::value::Value::of_fields(vec![$(($key, $value.into())),*])
    };
}

/// The value of one of the operator's settings, with that as its origin.
macro_rules! setting {
    ($settings:expr, $name:ident) => {
        $crate::render::value::Value::from(&$settings.$name)
            .by($crate::render::value::Origin::Setting(stringify!($name)))
    };
}

pub(super) use {object, setting};

impl<'a> Value<'a> {
    pub const ABSENT: Self = Self::new(Content::Absent);

    const fn new(content: Content<'a>) -> Self {
        Self {
            origin: Origin::Operator,
            content,
        }
    }

    /// For a place where a CRD prunes nothing. Go reads the keys there in any case.
    pub fn in_any_case(node: Node<'a>) -> Self {
        Self {
            origin: Origin::Manifest(node),
            content: Content::AsWritten { ignores_case: true },
        }
    }

    pub fn list<T: Into<Self>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::new(Content::List(items.into_iter().map(Into::into).collect()))
    }

    #[inline]
    pub fn of_fields(fields: Vec<(&'a str, Self)>) -> Self {
        Self::new(Content::Map(fields))
    }

    pub fn map(fields: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        Self::new(Content::Map(fields.into_iter().collect()))
    }

    /// A map in the order of its keys. Of two values with one key, the later one wins.
    pub fn merged(fields: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        let mut fields: Vec<_> = fields.into_iter().collect();
        if !fields.is_sorted_by(|a, b| a.0 < b.0) {
            fields.reverse();
            fields.sort_by_key(|(key, _)| *key);
            fields.dedup_by_key(|(key, _)| *key);
        }
        Self::new(Content::Map(fields))
    }

    pub fn into_json_text(self) -> Self {
        Self::new(Content::Json(Box::new(self)))
    }

    /// A piece of the operator's configuration. Every part of it has that `origin`.
    pub fn of_json(json: &'a serde_json::Value, origin: Origin<'a>) -> Self {
        use serde_json::Value as Json;
        let part = |json| Self::of_json(json, origin);
        let value = match json {
            Json::Null => Self::ABSENT,
            Json::Bool(flag) => (*flag).into(),
            Json::Number(number) => number
                .as_i64()
                .map_or(number.to_string().into(), Self::from),
            Json::String(text) => text.into(),
            Json::Array(items) => Self::list(items.iter().map(part)),
            Json::Object(fields) => Self::map(fields.iter().map(|(key, it)| (&**key, part(it)))),
        };
        value.by(origin)
    }

    /// For a value that is worked out. One that stands as it is written keeps its node.
    pub fn by(mut self, origin: Origin<'a>) -> Self {
        if !matches!(self.content, Content::AsWritten { .. }) {
            self.origin = origin;
        }
        self
    }

    pub fn at(self, node: Node<'a>) -> Self {
        self.by(Origin::Manifest(node))
    }

    fn is_absent(&self) -> bool {
        matches!(self.content, Content::Absent) && self.origin.node().is_none()
    }

    pub fn when(self, is_wanted: bool) -> Self {
        if is_wanted { self } else { Self::ABSENT }
    }

    /// The value of `key` in a map, which gets it if it lacks it.
    pub(super) fn set(&mut self, key: &'a str, value: Self) {
        if let Content::Map(fields) = &mut self.content {
            match fields.iter_mut().find(|(other, _)| *other == key) {
                Some((_, earlier)) => *earlier = value,
                None if value.is_absent() => {}
                None => fields.push((key, value)),
            }
        }
    }
}

impl<'a> From<Node<'a>> for Value<'a> {
    fn from(node: Node<'a>) -> Self {
        Self {
            origin: Origin::Manifest(node),
            content: Content::AsWritten {
                ignores_case: false,
            },
        }
    }
}

macro_rules! conversions {
    ($($from:ty => $content:expr,)*) => {$(
        impl<'a> From<$from> for Value<'a> {
            fn from(value: $from) -> Self {
                Self::new($content(value))
            }
        }
    )*};
}

conversions! {
    bool => Content::Flag,
    i64 => Content::Integer,
    String => |text| Content::Text(Cow::Owned(text)),
    &'a str => |text| Content::Text(Cow::Borrowed(text)),
    &'a String => |text: &'a String| Content::Text(Cow::Borrowed(text)),
    &bool => |flag: &bool| Content::Flag(*flag),
    &i64 => |number: &i64| Content::Integer(*number),
    &Option<bool> => |flag: &Option<bool>| flag.map_or(Content::Absent, Content::Flag),
    &Option<i64> => |number: &Option<i64>| number.map_or(Content::Absent, Content::Integer),
}

impl<T: Into<Self>> From<Option<T>> for Value<'_> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::ABSENT, Into::into)
    }
}
