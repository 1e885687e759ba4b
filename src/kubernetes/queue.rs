//! Limits how many calls the reconciler's passes make at once, so that thousands of passes neither
//! flood the API server nor hold up other calls, such as the renewal of the Lease.

use tokio::sync::{Semaphore, SemaphorePermit};

static TURNS: Semaphore = Semaphore::const_new(16);

tokio::task_local! {
    static IS_QUEUED: bool;
}

/// Each call that `work` makes waits for its turn.
pub fn queued<F: Future>(work: F) -> impl Future<Output = F::Output> {
    IS_QUEUED.scope(true, work)
}

/// The calls that `work` makes skip the queue, even inside `queued`.
pub fn ahead_of_queue<F: Future>(work: F) -> impl Future<Output = F::Output> {
    IS_QUEUED.scope(false, work)
}

pub async fn await_turn() -> Option<SemaphorePermit<'static>> {
    if IS_QUEUED.try_get().unwrap_or(false) {
        TURNS.acquire().await.ok()
    } else {
        None
    }
}
