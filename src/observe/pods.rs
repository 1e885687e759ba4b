//! What is kept of a cluster's Pods.

use std::net::IpAddr;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::index::Digest;
use crate::model::managed::Edition;
use crate::patroni::published::MemberState;
use crate::text::printable;

/// A Pod of the cluster's StatefulSet.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Instance {
    pub uid: String,
    /// Set only while the Pod runs and is not being deleted.
    pub address: Option<IpAddr>,
    pub is_pod_ready: bool,
    pub is_terminating: bool,
    /// It has no controller, as when its StatefulSet was deleted and has left it running.
    pub is_orphan: bool,
    /// The kubelet reports that no container runs, so what Patroni has published is stale.
    pub is_stopped: bool,
    pub edition: Edition,
    /// The image of the first container.
    pub image: String,
    pub role_label: Option<String>,
    pub revision: Option<String>,
    pub member: Option<MemberState>,
    /// Why the scheduler cannot place the Pod.
    pub unschedulable: Option<String>,
    /// Why a container does not run, such as `ImagePullBackOff`.
    pub waiting: Option<String>,
}

impl Digest for Instance {}

impl Instance {
    pub fn read(pod: &Pod, role_label: &str) -> Self {
        let status = pod.status.clone().unwrap_or_default();
        let condition = |kind: &str| {
            status
                .conditions
                .iter()
                .flatten()
                .find(|condition| condition.type_ == kind)
        };
        let is_up =
            status.phase.as_deref() == Some("Running") && pod.metadata.deletion_timestamp.is_none();
        let containers = status
            .init_container_statuses
            .iter()
            .chain(&status.container_statuses)
            .flatten();
        let unscheduled = condition("PodScheduled").filter(|condition| condition.status == "False");
        Self {
            uid: pod.uid().unwrap_or_default(),
            address: status
                .pod_ip
                .as_ref()
                .filter(|_| is_up)
                .and_then(|address| address.parse().ok()),
            is_pod_ready: is_up
                && condition("Ready").is_some_and(|condition| condition.status == "True"),
            is_terminating: pod.metadata.deletion_timestamp.is_some(),
            is_orphan: pod
                .owner_references()
                .iter()
                .all(|owner| owner.controller != Some(true)),
            is_stopped: status
                .container_statuses
                .as_ref()
                .is_some_and(|containers| {
                    let mut states = containers
                        .iter()
                        .filter_map(|container| container.state.as_ref());
                    !states.any(|state| state.running.is_some())
                }),
            edition: Edition::of(Some(&pod.metadata)),
            image: pod
                .spec
                .as_ref()
                .and_then(|spec| spec.containers.first()?.image.clone())
                .unwrap_or_default(),
            role_label: pod.labels().get(role_label).cloned(),
            revision: pod.labels().get("controller-revision-hash").cloned(),
            member: pod
                .annotations()
                .get("status")
                .and_then(|json| serde_json::from_str(json).ok())
                .map(|json| MemberState::read(&json)),
            unschedulable: unscheduled.map(|condition| {
                printable(
                    condition.message.as_deref().unwrap_or("no reason is given"),
                    300,
                )
            }),
            waiting: containers
                .filter_map(|container| {
                    container
                        .state
                        .as_ref()?
                        .waiting
                        .as_ref()?
                        .reason
                        .as_deref()
                })
                .map(|reason| printable(reason, 64))
                .next(),
        }
    }

    /// What Patroni says of itself, if it has started and has not been told to stop.
    pub fn live_member(&self) -> Option<&MemberState> {
        self.member
            .as_ref()
            .filter(|_| self.address.is_some() && !self.is_stopped)
    }

    /// The operator's Pods often have no readiness probe, so Patroni has to agree.
    pub fn is_ready(&self) -> bool {
        self.is_pod_ready
            && self
                .member
                .as_ref()
                .map_or(self.role_label.is_some(), MemberState::is_running)
    }
}
