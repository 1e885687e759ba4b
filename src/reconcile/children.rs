//! Keeps the objects that a resource owns: by server-side apply, only when they differ, and never another's.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::observe::{Child, Index, Key};
use crate::kubernetes::{Kind, Kubernetes, name_of};
use crate::model::metadata::{MANAGED_BY_LABEL, MANAGER, OWNER_ANNOTATION};
use crate::syntax::quantity::Quantity;
use crate::text::fingerprint;

/// Changes when a field is no longer wanted, which a comparison of values cannot show.
const FIELDS_ANNOTATION: &str = "pgwarden.dev/applied-fields";

#[derive(Clone, Copy)]
pub struct Owner<'a> {
    pub kind: Kind,
    pub key: &'a Key,
    pub uid: &'a str,
}

/// For each child: the resourceVersion at which it matched, and a fingerprint of what it matched.
pub type Verified = HashMap<(Kind, String), (String, String)>;

#[derive(Debug, thiserror::Error)]
#[error("the {} {name} exists and does not belong to this resource; pgwarden does not take it over, so rename one of the two or delete it", kind.name)]
pub struct NameTaken {
    pub kind: Kind,
    pub name: String,
}

impl Owner<'_> {
    fn mark(&self) -> String {
        format!("{}/{}", self.kind.name, self.key.name)
    }

    pub fn owns(&self, object: &Value) -> bool {
        let mut references = object["metadata"]["ownerReferences"]
            .as_array()
            .into_iter()
            .flatten();
        match references.find(|reference| reference["controller"] == true) {
            Some(controller) => controller["uid"] == self.uid,
            None => object["metadata"]["annotations"][OWNER_ANNOTATION] == *self.mark(),
        }
    }

    /// `object` with everything that marks it as this owner's. Our labels and annotations win.
    fn claim(&self, kind: Kind, mut object: Value) -> Value {
        let reference = json!({"apiVersion": self.kind.api_version, "kind": self.kind.name, "name": self.key.name, "uid": self.uid, "controller": true});
        let mut keys = outline(&object);
        // These cannot change, and are given as the API server has completed them.
        json_patch::merge(&mut keys, &json!({"spec": {"volumeClaimTemplates": null}}));
        let fields = fingerprint(keys.to_string().as_bytes());
        let metadata = json!({
            "namespace": self.key.namespace,
            "labels": {MANAGED_BY_LABEL: MANAGER},
            "annotations": {OWNER_ANNOTATION: self.mark(), FIELDS_ANNOTATION: fields},
            "ownerReferences": [reference],
        });
        json_patch::merge(
            &mut object,
            &json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata}),
        );
        object
    }
}

/// The keys without the values, so that its fingerprint says nothing about a password.
fn outline(value: &Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .iter()
            .map(|(key, value)| (key.clone(), outline(value)))
            .collect(),
        Value::Array(items) => items.iter().map(outline).collect(),
        _ => Value::Null,
    }
}

/// Whether `live` holds all of `wanted`. Defaults and other people's additions do not count against it.
fn covers(live: &Value, wanted: &Value, is_amounts: bool) -> bool {
    match wanted {
        Value::Object(fields) => fields.iter().all(|(key, value)| match (&live[key], value) {
            (Value::Array(live), Value::Array(wanted)) if key == "ownerReferences" => {
                wanted.iter().all(|ours| live.contains(ours))
            }
            (live, wanted) => covers(live, wanted, is_amounts || key == "resources"),
        }),
        Value::Array(items) => {
            let live = live.as_array().map_or(&[][..], Vec::as_slice);
            live.len() == items.len()
                && live
                    .iter()
                    .zip(items)
                    .all(|(live, wanted)| covers(live, wanted, false))
        }
        // The API server rewrites amounts, such as 1024Mi to 1Gi.
        Value::String(text) if live != wanted => {
            Quantity::parse(text)
                .is_some_and(|amount| live.as_str().and_then(Quantity::parse) == Some(amount))
                && is_amounts
        }
        _ => live == wanted,
    }
}

const ERASED: &str = "erased";

