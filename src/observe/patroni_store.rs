//! What is kept of the objects in which Patroni stores its state.

use std::time::{Duration, Instant};

use kube::api::ObjectMeta;

use super::index::Digest;
use crate::model::names::PatroniStore;
use crate::patroni::published::{ClusterState, LeaderLock, SyncState};

/// One of the ConfigMaps or Endpoints in which Patroni keeps its state.
#[derive(Clone, Debug, PartialEq)]
pub enum PatroniObject {
    Lock(WatchedLock),
    State(ClusterState),
    Sync(SyncState),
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
}

impl PatroniObject {
    pub fn read(metadata: &ObjectMeta, cluster: &str) -> Option<Self> {
        let annotations = metadata.annotations.as_ref()?;
        let name = metadata.name.as_ref()?;
        // With Endpoints, the lock is on the object that has the cluster's own name.
        let part = if name == cluster {
            PatroniStore::Leader
        } else {
            PatroniStore::named(cluster, name)?
        };
        match part {
            PatroniStore::Leader => Some(Self::Lock(WatchedLock {
                lock: LeaderLock::read(annotations)?,
                is_witnessed: false,
                changed_at: Instant::now(),
            })),
            PatroniStore::Config => Some(Self::State(ClusterState::read(annotations))),
            PatroniStore::Sync => SyncState::read(annotations).map(Self::Sync),
            PatroniStore::Failover | PatroniStore::Failsafe => None,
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
