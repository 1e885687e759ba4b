//! One cluster at a glance. The fields that are not skipped are the JSON output of `status`, where
//! what is not known is null.

use jiff::Timestamp;
use serde::Serialize;

use super::companions::Companions;
use crate::model::cluster::Cluster;
use crate::model::condition::{Condition, ConditionType, Conditions};
use crate::model::key::Key;
use crate::model::neighbour;
use crate::model::phase::Phase;
use crate::model::reason::Reason;
use crate::model::resource::KIND;
use crate::observe::{Instance, Workload};
use crate::reconcile::availability::runs_as_standby;
use crate::reconcile::{Cause, current_cause, current_conditions, judge_as};
use crate::render::ask_manifest;
use crate::render::zalando::instances::instances;
use crate::rules::{Operation, Policy, Severity};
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
    /// The conditions about drift, archiving, backups, storage and the certificate that say that
    /// something is wrong.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub alarms: Vec<Condition>,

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
    #[serde(skip)]
    pub cause: Option<Cause>,
    #[serde(skip)]
    pub companions: Companions,
    /// The operator is upgrading it, and has paused Patroni for that.
    #[serde(skip)]
    pub is_upgrading: bool,
    /// The Deployment of the operator that runs it, if that was found.
    #[serde(skip)]
    pub operator: Option<Key>,
    /// Selects its instances.
    #[serde(skip)]
    pub selector: String,
    /// The names of the Secrets that its Pods or its operator read.
    #[serde(skip)]
    pub secrets: Vec<String>,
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
    /// PostgreSQL's container runs, so it has a log.
    #[serde(skip)]
    pub has_started: bool,
    #[serde(skip)]
    pub awaits_roll: bool,
    #[serde(skip)]
    pub awaits_restart: bool,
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
        let settings = &policy.operator;
        // What only a create is refused for may be why it has never started.
        let operation = match has_ever_started(cluster, workload) {
            true => Operation::Inspect,
            false => Operation::Create,
        };
        let verdict = judge_as(operation, cluster, status_fields, policy);

        let is_behind = workload
            .and_then(|it| it.running_version(status_fields))
            .or(status_fields.postgres_version)
            .is_some_and(|running| running < cluster.spec.postgresql.major());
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
            alarms: conditions
                .0
                .iter()
                .filter(|it| it.is_alarming())
                .cloned()
                .collect(),
            cause: workload.and_then(|it| current_cause(cluster, it, policy, now)),
            companions: workload
                .map(|it| Companions::of(cluster, it, settings))
                .unwrap_or_default(),
            is_upgrading: !cluster.is_managed()
                && (workload.is_some_and(Workload::is_in_critical_operation)
                    || (is_behind && cluster.phase == Phase::Updating)),
            operator: settings
                .installation
                .deployment
                .clone()
                .filter(|_| !cluster.is_managed()),
            selector: settings.selector_of(&cluster.key.name),
            secrets: ask_manifest(cluster, settings, |manifest| {
                let named = manifest
                    .references()
                    .into_iter()
                    .filter(|it| it.kind == neighbour::Kind::Secret);
                let system = settings
                    .reserved_users()
                    .map(|user| settings.secret_name(user, manifest.name));
                let all = named.map(|it| it.name.to_owned()).chain(system);
                all.chain(manifest.credential_secrets()).collect()
            }),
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

    /// A cluster that is stopped on purpose is healthy.
    pub fn is_healthy(&self) -> bool {
        self.ready == Some(true)
            && (self.available != Some(false) || self.instances == 0)
            && self.paused != Some(true)
            && self.alarms.is_empty()
    }

    /// The member that is most likely at fault.
    pub fn suspect(&self) -> Option<&Member> {
        let sick = self.members.iter().filter(|member| !member.is_well);
        sick.min_by_key(|it| Some(&it.name) != self.primary.as_ref())
            .or(self.leader())
    }

    pub fn leader(&self) -> Option<&Member> {
        self.members
            .iter()
            .find(|it| Some(&it.name) == self.primary.as_ref())
    }

    /// The Pod and the container whose log may name the cause of what is wrong.
    pub fn suspect_log(&self) -> Option<(&str, &str)> {
        if let Some((pod, container)) = self.cause.as_ref().and_then(|it| it.log.as_ref()) {
            return Some((pod, container));
        }
        let is_in_its_log = |it: &&Member| {
            !it.is_well
                || matches!(
                    self.reason,
                    Reason::NotInEffect | Reason::InRecovery | Reason::NoLeader
                )
        };
        let suspect = self
            .suspect()
            .or(self.members.first())
            .filter(is_in_its_log)?;
        suspect.has_started.then_some((&*suspect.name, "postgres"))
    }

    pub fn worst_lag(&self) -> Option<u64> {
        self.members.iter().filter_map(|it| it.lag_bytes).max()
    }
}

fn has_ever_started(cluster: &Cluster, workload: Option<&Workload>) -> bool {
    let status_fields = &cluster.status_fields;
    let recorded = status_fields
        .patroni
        .as_ref()
        .and_then(|it| it.system_identifier.as_ref());
    // A sync of a cluster whose create has failed fails too.
    (cluster.phase.has_run() && !cluster.phase.is_failed())
        || recorded.is_some()
        || status_fields.postgres_version.is_some()
        || workload.map_or(cluster.phase.has_run(), |it| {
            it.state.system_identifier.is_some() || it.ready_instances() > 0
        })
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
            None if instance.unschedulable().is_some() => Some("unschedulable"),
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
            has_started: instance.address.is_some() && !instance.is_stopped,
            awaits_roll: instance.awaits_roll,
            awaits_restart: member.is_some_and(|it| it.pending_restart),
            remarks: remarks
                .iter()
                .filter(|(holds, _)| *holds)
                .map(|(_, text)| *text)
                .collect(),
        }
    }
}
