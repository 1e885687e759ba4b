//! Reads and writes one `postgresql` resource. No write is made unless the API server would keep
//! pgwarden's fields in it.

use anyhow::{Context as _, Result, ensure};
use kube::Api;
use kube::api::{ObjectMeta, Patch, PatchParams};
use serde_json::{Value, json};

use super::context::Context;
use super::crd_guard::{CrdGuard, Extension};
use crate::crd::managed_fields::{self, Entries};
use crate::crd::registration::Mode;
use crate::kubernetes::{call, get, get_metadata, merge, patch_params, set_status};
use crate::model::cluster::Cluster;
use crate::model::metadata::{FINALIZER, RESTORING_MANAGER};
use crate::model::resource::Postgresql;
use crate::model::status_fields::{OBSERVED_GENERATION, StatusFields};
use crate::observe::{PackedJson, Stored};

pub struct Resource<'a> {
    api: Api<Stored<Postgresql>>,
    crd: &'a CrdGuard,
    /// This follows each read and write.
    pub cluster: Cluster,
    /// That of `cluster`.
    pub status: PackedJson,
    to_rewrite: Option<Entries>,
    /// The resourceVersion that the latest write has made.
    pub last_write: Option<String>,
}

impl<'a> Resource<'a> {
    pub fn new(context: &'a Context, object: &Stored<Postgresql>) -> Result<Self> {
        let cluster = object.to_cluster()?;
        Ok(Self {
            api: context.beside(&cluster),
            crd: &context.crd,
            cluster,
            status: object.status.clone(),
            to_rewrite: object.to_rewrite,
            last_write: None,
        })
    }

    /// The API server takes a moment to notice a repaired CRD, and a dry run shows whether it has.
    async fn ensure_extended(&self) -> Result<()> {
        if self.crd.ensure_extended().await? == Extension::Settled {
            return Ok(());
        }
        let Cluster {
            key,
            resource_version,
            stored_status,
            ..
        } = &self.cluster;
        let probe = StatusFields {
            observed_generation: Some(0),
            ..StatusFields::default()
        };
        let status = probe.written_over(stored_status);
        let echo = set_status(
            &self.api,
            &key.name,
            resource_version,
            &status,
            &patch_params().dry_run(),
        )
        .await?;
        let is_kept = echo.status::<Value>()?[OBSERVED_GENERATION] == 0;
        ensure!(
            is_kept,
            "the API server does not serve the extended CRD yet"
        );
        Ok(())
    }

    fn follow(&mut self, object: &Stored<Postgresql>) -> Result<()> {
        self.cluster = object.to_cluster()?;
        self.status = object.status.clone();
        self.to_rewrite = object.to_rewrite;
        Ok(())
    }

    fn follow_write(&mut self, written: &Stored<Postgresql>) -> Result<()> {
        self.last_write
            .clone_from(&written.metadata.resource_version);
        self.follow(written)
    }

    pub async fn read_afresh(&mut self) -> Result<()> {
        self.ensure_extended().await?;
        let fresh = get(&self.api, &self.cluster.key.name)
            .await?
            .context("the resource is gone")?;
        ensure!(
            fresh.metadata.uid.as_ref() == Some(&self.cluster.uid),
            "the resource was replaced"
        );
        self.follow(&fresh)
    }

    pub async fn write_status(&mut self, status: &Value) -> Result<()> {
        self.ensure_extended().await?;
        let Cluster {
            key,
            resource_version,
            ..
        } = &self.cluster;
        let written = set_status(
            &self.api,
            &key.name,
            resource_version,
            status,
            &patch_params(),
        )
        .await?;
        self.follow_write(&written)
    }

    /// Replaces the fields that `metadata` has.
    async fn write_metadata(&mut self, mut metadata: ObjectMeta) -> Result<()> {
        self.ensure_extended().await?;
        metadata.resource_version = Some(self.cluster.resource_version.clone());
        let written = merge(
            &self.api,
            &self.cluster.key.name,
            &json!({"metadata": metadata}),
        )
        .await?;
        self.follow_write(&written)
    }

    /// The only write to a user's spec. It conflicts if anything has changed since the field was
    /// found erased.
    pub async fn put_back_service(&mut self, service: Value) -> Result<()> {
        self.ensure_extended().await?;
        let Cluster {
            key,
            resource_version,
            ..
        } = &self.cluster;
        let patch = Patch::Merge(json!({
            "metadata": {"resourceVersion": resource_version},
            "spec": {"service": service},
        }));
        let params = PatchParams::apply(RESTORING_MANAGER);
        let action = format!("put back spec.service of {}", key.name);
        let written = call(action, self.api.patch(&key.name, &params, &patch)).await?;
        self.follow_write(&written)
    }

    pub async fn add_finalizer(&mut self) -> Result<()> {
        if self.cluster.has_finalizer(FINALIZER) {
            return Ok(());
        }
        let mut finalizers = self.cluster.finalizers.clone();
        finalizers.push(FINALIZER.to_owned());
        self.write_metadata(ObjectMeta {
            finalizers: Some(finalizers),
            ..ObjectMeta::default()
        })
        .await
    }

    pub async fn remove_finalizer(&mut self) -> Result<()> {
        if !self.cluster.has_finalizer(FINALIZER) {
            return Ok(());
        }
        let mut finalizers = self.cluster.finalizers.clone();
        finalizers.retain(|finalizer| finalizer != FINALIZER);
        self.write_metadata(ObjectMeta {
            finalizers: Some(finalizers),
            ..ObjectMeta::default()
        })
        .await
    }

    /// Makes the `Update` entries of `managedFields` name v1, so that a write needs no conversion.
    /// Where v2beta1 is not served, the `Apply` entries follow.
    pub async fn rewrite_field_managers(&mut self) -> Result<()> {
        let entries = match self.to_rewrite {
            None => return Ok(()),
            _ if self.crd.mode().await == Some(Mode::NoConversion) => Entries::All,
            Some(Entries::All) => return Ok(()),
            Some(Entries::Unchosen) => Entries::Unchosen,
        };
        let live = get_metadata(&self.api, &self.cluster.key.name)
            .await?
            .unwrap_or_default();
        let managed_fields = managed_fields::rewritten(&live, entries);
        if managed_fields.is_some() {
            self.write_metadata(ObjectMeta {
                managed_fields,
                ..ObjectMeta::default()
            })
            .await?;
        }
        Ok(())
    }
}
