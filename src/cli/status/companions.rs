//! The sections of the page about what surrounds a cluster's instances.

use bytesize::ByteSize;
use jiff::Timestamp;

use crate::cli::layout::{BAD, Cell, DOUBTFUL, GOOD, PLAIN, age, cell};
use crate::model::condition::ConditionType;
use crate::overview::{Details, Summary};

pub fn storage(cluster: &Summary, details: &Details) -> Vec<Vec<Cell>> {
    let rows = cluster.companions.claims.iter().map(|(name, claim)| {
        let state = match claim.capacity {
            _ if claim.is_terminating => cell(BAD, "being deleted"),
            _ if !claim.is_bound => cell(DOUBTFUL, "not bound"),
            Some(capacity) if capacity < claim.requested => cell(
                DOUBTFUL,
                format!(
                    "{}, of {} asked for",
                    ByteSize(capacity),
                    ByteSize(claim.requested)
                ),
            ),
            capacity => cell(PLAIN, ByteSize(capacity.unwrap_or(claim.requested))),
        };
        let pod = name.split_once('-').map_or("", |(_, pod)| pod);
        let free = details.spaces.get(pod).map(|space| {
            format!(
                "{} free, {}% used",
                ByteSize(space.free),
                space.used_permille() / 10
            )
        });
        vec![
            cell(PLAIN, name),
            state,
            cell(PLAIN, free.unwrap_or_default()),
        ]
    });
    rows.collect()
}

pub fn poolers(cluster: &Summary) -> Vec<Vec<Cell>> {
    let rows = cluster.companions.poolers.iter().map(|(name, pods)| {
        let state = match pods {
            Some([ready, wanted]) => cell(
                if ready < wanted { BAD } else { GOOD },
                format!("{ready} of {wanted} ready"),
            ),
            None => cell(BAD, "no Deployment"),
        };
        vec![cell(PLAIN, name), state]
    });
    rows.collect()
}

pub fn backups(cluster: &Summary, now: Timestamp) -> Vec<Vec<Cell>> {
    let archiving = cluster.conditions.get(ConditionType::ContinuousArchiving);
    let of_wal = archiving.map(|it| ("WAL archive", it.message.clone()));
    let logical = cluster.companions.backup.as_ref().map(|backup| {
        let last = match backup.last_success {
            Some(time) => format!("the last success was {} ago", age(time, now)),
            None => "none has succeeded yet".to_owned(),
        };
        (
            "Logical backup",
            format!(
                "the CronJob {} runs at {}; {last}",
                backup.cron_job, backup.schedule
            ),
        )
    });
    let rows = of_wal.into_iter().chain(logical);
    rows.map(|(kind, state)| vec![cell(PLAIN, kind), cell(PLAIN, state)])
        .collect()
}
