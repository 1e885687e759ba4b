//! The storage behind a document: one flat list of entries, which the readers fill.

use std::borrow::Cow;

use serde_json::Value as Json;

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
#[derive(Clone, Debug)]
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
    /// For a map with many keys, its place in `Document::shortcuts`.
    pub(super) shortcuts: Option<u32>,
}

/// For each `key_tag`, how far below a map a search for a key with that tag can start.
pub(super) type Shortcuts = [u8; 128];
/// With fewer keys than this, a search from the start is quick enough.
const MANY_KEYS: u32 = 12;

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
#[derive(Clone, Debug, Default)]
pub(super) struct KeyFilter([u64; 2]);

impl KeyFilter {
    #[inline(always)]
    fn add(&mut self, tag: u8) {
        self.0[usize::from(tag / 64 % 2)] |= 1 << (tag % 64);
    }

    fn count(&self) -> u32 {
        self.0[0].count_ones() + self.0[1].count_ones()
    }

    #[inline(always)]
    pub(super) fn may_hold(&self, key: &str) -> bool {
        self.0[usize::from(key_tag(key) / 64)] & (1 << (key_tag(key) % 64)) != 0
    }
}

#[derive(Debug, Default)]
pub struct Document<'a> {
    pub(super) entries: Vec<Entry<'a>>,
    pub(super) shortcuts: Vec<Shortcuts>,
}

impl<'a> Document<'a> {
    /// It borrows the text of `value`. What comes after `MAX_VALUES` is left out.
    pub fn of_value(value: &'a Json) -> Self {
        let mut document = Self::default();
        document.push_value("", value, (u32::MAX, 0));
        document
    }

    /// A map with these `fields`.
    pub fn of_fields(fields: &[(&'a str, &'a Json)]) -> Self {
        let mut document = Self::default();
        document.push("".into(), Value::Map, u32::MAX, 0);
        for (ordinal, (key, value)) in (0..).zip(fields) {
            document.push_value(key, value, (0, ordinal));
        }
        document.close(0);
        document
    }

