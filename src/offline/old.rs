//! The manifests of `--old`, and which of them each new manifest updates.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::{Result, bail};

use super::files;
use super::own_object::OwnObject;
use super::pairing::{Identity, Partner, pair};
use super::walk::Exclusions;
use crate::rules::Kind;
use crate::syntax::placeholder::holds_placeholder;
use crate::text::{listed, printable, shown_key};

pub struct Manifest {
    pub kind: Kind,
    pub json: String,
    pub file: String,
    /// Where its document begins.
    pub line: usize,
}

struct Namesake {
    manifest: Manifest,
    identity: Identity,
    copies: usize,
    /// Whether a new manifest updates it, or may.
    is_matched: bool,
}

/// The name of a kind, and that of a manifest.
pub type Name = (&'static str, String);

/// Where a new manifest stands: the number of its part among all, and its own in that part.
pub type Place = (usize, usize);

#[derive(Default)]
pub struct Old {
    manifests: BTreeMap<Name, Vec<Namesake>>,
    partners: HashMap<Place, Partner>,
    /// Whether the files held a List, which may rightly be empty.
    has_list: bool,
    /// Those that may be the operator's.
    pub(super) own_objects: Vec<OwnObject>,
}

impl Old {
    /// `default_namespace` is that of a manifest that names none.
    pub fn read(
        path: &Path,
        exclusions: &Exclusions,
        default_namespace: Option<&str>,
    ) -> Result<Self> {
        let mut old = Self::default();
        files::each_document(path, exclusions, |document, file, line| {
            old.has_list |= files::is_list(document);
            for object in files::objects(document) {
                let Some(kind) = Kind::of(object) else {
                    let own = OwnObject::read(
                        object,
                        default_namespace.unwrap_or_default(),
                        [file, path],
                    );
                    old.own_objects.extend(own);
                    continue;
                };
                let text = |key| object.at(&["metadata", key]).non_empty();
                let namespace = text("namespace").filter(|it| !holds_placeholder(it));
                let namespace = namespace.or(default_namespace);
                let identity = Identity::new(object, namespace, file, path);
                let name = (kind.name(), text("name").unwrap_or_default().to_owned());
                let namesakes = old.manifests.entry(name).or_default();
                // One that only repeats the one before it is no second cluster, unless it then
                // goes.
                if let Some(last) = namesakes.last_mut().filter(|it| it.identity == identity) {
                    last.copies += 1;
                } else {
                    let manifest = Manifest {
                        kind,
                        json: serde_json::to_string(&object)?,
                        file: files::display_name(file),
                        line,
                    };
                    namesakes.push(Namesake {
                        manifest,
                        identity,
                        copies: 1,
                        is_matched: false,
                    });
                }
            }
            Ok(())
        })?;
        Ok(old)
    }

    pub fn is_empty(&self) -> bool {
        self.manifests.is_empty()
    }

    pub fn holds_nothing(&self) -> bool {
        !self.has_list
            && self.is_empty()
            && !self
                .own_objects
                .iter()
                .any(OwnObject::is_surely_the_operators)
    }

    /// `new` must be all the new manifests, in order.
    pub fn pair_with(&mut self, new: Vec<(Name, Place, Identity)>) {
        let mut by_name: HashMap<Name, Vec<(Vec<Place>, Identity)>> = HashMap::new();
        for (name, place, identity) in new {
            let namesakes = by_name.entry(name).or_default();
            match namesakes.last_mut() {
                Some((places, last)) if *last == identity => places.push(place),
                _ => namesakes.push((vec![place], identity)),
            }
        }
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
                let each = places.into_iter().map(|place| (place, partner.clone()));
                self.partners.extend(each);
            }
        }
    }

    /// The old manifest that the new one at `place` updates.
    pub fn counterpart(&self, kind: Kind, name: &str, place: Place) -> Result<Option<&Manifest>> {
        let Some(partner) = self.partners.get(&place) else {
            return Ok(None);
        };
        let namesakes = self.manifests.get(&(kind.name(), name.to_owned()));
        let at = |index: &usize| Some(&namesakes?.get(*index)?.manifest);
        match partner {
            Partner::Old(index) => Ok(at(index)),
            // A binding does nothing to a database, whichever it was before.
            Partner::Ambiguous(all) if kind != Kind::Binding => {
                let places = all
                    .iter()
                    .filter_map(at)
                    .map(|it| format!("{}:{}", it.file, it.line));
                bail!(
                    "cannot tell which old manifest this {} updates, of {}; give each its \
                     namespace, or compare one environment at a time",
                    printable(shown_key(name), 253),
                    listed(places).unwrap_or_default()
                )
            }
            _ => Ok(None),
        }
    }

    /// The clusters that no new manifest updates.
    pub fn unmatched(&self) -> impl Iterator<Item = &Manifest> {
        let all = self.manifests.values().flatten();
        let gone = all.filter(|it| !it.is_matched).map(|it| &it.manifest);
        gone.filter(|it| it.kind != Kind::Binding)
    }
}
