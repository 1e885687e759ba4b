//! A cluster's claims, poolers and logical backup, in the figures that no condition holds.

use jiff::Timestamp;

use crate::model::cluster::Cluster;
use crate::model::names::is_data_claim;
use crate::model::settings::OperatorSettings;
use crate::observe::{Claim, Workload};
use crate::reconcile::{last_backup, poolers};

#[derive(Default)]
pub struct Companions {
    pub claims: Vec<(String, Claim)>,
    /// Each with how many of its Pods are ready and wanted, if it has a Deployment.
    pub poolers: Vec<(String, Option<[i32; 2]>)>,
    pub backup: Option<Backup>,
}

pub struct Backup {
    pub cron_job: String,
    pub schedule: String,
    pub last_success: Option<Timestamp>,
}

impl Companions {
    pub fn of(cluster: &Cluster, workload: &Workload, settings: &OperatorSettings) -> Self {
        let seen = &workload.companions;
        let claims = seen.claims.clone().into_iter().flatten();
        let pooler = |(_, name): (_, String)| {
            let pods = seen
                .poolers
                .as_ref()?
                .get(&name)
                .map(|it| [it.ready, it.wanted]);
            Some((name, pods))
        };
        Self {
            claims: claims
                .filter(|(name, _)| is_data_claim(&cluster.key.name, name))
                .collect(),
            poolers: poolers::declared(cluster, settings)
                .into_iter()
                .filter_map(pooler)
                .collect(),
            backup: last_backup(cluster, workload, settings).and_then(|backup| {
                Some(Backup {
                    schedule: backup.cron_job?.schedule.clone(),
                    last_success: backup.success,
                    cron_job: backup.name,
                })
            }),
        }
    }
}
