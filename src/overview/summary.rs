//! One cluster at a glance. The fields that are not skipped are the JSON output of `status`, where
//! what is not known is null.

use jiff::Timestamp;
use serde::Serialize;

use crate::model::cluster::Cluster;
use crate::model::condition::{ConditionType, Conditions};
use crate::model::phase::Phase;
use crate::model::reason::Reason;
use crate::model::resource::KIND;
use crate::observe::{Instance, Workload};
use crate::reconcile::availability::runs_as_standby;
use crate::reconcile::{current_conditions, judge_stored};
use crate::render::zalando::instances::instances;
use crate::rules::{Policy, Severity};
use crate::text::printable;

#[derive(Serialize)]
pub struct Summary {
    pub namespace: String,
    pub name: String,
    pub ready: Option<bool>,
    pub available: Option<bool>,
    /// The reason of Ready.
    pub reason: Reason,
    pub message: String,
    pub primary: Option<String>,
    pub paused: Option<bool>,
    pub version: Version,
    pub members: Vec<Member>,
    pub findings: Vec<StoredFinding>,

    #[serde(skip)]
    pub uid: String,
    /// What an Event quotes of it may have to be hidden.
    #[serde(skip)]
    pub spec: serde_json::Value,
    #[serde(skip)]
    pub is_managed: bool,
    #[serde(skip)]
    pub phase: Phase,
    #[serde(skip)]
    pub conditions: Conditions,
    #[serde(skip)]
    pub instances: i64,
    #[serde(skip)]
    pub ready_instances: Option<i64>,
}

#[derive(Serialize)]
pub struct Version {
    pub wanted: Option<u32>,
    pub running: Option<u32>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Member {
    pub name: String,
    pub role: Option<Role>,
    pub state: Option<String>,
    pub timeline: Option<i64>,
    pub lag_bytes: Option<u64>,
    #[serde(skip)]
    pub is_well: bool,
    #[serde(skip)]
    pub remarks: Vec<&'static str>,
}

#[derive(Clone, Copy, Serialize, strum::AsRefStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    Primary,
    StandbyLeader,
    SyncStandby,
    Replica,
}

/// A finding in the shape that `check` gives it. A stored manifest has no place in a file.
#[derive(Serialize)]
pub struct StoredFinding {
    file: (),
    line: (),
    column: (),
    kind: &'static str,
    namespace: String,
    name: String,
    pub rule: &'static str,
    pub severity: Severity,
    pub path: String,
    pub message: String,
}

impl Summary {
    /// `workload` is `None` if it could not be seen.
    pub fn of(
        cluster: &Cluster,
        workload: Option<&Workload>,
        policy: &Policy,
        now: Timestamp,
    ) -> Self {
        let conditions = current_conditions(cluster, workload, policy, now);
        let ready = conditions
            .get(ConditionType::Ready)
            .cloned()
            .unwrap_or_default();
        let status_fields = &cluster.status_fields;
        let verdict = judge_stored(cluster, status_fields, policy);
        let findings = verdict.findings().map(|finding| StoredFinding {
            file: (),
            line: (),
            column: (),
            kind: KIND,
            namespace: cluster.key.namespace.clone(),
            name: cluster.key.name.clone(),
            rule: finding.rule,
            severity: finding.severity,
            path: finding.path.clone(),
            message: finding.message.clone(),
        });
        let members = workload.into_iter().flat_map(|workload| {
            let instances = workload.instances.iter();
            instances.map(|(pod, instance)| Member::of(pod, instance, cluster, workload))
        });
        Self {
            namespace: cluster.key.namespace.clone(),
            name: cluster.key.name.clone(),
            ready: conditions.holds(ConditionType::Ready),
            available: conditions.holds(ConditionType::Available),
            reason: ready.reason,
            message: ready.message,
            primary: workload
                .map_or(&status_fields.primary, |it| &it.leader)
                .clone(),
            paused: conditions.holds(ConditionType::Paused),
            version: Version {
                wanted: cluster.spec.postgresql.version.parse().ok(),
                running: workload.map_or(status_fields.postgres_version, |it| {
                    it.running_version(status_fields)
                }),
            },
            members: members.collect(),
            findings: findings.collect(),
            uid: cluster.uid.clone(),
            spec: cluster.stored_spec.clone(),
            is_managed: cluster.is_managed(),
            phase: cluster.phase.clone(),
            conditions,
            instances: instances(cluster, &policy.operator),
            ready_instances: workload
                .map(Workload::ready_instances)
                .or(status_fields.ready_instances),
        }
    }

    pub fn worst_lag(&self) -> Option<u64> {
        self.members.iter().filter_map(|it| it.lag_bytes).max()
    }
}

impl Member {
    fn of(pod: &str, instance: &Instance, cluster: &Cluster, workload: &Workload) -> Self {
        let (member, is_leader) = (instance.live_member(), workload.is_leader(pod));
        // A primary that has died goes on saying that it is one, and that it runs.
        let is_stale = !is_leader && member.is_some_and(|member| member.leads());
        let is_cut_off = !is_leader && member.is_some_and(|member| member.is_cut_off());
        let role = match member {
            _ if is_leader && runs_as_standby(&cluster.spec, workload) => Some(Role::StandbyLeader),
            _ if is_leader => Some(Role::Primary),
            _ if workload.sync_standbys.iter().any(|it| it == pod) => Some(Role::SyncStandby),
            Some(member) if !member.has_leading_role() => Some(Role::Replica),
            _ => None,
        };
        let state = match member {
            _ if is_stale => None,
            Some(member) if member.is_streaming => Some("streaming"),
            Some(member) => Some(&*member.state),
            None if instance.is_terminating => Some("terminating"),
            None if instance.unschedulable.is_some() => Some("unschedulable"),
            None if instance.waiting.is_some() => instance.waiting.as_deref(),
            None => (instance.address.is_none() || instance.is_stopped).then_some("stopped"),
        };
        let remarks = [
            (is_stale, "was the leader, and has lost the lock"),
            (is_cut_off && !is_stale, "does not stream"),
            (!instance.is_pod_ready, "its Pod is not ready"),
            (instance.awaits_roll, "waits to be replaced"),
            (member.is_some_and(|it| it.pending_restart), "must restart"),
            (member.is_some_and(|it| it.is_barred), "nofailover"),
        ];
        Self {
            name: pod.to_owned(),
            role,
            state: state.map(|state| printable(state, 64)),
            timeline: member.and_then(|member| member.timeline),
            lag_bytes: workload.lag_of(pod),
            is_well: instance.is_ready() && !is_stale && !is_cut_off,
            remarks: remarks
                .iter()
                .filter(|(holds, _)| *holds)
                .map(|(_, text)| *text)
                .collect(),
        }
    }
}
