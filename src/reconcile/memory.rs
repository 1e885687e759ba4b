//! What the reconciler remembers of each resource during one term as leader. Losing it costs time,
//! but never safety.

use std::any::TypeId;
use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::failover::FailoverDetector;
use super::grace_periods::GracePeriods;
use super::herald::Herald;
use super::operator::Wait;
use crate::observe::PackedJson;

/// After a restore of etcd, resourceVersions run backwards. So a write is awaited only this long.
const WATCH_DELAY: Duration = Duration::from_secs(5);

/// A child that was found to be as wanted.
#[derive(PartialEq)]
pub struct Match {
    pub resource_version: String,
    /// A fingerprint of what was wanted.
    pub wanted: String,
}

/// The last match of each child, by its kind and name.
pub type Matches = HashMap<(TypeId, String), Match>;

/// pgwarden's logins to the database of a managed cluster.
#[derive(Default)]
pub struct Visits {
    /// When one last found all in order.
    pub last_good: Option<Instant>,
    pub failing_since: Option<Instant>,
}

/// The spec that the operator last answered, as JSON, and each that has followed it.
#[derive(Default)]
pub struct Specs(Vec<PackedJson>);

impl Specs {
    const MOST: usize = 8;

    /// They are forgotten if there are too many, and not kept until an answered one is seen.
    pub fn follow(&mut self, spec: &PackedJson, is_answered: bool) {
        if is_answered {
            self.0 = vec![spec.clone()];
        } else if self.0.len() == Self::MOST {
            self.0.clear();
        } else if self.0.last().is_some_and(|last| last != spec) {
            self.0.push(spec.clone());
        }
    }

    /// All but the current one.
    pub fn earlier(&self) -> &[PackedJson] {
        self.0.split_last().map_or(&[], |(_, earlier)| earlier)
    }
}

#[derive(Default)]
pub struct Remembered {
    /// pgwarden's fields are put back from this if the stored status is erased.
    pub status: Option<PackedJson>,
    pub wait: Option<Wait>,
    pub specs: Specs,
    pub herald: Herald,
    pub grace_periods: GracePeriods,
    pub failovers: FailoverDetector,
    pub children: Matches,
    /// How many passes in a row have failed.
    pub failures: u32,
    pub visits: Visits,
    last_write: Option<(u64, Instant)>,
}

impl Remembered {
    pub fn note_write(&mut self, resource_version: &str) {
        self.last_write = resource_version
            .parse()
            .ok()
            .map(|version| (version, Instant::now()));
    }

    /// Whether the watch, which shows `resource_version`, has yet to bring pgwarden's own last
    /// write.
    pub fn is_ahead_of(&self, resource_version: &str) -> bool {
        self.last_write.is_some_and(|(written, at)| {
            resource_version
                .parse()
                .is_ok_and(|cached: u64| cached < written)
                && at.elapsed() < WATCH_DELAY
        })
    }
}

/// Resources are remembered by uid, so that a new one with an old name inherits nothing. The box
/// keeps the table's empty slots small.
#[derive(Default)]
pub struct Memory(Mutex<HashMap<String, Box<Remembered>>>);

impl Memory {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, Box<Remembered>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn take(&self, uid: &str) -> Box<Remembered> {
        self.lock().remove(uid).unwrap_or_default()
    }

    pub fn keep(&self, uid: String, remembered: Box<Remembered>) {
        self.lock().insert(uid, remembered);
    }

    pub fn retain(&self, still_exists: impl Fn(&str) -> bool) {
        self.lock().retain(|uid, _| still_exists(uid));
    }
}
