//! All about one cluster.

use anyhow::Result;
use jiff::Timestamp;

use super::companions;
use crate::cli::layout::{
    BAD, COMMAND, Cell, DOUBTFUL, FAINT, GOOD, HEADING, PLAIN, age, bytes, cell, columns, known,
};
use crate::model::condition::{Condition, ConditionType, Truth};
use crate::model::phase::Phase;
use crate::model::reason::Reason;
use crate::overview::{Details, RecentEvent, Summary, next_steps};
use crate::rules::Severity;

type Rows = Vec<Vec<Cell>>;

/// A section with nothing in it is left out.
pub fn page(cluster: &Summary, details: &Details, now: Timestamp) -> Result<String> {
    let lines = |all: &[String]| all.iter().map(|it| vec![cell(PLAIN, it)]).collect::<Rows>();
    let title = format!("Cluster {}/{}", cluster.namespace, cluster.name);
    let mut sections = vec![
        (&*title, facts(cluster)),
        ("Conditions", conditions(cluster, now)),
        ("Members", members(cluster, details)),
        ("Storage", companions::storage(cluster, details)),
        ("Poolers", companions::poolers(cluster)),
        ("Backups", companions::backups(cluster, now)),
        ("Node drains", lines(&details.drain_blockers)),
        ("Findings", findings(cluster)),
        (
            "Recent Events",
            details.events.iter().map(|it| event(it, now)).collect(),
        ),
    ];
    sections.extend(
        details
            .logs
            .iter()
            .map(|log| (&*log.title, lines(&log.lines))),
    );
    sections.push(("What to do next", advice(cluster, details)));
    let mut parts = Vec::new();
    for (title, rows) in sections.into_iter().filter(|(_, rows)| !rows.is_empty()) {
        parts.push(columns("", [vec![cell(HEADING, title)]])? + &columns("  ", rows)?);
    }
    Ok(parts.join("\n"))
}

fn facts(cluster: &Summary) -> Rows {
    let run_by = match &cluster.phase {
        _ if cluster.is_managed => "pgwarden".to_owned(),
        Phase::Pending => "the operator, which has said nothing yet".to_owned(),
        phase => format!("the operator, which says {}", phase.as_ref()),
    };
    let version = match (cluster.version.running, cluster.version.wanted) {
        (Some(running), Some(wanted)) if running != wanted => cell(
            DOUBTFUL,
            format!("{running}, and the manifest asks for {wanted}"),
        ),
        (None, Some(wanted)) => cell(PLAIN, format!("not known; the manifest asks for {wanted}")),
        (running, _) => known(running),
    };
    let instances = cluster.ready_instances;
    let instances = instances.map(|ready| format!("{ready} of {} ready", cluster.instances));
    let facts = [
        ("Run by", cell(PLAIN, run_by)),
        ("PostgreSQL", version),
        ("Primary", known(cluster.primary.as_ref())),
        ("Instances", known(instances)),
    ];
    facts
        .map(|(label, value)| vec![cell(PLAIN, label), value])
        .into()
}

/// Available and Ready are always shown, and the others only where they have news.
fn conditions(cluster: &Summary, now: Timestamp) -> Rows {
    use ConditionType::{
        Available, Paused, Ready, RestartPending, ServiceReady, SwitchoverSuccessful,
    };
    let is_stalled = cluster.conditions.is_true(ConditionType::Stalled);
    let headline = |condition: &Condition| {
        Some(match (&condition.kind, condition.status) {
            (Available, Truth::True) => cell(GOOD, "Available"),
            (Available, _) if condition.reason == Reason::ScaledToZero => cell(PLAIN, "Stopped"),
            (Available, _) => cell(BAD, "Not available"),
            (Ready, Truth::True) => cell(GOOD, "Ready"),
            (Ready, _) if is_stalled => cell(BAD, "Not ready, and stalled"),
            (Ready, _) => cell(DOUBTFUL, "Not ready"),
            (Paused, Truth::True) => cell(DOUBTFUL, "Paused"),
            (RestartPending, Truth::True) => cell(DOUBTFUL, "Restart pending"),
            (ServiceReady, Truth::False | Truth::Unknown) => cell(DOUBTFUL, "No Service"),
            (SwitchoverSuccessful, Truth::True) => cell(PLAIN, "Switched over"),
            (SwitchoverSuccessful, Truth::Unknown) => cell(DOUBTFUL, "Switching over"),
            (SwitchoverSuccessful, Truth::False) => cell(DOUBTFUL, "Not switched over"),
            (kind, _) if condition.is_alarming() => cell(
                BAD,
                match kind {
                    ConditionType::Drifted => "Drifted",
                    ConditionType::ContinuousArchiving => "Not archiving",
                    ConditionType::LastBackupSucceeded => "No backup",
                    ConditionType::StorageHealthy => "Storage at risk",
                    _ => "Certificate ends",
                },
            ),
            _ => return None,
        })
    };
    let row = |kind| {
        let condition = cluster.conditions.get(kind)?;
        let since = condition.last_transition_time.parse().ok();
        let age = since.map(|time| age(time, now)).unwrap_or_default();
        Some(vec![
            headline(condition)?,
            cell(FAINT, age),
            cell(PLAIN, &condition.message),
        ])
    };
    let kinds = [
        Available,
        Ready,
        Paused,
        RestartPending,
        ServiceReady,
        SwitchoverSuccessful,
    ];
    kinds
        .into_iter()
        .chain(ConditionType::UPKEEP)
        .filter_map(row)
        .collect()
}

fn members(cluster: &Summary, details: &Details) -> Rows {
    let members = &cluster.members;
    let header =
        ["NAME", "ROLE", "STATE", "TIMELINE", "LAG", "NODE"].map(|title| cell(FAINT, title));
    let rows = members.iter().map(|member| {
        let state = member.state.as_deref().unwrap_or("unknown");
        vec![
            cell(PLAIN, &member.name),
            known(member.role.as_ref().map(AsRef::<str>::as_ref)),
            cell(if member.is_well { GOOD } else { BAD }, state),
            known(member.timeline),
            bytes(member.lag_bytes),
            known(details.nodes.get(&member.name)),
            cell(DOUBTFUL, member.remarks.join(", ")),
        ]
    });
    let header = (!members.is_empty()).then(|| header.into());
    header.into_iter().chain(rows).collect()
}

fn findings(cluster: &Summary) -> Rows {
    let rows = cluster.findings.iter().map(|finding| {
        let level = match finding.severity {
            Severity::Deny => cell(BAD, "error"),
            Severity::Warn => cell(DOUBTFUL, "warning"),
        };
        let text = format!("{}: {} [{}]", finding.path, finding.message, finding.rule);
        vec![level, cell(PLAIN, text)]
    });
    rows.collect()
}

fn event(event: &RecentEvent, now: Timestamp) -> Vec<Cell> {
    let (style, kind) = match event.is_warning {
        true => (DOUBTFUL, "Warning"),
        false => (PLAIN, "Normal"),
    };
    vec![
        cell(FAINT, format!("{} ago", age(event.time, now))),
        cell(style, kind),
        cell(style, &event.reason),
        cell(PLAIN, &event.message),
    ]
}

fn advice(cluster: &Summary, details: &Details) -> Rows {
    let mut rows = Vec::new();
    for step in next_steps(cluster, !details.logs.is_empty()) {
        rows.push(vec![cell(PLAIN, step.what)]);
        rows.extend(
            step.command
                .map(|line| vec![cell(COMMAND, format!("  {line}"))]),
        );
    }
    if rows.is_empty() {
        rows.push(vec![cell(PLAIN, "Nothing.")]);
    }
    rows
}
