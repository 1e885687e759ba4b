//! Objects that were given in files, as a source of answers about a manifest's surroundings.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::neighbour::{Kind, Neighbour};
use super::surroundings::{Answer, Holding, Lookup, Selection};
use crate::document::Node;

#[derive(Clone, Default)]
pub struct Inventory {
    objects: Vec<Neighbour>,
    /// Their numbers under each lookup that selects them, in their namespace and in any.
    index: HashMap<(Lookup, Option<String>), Vec<usize>>,
    /// The kinds of which an object that is not here does not exist.
    complete: HashSet<Kind>,
}

impl Inventory {
    /// Adds an object that exists. Its kind is known from then on.
    pub fn add_existing(&mut self, object: Node<'_>, holdings: Vec<Holding>) {
        self.add(object, holdings, false);
        self.complete.extend(Kind::of(object));
    }

    /// Adds an object that is applied along with the manifests. That says nothing of the others of
    /// its kind.
    pub fn add_coming(&mut self, object: Node<'_>, holdings: Vec<Holding>) {
        self.add(object, holdings, true);
    }

    /// Takes back that all objects of this kind are here.
    pub fn leave_open(&mut self, kind: Kind) {
        self.complete.remove(&kind);
    }

    fn add(&mut self, object: Node<'_>, mut holdings: Vec<Holding>, is_coming: bool) {
        let Some(kind) = Kind::of(object) else { return };
        let neighbour = Neighbour {
            is_coming,
            ..Neighbour::read(kind, object)
        };
        holdings.extend(
            neighbour
                .node_ports()
                .iter()
                .map(|it| Holding::NodePort(*it)),
        );
        let mut selections = vec![
            Selection::Named(neighbour.name.clone()),
            Selection::All,
            Selection::Everywhere,
        ];
        selections.extend((!neighbour.node_ports().is_empty()).then_some(Selection::WithNodePorts));
        selections.extend(
            neighbour
                .labels
                .iter()
                .map(|it| Selection::Labelled(it.0.clone(), it.1.clone())),
        );
        for selection in selections
            .into_iter()
            .chain(holdings.into_iter().map(Selection::Holding))
        {
            for namespace in [None, Some(neighbour.namespace.clone())] {
                let key = (
                    Lookup {
                        kind,
                        selection: selection.clone(),
                    },
                    namespace,
                );
                self.index.entry(key).or_default().push(self.objects.len());
            }
        }
        self.objects.push(neighbour);
    }

    /// An object or a manifest without a namespace fits any.
    fn select(&self, lookup: &Lookup, namespace: &str) -> BTreeSet<usize> {
        let is_local = lookup.kind.is_namespaced()
            && !lookup.is_about_other_namespaces()
            && !namespace.is_empty();
        let places = if is_local {
            vec![Some(namespace), Some("")]
        } else {
            vec![None]
        };
        let numbers = |it: Option<&str>| self.index.get(&(lookup.clone(), it.map(str::to_owned)));
        places
            .into_iter()
            .filter_map(numbers)
            .flatten()
            .copied()
            .collect()
    }

    /// `live` is what a cluster has answered. Of two objects with one name, the one that was added
    /// last counts.
    pub fn answer(&self, lookup: &Lookup, namespace: &str, live: Answer) -> Answer {
        let is_known = live.is_some() || self.complete.contains(&lookup.kind);
        let mut numbers = self.select(lookup, namespace);
        if matches!(lookup.selection, Selection::Holding(_)) {
            // A later version of a holder may have let go.
            let holders = numbers
                .iter()
                .map(|it| &self.objects[*it])
                .chain(live.iter().flatten());
            let versions =
                |it: &Neighbour| self.select(&Lookup::named(lookup.kind, &it.name), &it.namespace);
            numbers = holders.flat_map(versions).collect();
        }
        let given = numbers.iter().rev().map(|it| &self.objects[*it]);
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
