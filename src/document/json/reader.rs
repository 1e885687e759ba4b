//! Documents from JSON in one pass, and back.

use std::borrow::Cow;
use std::ops::Range;

use serde::{Serialize, Serializer};

use super::scan::{
    JsonError, MAX_DEPTH, Result, bare_value, expect, is_end, members, skip, string, token,
};
use crate::document::node::Node;
use crate::document::tree::{Document, Value};

/// Where the reader is, as far as skipping depends on it.
#[derive(Clone, Copy)]
pub enum Scope {
    /// An `AdmissionReview`.
    Review,
    Request,
    /// A Kubernetes object.
    Object,
    /// The object of a review. Its conditions are those of the old one.
    NewObject,
    Metadata,
    Annotations,
    /// Nothing is skipped. What is as in the first spec is copied from that, and not read again.
    Spec,
    Status,
    /// A status in which the phase of a `postgresql` has been seen. An API server writes it first.
    StatusWithPhase,
    /// Nothing is skipped.
    Whole,
}

impl Scope {
    /// The scope of the value under `key`, or `None` for bulk that no rule reads.
    #[inline]
    fn enter(self, key: &str) -> Option<Self> {
        match (self, key) {
            (Self::Whole | Self::Spec, _) => Some(Self::Whole),
            (Self::Review, "request") => Some(Self::Request),
            (Self::Request, "object") => Some(Self::NewObject),
            (Self::Request, "oldObject") => Some(Self::Object),
            (Self::Object | Self::NewObject, "metadata") => Some(Self::Metadata),
            (Self::Object | Self::NewObject, "spec") => Some(Self::Spec),
            (Self::NewObject, "status") => Some(Self::Status),
            (Self::Metadata, "annotations") => Some(Self::Annotations),
            (
                Self::Request,
                "userInfo" | "resource" | "requestKind" | "requestResource" | "options",
            )
            | (Self::Metadata, "managedFields")
            | (Self::Annotations, "kubectl.kubernetes.io/last-applied-configuration")
            | (Self::StatusWithPhase, "conditions") => None,
            _ => Some(Self::Whole),
        }
    }
}

/// Where a value is to go.
#[derive(Clone, Copy)]
struct Place {
    parent: u32,
    ordinal: u32,
    scope: Scope,
    room: u8,
}

impl<'a> Document<'a> {
    /// Reads all of `json`.
    pub fn from_json(json: &'a str) -> Result<Self> {
        Self::from_json_in(json, Scope::Whole)
    }

    /// Leaves out the bulky parts that no rule reads.
    pub fn from_json_in(json: &'a str, scope: Scope) -> Result<Self> {
        let mut reader = Reader {
            json,
            document: Self {
                entries: Vec::with_capacity((json.len() / 32).clamp(128, 4096)),
                shortcuts: Vec::with_capacity(8),
            },
            first_spec: None,
        };
        let root = Place {
            parent: 0,
            ordinal: 0,
            scope,
            room: MAX_DEPTH,
        };
        let end = reader.value(0, json.into(), root)?;
        if is_end(json.as_bytes(), end) {
            Ok(reader.document)
        } else {
            Err(JsonError::Malformed)
        }
    }
}

/// Each method reads from the place `at` in the text, and gives the place after what it has read.
struct Reader<'a> {
    json: &'a str,
    document: Document<'a>,
    /// A review of an update has two specs, which are mostly alike.
    first_spec: Option<u32>,
}

impl<'a> Reader<'a> {
    #[inline(always)]
    fn value(&mut self, at: usize, key: Cow<'a, str>, place: Place) -> Result<usize> {
        let json = self.json;
        let (first, after) = token(json.as_bytes(), at);
        let (value, end) = match first {
            b'"' => string(json, after).map(|(text, end)| (Value::Text(text), end))?,
            b'{' => (Value::Map, after),
            b'[' => (Value::List, after),
            _ => bare_value(json.as_bytes(), after - 1)?,
        };
        let parent = self
            .document
            .push(key, value, place.parent, place.ordinal)
            .ok_or(JsonError::TooLarge)?;
        match first {
            b'{' | b'[' => self.members(end, first, Place { parent, ..place }),
            _ => Ok(end),
        }
    }

    fn members(&mut self, at: usize, opener: u8, within: Place) -> Result<usize> {
        let (json, bytes) = (self.json, self.json.as_bytes());
        let room = within.room.checked_sub(1).ok_or(JsonError::TooDeep)?;
        let mut place = Place {
            ordinal: 0,
            scope: Scope::Whole,
            room,
            ..within
        };
        let end = if opener == b'[' {
            members(bytes, at, b']', |at| {
                let end = self.value(at, "".into(), place);
                place.ordinal += 1;
                end
            })
        } else {
            let mut scope = within.scope;
            let mut twins = match scope {
                Scope::Spec => self.fields_of_twin(within.parent),
                _ => 0..0,
            };
            members(bytes, at, b'}', |at| {
                let start = expect(bytes, at, b'"')?;
                let (key, at) = string(json, start)?;
                if !twins.is_empty()
                    && let Some((twin, end)) = self.twin(&mut twins, &key, start)
                {
                    let copied = self.document.copy_field(twin, within.parent);
                    return copied.map(|()| end).ok_or(JsonError::TooLarge);
                }
                let at = expect(bytes, at, b':')?;
                if matches!(scope, Scope::Status) && key == "PostgresClusterStatus" {
                    scope = Scope::StatusWithPhase;
                }
                match scope.enter(&key) {
                    Some(scope) => self.value(at, key, Place { scope, ..place }),
                    None => skip(bytes, at, room),
                }
            })
        };
        self.document.close(within.parent);
        end
    }

    /// The entries that the spec at `spec` may copy. Specs go in pairs, so that no text, however
    /// many it has, makes the reader go through one of them twice.
    fn fields_of_twin(&mut self, spec: u32) -> Range<u32> {
        let Some(first) = self.first_spec.take() else {
            self.first_spec = Some(spec);
            return 0..0;
        };
        first + 1..self.document.entries[first as usize].end
    }

    /// The one of the `fields` that has the same text as the field whose `key` is at `start`, and
    /// the place after that text. An API server sorts keys, so those up to `key` are done with.
    fn twin(&self, fields: &mut Range<u32>, key: &str, start: usize) -> Option<(u32, usize)> {
        let entries = &self.document.entries;
        let twin = loop {
            let index = fields.clone().next()?;
            let field = &entries[index as usize];
            let order = key.cmp(&field.key);
            if order.is_lt() {
                return None;
            }
            fields.start = field.end;
            if order.is_eq() {
                break index;
            }
        };
        // The last field's text has no end that could be told.
        let text = self
            .document
            .source(twin)
            .filter(|_| fields.start < fields.end)?;
        let field = text.strip_suffix(b",\"")?;
        let is_same = self.json.as_bytes().get(start..)?.starts_with(text);
        is_same.then_some((twin, start + field.len()))
    }
}

impl Serialize for Node<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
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

#[cfg(test)]
mod tests;
