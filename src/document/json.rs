//! Documents from JSON in one pass, and back.
//!
//! The reader is our own because a review is mostly text to be skipped, and serde_json takes longer
//! to skip it than this takes to build the tree. Escapes and unusual numbers are still serde_json's
//! to decode.

use std::borrow::Cow;

use serde::{Serialize, Serializer};
use wide::u8x16;

use super::node::Node;
use super::tree::{Document, MAX_VALUES, Value};

const MAX_DEPTH: u8 = 128;
const CHUNK: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum JsonError {
    #[error("it is not valid JSON")]
    Malformed,
    #[error("it is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("it has more than {MAX_VALUES} values")]
    TooLarge,
}

type Result<T> = std::result::Result<T, JsonError>;

/// Where the reader is, as far as skipping depends on it.
#[derive(Clone, Copy)]
pub enum Scope {
    /// An `AdmissionReview`.
    Review,
    Request,
    /// A Kubernetes object.
    Object,
    Metadata,
    Annotations,
    Status,
    /// Nothing is skipped.
    Whole,
}

impl Scope {
    /// The scope of the value under `key`, or `None` for bulk that no rule reads.
    #[inline]
    fn enter(self, key: &str) -> Option<Self> {
        match (self, key) {
            (Self::Whole, _) => Some(Self::Whole),
            (Self::Review, "request") => Some(Self::Request),
            (Self::Request, "object" | "oldObject") => Some(Self::Object),
            (Self::Object, "metadata") => Some(Self::Metadata),
            (Self::Object, "status") => Some(Self::Status),
            (Self::Metadata, "annotations") => Some(Self::Annotations),
            (
                Self::Request,
                "userInfo" | "resource" | "requestKind" | "requestResource" | "options",
            )
            | (Self::Metadata, "managedFields")
            | (Self::Annotations, "kubectl.kubernetes.io/last-applied-configuration")
            | (Self::Status, "conditions") => None,
            _ => Some(Self::Whole),
        }
    }
}

/// For each of the bytes from `at` on, a bit: whether it is a quote, a backslash, or a control
/// character. The end of the text counts as a control character.
#[inline(always)]
fn classify(bytes: &[u8], at: usize) -> [u32; 3] {
    let rest = bytes.get(at..).unwrap_or_default();
    let chunk = u8x16::from_array(rest.first_chunk().copied().unwrap_or_else(|| padded(rest)));
    let bits = |byte| chunk.simd_eq(u8x16::splat(byte)).to_bitmask();
    [
        bits(b'"'),
        bits(b'\\'),
        chunk.min(u8x16::splat(0x1f)).simd_eq(chunk).to_bitmask(),
    ]
}

#[cold]
fn padded(rest: &[u8]) -> [u8; CHUNK] {
    std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0))
}

/// Passes text in which every escape is that of a quote, as in embedded JSON, up to any other
/// special byte.
#[inline(always)]
fn past_escaped_quotes(bytes: &[u8], mut at: usize) -> usize {
    let mut is_escaped = 0;
    loop {
        let [quotes, backslashes, controls] = classify(bytes, at);
        let after_backslash = (backslashes << 1) | is_escaped;
        let others = ((after_backslash ^ quotes) | controls) & 0xffff;
        if others != 0 {
            let first = others.trailing_zeros();
            return at + first as usize - ((after_backslash >> first) & 1) as usize;
        }
        (at, is_escaped) = (at + CHUNK, after_backslash >> CHUNK);
    }
}

/// The place after the closing quote of a string that goes on at `at`.
fn end_of_escaped_string(bytes: &[u8], mut at: usize) -> Result<usize> {
    loop {
        at = past_escaped_quotes(bytes, at);
        at += match bytes.get(at..).unwrap_or_default() {
            [b'"', ..] => return Ok(at + 1),
            [
                b'\\',
                b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't',
                ..,
            ] => 2,
            [b'\\', b'u', a, b, c, d, ..]
                if [a, b, c, d].iter().all(|digit| digit.is_ascii_hexdigit()) =>
            {
                6
            }
            _ => return Err(JsonError::Malformed),
        };
    }
}

/// For a string whose opening quote is before `at`: the place after it, and whether it has escapes.
#[inline(always)]
fn end_of_string(bytes: &[u8], mut at: usize) -> Result<(usize, bool)> {
    loop {
        let [quotes, backslashes, controls] = classify(bytes, at);
        let special = quotes | backslashes | controls;
        if special != 0 {
            at += special.trailing_zeros() as usize;
            return match bytes.get(at) {
                Some(b'"') => Ok((at + 1, false)),
                _ => Ok((end_of_escaped_string(bytes, at)?, true)),
            };
        }
        at += CHUNK;
    }
}

/// The next byte that is not white space, or 0 at the end, and the place after it.
#[inline(always)]
fn token(bytes: &[u8], mut at: usize) -> (u8, usize) {
    loop {
        let byte = bytes.get(at).copied().unwrap_or(0);
        at += 1;
        if byte > b' ' || !matches!(byte, b' ' | b'\n' | b'\r' | b'\t') {
            return (byte, at);
        }
    }
}

#[inline(always)]
fn expect(bytes: &[u8], at: usize, wanted: u8) -> Result<usize> {
    let (found, at) = token(bytes, at);
    if found == wanted {
        Ok(at)
    } else {
        Err(JsonError::Malformed)
    }
}

