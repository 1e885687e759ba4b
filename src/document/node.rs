//! A place in a document. It may be empty: asking for what is not there is never an error.

use std::fmt::Write;

use super::tree::{Document, Entry, Value, key_tag};
use crate::syntax::quantity::Quantity;
use crate::text::{shown, shown_key};

const MAX_MISSING: usize = 4;
const KEY_LIMIT: usize = 253;

#[derive(Clone, Copy)]
pub struct Node<'a> {
    document: &'a Document<'a>,
    /// This entry or, if it is absent, its nearest ancestor.
    index: u32,
    /// Steps from the root to `index`.
    depth: u8,
    /// Bit N is set when step N is a key that the user chose, written `[key]`.
    chosen_keys: u32,
    /// The steps from `index` to an absent value, last first.
    missing: [&'a str; MAX_MISSING],
    missing_count: u8,
}

impl<'a> Document<'a> {
    pub fn root(&'a self) -> Node<'a> {
        Node::root_of(self)
    }
}

impl<'a> Node<'a> {
    fn root_of(document: &'a Document<'a>) -> Self {
        Self {
            document,
            index: 0,
            depth: 0,
            chosen_keys: 0,
            missing: [""; MAX_MISSING],
            missing_count: 0,
        }
    }

    /// The same value with paths counted from here, as for an item of a List.
    pub fn as_root(&self) -> Self {
        Self {
            depth: 0,
            chosen_keys: 0,
            ..*self
        }
    }

    #[inline]
    fn entry(&self) -> Option<&'a Entry<'a>> {
        self.document
            .entries
            .get(self.index as usize)
            .filter(|_| self.missing_count == 0)
    }

    #[inline]
    pub fn value(&self) -> &'a Value<'a> {
        self.entry().map_or(&Value::Null, |entry| &entry.value)
    }

    #[inline]
    fn child_indexes(&self, is_wanted_container: bool) -> impl Iterator<Item = u32> + use<'a> {
        let entries = &self.document.entries[..];
        let end = self
            .entry()
            .filter(|_| is_wanted_container)
            .map_or(0, |entry| entry.end);
        let mut next = self.index + 1;
        std::iter::from_fn(move || {
            let current = (next < end).then_some(next)?;
            next = entries[current as usize].end;
            Some(current)
        })
    }

    fn child(&self, index: u32) -> Self {
        Self {
            index,
            depth: self.depth.saturating_add(1),
            missing_count: 0,
            ..*self
        }
    }

    fn marked_as_chosen(mut self) -> Self {
        let step = u32::from(self.depth) + u32::from(self.missing_count) - 1;
        self.chosen_keys |= 1u32.checked_shl(step).unwrap_or(0);
        self
    }

    /// The field `name` of an object. Inlined, so that the path is not kept where no one asks for
    /// it.
    #[inline(always)]
    pub fn get(&self, name: &'a str) -> Self {
        let may_be_there = self
            .entry()
            .is_some_and(|entry| entry.child_keys.may_hold(name));
        let found = if may_be_there {
            self.document.search(self.index, name, key_tag(name))
        } else {
            None
        };
        let [last, second_last, third_last, _] = self.missing;
        let missing = [name, last, second_last, third_last];
        match found {
            Some(index) => Self {
                missing,
                ..self.child(index)
            },
            None => Self {
                missing,
                missing_count: (self.missing_count + 1).min(MAX_MISSING as u8),
                ..*self
            },
        }
    }

    /// Like `get`, but ignoring case, as a Go program does with keys that no schema has checked.
    pub fn get_ignoring_case(&self, name: &'a str) -> Self {
        let exact = self.get(name);
        let is_it = |index: &u32| {
            self.document.entries[*index as usize]
                .key
                .eq_ignore_ascii_case(name)
        };
        let other = self
            .child_indexes(self.is_map() && !exact.is_set())
            .find(is_it);
        other.map_or(exact, |index| self.child(index))
    }

    /// Equal in content and in the order of keys, as two unchanged objects from an API server are.
    /// This is much quicker than `same_as`.
    pub fn is_identical(&self, other: Node<'_>) -> bool {
        match self.exists() && other.exists() {
            true => self
                .document
                .is_identical(self.index, (other.document, other.index)),
            false => !self.is_set() && !other.is_set(),
        }
    }

