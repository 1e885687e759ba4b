//! What the flags of `serve` tell the reconciler.

use std::sync::Arc;
use std::time::Duration;

use crate::kubernetes::Target;
use crate::model::settings::OperatorSettings;
use crate::observe::Environment;

pub struct Settings {
    pub target: Target,
    pub environment: Arc<Environment>,
    /// Where the Lease is. The default is the namespace of the kubeconfig or the Pod.
    pub namespace: Option<String>,
    pub lease_duration: Duration,
    pub operator_answer_time: Duration,
    /// This wins over the operator's own setting.
    pub operator_resync_period: Option<Duration>,
    pub bindings: bool,
    pub managed_mode: bool,
    pub database_checks: bool,
    /// How often a cluster's servers are looked at while nothing changes.
    pub check_interval: Duration,
    /// How long a restarted or replaced member has to come back.
    pub member_timeout: Duration,
}

impl Settings {
    pub fn patience(&self, operator: &OperatorSettings) -> Patience {
        const USUAL_PERIOD: Duration = Duration::from_secs(30 * 60);
        let own = operator.resync_period.parse::<jiff::SignedDuration>().ok();
        let own = own.and_then(|period| Duration::try_from(period).ok());
        Patience {
            answer_time: self.operator_answer_time,
            // With no period the operator never syncs, and a wait of zero would say that it has.
            resync_period: self
                .operator_resync_period
                .or(own.filter(|it| !it.is_zero()))
                .unwrap_or(USUAL_PERIOD),
        }
    }
}

/// How long the operator is given to answer a generation.
#[derive(Clone, Copy)]
pub struct Patience {
    /// After this time the status says that pgwarden is waiting for the operator.
    pub answer_time: Duration,
    /// After this time the operator's periodic sync must have picked the generation up.
    pub resync_period: Duration,
}
