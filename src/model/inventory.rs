//! Objects that were given in files, as a source of answers about a manifest's surroundings.

use std::collections::{HashMap, HashSet};

use super::neighbour::{Kind, Neighbour};
use super::surroundings::{Answer, Lookup};
use crate::document::Node;

#[derive(Default)]
pub struct Inventory {
    objects: HashMap<Kind, Vec<Neighbour>>,
    /// The kinds of which an object that is not here does not exist.
    complete: HashSet<Kind>,
}

impl Inventory {
    /// Adds an object that exists. Its kind is known from then on.
    pub fn add_existing(&mut self, object: Node<'_>) {
        self.add(object, false);
        self.complete.extend(Kind::of(object));
    }

    /// Adds an object that is applied along with the manifests. That says nothing of the others of
    /// its kind.
    pub fn add_coming(&mut self, object: Node<'_>) {
        self.add(object, true);
    }

    /// Takes back that all objects of this kind are here.
    pub fn leave_open(&mut self, kind: Kind) {
        self.complete.remove(&kind);
    }

    fn add(&mut self, object: Node<'_>, is_coming: bool) {
        if let Some(kind) = Kind::of(object) {
            self.objects.entry(kind).or_default().push(Neighbour {
                is_coming,
                ..Neighbour::read(kind, object)
            });
        }
    }

    /// `live` is what a cluster has answered. Of two objects with one name, the one that was added
    /// last counts.
    pub fn answer(&self, lookup: &Lookup, namespace: &str, live: Answer) -> Answer {
        let is_known = live.is_some() || self.complete.contains(&lookup.kind);
        let of_kind = self.objects.get(&lookup.kind).into_iter().flatten().rev();
        let given = of_kind.filter(|object| lookup.selects(object, namespace));
        let mut found: Vec<Neighbour> = Vec::new();
        let mut places: HashMap<(String, String), usize> = HashMap::new();
        for object in given.cloned().chain(live.into_iter().flatten()) {
            let home = if object.namespace.is_empty() {
                namespace
            } else {
                &object.namespace
            };
            let place = *places
                .entry((home.to_owned(), object.name.clone()))
                .or_insert(found.len());
            match found.get_mut(place) {
                Some(later) => later.take_over_from(&object),
                None => found.push(object),
            }
        }
        // Of objects in several namespaces, none is known to be beside a manifest that names none.
        let mut namespaces = found
            .iter()
            .map(|it| &it.namespace)
            .filter(|it| !it.is_empty());
        let first = namespaces.next();
        if namespace.is_empty() && namespaces.any(|other| Some(other) != first) {
            return None;
        }
        (is_known || (lookup.is_for_one() && !found.is_empty())).then_some(found)
    }
}