    /// The keys under which two maps differ, if they have the same keys in the same order.
    pub(super) fn differing_keys(&self, other: Node<'_>) -> Option<Vec<&'a str>> {
        let (mut keys, mut theirs) = (Vec::new(), other.child_indexes(other.is_map()));
        for here in self.child_indexes(self.is_map()) {
            let (there, key) = (theirs.next()?, &self.document.entries[here as usize].key);
            if *key != other.document.entries[there as usize].key {
                return None;
            } else if !self.document.is_identical(here, (other.document, there)) {
                keys.push(&**key);
            }
        }
        theirs.next().is_none().then_some(keys)
    }

    /// A place without a value, and without a path of any use.
    pub(super) fn absent(&self) -> Self {
        Self {
            missing_count: 1,
            ..*self
        }
    }

    /// The value at the end of these fields. Where more are absent than a path can hold, it ends
    /// early.
    pub fn at(&self, path: &[&'a str]) -> Self {
        let has_room = |node: &Self| usize::from(node.missing_count) < MAX_MISSING;
        path.iter().fold(
            *self,
            |node, key| if has_room(&node) { node.get(key) } else { node },
        )
    }

    /// Equal in content, where an empty string is the same as none.
    pub fn same_as(&self, other: Node<'_>) -> bool {
        match (self.value(), other.value()) {
            (Value::Map | Value::List, _) => {
                self.is_identical(other)
                    || serde_json::to_value(self).ok() == serde_json::to_value(other).ok()
            }
            (Value::Null, Value::Text(text)) | (Value::Text(text), Value::Null) => text.is_empty(),
            (ours, theirs) => ours == theirs,
        }
    }

    /// The value under `key` in a map whose keys the user chooses.
    #[inline(always)]
    pub fn lookup(&self, key: &'a str) -> Self {
        self.get(key).marked_as_chosen()
    }

    pub fn fields(&self) -> impl Iterator<Item = (&'a str, Self)> + use<'a> {
        let parent = *self;
        self.child_indexes(self.is_map()).map(move |index| {
            (
                &*parent.document.entries[index as usize].key,
                parent.child(index),
            )
        })
    }

    /// Like `fields`, for a map whose keys the user chooses.
    pub fn entries(&self) -> impl Iterator<Item = (&'a str, Self)> + use<'a> {
        self.fields()
            .map(|(key, node)| (key, node.marked_as_chosen()))
    }

    pub fn items(&self) -> impl Iterator<Item = Self> + use<'a> {
        let parent = *self;
        self.child_indexes(matches!(self.value(), Value::List))
            .map(move |index| parent.child(index))
    }

    /// Present and not null; the API server treats the two alike.
    pub fn is_set(&self) -> bool {
        !matches!(self.value(), Value::Null)
    }

    /// Whether its key is there, if only with null.
    pub fn exists(&self) -> bool {
        self.entry().is_some()
    }

    pub fn is_map(&self) -> bool {
        matches!(self.value(), Value::Map)
    }

    pub fn is_true(&self) -> bool {
        matches!(self.value(), Value::Bool(true))
    }

    pub fn has_children(&self) -> bool {
        self.entry().is_some_and(|entry| entry.end > self.index + 1)
    }

    pub fn text(&self) -> Option<&'a str> {
        match self.value() {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Text that is not empty. Go programs cannot tell an empty string from none.
    pub fn non_empty(&self) -> Option<&'a str> {
        self.text().filter(|text| !text.is_empty())
    }

    pub fn integer(&self) -> Option<i64> {
        match *self.value() {
            Value::Integer(number) => i64::try_from(number).ok(),
            Value::Float(number) if number.fract() == 0.0 && number.abs() < 2f64.powi(53) => {
                Some(number as i64)
            }
            _ => None,
        }
    }

    /// Whether a string or a key in this value is one that `is_wanted`.
    pub fn holds_text(&self, is_wanted: fn(&str) -> bool) -> bool {
        let end = self.entry().map_or(self.index, |entry| entry.end);
        let below = self
            .document
            .entries
            .get(self.index as usize + 1..end as usize)
            .unwrap_or_default();
        self.text().is_some_and(is_wanted)
            || below.iter().any(|entry| {
                is_wanted(&entry.key)
                    || matches!(&entry.value, Value::Text(text) if is_wanted(text))
            })
    }

    /// A string, number or boolean as text.
    pub fn scalar(&self) -> Option<std::borrow::Cow<'a, str>> {
        match self.value() {
            Value::Text(text) => Some(text.as_ref().into()),
            Value::Bool(flag) => Some(flag.to_string().into()),
            Value::Integer(number) => Some(number.to_string().into()),
            Value::Float(number) => Some(number.to_string().into()),
            Value::Null | Value::List | Value::Map => None,
        }
    }

    /// An amount, which may be written as a string or as a number.
    pub fn quantity(&self) -> Option<Quantity> {
        Quantity::parse(&self.scalar()?)
    }

    /// Identifies this value or, if it is absent, the nearest ancestor.
    pub fn anchor(&self) -> u32 {
        self.index
    }

    /// Whether `other`, of the same document, is this value or has its place within it.
    pub fn holds(&self, other: Node<'_>) -> bool {
        let is_within = |entry: &Entry<'_>| (self.index..entry.end).contains(&other.index);
        std::ptr::addr_eq(self.document, other.document) && self.entry().is_some_and(is_within)
    }

    /// Whether both are the same place of one document, be there a value or not.
    pub fn is_at(&self, other: Node<'_>) -> bool {
        let steps = |it: &Node<'_>| usize::from(it.missing_count);
        std::ptr::addr_eq(self.document, other.document)
            && self.index == other.index
            && self.missing[..steps(self)] == other.missing[..steps(&other)]
    }

    /// The value within this one that has this `anchor`.
    pub fn descendant(&self, anchor: u32) -> Option<Self> {
        if self.index == anchor {
            return Some(*self);
        }
        let mut children = self.items().chain(self.fields().map(|(_, node)| node));
        children
            .find(|it| it.holds(self.anchored_at(anchor)))?
            .descendant(anchor)
    }

    /// The value that has this `anchor`, without a path of any use.
    pub fn anchored_at(&self, anchor: u32) -> Self {
        self.child(anchor)
    }

    /// Such as `spec.sidecars[0].image` or `spec.users[ShopApp]`.
    pub fn path(&self) -> String {
        self.render_path(true)
    }

    /// The path without list positions, which shift when a neighbour comes or goes.
    pub fn path_without_positions(&self) -> String {
        self.render_path(false)
    }

    fn render_path(&self, positions: bool) -> String {
        let mut steps: Vec<Result<&str, u32>> = Vec::with_capacity(8);
        let mut entry = self.document.entries.get(self.index as usize);
        while let Some(current) = entry.filter(|_| steps.len() < usize::from(self.depth)) {
            entry = self.document.entries.get(current.parent as usize);
            let in_list = entry.is_some_and(|parent| parent.value == Value::List);
            steps.push(if in_list {
                Err(current.ordinal)
            } else {
                Ok(&current.key)
            });
        }
        steps.reverse();
        steps.extend(
            self.missing[..usize::from(self.missing_count)]
                .iter()
                .rev()
                .map(|key| Ok(*key)),
        );

        let mut path = String::with_capacity(64);
        for (step, name) in (0u32..).zip(steps) {
            let chosen = self
                .chosen_keys
                .checked_shr(step)
                .is_some_and(|bits| bits & 1 == 1);
            match name.map(shown_key) {
                Err(position) if positions => _ = write!(path, "[{position}]"),
                Err(_) => path += "[]",
                Ok(key) if chosen => path.extend(["[", &shown(key, KEY_LIMIT), "]"]),
                Ok(key) => path.extend([if step == 0 { "" } else { "." }, &shown(key, KEY_LIMIT)]),
            }
        }
        path
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_name_fields_positions_chosen_keys_and_what_is_absent() {
        let document =
            Document::from_json(r#"{"spec":{"a":[{},{"b":1}],"users":{"Shop\nApp":[]}}}"#).unwrap();
        let spec = document.root().get("spec");
        let second = spec.get("a").items().nth(1).unwrap();
        assert_eq!(second.get("b").path(), "spec.a[1].b");
        assert_eq!(
            second.get("c").lookup("d").path_without_positions(),
            "spec.a[].c[d]"
        );
        assert_eq!(
            spec.get("users").entries().next().unwrap().1.path(),
            "spec.users[Shop\\nApp]"
        );
        assert_eq!(second.as_root().get("b").path(), "b");
    }

    #[proptest::property_test(config = crate::testing::seeded(500))]
    fn values_are_identical_just_if_their_json_is(
        #[strategy = crate::testing::any_json()] first: serde_json::Value,
        #[strategy = crate::testing::any_json()] second: serde_json::Value,
    ) {
        let text = serde_json::json!([{"a": first, "b": 1}, {"a": second, "b": 2}, {"a": first}]);
        let text = text.to_string();
        let document = Document::from_json(&text).unwrap();
        let values: Vec<_> = document.root().items().map(|it| it.get("a")).collect();
        assert_eq!(values[0].is_identical(values[1]), first == second);
        assert!(values[0].is_identical(values[2]) && values[0].is_identical(values[0]));
    }

    #[test]
    fn a_value_of_another_type_reads_as_absent() {
        let document = Document::from_json(r#"{"a":"text","b":2.0,"c":2.5}"#).unwrap();
        let root = document.root();
        assert!(!root.get("a").get("b").is_set());
        assert_eq!(root.get("a").items().count(), 0);
        assert_eq!(
            ["a", "b", "c"].map(|key| root.get(key).integer()),
            [None, Some(2), None]
        );
    }
}
