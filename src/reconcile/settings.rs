//! What the flags of `serve` tell the reconciler.

use std::sync::Arc;
use std::time::Duration;

use crate::rules::Policy;

pub struct Settings {
    pub policy: Arc<Policy>,
    /// Where the Lease is. The default is the namespace of the kubeconfig or the Pod.
    pub namespace: Option<String>,
    pub lease_duration: Duration,
    pub patience: Patience,
    pub bindings: bool,
    pub managed_mode: bool,
    /// How long a restarted or replaced member has to come back.
    pub member_timeout: Duration,
}

/// How long the operator is given to answer a generation.
#[derive(Clone, Copy)]
pub struct Patience {
    /// After this time the status says that pgwarden is waiting for the operator.
    pub answer_time: Duration,
    /// After this time the operator's periodic sync must have picked the generation up.
    pub resync_period: Duration,
}