    /// A copy that borrows nothing.
    pub fn into_owned(self) -> Document<'static> {
        let owned = |entry: Entry<'a>| Entry {
            key: entry.key.into_owned().into(),
            value: match entry.value {
                Value::Text(text) => Value::Text(text.into_owned().into()),
                Value::Null => Value::Null,
                Value::Bool(flag) => Value::Bool(flag),
                Value::Integer(number) => Value::Integer(number),
                Value::Float(number) => Value::Float(number),
                Value::List => Value::List,
                Value::Map => Value::Map,
            },
            parent: entry.parent,
            end: entry.end,
            ordinal: entry.ordinal,
            key_tag: entry.key_tag,
            child_keys: entry.child_keys,
            shortcuts: entry.shortcuts,
        };
        Document {
            entries: self.entries.into_iter().map(owned).collect(),
            shortcuts: self.shortcuts,
        }
    }

    /// How many values it has.
    pub fn size(&self) -> usize {
        self.entries.len()
    }

    fn push_value(&mut self, key: &'a str, json: &'a Json, (parent, ordinal): (u32, u32)) {
        let value = match json {
            Json::Null => Value::Null,
            Json::Bool(flag) => Value::Bool(*flag),
            Json::Number(number) => (number.as_i128().map(Value::Integer))
                .unwrap_or_else(|| Value::Float(number.as_f64().unwrap_or_default())),
            Json::String(text) => Value::Text(text.into()),
            Json::Array(_) => Value::List,
            Json::Object(_) => Value::Map,
        };
        let Some(index) = self.push(key.into(), value, parent, ordinal) else {
            return;
        };
        let fields = json
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, it)| (&**key, it));
        let items = json.as_array().into_iter().flatten().map(|it| ("", it));
        for (ordinal, (key, child)) in (0..).zip(fields.chain(items)) {
            self.push_value(key, child, (index, ordinal));
        }
        self.close(index);
    }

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
            parent.child_keys.add(key_tag);
        }
        self.entries.push(Entry {
            key,
            value,
            parent,
            end: index + 1,
            ordinal,
            key_tag,
            child_keys: KeyFilter::default(),
            shortcuts: None,
        });
        Some(index)
    }

    /// Makes everything pushed since `index` its descendants.
    pub(super) fn close(&mut self, index: u32) {
        let end = self.entries.len() as u32;
        let entry = &mut self.entries[index as usize];
        entry.end = end;
        // The first test is the cheap one, and few entries pass it.
        let has_many_keys = end - index > MANY_KEYS && entry.child_keys.count() >= MANY_KEYS;
        if has_many_keys && matches!(entry.value, Value::Map) {
            self.add_shortcuts(index);
        }
    }

    fn add_shortcuts(&mut self, map: u32) {
        let mut shortcuts: Shortcuts = [0; 128];
        let (mut child, mut distance) = (map + 1, 1);
        while let Some(entry) = self.entries.get(child as usize) {
            // For a child that is too far away, the search starts at the last that is not.
            distance = u8::try_from(child - map).unwrap_or(distance);
            let shortcut = &mut shortcuts[usize::from(entry.key_tag % 128)];
            if *shortcut == 0 {
                *shortcut = distance;
            }
            child = entry.end;
        }
        self.entries[map as usize].shortcuts = Some(self.shortcuts.len() as u32);
        self.shortcuts.push(shortcuts);
    }

    /// The child of the map at `map` that has this key, whose tag `child_keys` holds.
    #[inline]
    pub(super) fn search(&self, map: u32, name: &str, tag: u8) -> Option<u32> {
        let entry = self.entries.get(map as usize);
        let entry = entry.filter(|entry| matches!(entry.value, Value::Map))?;
        let shortcuts = entry
            .shortcuts
            .and_then(|at| self.shortcuts.get(at as usize));
        let distance = shortcuts.map_or(1, |shortcuts| shortcuts[usize::from(tag % 128)]);
        let mut index = map + u32::from(distance);
        while index < entry.end {
            let child = self.entries.get(index as usize)?;
            if child.key_tag == tag && child.key == name {
                return Some(index);
            }
            index = child.end;
        }
        None
    }

    /// Whether the value at `here` is equal, in content and order, to that of `other` at `there`.
    pub(super) fn is_identical(&self, here: u32, (other, there): (&Document<'_>, u32)) -> bool {
        let (ours, theirs) = (&self.entries[here as usize], &other.entries[there as usize]);
        let below_ours = &self.entries[here as usize + 1..ours.end as usize];
        let below_theirs = &other.entries[there as usize + 1..theirs.end as usize];
        let has_same_text = || {
            self.source(here)
                .is_some_and(|it| Some(it) == other.source(there))
        };
        let is_alike = |(a, b): (&Entry<'_>, &Entry<'_>)| {
            a.end - here == b.end - there && a.value == b.value && a.key == b.key
        };
        ours.value == theirs.value
            && below_ours.len() == below_theirs.len()
            && (below_ours.is_empty()
                || has_same_text()
                || below_ours.iter().zip(below_theirs).all(is_alike))
    }

    /// The JSON text from this field's key to the next key, where both keys are borrowed from it.
    pub(super) fn source(&self, field: u32) -> Option<&[u8]> {
        let whole = self.entries.first()?.key.as_bytes();
        let offset = |entry: &Entry<'a>| whole.element_offset(entry.key.as_bytes().first()?);
        let entry = self.entries.get(field as usize)?;
        whole.get(offset(entry)?..offset(self.entries.get(entry.end as usize)?)?)
    }

    /// Appends a copy of the field at `original`, with its descendants, to the map at `parent`.
    pub(super) fn copy_field(&mut self, original: u32, parent: u32) -> Option<()> {
        let (start, first) = (self.entries.len(), &self.entries[original as usize]);
        let (source, key_tag) = (original as usize..first.end as usize, first.key_tag);
        if start + source.len() > MAX_VALUES {
            return None;
        }
        self.entries.extend_from_within(source);
        let shift = start as u32 - original;
        for entry in &mut self.entries[start..] {
            entry.parent += shift;
            entry.end += shift;
        }
        self.entries[start].parent = parent;
        self.entries[parent as usize].child_keys.add(key_tag);
        Some(())
    }
}
