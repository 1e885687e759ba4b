//! What the reconciler remembers of each resource during one term as leader. Losing it costs time, never safety.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::assess::Wait;
use super::children::Verified;
use crate::status::record::Record;

#[derive(Default)]
pub struct Remembered {
    /// To be put back if it is erased.
    pub record: Option<Record>,
    pub wait: Option<Wait>,
    pub children: Verified,
    pub failures: u32,
    last_write: Option<(u64, Instant)>,
}

impl Remembered {
    pub fn note_write(&mut self, resource_version: &str) {
        self.last_write = resource_version
            .parse()
            .ok()
            .map(|version| (version, Instant::now()));
    }

    /// Whether the watch has yet to bring our own last write. After a restore of etcd versions run backwards, hence the limit.
    pub fn is_ahead_of(&self, resource_version: &str) -> bool {
        self.last_write.is_some_and(|(written, at)| {
            resource_version
                .parse()
                .is_ok_and(|cached: u64| cached < written)
                && at.elapsed() < Duration::from_secs(5)
        })
    }
}

/// By uid, so that a namesake inherits nothing.
#[derive(Default)]
pub struct Memory(Mutex<HashMap<String, Remembered>>);

impl Memory {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, Remembered>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn take(&self, uid: &str) -> Remembered {
        self.lock().remove(uid).unwrap_or_default()
    }

    pub fn keep(&self, uid: String, remembered: Remembered) {
        self.lock().insert(uid, remembered);
    }

    pub fn retain(&self, still_exists: impl Fn(&str) -> bool) {
        self.lock().retain(|uid, _| still_exists(uid));
    }
}