/// Calls `member` at the start of each member of a list or a map, and gives the place after
/// `closer`.
#[inline(always)]
fn members(
    bytes: &[u8],
    mut at: usize,
    closer: u8,
    mut member: impl FnMut(usize) -> Result<usize>,
) -> Result<usize> {
    if let Ok(end) = expect(bytes, at, closer) {
        return Ok(end);
    }
    loop {
        match token(bytes, member(at)?) {
            (b',', next) => at = next,
            (byte, end) if byte == closer => return Ok(end),
            _ => return Err(JsonError::Malformed),
        }
    }
}

/// A number, a boolean or null, and the place after it.
fn bare_value(bytes: &[u8], at: usize) -> Result<(Value<'static>, usize)> {
    let rest = bytes.get(at..).unwrap_or_default();
    let length = rest
        .iter()
        .take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte))
        .count();
    let value = match &rest[..length] {
        b"true" => Value::Bool(true),
        b"false" => Value::Bool(false),
        b"null" => Value::Null,
        digits @ ([b'0'] | [b'1'..=b'9', ..])
            if length < 19 && digits.iter().all(u8::is_ascii_digit) =>
        {
            Value::Integer(
                digits
                    .iter()
                    .fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0'))
                    .into(),
            )
        }
        other => {
            let number: serde_json::Number =
                serde_json::from_slice(other).map_err(|_| JsonError::Malformed)?;
            number
                .as_i128()
                .map(Value::Integer)
                .or(number.as_f64().map(Value::Float))
                .ok_or(JsonError::Malformed)?
        }
    };
    Ok((value, at + length))
}

/// Passes a value, and checks that it is JSON. `room` is how many levels may yet open.
#[inline(always)]
fn skip(bytes: &[u8], at: usize, room: u8) -> Result<usize> {
    match token(bytes, at) {
        (b'"', at) => Ok(end_of_string(bytes, at)?.0),
        (b'{', at) if bytes.get(at) == Some(&b'}') => Ok(at + 1),
        (opener @ (b'{' | b'['), at) => skip_members(bytes, at, opener, room),
        (_, after) => Ok(bare_value(bytes, after - 1)?.1),
    }
}

fn skip_members(bytes: &[u8], at: usize, opener: u8, room: u8) -> Result<usize> {
    let room = room.checked_sub(1).ok_or(JsonError::TooDeep)?;
    if opener == b'[' {
        return members(bytes, at, b']', |at| skip(bytes, at, room));
    }
    members(bytes, at, b'}', |at| {
        let (at, _) = end_of_string(bytes, expect(bytes, at, b'"')?)?;
        skip(bytes, expect(bytes, at, b':')?, room)
    })
}

#[inline(always)]
fn string(json: &str, at: usize) -> Result<(Cow<'_, str>, usize)> {
    match end_of_string(json.as_bytes(), at)? {
        (end, false) => Ok((
            json.get(at..end - 1).ok_or(JsonError::Malformed)?.into(),
            end,
        )),
        (end, true) => Ok((unescaped(&json.as_bytes()[at - 1..end])?.into(), end)),
    }
}

#[cold]
fn unescaped(quoted: &[u8]) -> Result<String> {
    serde_json::from_slice(quoted).map_err(|_| JsonError::Malformed)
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
        let mut document = Self {
            entries: Vec::with_capacity((json.len() / 32).clamp(128, 4096)),
        };
        let end = document.read_value(
            json,
            0,
            "".into(),
            Place {
                parent: 0,
                ordinal: 0,
                scope,
                room: MAX_DEPTH,
            },
        )?;
        let (_, after) = token(json.as_bytes(), end);
        if after > json.len() {
            Ok(document)
        } else {
            Err(JsonError::Malformed)
        }
    }

    #[inline(always)]
    fn read_value(
        &mut self,
        json: &'a str,
        at: usize,
        key: Cow<'a, str>,
        place: Place,
    ) -> Result<usize> {
        let (first, after) = token(json.as_bytes(), at);
        let (value, end) = match first {
            b'"' => string(json, after).map(|(text, end)| (Value::Text(text), end))?,
            b'{' => (Value::Map, after),
            b'[' => (Value::List, after),
            _ => bare_value(json.as_bytes(), after - 1)?,
        };
        let parent = self
            .push(key, value, place.parent, place.ordinal)
            .ok_or(JsonError::TooLarge)?;
        match first {
            b'{' | b'[' => self.read_members(json, end, first, Place { parent, ..place }),
            _ => Ok(end),
        }
    }

    fn read_members(
        &mut self,
        json: &'a str,
        at: usize,
        opener: u8,
        within: Place,
    ) -> Result<usize> {
        let (bytes, room) = (
            json.as_bytes(),
            within.room.checked_sub(1).ok_or(JsonError::TooDeep)?,
        );
        let mut place = Place {
            ordinal: 0,
            scope: Scope::Whole,
            room,
            ..within
        };
        let end = if opener == b'[' {
            members(bytes, at, b']', |at| {
                let end = self.read_value(json, at, "".into(), place);
                place.ordinal += 1;
                end
            })
        } else {
            members(bytes, at, b'}', |at| {
                let (key, at) = string(json, expect(bytes, at, b'"')?)?;
                let at = expect(bytes, at, b':')?;
                match within.scope.enter(&key) {
                    Some(scope) => self.read_value(json, at, key, Place { scope, ..place }),
                    None => skip(bytes, at, room),
                }
            })
        };
        self.close(within.parent);
        end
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
