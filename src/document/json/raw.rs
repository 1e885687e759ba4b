//! JSON that is taken apart without being parsed, so that its parts may hold anything.

use std::borrow::Cow;

use serde::de::DeserializeOwned;

use super::scan::{JsonError, MAX_DEPTH, Result, expect, is_end, members, skip, string, token};

/// The text of one JSON value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RawJson<'a>(&'a str);

impl<'a> RawJson<'a> {
    pub fn text(self) -> &'a str {
        self.0
    }

    pub fn is_null(self) -> bool {
        self.0 == "null"
    }

    pub fn parse<T: DeserializeOwned>(self) -> Option<T> {
        serde_json::from_str(self.0).ok()
    }

    /// The fields of a map, in order.
    pub fn fields(self) -> Option<Fields<'a>> {
        Cursor::read(self.0, Cursor::fields).ok()
    }

    /// The value under `key`, unless that is null.
    pub fn get(self, key: &str) -> Option<Self> {
        let (_, value) = self.fields()?.into_iter().find(|(name, _)| name == key)?;
        (!value.is_null()).then_some(value)
    }
}

pub type Fields<'a> = Vec<(Cow<'a, str>, RawJson<'a>)>;

/// Goes through JSON text once. Each method passes one value.
pub struct Cursor<'a> {
    json: &'a str,
    at: usize,
}

impl<'a> Cursor<'a> {
    /// `read` must pass the one value that `json` holds.
    pub fn read<T>(json: &'a str, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut cursor = Self { json, at: 0 };
        let value = read(&mut cursor)?;
        is_end(json.as_bytes(), cursor.at)
            .then_some(value)
            .ok_or(JsonError::Malformed)
    }

    /// The first byte of the next value, which tells its type.
    pub fn peek(&self) -> u8 {
        token(self.json.as_bytes(), self.at).0
    }

    pub fn value(&mut self) -> Result<RawJson<'a>> {
        let start = token(self.json.as_bytes(), self.at).1 - 1;
        self.at = skip(self.json.as_bytes(), start, MAX_DEPTH)?;
        let text = self.json.get(start..self.at);
        text.map(RawJson).ok_or(JsonError::Malformed)
    }

    pub fn fields(&mut self) -> Result<Fields<'a>> {
        let mut fields = Vec::with_capacity(5);
        self.each_field(|key, cursor| {
            fields.push((key, cursor.value()?));
            Ok(())
        })?;
        Ok(fields)
    }

    /// `read` must pass the value of each field.
    pub fn each_field(
        &mut self,
        mut read: impl FnMut(Cow<'a, str>, &mut Self) -> Result<()>,
    ) -> Result<()> {
        let (json, bytes) = (self.json, self.json.as_bytes());
        self.at = members(bytes, expect(bytes, self.at, b'{')?, b'}', |at| {
            let (key, at) = string(json, expect(bytes, at, b'"')?)?;
            self.at = expect(bytes, at, b':')?;
            read(key, self).map(|()| self.at)
        })?;
        Ok(())
    }

    /// `read` must pass each item.
    pub fn each_item(&mut self, mut read: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let bytes = self.json.as_bytes();
        self.at = members(bytes, expect(bytes, self.at, b'[')?, b']', |at| {
            self.at = at;
            read(self).map(|()| self.at)
        })?;
        Ok(())
    }
}
