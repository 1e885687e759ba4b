//! Runs one call to the API server, and tells its errors apart.

use std::fmt::Debug;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use kube::Resource;
use kube::core::Status;
use serde::de::DeserializeOwned;

use super::queue::await_turn;

const TIME_LIMIT: Duration = Duration::from_secs(35);

/// A kind of object that is known at compile time, and can be read.
pub trait Object:
    Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static
{
}

impl<K> Object for K where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static
{
}

/// An error answer from the API server. Unlike kube's own error, it shows only the message.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.message)]
struct Refused(Box<Status>);

/// Awaits `request` within a time limit. `action`, such as `get Secret db`, completes "cannot …"
/// in the error.
pub async fn call<T>(
    action: impl AsRef<str>,
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T> {
    // The time in the queue does not count against the limit.
    let _turn = await_turn().await;
    let outcome = match tokio::time::timeout(TIME_LIMIT, request).await {
        Ok(Ok(answer)) => Ok(answer),
        Ok(Err(kube::Error::Api(status))) => Err(Refused(status).into()),
        Ok(Err(kube::Error::SerdeError(error))) => Err(error.into()),
        Ok(Err(error)) => {
            let error = anyhow::Error::from(error);
            Err(anyhow!(
                "the API server is out of reach: {}",
                error.root_cause()
            ))
        }
        Err(_) => Err(anyhow!("the API server did not answer")),
    };
    outcome.with_context(|| format!("cannot {}", action.as_ref()))
}

/// The API server's answer, if that is what `error` is.
pub fn refusal(error: &anyhow::Error) -> Option<&Status> {
    let refused = error
        .chain()
        .find_map(|cause| cause.downcast_ref::<Refused>())?;
    Some(&refused.0)
}

pub fn has_code(error: &anyhow::Error, code: u16) -> bool {
    refusal(error).is_some_and(|status| status.code == code)
}

/// Whether a write failed because the object had changed since it was read.
pub fn is_conflict(error: &anyhow::Error) -> bool {
    has_code(error, 409)
}

/// Whether the API server has turned the object itself down, so that the same write would fail
/// again.
pub fn is_rejection(error: &anyhow::Error) -> bool {
    refusal(error).is_some_and(|status| matches!(status.code, 400 | 403 | 422))
}

/// Runs `attempt`, which reads and then writes, again for as long as it meets a conflict.
pub async fn retrying_conflicts<T>(mut attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    for _ in 0..10 {
        match attempt().await {
            Err(error) if is_conflict(&error) => {
                tokio::time::sleep(Duration::from_millis(100)).await
            }
            outcome => return outcome,
        }
    }
    attempt().await
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;
    use tokio::time::{Instant, sleep};

    use super::*;
    use crate::kubernetes::queue::{ahead_of_queue, queued};

    async fn slow_call() -> Result<()> {
        call("get", async {
            sleep(TIME_LIMIT / 2).await;
            Ok(())
        })
        .await
    }

    #[tokio::test(start_paused = true)]
    async fn a_long_queue_makes_no_call_time_out_and_holds_up_no_call_ahead_of_it() {
        let start = Instant::now();
        let urgent = queued(ahead_of_queue(async {
            slow_call().await.map(|()| start.elapsed())
        }));
        let (outcomes, urgent) =
            tokio::join!(biased; join_all((0..64).map(|_| queued(slow_call()))), urgent);
        assert!(outcomes.iter().all(Result::is_ok));
        assert_eq!(
            (urgent.unwrap(), start.elapsed()),
            (TIME_LIMIT / 2, TIME_LIMIT * 2)
        );
    }
}