pub struct Children<'a> {
    pub kubernetes: &'a Kubernetes,
    pub watched: &'a HashMap<Kind, Arc<Index<Child>>>,
    pub owner: Owner<'a>,
    pub verified: &'a mut Verified,
}

impl Children<'_> {
    /// The resourceVersion of a child, as far as the watch knows.
    pub async fn version(&self, kind: Kind, name: &str) -> Option<String> {
        Some(
            self.watched
                .get(&kind)?
                .of(self.owner.key)
                .await
                .remove(name)?
                .resource_version,
        )
    }

    /// The child as it is now. Fails with `NameTaken` if the object is someone else's.
    pub async fn read(&self, kind: Kind, name: &str) -> Result<Option<Value>> {
        match self
            .kubernetes
            .within(&self.owner.key.namespace, kind)
            .get(name)
            .await?
        {
            Some(live) if !self.owner.owns(&live) => Err(NameTaken {
                kind,
                name: name.to_owned(),
            }
            .into()),
            live => Ok(live),
        }
    }

    /// For a child whose field is absent from the spec. If the child was last asked for in this very generation, an
    /// overwritten CRD has erased the field. That is noted on the child until the field is back, or the next change of
    /// anything else, such as a switchover, would pass for the wish to be rid of it.
    pub async fn note_erasure(
        &self,
        kind: Kind,
        live: &Value,
        annotation: &str,
        generation: &str,
    ) -> Result<bool> {
        let asked_at = &live["metadata"]["annotations"][annotation];
        if asked_at == generation {
            let objects = self.kubernetes.within(&self.owner.key.namespace, kind);
            objects.annotate(live, &json!({annotation: ERASED})).await?;
        }
        Ok(asked_at == generation || asked_at == ERASED)
    }

    /// Makes the child match `wanted`, which needs no more metadata than a name. While the watch shows no
    /// change, this makes no call.
    pub async fn ensure(&mut self, kind: Kind, wanted: Value) -> Result<()> {
        let name = name_of(&wanted).to_owned();
        let seen = self
            .version(kind, &name)
            .await
            .map(|version| (version, fingerprint(wanted.to_string().as_bytes())));
        if seen.is_none() || self.verified.get(&(kind, name.clone())) != seen.as_ref() {
            let live = self.read(kind, &name).await?;
            self.put(kind, wanted, live).await?;
        }
        Ok(())
    }

    /// Like `ensure`, where `wanted` follows from `live` as `read` gave it. Returns the child as it then is.
    pub async fn put(&mut self, kind: Kind, wanted: Value, live: Option<Value>) -> Result<Value> {
        let (child, content) = (
            (kind, name_of(&wanted).to_owned()),
            fingerprint(wanted.to_string().as_bytes()),
        );
        let version = |object: &Value| {
            object["metadata"]["resourceVersion"]
                .as_str()
                .unwrap_or_default()
                .to_owned()
        };
        let mut wanted = self.owner.claim(kind, wanted);
        let objects = self.kubernetes.within(&self.owner.key.namespace, kind);
        let live = match live {
            None => objects.apply_new(&wanted).await?,
            Some(live)
                if covers(&live, &wanted, false)
                    || self.verified.get(&child) == Some(&(version(&live), content.clone())) =>
            {
                live
            }
            Some(live) => {
                wanted["metadata"]["resourceVersion"] = version(&live).into();
                objects.apply(&wanted).await?
            }
        };
        self.verified.insert(child, (version(&live), content));
        Ok(live)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::yaml;

    #[test]
    fn defaults_and_other_peoples_metadata_are_no_drift_but_a_changed_value_is() {
        let wanted =
            yaml("{metadata: {labels: {a: b}, ownerReferences: [{uid: u}]}, ports: [{port: 1}]}");
        let live = |port: u8| {
            yaml(&format!(
                "{{metadata: {{labels: {{a: b, c: d}}, ownerReferences: [{{uid: v}}, {{uid: u}}]}}, ports: [{{port: {port}, protocol: TCP}}]}}"
            ))
        };
        assert!(covers(&live(1), &wanted, false));
        assert!(!covers(&live(2), &wanted, false));
    }
}
