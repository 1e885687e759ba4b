//! Lets the tests of one module take turns on one lab, where starting it is most of their cost.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use super::lab::Lab;

/// The lab lives for as long as some test uses it or waits for it, so it needs no clean-up at exit.
/// Each test must leave it fit for the others, in any order.
pub struct SharedLab {
    start: fn() -> Lab,
    current: Mutex<Weak<Mutex<Option<Lab>>>>,
}

impl SharedLab {
    pub const fn new(start: fn() -> Lab) -> Self {
        Self {
            start,
            current: Mutex::new(Weak::new()),
        }
    }

    pub fn with(&self, test: impl FnOnce(&mut Lab)) {
        let slot = {
            let mut current = self.current.lock().unwrap();
            let slot = current.upgrade().unwrap_or_default();
            *current = Arc::downgrade(&slot);
            slot
        };
        let mut turn = slot.lock().unwrap_or_else(PoisonError::into_inner);
        // If the test fails, its lab is dropped here, and the next test starts a new one.
        let mut lab = turn.take().unwrap_or_else(self.start);
        test(&mut lab);
        *turn = Some(lab);
    }
}
