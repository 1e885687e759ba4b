//! What is kept of the objects in which Patroni stores its state.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use kube::api::ObjectMeta;

use super::index::Digest;
use crate::model::names::PatroniStore;
use crate::model::settings::OperatorSettings;
use crate::patroni::published::{ClusterState, HandoverRequest, LeaderLock, SyncState};

/// For this long after its end, a request still explains a change of leader.
const HANDOVER_MEMORY: Duration = Duration::from_secs(60);

/// The kind of object in which Patroni keeps its state. The operator's settings choose it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StoreKind {
    ConfigMaps,
    Endpoints,
}

/// One of the ConfigMaps or Endpoints in which Patroni keeps its state.
#[derive(Clone, Debug, PartialEq)]
pub enum PatroniObject {
    Lock(WatchedLock),
    State(ClusterState),
    Sync(SyncState),
    /// The latest request, which is kept after Patroni has cleared it.
    Handover {
        request: Option<HandoverRequest>,
        ended_at: Option<Instant>,
    },
}

/// A leader lock whose age is measured by pgwarden's clock, since the leader's may be wrong.
#[derive(Clone, Debug, PartialEq)]
pub struct WatchedLock {
    pub lock: LeaderLock,
    /// Whether the watch saw the lock being written, as opposed to finding it in a list.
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

    /// Whether no renewal of the lock was seen, and by its own times it has expired.
    pub fn looks_abandoned(&self, now: Timestamp) -> bool {
        let age = |time| now.duration_since(time).try_into();
        let age = self.lock.renewed_at.and_then(|time| age(time).ok());
        let age_and_ttl: Option<(Duration, _)> = age.zip(self.lock.ttl);
        !self.is_witnessed && age_and_ttl.is_some_and(|(age, ttl)| age > ttl)
    }
}

/// All that Patroni keeps of one cluster.
#[derive(Default)]
pub struct Store {
    /// The lock, with the kind and the name of its object.
    pub lock: Option<(StoreKind, String, WatchedLock)>,
    pub state: Option<ClusterState>,
    pub sync: Option<SyncState>,
    pub handover: Option<HandoverRequest>,
}

impl Store {
    /// A cluster that moved from Endpoints to ConfigMaps leaves the old objects behind, so the kind
    /// that has the newest lock is the one in use.
    pub fn of(objects: impl IntoIterator<Item = (StoreKind, String, PatroniObject)>) -> Self {
        let (mut locks, mut states, mut syncs) = (Vec::new(), Vec::new(), Vec::new());
        let mut handover = None;
        for (kind, name, object) in objects {
            match object {
                PatroniObject::Lock(watched) => locks.push((kind, name, watched)),
                PatroniObject::State(state) => states.push((kind, state)),
                PatroniObject::Sync(sync) => syncs.push((kind, sync)),
                PatroniObject::Handover { request, ended_at } => {
                    let is_recent = ended_at.is_none_or(|end| end.elapsed() < HANDOVER_MEMORY);
                    handover = handover.or(request.filter(|_| is_recent));
                }
            }
        }
        let lock = locks
            .into_iter()
            .max_by_key(|(_, _, watched)| watched.lock.renewed_at);
        let is_in_use = |kind| lock.as_ref().is_some_and(|(used, ..)| *used == kind);
        let state = states
            .into_iter()
            .min_by_key(|(kind, state)| (!is_in_use(*kind), state.system_identifier.is_none()));
        let sync = syncs.into_iter().find(|(kind, _)| is_in_use(*kind));
        Self {
            state: state.map(|(_, state)| state),
            sync: sync.map(|(_, sync)| sync),
            lock,
            handover,
        }
    }
}

impl PatroniObject {
    /// The name of the object's cluster and what is kept of the object, if it is Patroni's.
    pub fn with_cluster(
        metadata: &ObjectMeta,
        settings: &OperatorSettings,
    ) -> Option<(String, Self)> {
        let cluster = metadata
            .labels
            .as_ref()?
            .get(&settings.cluster_name_label)?;
        Some((cluster.clone(), Self::read(metadata, cluster)?))
    }

    fn read(metadata: &ObjectMeta, cluster: &str) -> Option<Self> {
        let annotations = metadata.annotations.as_ref();
        let name = metadata.name.as_ref()?;
        // With Endpoints, the lock is on the object that has the cluster's own name.
        let part = if name == cluster {
            PatroniStore::Leader
        } else {
            PatroniStore::named(cluster, name)?
        };
        match part {
            PatroniStore::Leader => Some(Self::Lock(WatchedLock {
                lock: LeaderLock::read(annotations?)?,
                is_witnessed: false,
                changed_at: Instant::now(),
            })),
            PatroniStore::Config => Some(Self::State(ClusterState::read(annotations?))),
            PatroniStore::Sync => SyncState::read(annotations?).map(Self::Sync),
            PatroniStore::Failover => Some(Self::Handover {
                request: annotations.and_then(HandoverRequest::read),
                ended_at: None,
            }),
            PatroniStore::Failsafe => None,
        }
    }
}

impl Digest for PatroniObject {
    /// A leader renews its lock every few seconds, and that alone is no reason to reconcile.
    fn take_over_from(&mut self, old: Option<&Self>, is_live: bool) -> bool {
        match (self, old) {
            (Self::Lock(new), Some(Self::Lock(old))) if new.lock == old.lock => {
                *new = old.clone();
                false
            }
            (Self::Lock(new), Some(Self::Lock(old))) => {
                new.is_witnessed = true;
                // The timer that looks for the expiry was set by the old lifetime, and may now be
                // late or missing.
                new.lifetime() != old.lifetime()
                    || new.lock.holder != old.lock.holder
                    || !old.is_witnessed
                    || old.time_left() == Some(Duration::ZERO)
            }
            (Self::Lock(new), _) => {
                new.is_witnessed = is_live;
                true
            }
            (Self::Handover { request, ended_at }, old) => {
                if request.is_none()
                    && let Some(Self::Handover {
                        request: earlier,
                        ended_at: earlier_end,
                    }) = old
                {
                    request.clone_from(earlier);
                    *ended_at = earlier_end.or(Some(Instant::now()));
                }
                false
            }
            (new, old) => old != Some(new),
        }
    }
}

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
            before.take_over_from(None, was_witnessed);
            assert_eq!(
                lock(new, 1).take_over_from(Some(&before), true),
                expected,
                "{old}, then {new}"
            );
        }
    }
}
