//! The conditions that only inform, and have no bearing on Ready.

use serde_json::json;

use crate::document::{Document, is_cut};
use crate::model::cluster::Cluster;
use crate::model::condition::{Condition, ConditionType};
use crate::model::reason::Reason;
use crate::model::status_fields::StatusFields;
use crate::observe::Workload;
use crate::rules::{Finding, Kind, Operation, Policy, Subject, Verdict, judge};
use crate::text::printable;

const MAX_FINDINGS_SHOWN: usize = 5;

pub fn restart_pending(workload: &Workload) -> Condition {
    let pending = workload.instances.iter().filter_map(|(pod, instance)| {
        let member = instance.member.as_ref()?;
        member.pending_restart.then_some((pod.as_str(), member))
    });
    let (pods, members): (Vec<&str>, Vec<_>) = pending.unzip();
    let Some(first) = members.first() else {
        let statement = Reason::NothingPending.with("no setting waits for a restart");
        return Condition::new(ConditionType::RestartPending, false, statement);
    };
    let parameters: Vec<&str> = first
        .pending_parameters
        .keys()
        .map(String::as_str)
        .collect();
    let changes = if parameters.is_empty() {
        "changed settings".to_owned()
    } else {
        parameters.join(", ")
    };
    let message = format!("{} must restart to apply {changes}", pods.join(", "));
    let statement = Reason::SettingsChanged.with(printable(&message, 500));
    Condition::new(ConditionType::RestartPending, true, statement)
}

/// Where only the members could tell, and none answers, what is on `status_fields` stays.
pub fn paused(status_fields: &StatusFields, workload: &Workload) -> Option<Condition> {
    let is_paused = workload.is_paused();
    if !is_paused && workload.unheard().len() == workload.addresses().len().max(1) {
        return status_fields.conditions.get(ConditionType::Paused).cloned();
    }
    let statement = match is_paused {
        true if workload.is_in_critical_operation() => Reason::Paused.with(
            "Patroni is paused for a major version upgrade, so there is no automatic failover",
        ),
        true => Reason::Paused.with(
            "Patroni is paused, so there is no automatic failover; patronictl resume ends that",
        ),
        false => Reason::NotPaused.with("no pause of Patroni is seen"),
    };
    Some(Condition::new(ConditionType::Paused, is_paused, statement))
}

/// What the rules say of the manifest as it is stored. `status_fields` tells which triggers have
/// run, and whether the load balancer is open.
pub fn judge_stored(cluster: &Cluster, status_fields: &StatusFields, policy: &Policy) -> Verdict {
    judge_as(Operation::Inspect, cluster, status_fields, policy)
}

/// The same, by the rules for another `operation`.
pub fn judge_as(
    operation: Operation,
    cluster: &Cluster,
    status_fields: &StatusFields,
    policy: &Policy,
) -> Verdict {
    let metadata = json!({
        "name": cluster.key.name,
        "namespace": cluster.key.namespace,
        "annotations": cluster.annotations,
    });
    let progress = json!({"serviceIsOpen": status_fields.progress.service_is_open});
    let status = json!({"patroni": status_fields.patroni, "progress": progress});
    let spec = &cluster.stored_spec;
    if is_cut(spec) {
        return Verdict {
            refusals: vec![Finding::unreadable("it is nested too deeply")],
            ..Verdict::default()
        };
    }
    let document =
        Document::of_fields(&[("metadata", &metadata), ("spec", spec), ("status", &status)]);
    let subject = Subject::new(
        Kind::Postgresql,
        operation,
        document.root(),
        &policy.operator,
    );
    judge(&subject, policy)
}

pub fn manifest_valid(verdict: &Verdict) -> Condition {
    let total = verdict.total();
    let shown = verdict.findings().take(MAX_FINDINGS_SHOWN);
    let mut lines: Vec<String> = shown.map(ToString::to_string).collect();
    if total > MAX_FINDINGS_SHOWN {
        let hidden = total - MAX_FINDINGS_SHOWN;
        lines.push(format!("and {hidden} more, which pgwarden check lists"));
    }
    let (is_valid, statement) = match (verdict.refusals.len(), total) {
        (_, 0) => (true, Reason::NoFindings.with("no rule has a finding")),
        (0, _) => (true, Reason::Warnings.with(lines.join("\n"))),
        _ => (false, Reason::WouldBeRefused.with(lines.join("\n"))),
    };
    Condition::new(ConditionType::ManifestValid, is_valid, statement)
}
