//! A manifest as a flat, read-only tree that borrows its text and can name the path of any value.

mod json;
mod node;
mod scalar;
pub mod yaml;

use std::borrow::Cow;

pub use node::Node;

/// Bounds memory. An object that etcd can store has far fewer values.
const MAX_VALUES: usize = 1_000_000;

#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Integer(i128),
    Float(f64),
    Text(Cow<'a, str>),
    List,
    Map,
}

/// Entries stand in document order, so the descendants of an entry are those up to its `end`.
#[derive(Debug)]
struct Entry<'a> {
    key: Cow<'a, str>,
    value: Value<'a>,
    parent: u32,
    end: u32,
    /// Place among its siblings.
    ordinal: u32,
    /// The `key_bit` of each child. Most of what rules ask for is absent, and this shows so without a search.
    child_keys: u128,
}

#[inline]
fn key_bit(key: &str) -> u128 {
    let [first, last] = [key.as_bytes().first(), key.as_bytes().last()].map(|byte| usize::from(*byte.unwrap_or(&0)));
    1 << ((key.len() * 11 + first * 5 + last) % 128)
}

#[derive(Debug, Default)]
pub struct Document<'a> {
    entries: Vec<Entry<'a>>,
}

impl<'a> Document<'a> {
    pub fn root(&'a self) -> Node<'a> {
        Node::root_of(self)
    }

    /// Appends an entry without descendants, unless the document is full.
    fn push(&mut self, key: Cow<'a, str>, value: Value<'a>, parent: u32, ordinal: u32) -> Option<u32> {
        let index = self.entries.len();
        if index >= MAX_VALUES {
            return None;
        }
        let index = index as u32;
        if let Some(parent) = self.entries.get_mut(parent as usize) {
            parent.child_keys |= key_bit(&key);
        }
        self.entries.push(Entry { key, value, parent, end: index + 1, ordinal, child_keys: 0 });
        Some(index)
    }

    /// Makes everything pushed since `index` its descendants.
    fn close(&mut self, index: u32) {
        let end = self.entries.len() as u32;
        self.entries[index as usize].end = end;
    }
}
