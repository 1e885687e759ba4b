//! Watches pgwarden's own children, and keeps only the resourceVersion of each.

use std::any::TypeId;
use std::collections::HashMap;
use std::sync::Arc;

use super::index::Index;
use super::watches::{ResourceVersion, Watches};
use crate::kubernetes::Object;
use crate::model::key::Key;
use crate::model::metadata::{MANAGED_BY_LABEL, MANAGER};
use crate::render::managed::ownership::owner_name;

/// The children of all resources of one kind.
#[derive(Default)]
pub struct ChildVersions {
    by_kind: HashMap<TypeId, Arc<Index<ResourceVersion>>>,
}

impl ChildVersions {
    /// Starts to watch the children of kind `Child` whose owners are of kind `Owner`.
    pub fn watch<Owner: Object, Child: Object>(&mut self, watches: &mut Watches) {
        let selector = format!("{MANAGED_BY_LABEL}={MANAGER}");
        let index = watches.versions::<Child>(&selector, |child| {
            owner_name::<Owner>(child).map(str::to_owned)
        });
        self.by_kind.insert(TypeId::of::<Child>(), index);
    }

    /// The resourceVersion of one child of `owner`, as far as the watch knows.
    pub async fn get<Child: Object>(&self, owner: &Key, name: &str) -> Option<String> {
        let mut versions = self.by_kind.get(&TypeId::of::<Child>())?.of(owner).await;
        Some(versions.remove(name)?.0)
    }
}
