//! Decides how a managed cluster ends. Its volumes are never deleted, and each gets a note from
//! which `startup` can bring the cluster back.

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use kube::ResourceExt;

use crate::model::cluster::Cluster;
use crate::model::metadata::annotation;
use crate::model::names;
use crate::observe::Workload;
use crate::patroni::published::Annotations;

const IDENTIFIER_ANNOTATION: &str = "pgwarden.dev/system-identifier";
const PRIMARY_ANNOTATION: &str = "pgwarden.dev/last-primary";
/// The uid of the resource whose deletion left the note.
const AUTHOR_ANNOTATION: &str = "pgwarden.dev/noted-for";

/// What a deleted cluster leaves on each of its claims.
pub struct Note {
    pub system_identifier: String,
    pub last_primary: Option<String>,
}

impl Note {
    /// `None` for a cluster that never had data.
    pub fn about(cluster: &Cluster, workload: &Workload) -> Option<Self> {
        let recorded = cluster
            .status_fields
            .patroni
            .as_ref()
            .and_then(|patroni| patroni.system_identifier.as_ref());
        Some(Self {
            system_identifier: workload
                .state
                .system_identifier
                .as_ref()
                .or(recorded)?
                .clone(),
            last_primary: workload.last_primary(&cluster.status_fields),
        })
    }

    pub fn read(claim: &PersistentVolumeClaim) -> Option<Self> {
        let primary = annotation(&claim.metadata, PRIMARY_ANNOTATION);
        Some(Self {
            system_identifier: annotation(&claim.metadata, IDENTIFIER_ANNOTATION)?.to_owned(),
            last_primary: primary.filter(|pod| !pod.is_empty()).map(str::to_owned),
        })
    }

    /// The annotations that `claim` must get, or `None` if the note on it is to stay.
    pub fn update_for(
        &self,
        claim: &PersistentVolumeClaim,
        cluster: &Cluster,
        workload: &Workload,
    ) -> Option<Annotations> {
        let primary = self.last_primary.as_deref().unwrap_or_default();
        let is_noted = annotation(&claim.metadata, AUTHOR_ANNOTATION) == Some(&cluster.uid);
        // Once Patroni's objects are gone, the note that was taken from them is better than the
        // record.
        let has_newer_primary = workload.state.system_identifier.is_some()
            && annotation(&claim.metadata, PRIMARY_ANNOTATION) != Some(primary);
        (!is_noted || has_newer_primary).then(|| {
            Annotations::from([
                (
                    IDENTIFIER_ANNOTATION.to_owned(),
                    self.system_identifier.clone(),
                ),
                (PRIMARY_ANNOTATION.to_owned(), primary.to_owned()),
                (AUTHOR_ANNOTATION.to_owned(), cluster.uid.clone()),
            ])
        })
    }
}

/// Whether the Pods outlive the resource, and so still need Patroni's objects. They do after
/// `--cascade=orphan`, and where the StatefulSet of that name is someone else's.
pub fn leaves_pods_running(cluster: &Cluster, set: Option<&StatefulSet>) -> bool {
    let is_ours = |set: &StatefulSet| {
        set.owner_references()
            .iter()
            .any(|owner| owner.uid == cluster.uid)
    };
    cluster.has_finalizer("orphan") || !set.is_none_or(is_ours)
}

/// Whether this Pod, which has the cluster's labels, runs its Patroni.
pub fn is_member(pod: &Pod, cluster_name: &str) -> bool {
    let account = pod
        .spec
        .as_ref()
        .and_then(|spec| spec.service_account_name.as_ref());
    account == Some(&names::patroni(cluster_name))
}

/// Whether pgwarden must delete this Pod itself. While the StatefulSet is being made anew, nothing
/// owns its Pods.
pub fn is_left_behind(pod: &Pod, set: Option<&StatefulSet>) -> bool {
    set.is_none() && pod.owner_references().is_empty() && pod.metadata.deletion_timestamp.is_none()
}
