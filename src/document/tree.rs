//! The storage behind a document: one flat list of entries, which the readers fill.

use std::borrow::Cow;

/// Bounds memory. An object that etcd can store has far fewer values.
pub(super) const MAX_VALUES: usize = 1_000_000;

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
pub(super) struct Entry<'a> {
    /// The root has no key. If it was read from JSON, the whole text stands here.
    pub(super) key: Cow<'a, str>,
    pub(super) value: Value<'a>,
    pub(super) parent: u32,
    pub(super) end: u32,
    /// Place among its siblings.
    pub(super) ordinal: u32,
    pub(super) key_tag: u8,
    /// A filter over the keys of the children. Most keys that rules ask for are absent, and it
    /// shows that without a search.
    pub(super) child_keys: KeyFilter,
}

/// A cheap hash, which the compiler works out for the keys that rules name.
#[inline(always)]
pub(super) fn key_tag(key: &str) -> u8 {
    match *key.as_bytes() {
        [first, .., last] => {
            (key.len() * 11 + usize::from(first) * 5 + usize::from(last)) as u8 % 128
        }
        _ => 0,
    }
}

/// A bit for each `key_tag`.
#[derive(Debug, Default)]
pub(super) struct KeyFilter([u64; 2]);

impl KeyFilter {
    #[inline(always)]
    pub(super) fn may_hold(&self, key: &str) -> bool {
        self.0[usize::from(key_tag(key) / 64)] & (1 << (key_tag(key) % 64)) != 0
    }
}

#[derive(Debug, Default)]
pub struct Document<'a> {
    pub(super) entries: Vec<Entry<'a>>,
}

impl<'a> Document<'a> {
    /// Appends an entry without descendants, unless the document is full.
    #[inline(always)]
    pub(super) fn push(
        &mut self,
        key: Cow<'a, str>,
        value: Value<'a>,
        parent: u32,
        ordinal: u32,
    ) -> Option<u32> {
        let index = self.entries.len();
        if index >= MAX_VALUES {
            return None;
        }
        let (index, key_tag) = (index as u32, key_tag(&key));
        if let Some(parent) = self.entries.get_mut(parent as usize) {
            parent.child_keys.0[usize::from(key_tag / 64)] |= 1 << (key_tag % 64);
        }
        self.entries.push(Entry {
            key,
            value,
            parent,
            end: index + 1,
            ordinal,
            key_tag,
            child_keys: KeyFilter::default(),
        });
        Some(index)
    }

    /// Makes everything pushed since `index` its descendants.
    pub(super) fn close(&mut self, index: u32) {
        let end = self.entries.len() as u32;
        self.entries[index as usize].end = end;
    }
}
