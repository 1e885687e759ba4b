//! Documents from JSON in one pass, and back.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Serialize, Serializer};

use super::{Document, MAX_VALUES, Node, Value};

/// Where in a Kubernetes object the reader is, as far as skipping depends on it.
#[derive(Clone, Copy)]
enum Scope {
    Object,
    Metadata,
    Annotations,
    Status,
    Whole,
}

impl Scope {
    /// The scope of the value under `key`, or `None` for bulk that no rule reads.
    fn enter(self, key: &str) -> Option<Self> {
        match (self, key) {
            (Self::Whole, _) => Some(Self::Whole),
            (Self::Object, "metadata") => Some(Self::Metadata),
            (Self::Object, "status") => Some(Self::Status),
            (Self::Metadata, "annotations") => Some(Self::Annotations),
            (Self::Metadata, "managedFields")
            | (Self::Annotations, "kubectl.kubernetes.io/last-applied-configuration")
            | (Self::Status, "conditions") => None,
            _ => Some(Self::Whole),
        }
    }
}

struct Reader<'d, 'a> {
    document: &'d mut Document<'a>,
    key: Cow<'a, str>,
    parent: u32,
    ordinal: u32,
    scope: Scope,
}

impl<'d, 'a> Reader<'d, 'a> {
    fn push<E: de::Error>(self, value: Value<'a>) -> Result<(&'d mut Document<'a>, u32), E> {
        match self.document.push(self.key, value, self.parent, self.ordinal) {
            Some(index) => Ok((self.document, index)),
            None => Err(E::custom(format_args!("more than {MAX_VALUES} values"))),
        }
    }

    fn leaf<E: de::Error>(self, value: Value<'a>) -> Result<(), E> {
        self.push(value).map(drop)
    }
}

impl<'a> DeserializeSeed<'a> for Reader<'_, 'a> {
    type Value = ();

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

#[derive(serde::Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Visitor<'a> for Reader<'_, 'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON value")
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        self.leaf(Value::Null)
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<(), E> {
        self.leaf(Value::Bool(flag))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<(), E> {
        self.leaf(Value::Integer(number.into()))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<(), E> {
        self.leaf(Value::Integer(number.into()))
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<(), E> {
        self.leaf(Value::Float(number))
    }

    fn visit_borrowed_str<E: de::Error>(self, text: &'a str) -> Result<(), E> {
        self.leaf(Value::Text(text.into()))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.leaf(Value::Text(text.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut items: A) -> Result<(), A::Error> {
        let (document, parent) = self.push(Value::List)?;
        for ordinal in 0.. {
            let item = Reader { document, key: "".into(), parent, ordinal, scope: Scope::Whole };
            if items.next_element_seed(item)?.is_none() {
                break;
            }
        }
        document.close(parent);
        Ok(())
    }

    fn visit_map<A: MapAccess<'a>>(self, mut fields: A) -> Result<(), A::Error> {
        let scope = self.scope;
        let (document, parent) = self.push(Value::Map)?;
        while let Some(Key(key)) = fields.next_key()? {
            match scope.enter(&key) {
                Some(scope) => fields.next_value_seed(Reader { document, key, parent, ordinal: 0, scope })?,
                None => fields.next_value::<IgnoredAny>().map(drop)?,
            }
        }
        document.close(parent);
        Ok(())
    }
}

impl<'a> Document<'a> {
    fn read<D: Deserializer<'a>>(deserializer: D, scope: Scope) -> Result<Self, D::Error> {
        let mut document = Self { entries: Vec::with_capacity(128) };
        Reader { document: &mut document, key: "".into(), parent: 0, ordinal: 0, scope }.deserialize(deserializer)?;
        Ok(document)
    }

    /// Reads all of `json`.
    pub fn from_json(json: &'a str) -> serde_json::Result<Self> {
        Self::read(&mut serde_json::Deserializer::from_str(json), Scope::Whole)
    }
}

/// Reads a Kubernetes object, leaving out the bulky parts that no rule reads.
impl<'de: 'a, 'a> Deserialize<'de> for Document<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Document::read(deserializer, Scope::Object)
    }
}

impl Serialize for Node<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.value() {
            Value::Null => serializer.serialize_unit(),
            Value::Bool(flag) => serializer.serialize_bool(*flag),
            Value::Integer(number) => serializer.serialize_i128(*number),
            Value::Float(number) => serializer.serialize_f64(*number),
            Value::Text(text) => serializer.serialize_str(text),
            Value::List => self.items().collect::<Vec<_>>().serialize(serializer),
            Value::Map => serializer.collect_map(self.fields().collect::<Vec<_>>()),
        }
    }
}
