//! The pause before something that has failed is tried again.

use std::time::Duration;

/// One second after the first failure. It doubles with each further one, up to `most`.
pub fn backoff(failures: u32, most: Duration) -> Duration {
    Duration::from_secs(1 << failures.saturating_sub(1).min(16)).min(most)
}
