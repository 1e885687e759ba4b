//! The operator's own objects as they are, and as the inputs will leave them.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, bail};

use super::files::display_name;
use super::own_object::{Closeness, OwnObject, closeness};
use super::pairing::{Partner, pair};
use crate::model::key::Key;
use crate::model::operator::Own;
use crate::text::{listed, printable};

/// One object. At least one of the two is there.
#[derive(Clone, Default)]
pub struct Versions {
    pub earlier: Option<OwnObject>,
    pub input: Option<OwnObject>,
    /// The earlier ones that the input may update, where that cannot be told.
    rivals: Vec<String>,
}

impl Versions {
    pub fn after(&self) -> Option<&OwnObject> {
        self.input.as_ref().or(self.earlier.as_ref())
    }

    /// With no earlier version, it is taken to be unchanged.
    pub fn before(&self) -> Option<&OwnObject> {
        self.earlier.as_ref().or(self.input.as_ref())
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.earlier.iter().chain(&self.input).map(|it| &*it.file)
    }

    pub fn closeness(&self, file: &Path) -> Closeness {
        self.files()
            .map(|it| closeness(it, file))
            .max()
            .unwrap_or_default()
    }

    /// It is asked only of the objects that an operator has, since any ConfigMap may have
    /// namesakes.
    pub fn ensure_paired(&self) -> Result<()> {
        match self.input.as_ref().zip(listed(&self.rivals)) {
            Some((input, rivals)) => bail!(
                "{}: cannot tell which old object this {} updates, of {rivals}; give each its \
                 namespace, or compare one environment at a time",
                display_name(&input.file),
                printable(&input.key.name, 253)
            ),
            None => Ok(()),
        }
    }
}

#[derive(Default)]
pub struct Catalogue(pub Vec<Versions>);

impl Catalogue {
    /// Of the `earlier` sources, each gives only what those before it lack.
    pub fn new(earlier: Vec<Vec<OwnObject>>, mut inputs: Vec<OwnObject>) -> Self {
        let mut old: Vec<OwnObject> = Vec::new();
        for mut source in earlier {
            source.retain(|new| !old.iter().any(|it| it.is(new.kind, &new.key)));
            old.extend(source);
        }
        for objects in [&mut old, &mut inputs] {
            objects.dedup_by(|a, b| (&a.file, &a.json) == (&b.file, &b.json));
        }
        let names = old.iter().chain(&inputs).map(|it| (it.kind, &it.key.name));
        let mut all = Vec::new();
        for name in BTreeSet::from_iter(names) {
            let [old, new] = [&old, &inputs].map(|side| {
                Vec::from_iter(side.iter().filter(|it| (it.kind, &it.key.name) == name))
            });
            let [old_ones, new_ones] =
                [&old, &new].map(|side| Vec::from_iter(side.iter().map(|it| &it.identity)));
            let mut is_left = vec![true; old.len()];
            for (input, partner) in new.iter().zip(pair(&old_ones, &new_ones)) {
                let mut versions = Versions {
                    input: Some((*input).clone()),
                    ..Versions::default()
                };
                match partner {
                    Partner::None => {}
                    Partner::Old(at) => {
                        (versions.earlier, is_left[at]) = (Some(old[at].clone()), false)
                    }
                    // The cluster has only one.
                    Partner::Ambiguous(only) if old[only[0]].file == Path::new("") => {
                        (versions.earlier, is_left[only[0]]) = (Some(old[only[0]].clone()), false)
                    }
                    Partner::Ambiguous(all) => {
                        versions.rivals =
                            all.iter().map(|it| display_name(&old[*it].file)).collect()
                    }
                }
                all.push(versions);
            }
            let left = old.iter().zip(is_left).filter(|it| it.1);
            all.extend(left.map(|(it, _)| Versions {
                earlier: Some((*it).clone()),
                ..Versions::default()
            }));
        }
        Self(all)
    }

    /// Of namesakes, the one whose file is nearest to that of `user`.
    pub fn find(&self, kind: Own, key: &Key, user: &Versions) -> Option<&Versions> {
        let namesakes = self
            .0
            .iter()
            .filter(|it| it.after().is_some_and(|it| it.is(kind, key)));
        namesakes.max_by_key(|it| {
            (
                user.files().map(|file| it.closeness(file)).max(),
                it.input.is_some(),
            )
        })
    }
}
