//! A line for each cluster.

use anyhow::Result;

use crate::cli::layout::{
    BAD, Cell, DOUBTFUL, FAINT, GOOD, HEADING, PLAIN, bytes, cell, columns, known,
};
use crate::model::reason::Reason;
use crate::overview::Summary;

const TITLES: [&str; 10] = [
    "NAMESPACE",
    "NAME",
    "AVAILABLE",
    "READY",
    "INSTANCES",
    "VERSION",
    "PRIMARY",
    "LAG",
    "FINDINGS",
    "REASON",
];

pub fn table(clusters: &[Summary], shows_namespace: bool) -> Result<String> {
    let header = TITLES.map(|title| cell(HEADING, title));
    let rows = [header].into_iter().chain(clusters.iter().map(row));
    let skipped = usize::from(!shows_namespace);
    columns("", rows.map(|row| row.into_iter().skip(skipped).collect()))
}

fn row(cluster: &Summary) -> [Cell; 10] {
    let answer = |holds: Option<bool>, style_of_no| match holds {
        Some(true) => cell(GOOD, "yes"),
        Some(false) => cell(style_of_no, "no"),
        None => cell(FAINT, "-"),
    };
    let outage = if cluster.instances == 0 { PLAIN } else { BAD };
    let version = match (cluster.version.running, cluster.version.wanted) {
        (Some(running), Some(wanted)) if running != wanted => {
            cell(DOUBTFUL, format!("{running}, not {wanted}"))
        }
        (running, _) => known(running),
    };
    let is_paused = cluster.paused == Some(true) && cluster.reason != Reason::Paused;
    let mut reasons = vec![cluster.reason.as_ref()];
    reasons.extend(is_paused.then_some("paused"));
    reasons.extend(cluster.alarms.iter().map(|it| it.reason.as_ref()));
    let reason = cell(
        if reasons.len() > 1 { DOUBTFUL } else { PLAIN },
        reasons.join(", "),
    );
    [
        cell(PLAIN, &cluster.namespace),
        cell(PLAIN, &cluster.name),
        answer(cluster.available, outage),
        answer(cluster.ready, DOUBTFUL),
        known(
            cluster
                .ready_instances
                .map(|ready| format!("{ready}/{}", cluster.instances)),
        ),
        version,
        known(cluster.primary.as_ref()),
        bytes(cluster.worst_lag()),
        cell(PLAIN, cluster.findings.len()),
        reason,
    ]
}
