//! What to do next about a cluster, most urgent first.

use super::summary::Summary;
use crate::model::condition::ConditionType;
use crate::model::reason::Reason;

pub struct Step {
    pub what: String,
    pub command: Option<String>,
}

pub fn next_steps(cluster: &Summary) -> Vec<Step> {
    let Summary {
        namespace, name, ..
    } = cluster;
    let kubectl = |arguments: String| Some(format!("kubectl -n {namespace} {arguments}"));
    let step = |what: &str, command| Step {
        what: what.to_owned(),
        command,
    };
    let sick = cluster.members.iter().find(|member| !member.is_well);
    let any = cluster.members.first().map(|member| &member.name);
    let leader = cluster.primary.as_ref().or(any);
    let suspect = sick.map(|member| &member.name).or(leader);
    let logs = |pod: Option<&String>| kubectl(format!("logs {} -c postgres --tail=50", pod?));
    let patronictl = |words: &str| {
        kubectl(format!(
            "exec {} -c postgres -- patronictl {words}",
            leader?
        ))
    };
    let operator_log = || {
        let label = "app.kubernetes.io/name=postgres-operator";
        Some(format!(
            "kubectl -n OPERATOR-NAMESPACE logs -l {label} --tail=-1 | grep {name}"
        ))
    };

    let mut steps = Vec::new();
    let outage = cluster
        .conditions
        .get(ConditionType::Available)
        .filter(|_| cluster.available == Some(false));
    match outage.map(|condition| &condition.reason) {
        None | Some(Reason::ScaledToZero) => {}
        Some(Reason::NoSynchronousStandby) => steps.push(step(
            "Bring a replica back, or turn synchronous_mode_strict off.",
            logs(suspect),
        )),
        Some(Reason::NotPromoted) => steps.push(step(
            "Promote the cluster, or put spec.standby back.",
            patronictl("edit-config --force --set standby_cluster=null"),
        )),
        Some(Reason::LeaderNotReady) => {
            steps.push(step("Find out why the leader is down.", logs(leader)))
        }
        Some(_) if suspect.is_some() => {
            steps.push(step("Find out why no member leads.", logs(suspect)))
        }
        Some(_) => {}
    }
    if cluster.paused == Some(true) {
        let what = "When the maintenance is over, resume Patroni, so that it fails over again.";
        steps.push(step(what, patronictl("resume")));
    }
    let is_stalled = cluster.conditions.is_true(ConditionType::Stalled);
    steps.extend(match cluster.reason {
        _ if cluster.ready == Some(true) => None,
        Reason::NoLeader | Reason::NotPromoted => None,
        Reason::PodUnschedulable | Reason::InstancesNotReady | Reason::MemberNotBack => Some(step(
            "See what holds the Pod up.",
            suspect.and_then(|pod| kubectl(format!("describe pod {pod}"))),
        )),
        Reason::InstancesMissing => Some(step(
            "See why the Pods are not made.",
            kubectl(format!("describe statefulset {name}")),
        )),
        Reason::ReplicaNotStreaming => Some(step(
            "See why the replica does not stream. If the WAL that it needs is gone, patronictl \
             reinit copies the data anew.",
            logs(suspect),
        )),
        Reason::RestartPending if !cluster.is_managed => Some(step(
            "Wait for the operator's next sync, or restart the members now, which drops their \
             connections.",
            patronictl(&format!("restart {name} --pending --force")),
        )),
        Reason::RollPending => Some(step(
            "Wait for the operator's next sync. If it postpones the update again, see its log.",
            operator_log(),
        )),
        Reason::VersionMismatch if !is_stalled => Some(step(
            "The condition Ready says what holds the upgrade back. If that is a maintenance \
             window, wait for it, or add one that is open.",
            operator_log(),
        )),
        Reason::SwitchoverPending => Some(step(
            "Fix what the switchover waits for, or withdraw it by setting \
             spec.patroni.switchover.enabled to false.",
            None,
        )),
        Reason::Verifying => Some(step(
            "If this lasts, check pgwarden.",
            Some("pgwarden doctor".into()),
        )),
        Reason::Pending | Reason::WaitingForOperator if !cluster.is_managed => Some(step(
            "If this lasts, check that the operator runs, and watches this namespace.",
            operator_log(),
        )),
        _ if cluster.phase.is_failed() && !cluster.is_managed => Some(step(
            "Read the cause in the operator's log, and fix it.",
            operator_log(),
        )),
        _ if is_stalled => Some(step("Fix what the condition Ready names.", None)),
        _ => Some(step(
            "Wait for the work to end.",
            kubectl(format!("get postgresqls.v1.acid.zalan.do {name} --watch")),
        )),
    });
    if let Some(finding) = cluster.findings.first() {
        let explain = format!("pgwarden rules {}", finding.rule);
        steps.push(step(
            "Fix the findings in the manifest. Each rule is explained.",
            Some(explain),
        ));
    }
    steps
}
