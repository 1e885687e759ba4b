//! What is known of the objects around one manifest.
//!
//! A rule simply asks. A lookup that has no answer yet reads as unknown, and is noted. Whoever
//! runs the rules answers the noted lookups and runs those again that asked. So exactly what
//! the rules need is looked up, and they stay pure.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use strum::IntoEnumIterator;

use super::neighbour::{Kind, Neighbour};
use crate::syntax::names::{is_dns_subdomain, is_label_value};

/// This bounds the calls that one manifest can cause. Further lookups stay unknown.
const MAX_LOOKUPS: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Selection {
    Named(String),
    All,
    /// A label's key and its value.
    Labelled(String, String),
    /// Those of every namespace. This is never asked at admission.
    Everywhere,
    /// Only the metadata of all. For a review that has no namespace, of those in every namespace.
    Outlines,
    /// The Services of every namespace that can have a node port.
    WithNodePorts,
    /// Those of every namespace that may hold this. It is never asked at admission.
    Holding(Holding),
}

/// What only one object in all namespaces may have.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Holding {
    NodePort(i64),
    Archive(String),
}

/// It is about the manifest's own namespace, where the kind has namespaces.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lookup {
    pub kind: Kind,
    pub selection: Selection,
}

impl Lookup {
    pub fn named(kind: Kind, name: &str) -> Self {
        Self {
            kind,
            selection: Selection::Named(name.to_owned()),
        }
    }

    pub fn is_about_other_namespaces(&self) -> bool {
        matches!(
            self.selection,
            Selection::Everywhere | Selection::WithNodePorts | Selection::Holding(_)
        )
    }

    pub fn is_for_one(&self) -> bool {
        matches!(self.selection, Selection::Named(_))
    }

    /// An empty namespace, on either side, is that of a file which names none, and fits any.
    pub fn selects(&self, object: &Neighbour, namespace: &str) -> bool {
        let is_near = !self.kind.is_namespaced()
            || [namespace, ""].contains(&object.namespace.as_str())
            || namespace.is_empty();
        match &self.selection {
            Selection::Named(name) => is_near && object.name == *name,
            Selection::All | Selection::Outlines => is_near,
            Selection::Everywhere | Selection::Holding(_) => true,
            Selection::Labelled(key, value) => is_near && object.label(key) == Some(value),
            Selection::WithNodePorts => !object.node_ports().is_empty(),
        }
    }

    /// Users' text goes into a URL only if it is a name.
    fn is_well_formed(&self) -> bool {
        match &self.selection {
            Selection::Named(name) => is_dns_subdomain(name),
            Selection::Labelled(_, value) => is_label_value(value),
            _ => true,
        }
    }
}

/// The objects that a lookup selects, or `None` if that cannot be known.
pub type Answer = Option<Vec<Neighbour>>;

#[derive(Clone, Copy, Debug)]
pub enum Fact<T> {
    Present(T),
    Absent,
    Unknown,
}

impl<T> Fact<T> {
    pub fn present(self) -> Option<T> {
        match self {
            Self::Present(found) => Some(found),
            Self::Absent | Self::Unknown => None,
        }
    }

    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Absent)
    }
}

/// Who answers the lookups.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Source {
    /// What they do not tell is simply not known.
    #[default]
    Files,
    /// What it does not tell could not be read, and may be known a moment later.
    Cluster,
}

#[derive(Debug, Default)]
struct Notes {
    lookups: Vec<Lookup>,
    /// The kinds of the lookups for which there was no room.
    left_out: Vec<Kind>,
}

#[derive(Debug, Default)]
pub struct Surroundings {
    answers: Vec<(Lookup, Answer)>,
    /// `None` where nobody would answer.
    open: Option<Mutex<Notes>>,
    was_asked: AtomicBool,
    source: Source,
}

/// Nothing is known, and nothing will be looked up.
pub static UNKNOWN: Surroundings = Surroundings {
    answers: Vec::new(),
    open: None,
    was_asked: AtomicBool::new(false),
    source: Source::Files,
};

impl Surroundings {
    /// Nothing is known yet, and lookups are noted.
    pub fn open(source: Source) -> Self {
        Self {
            open: Some(Mutex::default()),
            source,
            ..Self::default()
        }
    }

    /// Only the manifest's own Namespace is known.
    pub fn of_namespace(namespace: Neighbour) -> Self {
        let lookup = Lookup::named(Kind::Namespace, &namespace.name);
        Self {
            answers: vec![(lookup, Some(vec![namespace]))],
            ..Self::default()
        }
    }

