//! What is kept of a cluster's StatefulSet.

use k8s_openapi::api::apps::v1::StatefulSet;

use super::index::Digest;
use crate::text::hash_of;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StatefulSetState {
    /// The hash of its uid.
    pub uid: u64,
    pub replicas: i64,
    pub image: Option<String>,
    /// The revision that new Pods get. It is absent while the status is behind the spec.
    pub revision: Option<String>,
    pub generation: i64,
}

impl Digest for StatefulSetState {}

impl StatefulSetState {
    pub fn read(set: &StatefulSet) -> Self {
        let container = set
            .spec
            .template
            .spec
            .as_ref()
            .and_then(|pod| pod.containers.first());
        let status = set
            .status
            .as_ref()
            .filter(|status| status.observed_generation == set.metadata.generation);
        Self {
            uid: hash_of(set.metadata.uid.as_deref().unwrap_or_default()),
            replicas: set.spec.replicas.unwrap_or(1).into(),
            image: container.and_then(|container| container.image.clone()),
            revision: status.and_then(|status| status.update_revision.clone()),
            generation: set.metadata.generation.unwrap_or(0),
        }
    }
}
