//! Whether a Crunchy cluster has data.

use crate::rules::engine::prelude::*;

/// Whether its status shows that the cluster has no data to lose yet.
pub fn never_bootstrapped(subject: &Subject<'_>) -> bool {
    let status = subject.object.get("status");
    status.get("observedGeneration").is_set()
        && status
            .get("patroni")
            .get("systemIdentifier")
            .filled()
            .is_none()
}
