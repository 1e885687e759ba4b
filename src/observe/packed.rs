//! JSON that is kept for thousands of resources at once, and seldom read. It is compressed,
//! which halves a status.

use std::sync::Arc;

use anyhow::Result;
use lz4_flex::block::{compress_prepend_size, decompress_size_prepended, uncompressed_size};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Its clones share their memory.
#[derive(Clone, Debug, PartialEq)]
pub struct PackedJson(Arc<[u8]>);

impl PackedJson {
    pub fn of(value: &Value) -> Self {
        Self(compress_prepend_size(value.to_string().as_bytes()).into())
    }

    /// The length of the text.
    pub fn size(&self) -> usize {
        uncompressed_size(&self.0).map_or(0, |(size, _)| size)
    }

    pub fn unpack<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_slice(&decompress_size_prepended(
            &self.0,
        )?)?)
    }
}
