//! The third stage: the old manifests, and which of them each new manifest updates.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Result, bail};
use rayon::prelude::*;

use super::files::display_name;
use super::inputs::Inputs;
use super::object::Object;
use super::own_object::OwnObject;
use super::pairing::{Identity, Partner, pair};
use super::world::World;
use crate::repository::{Delivery, RootKey, Unrendered};
use crate::rules::Kind;
use crate::text::{listed, printable, shown_key};

struct Namesake {
    kind: Kind,
    object: Object,
    identity: Identity,
    copies: usize,
    /// Whether a new manifest updates it, or may.
    is_matched: bool,
}

/// The name of a kind, and that of a manifest.
type Name = (&'static str, String);

#[derive(Default)]
pub struct Old {
    manifests: BTreeMap<Name, Vec<Namesake>>,
    /// Whether the files held a List, which may rightly be empty.
    has_list: bool,
    /// Whether they held a manifest that was refused.
    has_refused: bool,
    /// Those that may be the operator's.
    pub(super) own_objects: Vec<OwnObject>,
    pub(super) unrendered: Vec<Unrendered>,
}

impl Old {
    /// `new_roots` are the keys of the roots on the new side.
    pub fn read(
        delivery: Delivery,
        new_roots: &HashSet<RootKey>,
        world: &mut World,
    ) -> Result<Self> {
        let (mut old, mut manifests) = (Self::default(), Vec::new());
        Inputs::new(delivery).read_all(|contents| {
            old.has_list |= contents.has_list;
            old.own_objects.extend(OwnObject::all_among(
                &contents.others,
                &world.default_namespace,
            ));
            old.unrendered.extend(contents.leftovers.unrendered);
            world.add_earlier(
                contents
                    .manifests
                    .iter()
                    .map(|it| &it.1)
                    .chain(&contents.others),
            );
            manifests.extend(contents.manifests);
            Ok(())
        })?;
        // The API server has never stored such a manifest, so nothing is an update of it.
        let count = manifests.len();
        let stored: Vec<_> = manifests
            .into_par_iter()
            .filter(|(kind, it)| !world.crd_refuses(*kind, it.node()))
            .collect();
        old.has_refused = stored.len() < count;
        for (kind, object) in stored {
            let mut identity = object.identity(world.namespace_of(object.node()));
            identity.note_roots(new_roots);
            let namesakes = old
                .manifests
                .entry((kind.name(), object.name().to_owned()))
                .or_default();
            // One that only repeats the one before it is no second cluster, unless it then goes.
            match namesakes.last_mut().filter(|it| it.identity == identity) {
                Some(last) => last.copies += 1,
                None => namesakes.push(Namesake {
                    kind,
                    object,
                    identity,
                    copies: 1,
                    is_matched: false,
                }),
            }
        }
        Ok(old)
    }

    pub fn is_empty(&self) -> bool {
        self.manifests.is_empty() && !self.has_refused
    }

    pub fn holds_nothing(&self) -> bool {
        !self.has_list
            && self.is_empty()
            && self.unrendered.is_empty()
            && !self
                .own_objects
                .iter()
                .any(OwnObject::is_surely_the_operators)
    }

    /// The partner of each of the `new`, which must be all the new manifests.
    pub fn pair_with(&mut self, new: &[&(Kind, Object)], world: &World) -> Vec<Partner> {
        let mut by_name: HashMap<Name, Vec<(Vec<usize>, Identity)>> = HashMap::new();
        for (place, (kind, object)) in new
            .iter()
            .enumerate()
            .filter(|_| !self.manifests.is_empty())
        {
            let identity = object.identity(world.namespace_of(object.node()));
            let namesakes = by_name
                .entry((kind.name(), object.name().to_owned()))
                .or_default();
            match namesakes.last_mut() {
                Some((places, last)) if *last == identity => places.push(place),
                _ => namesakes.push((vec![place], identity)),
            }
        }
        let mut found = vec![Partner::None; new.len()];
        for (name, new) in by_name {
            let Some(old) = self.manifests.get_mut(&name) else {
                continue;
            };
            let partners = pair(
                &Vec::from_iter(old.iter().map(|it| &it.identity)),
                &Vec::from_iter(new.iter().map(|(_, identity)| identity)),
            );
            for ((places, _), partner) in new.into_iter().zip(partners) {
                let partner = match partner {
                    Partner::Old(at) if old[at].copies > places.len() => {
                        Partner::Ambiguous(vec![at])
                    }
                    other => other,
                };
                match &partner {
                    Partner::None => {}
                    Partner::Old(index) => old[*index].is_matched = true,
                    Partner::Ambiguous(all) => all.iter().for_each(|it| old[*it].is_matched = true),
                }
                places
                    .into_iter()
                    .for_each(|it| found[it] = partner.clone());
            }
        }
        found
    }

    /// The old manifest that a new one with this `partner` updates.
    pub fn counterpart(
        &self,
        kind: Kind,
        name: &str,
        partner: &Partner,
    ) -> Result<Option<&Object>> {
        let at = |index: &usize| {
            Some(
                &self
                    .manifests
                    .get(&(kind.name(), name.to_owned()))?
                    .get(*index)?
                    .object,
            )
        };
        match partner {
            Partner::Old(index) => Ok(at(index)),
            // A binding does nothing to a database, whichever it was before.
            Partner::Ambiguous(all) if kind != Kind::Binding => {
                let place = |it: &Object| match &it.home.root {
                    Some(_) => display_name(&it.home.file),
                    None => format!(
                        "{}:{}",
                        display_name(&it.home.file),
                        it.start().position.line
                    ),
                };
                bail!(
                    "cannot tell which old manifest this {} updates, of {}; give each its \
                     namespace, or compare one environment at a time",
                    printable(shown_key(name), 253),
                    listed(all.iter().filter_map(at).map(place)).unwrap_or_default()
                )
            }
            _ => Ok(None),
        }
    }

    /// The clusters that no new manifest updates.
    pub fn unmatched(&self) -> impl Iterator<Item = (Kind, &Object)> {
        let gone = self
            .manifests
            .values()
            .flatten()
            .filter(|it| !it.is_matched && it.kind != Kind::Binding);
        gone.map(|it| (it.kind, &it.object))
    }
}
