//! What is kept of a cluster's Pods.

use std::net::IpAddr;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::index::Digest;
use super::trouble::{Fault, Trouble};
use crate::model::managed::{POSTGRES_PORT, REST_CERTIFICATE_VARIABLE};
use crate::model::metadata::{CRITICAL_OPERATION_LABEL, ROLL_ANNOTATION, annotation};
use crate::model::names::ordinal;
use crate::model::settings::OperatorSettings;
use crate::patroni::client::Address;
use crate::patroni::member::MemberState;
use crate::text::{hash_of, printable};

/// A Pod of the cluster's StatefulSet.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Instance {
    pub uid: String,
    /// Set only while the Pod runs and is not being deleted.
    pub address: Option<IpAddr>,
    pub is_pod_ready: bool,
    pub is_terminating: bool,
    /// The hash of its controller's uid. It has none if its StatefulSet was deleted and has left
    /// it running.
    pub controller: Option<u64>,
    /// The operator is upgrading its cluster, or bootstrapping it.
    pub is_in_critical_operation: bool,
    /// The port of PostgreSQL, if nothing in the Pod listens on the one that the Services lead to.
    pub stray_port: Option<u16>,
    /// The kubelet reports that no container runs, so what Patroni has published is stale.
    pub is_stopped: bool,
    /// The operator has marked it for replacement.
    pub awaits_roll: bool,
    /// Spilo is told to keep Patroni's state in etcd.
    pub uses_etcd: bool,
    /// Patroni serves its REST API over TLS.
    pub has_rest_tls: bool,
    /// The image of the first container.
    pub image: String,
    pub role_label: Option<String>,
    pub revision: Option<String>,
    pub member: Option<MemberState>,
    pub trouble: Option<Box<Trouble>>,
    /// Why a container does not run, such as `ImagePullBackOff`.
    pub waiting: Option<String>,
}

impl Digest for Instance {
    /// The position in the WAL moves with every write, and that is no reason to reconcile.
    fn take_over_from(&mut self, old: Option<&Self>, _is_live: bool) -> bool {
        Trouble::keep_wording(&mut self.trouble, old.and_then(|it| it.trouble.as_deref()));
        let mut old = old.cloned();
        let old_member = old.as_mut().and_then(|old| old.member.as_mut());
        if let Some((old, new)) = old_member.zip(self.member.as_ref()) {
            old.position = new.position;
        }
        old.as_ref() != Some(self)
    }
}

impl Instance {
    /// The name of the Pod's cluster and what is kept of the Pod, if it is an instance of one.
    pub fn with_cluster(pod: &Pod, settings: &OperatorSettings) -> Option<(String, Self)> {
        let cluster = pod.labels().get(&settings.cluster_name_label)?;
        // Poolers and backup jobs can carry the same labels, so the name must fit too.
        ordinal(cluster, pod.metadata.name.as_ref()?)?;
        Some((cluster.clone(), Self::read(pod, &settings.pod_role_label)))
    }

    fn read(pod: &Pod, role_label: &str) -> Self {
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
        let container = pod.spec.as_ref().and_then(|spec| spec.containers.first());
        let variable = |name: &str| container?.env.iter().flatten().find(|it| it.name == name);
        let has_variable = |name| variable(name).is_some();
        let member = pod
            .annotations()
            .get("status")
            .and_then(|json| serde_json::from_str(json).ok())
            .map(|json| MemberState::read(&json));
        let uses_etcd = has_variable("ETCD_HOST") && !has_variable("DCS_ENABLE_KUBERNETES_API");
        let port = match &member {
            Some(member) => member.port,
            None => variable("PGPORT").and_then(|it| it.value.as_ref()?.parse().ok()),
        };
        let sidecars = pod.spec.iter().flat_map(|it| it.containers.iter().skip(1));
        let mut other_ports = sidecars.flat_map(|it| it.ports.iter().flatten());
        let has_proxy = other_ports.any(|it| it.container_port == i32::from(POSTGRES_PORT));
        let mut owners = pod.owner_references().iter();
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
            controller: owners
                .find(|owner| owner.controller == Some(true))
                .map(|owner| hash_of(&owner.uid)),
            is_in_critical_operation: pod.labels().contains_key(CRITICAL_OPERATION_LABEL),
            stray_port: port.filter(|port| *port != POSTGRES_PORT && !has_proxy),
            is_stopped: status
                .container_statuses
                .as_ref()
                .is_some_and(|containers| {
                    let mut states = containers
                        .iter()
                        .filter_map(|container| container.state.as_ref());
                    !states.any(|state| state.running.is_some())
                }),
            awaits_roll: annotation(&pod.metadata, ROLL_ANNOTATION) == Some("true"),
            uses_etcd,
            has_rest_tls: has_variable(REST_CERTIFICATE_VARIABLE),
            image: container
                .and_then(|first| first.image.clone())
                .unwrap_or_default(),
            role_label: pod.labels().get(role_label).cloned(),
            revision: pod.labels().get("controller-revision-hash").cloned(),
            member,
            trouble: Trouble::of(pod),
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

    /// Why the scheduler cannot place the Pod.
    pub fn unschedulable(&self) -> Option<&str> {
        let trouble = self.trouble.as_ref()?;
        (trouble.fault == Fault::Unschedulable).then_some(&trouble.message)
    }

    pub fn rest_address(&self) -> Option<Address> {
        Some(Address {
            ip: self.address?,
            has_tls: self.has_rest_tls,
        })
    }

    /// What Patroni says of itself, if it has started and has not been told to stop.
    pub fn live_member(&self) -> Option<&MemberState> {
        self.member
            .as_ref()
            .filter(|_| self.address.is_some() && !self.is_stopped)
    }

    /// Spilo writes `master`, and plain Patroni 4 `primary`.
    pub fn has_leader_label(&self) -> bool {
        matches!(self.role_label.as_deref(), Some("master" | "primary"))
    }

    /// Why the Pod is not ready, in words that follow its name.
    pub fn why_unready(&self) -> String {
        match (&self.waiting, &self.member) {
            (Some(reason), _) => format!("is waiting: {reason}"),
            _ if self.address.is_none() => "is not running".to_owned(),
            (None, Some(member)) if !member.is_running() => {
                let state = printable(&member.state, 40);
                format!("has PostgreSQL in the state {state:?}")
            }
            (None, Some(_)) => "fails its readiness probe".to_owned(),
            (None, None) => "has not joined Patroni yet".to_owned(),
        }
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