    /// Whether asking can be of any use.
    pub fn can_tell(&self) -> bool {
        self.open.is_some() || !self.answers.is_empty()
    }

    fn noted(&self) -> Option<MutexGuard<'_, Notes>> {
        Some(
            self.open
                .as_ref()?
                .lock()
                .unwrap_or_else(PoisonError::into_inner),
        )
    }

    pub fn take_lookups(&self) -> Vec<Lookup> {
        self.noted()
            .map(|mut open| std::mem::take(&mut open.lookups))
            .unwrap_or_default()
    }

    pub fn has_open_lookups(&self) -> bool {
        self.noted().is_some_and(|open| !open.lookups.is_empty())
    }

    /// Whether anything was asked since the last call, where somebody answers.
    pub fn take_was_asked(&self) -> bool {
        self.was_asked.load(Ordering::Relaxed) && self.was_asked.swap(false, Ordering::Relaxed)
    }

    /// A later answer replaces an earlier one.
    pub fn learn(&mut self, lookups: Vec<Lookup>, answers: Vec<Answer>) {
        self.answers.retain(|(asked, _)| !lookups.contains(asked));
        self.answers.extend(lookups.into_iter().zip(answers));
    }

    /// Runs `work` until it asks nothing that `answer` has not answered.
    pub fn settle<T>(
        source: Source,
        mut answer: impl FnMut(&[Lookup]) -> Vec<Answer>,
        mut work: impl FnMut(&Self) -> T,
    ) -> T {
        let mut surroundings = Self::open(source);
        loop {
            let outcome = work(&surroundings);
            let lookups = surroundings.take_lookups();
            if lookups.is_empty() {
                return outcome;
            }
            let answers = answer(&lookups);
            surroundings.learn(lookups, answers);
        }
    }

    pub fn select(&self, kind: Kind, selection: Selection) -> Option<&[Neighbour]> {
        if self.open.is_some() {
            self.was_asked.store(true, Ordering::Relaxed);
        }
        let lookup = Lookup { kind, selection };
        if let Some((_, answer)) = self.answers.iter().find(|(asked, _)| *asked == lookup) {
            return answer.as_deref();
        }
        let mut open = self.noted()?;
        let has_room = open.lookups.len() + self.answers.len() < MAX_LOOKUPS;
        if lookup.is_well_formed() && !open.lookups.contains(&lookup) {
            if has_room {
                open.lookups.push(lookup);
            } else if !open.left_out.contains(&kind) {
                open.left_out.push(kind);
            }
        }
        None
    }

    /// Whether the cluster was asked about objects of this kind, and has not answered.
    pub fn is_unread(&self, kind: Kind) -> bool {
        let has_failed =
            |(asked, answer): &(Lookup, Answer)| asked.kind == kind && answer.is_none();
        self.source == Source::Cluster
            && (self.answers.iter().any(has_failed)
                || self.noted().is_some_and(|it| it.left_out.contains(&kind)))
    }

    pub fn unread(&self) -> impl Iterator<Item = Kind> {
        Kind::iter().filter(|kind| !self.answers.is_empty() && self.is_unread(*kind))
    }

    pub fn all(&self, kind: Kind) -> Option<&[Neighbour]> {
        self.select(kind, Selection::All)
    }

    pub fn named(&self, kind: Kind, name: &str) -> Fact<&Neighbour> {
        match self.select(kind, Selection::Named(name.to_owned())) {
            None => Fact::Unknown,
            Some([]) => Fact::Absent,
            Some([found, ..]) => Fact::Present(found),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_lookup_is_made_once_and_neither_many_nor_odd_names_get_out() {
        let mut asked = Vec::new();
        let (absent, unread) = Surroundings::settle(
            Source::Cluster,
            |lookups| {
                asked.extend_from_slice(lookups);
                vec![Some(Vec::new()); lookups.len()]
            },
            |surroundings| {
                let odd = ["../secrets", "a?watch=1", "", "a0"].map(str::to_owned);
                let names = odd
                    .into_iter()
                    .chain((0..1000).map(|number| format!("a{number}")));
                let absent =
                    names.filter(|name| surroundings.named(Kind::Secret, name).is_absent());
                (absent.count(), surroundings.unread().collect::<Vec<_>>())
            },
        );
        assert_eq!((asked.len(), absent), (MAX_LOOKUPS, MAX_LOOKUPS + 1));
        assert_eq!(unread, [Kind::Secret]);
        assert_eq!(asked[0], Lookup::named(Kind::Secret, "a0"));
    }
}
