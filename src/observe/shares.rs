//! Bounds the lookups that are under way at once, so that no namespace can take them all.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use tokio::sync::Semaphore;

/// This bounds the connections to an API server that hangs.
const IN_ALL: usize = 64;
const FOR_A_NAMESPACE: usize = 8;

pub struct Shares {
    all: Semaphore,
    by_namespace: Mutex<HashMap<String, Weak<Semaphore>>>,
}

impl Default for Shares {
    fn default() -> Self {
        Self {
            all: Semaphore::new(IN_ALL),
            by_namespace: Mutex::default(),
        }
    }
}

impl Shares {
    /// Runs `work` in its turn. A namespace's other lookups wait outside the common queue, so
    /// however many it asks for, another namespace waits behind only a few of them.
    pub async fn run<T>(&self, namespace: &str, work: impl Future<Output = T>) -> T {
        let share = self.share_of(namespace);
        let _own_turn = share.acquire().await;
        let _common_turn = self.all.acquire().await;
        work.await
    }

    fn share_of(&self, namespace: &str) -> Arc<Semaphore> {
        let shares = self.by_namespace.lock();
        let mut shares = shares.unwrap_or_else(PoisonError::into_inner);
        if let Some(share) = shares.get(namespace).and_then(Weak::upgrade) {
            return share;
        }
        shares.retain(|_, share| share.strong_count() > 0);
        let share = Arc::new(Semaphore::new(FOR_A_NAMESPACE));
        shares.insert(namespace.to_owned(), Arc::downgrade(&share));
        share
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures::future::join_all;
    use tokio::time::{Instant, sleep};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_namespace_that_floods_does_not_delay_another() {
        let (shares, start, read_time) =
            (Shares::default(), Instant::now(), Duration::from_secs(1));
        let read = async || {
            sleep(read_time).await;
            start.elapsed()
        };
        let flood = join_all((0..1000).map(|_| shares.run("greedy", read())));
        let (_, waited) = tokio::join!(biased; flood, shares.run("modest", read()));
        assert_eq!(waited, read_time);
    }
}
