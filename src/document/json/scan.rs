//! Finds where each token of JSON text ends. Escapes and unusual numbers are serde_json's to
//! decode.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use wide::u8x16;

use crate::document::tree::{MAX_VALUES, Value};

pub const MAX_DEPTH: u8 = 128;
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

pub type Result<T> = std::result::Result<T, JsonError>;

/// For each of the bytes from `at` on: whether it is a quote, a backslash, or a control
/// character. The end of the text counts as a control character.
#[inline(always)]
fn classify(bytes: &[u8], at: usize) -> [u8x16; 3] {
    let chunk = match bytes.get(at..at + CHUNK).and_then(<[u8]>::first_chunk) {
        Some(chunk) => u8x16::from_array(*chunk),
        None => padded(bytes, at),
    };
    let is = |byte| chunk.simd_eq(u8x16::splat(byte));
    [
        is(b'"'),
        is(b'\\'),
        chunk.min(u8x16::splat(0x1f)).simd_eq(chunk),
    ]
}

#[cold]
fn padded(bytes: &[u8], at: usize) -> u8x16 {
    u8x16::from_array(std::array::from_fn(|index| {
        bytes.get(at + index).copied().unwrap_or(0)
    }))
}

/// Passes text in which every escape is that of a quote, as in embedded JSON, up to any other
/// special byte.
#[inline(always)]
fn past_escaped_quotes(bytes: &[u8], mut at: usize) -> usize {
    let mut is_escaped = 0;
    loop {
        let [quotes, backslashes, controls] = classify(bytes, at).map(u8x16::to_bitmask);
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
pub fn end_of_string(bytes: &[u8], mut at: usize) -> Result<(usize, bool)> {
    loop {
        let [quotes, backslashes, controls] = classify(bytes, at);
        let special = (quotes | backslashes | controls).to_bitmask();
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
pub fn token(bytes: &[u8], mut at: usize) -> (u8, usize) {
    loop {
        let byte = bytes.get(at).copied().unwrap_or(0);
        at += 1;
        if byte > b' ' || !matches!(byte, b' ' | b'\n' | b'\r' | b'\t') {
            return (byte, at);
        }
    }
}

/// Whether only white space is left.
pub fn is_end(bytes: &[u8], at: usize) -> bool {
    token(bytes, at).1 > bytes.len()
}

#[inline(always)]
pub fn expect(bytes: &[u8], at: usize, wanted: u8) -> Result<usize> {
    // An API server writes no white space.
    if bytes.get(at) == Some(&wanted) {
        return Ok(at + 1);
    }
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
pub fn members(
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
pub fn bare_value(bytes: &[u8], at: usize) -> Result<(Value<'static>, usize)> {
    let rest = bytes.get(at..).unwrap_or_default();
    let length = rest
        .iter()
        .take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.'))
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

/// Passes a value of any depth, and checks that it is JSON. `room` is how many more levels may go
/// on the stack.
#[inline(always)]
pub fn skip(bytes: &[u8], at: usize, room: u8) -> Result<usize> {
    match token(bytes, at) {
        (b'"', at) => Ok(end_of_string(bytes, at)?.0),
        (b'{', at) if bytes.get(at) == Some(&b'}') => Ok(at + 1),
        (opener @ (b'{' | b'['), at) => skip_members(bytes, at, opener, room),
        (_, after) => match bare_value(bytes, after - 1) {
            Ok((_, end)) => Ok(end),
            Err(_) => skip_slowly(bytes, after - 1),
        },
    }
}

/// serde_json passes a value without recursion, and a number without regard to its size.
#[cold]
pub fn skip_slowly(bytes: &[u8], at: usize) -> Result<usize> {
    let rest = bytes.get(at..).unwrap_or_default();
    let mut values = serde_json::Deserializer::from_slice(rest).into_iter::<IgnoredAny>();
    match values.next() {
        Some(Ok(_)) => Ok(at + values.byte_offset()),
        _ => Err(JsonError::Malformed),
    }
}

fn skip_members(bytes: &[u8], at: usize, opener: u8, room: u8) -> Result<usize> {
    let Some(room) = room.checked_sub(1) else {
        return skip_slowly(bytes, at - 1);
    };
    if opener == b'[' {
        return members(bytes, at, b']', |at| skip(bytes, at, room));
    }
    members(bytes, at, b'}', |at| {
        let (mut at, _) = end_of_string(bytes, expect(bytes, at, b'"')?)?;
        // Most of managedFields is keys with an empty map.
        const TO_NEXT_KEY: &[u8] = b":{},\"";
        while bytes.get(at..at + TO_NEXT_KEY.len()) == Some(TO_NEXT_KEY) {
            (at, _) = end_of_string(bytes, at + TO_NEXT_KEY.len())?;
        }
        skip(bytes, expect(bytes, at, b':')?, room)
    })
}

#[inline(always)]
pub fn string(json: &str, at: usize) -> Result<(Cow<'_, str>, usize)> {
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
