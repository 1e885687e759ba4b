//! Writes the children of one resource: by server-side apply, only when they differ from what is
//! wanted, and never over an object that is someone else's.

use std::any::TypeId;

use anyhow::Result;
use k8s_openapi::NamespaceResourceScope;
use kube::{Api, Client, ResourceExt};
use serde::Serialize;
use serde_json::json;

use crate::kubernetes::{Object, annotate, apply, apply_new, get};
use crate::model::metadata::annotation;
use crate::observe::ChildVersions;
use crate::reconcile::erasure::{Absence, ERASED, explain_absence};
use crate::reconcile::memory::{Match, Matches};
use crate::render::managed::drift;
use crate::render::managed::ownership::Owner;
use crate::text::fingerprint;

/// A kind of object that can be a child.
pub trait Child: Object<Scope = NamespaceResourceScope> + Serialize {}

impl<K: Object<Scope = NamespaceResourceScope> + Serialize> Child for K {}

#[derive(Debug, thiserror::Error)]
#[error(
    "the {kind} {name} exists and does not belong to this resource; pgwarden does not take it \
     over, so rename one of the two or delete it"
)]
pub struct NameTaken {
    kind: String,
    name: String,
}

impl NameTaken {
    pub fn by<K: Object>(name: &str) -> Self {
        Self {
            kind: K::kind(&()).into(),
            name: name.to_owned(),
        }
    }
}

pub struct Children<'a> {
    pub client: &'a Client,
    pub watched: &'a ChildVersions,
    pub owner: Owner,
    pub matches: &'a mut Matches,
}

fn fingerprint_of(wanted: &impl Serialize) -> String {
    fingerprint(json!(wanted).to_string().as_bytes())
}

impl Children<'_> {
    pub fn api<K: Child>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.owner.key.namespace)
    }

    /// Whether the watch knows of this child.
    pub async fn is_known<K: Child>(&self, name: &str) -> bool {
        self.watched.get::<K>(&self.owner.key, name).await.is_some()
    }

    /// The child as it is now. This fails with `NameTaken` if the object is someone else's.
    pub async fn read<K: Child>(&self, name: &str) -> Result<Option<K>> {
        match get(&self.api::<K>(), name).await? {
            Some(live) if !self.owner.owns(live.meta()) => Err(NameTaken::by::<K>(name).into()),
            live => Ok(live),
        }
    }

    /// Makes the child match `wanted`. While the watch shows no change to it, this makes no call.
    pub async fn ensure<K: Child>(&mut self, wanted: K) -> Result<()> {
        let name = wanted.name_any();
        let version = self.watched.get::<K>(&self.owner.key, &name).await;
        let seen = version.map(|resource_version| Match {
            resource_version,
            wanted: fingerprint_of(&wanted),
        });
        if seen.is_none() || self.matches.get(&(TypeId::of::<K>(), name.clone())) != seen.as_ref() {
            let live = self.read(&name).await?;
            self.put(wanted, live).await?;
        }
        Ok(())
    }

    /// Like `ensure`, where `wanted` follows from `live` as `read` gave it. Returns the child as it
    /// then is.
    pub async fn put<K: Child>(&mut self, wanted: K, live: Option<K>) -> Result<K> {
        let child = (TypeId::of::<K>(), wanted.name_any());
        let content = fingerprint_of(&wanted);
        let match_with = |live: &K| Match {
            resource_version: live.resource_version().unwrap_or_default(),
            wanted: content.clone(),
        };
        let mut wanted = self.owner.mark(wanted);
        let live = match live {
            None => apply_new(&self.api(), wanted).await?,
            Some(live) if self.matches.get(&child) == Some(&match_with(&live)) => live,
            Some(live) if drift::matches(&live, &wanted) => live,
            Some(live) => {
                wanted.meta_mut().resource_version = live.resource_version();
                apply(&self.api(), &wanted).await?
            }
        };
        self.matches.insert(child, match_with(&live));
        Ok(live)
    }

    /// Whether the field that `live` depends on was erased, and not removed by the user. The
    /// annotation `key` on the child holds the last generation that had the field.
    pub async fn is_field_erased<K: Child>(
        &self,
        live: &K,
        key: &str,
        generation: &str,
    ) -> Result<bool> {
        let absence = explain_absence(annotation(live.meta(), key), generation);
        if absence == Absence::JustErased {
            let mark = [(key.to_owned(), ERASED.to_owned())];
            annotate(&self.api::<K>(), live.meta(), mark.into()).await?;
        }
        Ok(absence != Absence::Removed)
    }
}
