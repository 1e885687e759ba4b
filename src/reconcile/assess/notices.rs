//! Conditions that inform, and have no bearing on Ready.

use crate::reconcile::observe::Workload;
use crate::rules::Verdict;
use crate::status::condition::{Condition, MANIFEST_VALID, RESTART_PENDING};
use crate::text::printable;

const SHOWN: usize = 5;

pub fn restart_pending(workload: &Workload) -> Condition {
    let pending = workload.instances.iter().filter_map(|(pod, instance)| {
        Some((
            pod,
            instance
                .member
                .as_ref()
                .filter(|member| member.pending_restart)?,
        ))
    });
    let (pods, members): (Vec<&str>, Vec<_>) =
        pending.map(|(pod, member)| (pod.as_str(), member)).unzip();
    let Some(first) = members.first() else {
        return Condition::new(
            RESTART_PENDING,
            false,
            "NothingPending",
            "no setting waits for a restart",
        );
    };
    let parameters: Vec<&str> = first
        .pending_parameters
        .keys()
        .map(String::as_str)
        .collect();
    let what = if parameters.is_empty() {
        "changed settings".to_owned()
    } else {
        parameters.join(", ")
    };
    Condition::new(
        RESTART_PENDING,
        true,
        "SettingsChanged",
        printable(
            &format!("{} must restart to apply {what}", pods.join(", ")),
            500,
        ),
    )
}

pub fn manifest_valid(verdict: &Verdict) -> Condition {
    let total = verdict.findings().count() + verdict.unlisted_refusals + verdict.unlisted_warnings;
    let mut lines: Vec<String> = verdict
        .findings()
        .take(SHOWN)
        .map(ToString::to_string)
        .collect();
    if total > SHOWN {
        lines.push(format!(
            "and {} more, which pgwarden check lists",
            total - SHOWN
        ));
    }
    match (verdict.refusals.len(), total) {
        (_, 0) => Condition::new(MANIFEST_VALID, true, "NoFindings", "no rule has a finding"),
        (0, _) => Condition::new(MANIFEST_VALID, true, "Warnings", lines.join("\n")),
        _ => Condition::new(MANIFEST_VALID, false, "WouldBeRefused", lines.join("\n")),
    }
}
