//! What the reconciler keeps of Pods, StatefulSets, Events, Patroni's objects and its own children.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{Event, Pod};
use kube::ResourceExt;
use kube::api::ObjectMeta;

use super::index::Digest;
use crate::model::metadata::MANAGER;
use crate::patroni::published::{ClusterState, LeaderLock, MemberState, SyncState};
use crate::text::printable;

/// A Pod of the cluster's StatefulSet.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Instance {
    pub uid: String,
    /// Set only while the Pod runs and is not being deleted.
    pub address: Option<IpAddr>,
    pub is_pod_ready: bool,
    pub is_terminating: bool,
    pub role_label: Option<String>,
    pub revision: Option<String>,
    pub member: Option<MemberState>,
    /// The scheduler's explanation.
    pub unschedulable: Option<String>,
    /// Such as `ImagePullBackOff`.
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

    /// The operator's Pods often have no readiness probe, so Patroni has to agree.
    pub fn is_ready(&self) -> bool {
        self.is_pod_ready
            && self
                .member
                .as_ref()
                .map_or(self.role_label.is_some(), MemberState::is_running)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodSet {
    pub replicas: i64,
    pub image: Option<String>,
    /// The revision that new Pods get; absent while the StatefulSet's status is behind its spec.
    pub revision: Option<String>,
    pub generation: i64,
}

impl Digest for PodSet {}

impl PodSet {
    pub fn read(set: &StatefulSet) -> Self {
        let spec = set.spec.as_ref();
        let status = set
            .status
            .as_ref()
            .filter(|status| status.observed_generation == set.metadata.generation);
        Self {
            replicas: spec.and_then(|spec| spec.replicas).unwrap_or(1).into(),
            image: spec.and_then(|spec| {
                spec.template
                    .spec
                    .as_ref()?
                    .containers
                    .first()?
                    .image
                    .clone()
            }),
            revision: status.and_then(|status| status.update_revision.clone()),
            generation: set.metadata.generation.unwrap_or(0),
        }
    }
}

/// One of the ConfigMaps or Endpoints in which Patroni keeps its state.
#[derive(Clone, Debug, PartialEq)]
pub enum PatroniObject {
    Lock(WatchedLock),
    State(ClusterState),
    Sync(SyncState),
}

/// A leader lock, aged by our own clock, since the leader's may be off.
#[derive(Clone, Debug, PartialEq)]
pub struct WatchedLock {
    pub lock: LeaderLock,
    /// Whether we saw it being written, as opposed to finding it there.
    pub is_witnessed: bool,
    changed_at: Instant,
}

impl WatchedLock {
    /// `None` for a lock that does not say when it expires.
    fn lifetime(&self) -> Option<Duration> {
        self.lock.renewed_at.and(self.lock.ttl)
    }

    pub fn time_left(&self) -> Option<Duration> {
        self.lifetime()
            .map(|lifetime| lifetime.saturating_sub(self.changed_at.elapsed()))
    }
}

impl PatroniObject {
    pub fn read(metadata: &ObjectMeta, cluster: &str) -> Option<Self> {
        let annotations = metadata.annotations.as_ref()?;
        match metadata.name.as_ref()?.strip_prefix(cluster)? {
            "" | "-leader" => Some(Self::Lock(WatchedLock {
                lock: LeaderLock::read(annotations)?,
                is_witnessed: false,
                changed_at: Instant::now(),
            })),
            "-config" => Some(Self::State(ClusterState::read(annotations))),
            "-sync" => SyncState::read(annotations).map(Self::Sync),
            _ => None,
        }
    }
}

impl Digest for PatroniObject {
    /// A leader renews its lock every few seconds, and that alone is no reason to reconcile.
    fn succeed(&mut self, old: Option<&Self>, is_live: bool) -> bool {
        match (self, old) {
            (Self::Lock(new), Some(Self::Lock(old))) if new.lock == old.lock => {
                *new = old.clone();
                false
            }
            (Self::Lock(new), Some(Self::Lock(old))) => {
                new.is_witnessed = true;
                // The timer that looks for the expiry was set by the old lifetime, and may now be late or missing.
                new.lifetime() != old.lifetime()
                    || new.lock.holder != old.lock.holder
                    || !old.is_witnessed
                    || old.time_left() == Some(Duration::ZERO)
            }
            (Self::Lock(new), _) => {
                new.is_witnessed = is_live;
                true
            }
            (new, old) => old != Some(new),
        }
    }
}

/// A warning Event in which the operator says why it failed.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub cluster_uid: Option<String>,
    pub time: Timestamp,
    pub text: String,
}

impl Digest for Failure {}

impl Failure {
    pub fn read(event: &Event) -> Option<Self> {
        let is_ours = event.reporting_component.as_deref() == Some(MANAGER);
        let is_about_its_work =
            matches!(event.reason.as_deref(), Some("Create" | "Update" | "Sync"));
        let time = event
            .last_timestamp
            .as_ref()
            .or(event.metadata.creation_timestamp.as_ref())?
            .0;
        let text = printable(&without_passwords(event.message.as_ref()?), 1000);
        (is_about_its_work && !is_ours).then(|| Self {
            cluster_uid: event.involved_object.uid.clone(),
            time,
            text,
        })
    }
}

/// The operator quotes the SQL that failed, password hash included.
fn without_passwords(text: &str) -> String {
    match text.to_ascii_uppercase().find("PASSWORD '") {
        Some(start) => format!("{}PASSWORD [withheld]", &text[..start]),
        None => text.to_owned(),
    }
}

/// An object that pgwarden made, or one whose every change matters.
#[derive(Clone, Debug, PartialEq)]
pub struct Child {
    pub resource_version: String,
}

impl Digest for Child {}

#[cfg(test)]
mod tests {
    use super::*;

    fn lock(annotations: &str, second: u8) -> PatroniObject {
        let annotations = annotations.replace("NOW", &format!("'2026-01-01T00:00:0{second}Z'"));
        let metadata = crate::testing::yaml(&format!(
            "{{name: db-leader, annotations: {{{annotations}}}}}"
        ));
        PatroniObject::read(&serde_json::from_value(metadata).unwrap(), "db").unwrap()
    }

    #[test]
    fn a_renewal_calls_for_a_reconcile_only_if_it_is_more_than_a_renewal() {
        let usual = "leader: db-0, ttl: '300', renewTime: NOW";
        let expired = "leader: db-0, ttl: '0', renewTime: NOW";
        for (old, was_witnessed, new, expected) in [
            (usual, true, usual, false),
            (usual, false, usual, true),
            (expired, true, expired, true),
            (
                usual,
                true,
                "leader: db-1, ttl: '300', renewTime: NOW",
                true,
            ),
            (usual, true, "leader: db-0, ttl: '20', renewTime: NOW", true),
            ("leader: db-0, renewTime: NOW", true, usual, true),
            ("leader: db-0, ttl: '300'", true, usual, true),
        ] {
            let mut before = lock(old, 0);
            before.succeed(None, was_witnessed);
            assert_eq!(
                lock(new, 1).succeed(Some(&before), true),
                expected,
                "{old}, then {new}"
            );
        }
    }

    #[test]
    fn a_password_in_the_operators_error_is_withheld() {
        let text = "dB error: no, query: CREATE ROLE \"é\" ENCRYPTED PASSWORD 'md5abc';";
        assert_eq!(
            without_passwords(text),
            "dB error: no, query: CREATE ROLE \"é\" ENCRYPTED PASSWORD [withheld]"
        );
    }
}
