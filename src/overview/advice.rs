//! What to do next about a cluster, most urgent first.

use super::summary::Summary;
use crate::model::condition::{Condition, ConditionType};
use crate::model::reason::Reason;
use crate::model::spilo::LOG_FOLDER;

pub struct Step {
    pub what: String,
    pub command: Option<String>,
}

fn step(what: &str, command: Option<String>) -> Step {
    Step {
        what: what.to_owned(),
        command,
    }
}

/// With `shows_logs`, the page has lines of a log that look fatal.
pub fn next_steps(cluster: &Summary, shows_logs: bool) -> Vec<Step> {
    let advisor = Advisor(cluster);
    let mut steps = Vec::new();
    if cluster.is_upgrading && cluster.paused == Some(true) {
        let what = "Wait for the major version upgrade to end, and leave Patroni paused. The \
                    operator resumes it.";
        return vec![step(what, advisor.operator_log())];
    }
    steps.extend(advisor.of_outage());
    if cluster.paused == Some(true) {
        let what = "When the maintenance is over, resume Patroni, so that it fails over again.";
        steps.push(step(what, advisor.patronictl("resume")));
    }
    steps.extend(advisor.of_readiness(shows_logs));
    steps.extend(advisor.of_server_log(shows_logs));
    steps.extend(cluster.alarms.iter().map(|it| advisor.of_alarm(it)));
    if let Some(finding) = cluster.findings.first() {
        let what = "Fix the findings in the manifest. Each rule is explained.";
        steps.push(step(what, Some(format!("pgwarden rules {}", finding.rule))));
    }
    steps
}

struct Advisor<'a>(&'a Summary);

impl Advisor<'_> {
    fn kubectl(&self, arguments: &str) -> Option<String> {
        Some(format!("kubectl -n {} {arguments}", self.0.namespace))
    }

    fn exec(&self, pod: &str, command: &str) -> Option<String> {
        self.kubectl(&format!("exec {pod} -c postgres -- {command}"))
    }

    fn patronictl(&self, words: &str) -> Option<String> {
        let mut members = self.0.leader().into_iter().chain(&self.0.members);
        let member = members.find(|it| it.has_started)?;
        self.exec(&member.name, &format!("patronictl {words}"))
    }

    fn describe_suspect(&self) -> Option<String> {
        let suspect = self.0.suspect().or(self.0.members.first())?;
        self.kubectl(&format!("describe pod {}", suspect.name))
    }

    /// A container that has never started has no log.
    fn log(&self) -> Option<String> {
        match self.0.suspect_log() {
            Some((pod, container)) => self.kubectl(&format!("logs {pod} -c {container} --tail=50")),
            None => self.describe_suspect(),
        }
    }

    fn operator_log(&self) -> Option<String> {
        let Summary {
            namespace,
            name,
            operator,
            ..
        } = self.0;
        Some(match operator {
            Some(it) => format!(
                "kubectl -n {} logs deployment/{} | grep {namespace}/{name}",
                it.namespace, it.name
            ),
            // This finds the operator, whose namespace --operator-namespace then takes.
            None => "kubectl get deployments -A | grep postgres-operator".to_owned(),
        })
    }

    fn sync(&self) -> Option<String> {
        let Summary {
            namespace, name, ..
        } = self.0;
        Some(format!("pgwarden sync {name} -n {namespace}"))
    }

    /// Spilo sends PostgreSQL's log to files, so the container's has only Patroni's part.
    fn server_log(&self, pod: &str) -> Option<String> {
        if self.0.is_managed {
            return self.kubectl(&format!("logs {pod} -c postgres --tail=50"));
        }
        // 57P03 is for each client that comes while the server starts.
        let search = format!(
            "grep -shE \"FATAL|PANIC|ERROR|failed\" {LOG_FOLDER}/* | grep -v 57P03 | tail -20"
        );
        self.exec(pod, &format!("sh -c '{search}'"))
    }

    fn of_server_log(&self, shows_logs: bool) -> Option<Step> {
        let cluster = self.0;
        let is_inside =
            cluster.cause.is_none() && !cluster.is_managed && cluster.ready != Some(true);
        let sick = cluster
            .suspect()
            .filter(|it| is_inside && it.has_started && (shows_logs || !it.is_well))?;
        let what = "If no other log names the cause, it is in pg_log, where PostgreSQL logs once \
                    it has started.";
        Some(step(what, self.server_log(&sick.name)))
    }

    fn of_outage(&self) -> Option<Step> {
        let cluster = self.0;
        let outage = cluster.conditions.get(ConditionType::Available);
        Some(
            match outage.filter(|_| cluster.available == Some(false))?.reason {
                Reason::ScaledToZero => return None,
                Reason::NoSynchronousStandby => step(
                    "Bring a replica back, or turn synchronous_mode_strict off.",
                    self.log(),
                ),
                Reason::NotPromoted => step(
                    "Promote the cluster, or put spec.standby back.",
                    self.patronictl("edit-config --force --set standby_cluster=null"),
                ),
                Reason::WrongPort => step("Remove the variable PGPORT from the manifest.", None),
                Reason::InRecovery => step(
                    "Wait until the leader has replayed its WAL, and see what holds it up.",
                    self.server_log(&cluster.leader()?.name),
                ),
                _ if cluster.cause.is_some() => return None,
                Reason::LeaderNotReady => step("Find out why the leader is down.", self.log()),
                _ => step("Find out why no member leads.", Some(self.log()?)),
            },
        )
    }

    fn of_readiness(&self, shows_logs: bool) -> Option<Step> {
        let (cluster, name) = (self.0, &self.0.name);
        let is_stalled = cluster.conditions.is_true(ConditionType::Stalled);
        let describe_set = || self.kubectl(&format!("describe statefulset {name}"));
        let describe_claims = || self.kubectl(&format!("describe pvc -l {}", cluster.selector));
        if let Some(cause) = cluster
            .cause
            .as_ref()
            .filter(|_| cluster.ready != Some(true))
        {
            return Some(match cause.statement.reason {
                Reason::ClaimNotBound => {
                    step("See why the claim gets no volume.", describe_claims())
                }
                Reason::PodsNotCreated
                    if cause.statement.message.contains("does not exist")
                        && !cluster.is_managed =>
                {
                    step(
                        "See why the operator makes no StatefulSet.",
                        self.operator_log(),
                    )
                }
                Reason::PodsNotCreated => step("See why the Pods are not made.", describe_set()),
                _ if cause.log.is_some() => step("See why the container ends.", self.log()),
                _ => step("See what holds the Pod up.", self.describe_suspect()),
            });
        }
        Some(match cluster.reason {
            _ if cluster.ready == Some(true) => {
                let what = format!(
                    "Keep it from happening again: {}.",
                    cluster.cause.as_ref()?.statement.message
                );
                step(&what, self.describe_suspect())
            }
            Reason::NoLeader | Reason::NotPromoted | Reason::WrongPort | Reason::InRecovery => {
                return None;
            }
            Reason::PodUnschedulable | Reason::InstancesNotReady | Reason::MemberNotBack => {
                step("See what holds the Pod up.", self.describe_suspect())
            }
            Reason::InstancesMissing => step("See why the Pods are not made.", describe_set()),
            Reason::ReplicaNotStreaming => step(
                "See why the replica does not stream. If the WAL that it needs is gone, patronictl \
                 reinit copies the data anew.",
                self.log(),
            ),
            Reason::RestartPending if !cluster.is_managed => step(
                "Wait for the operator's next sync, or restart the members now, which drops their \
                 connections.",
                self.patronictl(&format!("restart {name} --pending --force")),
            ),
            Reason::RollPending => step(
                "Wait for the operator's next sync, or have it take the roll up now.",
                self.sync(),
            ),
            Reason::VersionMismatch if !is_stalled => step(
                "The condition Ready says what holds the upgrade back. If that is a maintenance \
                 window, wait for it, or add one that is open.",
                self.operator_log(),
            ),
            Reason::NotInEffect if cluster.is_managed => step(
                "Put right in the database what the condition Ready names.",
                None,
            ),
            Reason::NotInEffect => step(
                "Put right what the condition Ready names. If the operator has tried, its log \
                 says why it failed.",
                self.operator_log(),
            ),
            Reason::PoolerNotReady => step(
                "Fix what the condition Ready says of the pooler.",
                self.kubectl(&format!("describe deployment {name}-pooler")),
            ),
            Reason::VolumeNotGrown => step("See why the claims do not grow.", describe_claims()),
            Reason::SwitchoverPending => step(
                "Fix what the switchover waits for, or withdraw it by setting \
                 spec.patroni.switchover.enabled to false.",
                None,
            ),
            Reason::Verifying => step(
                "If this lasts, check pgwarden.",
                Some("pgwarden doctor".into()),
            ),
            Reason::Pending | Reason::WaitingForOperator if !cluster.is_managed => step(
                "If this lasts, check that the operator runs, and watches this namespace.",
                self.operator_log(),
            ),
            _ if cluster.phase.is_failed() && !cluster.is_managed => step(
                "Read the cause in the operator's log, and fix it.",
                self.operator_log(),
            ),
            _ if is_stalled => step("Fix what the condition Ready names.", None),
            _ if shows_logs => step(
                "Unless the errors in the log above pass, fix what they name.",
                None,
            ),
            _ => step(
                "Wait for the work to end.",
                self.kubectl(&format!("get postgresqls.v1.acid.zalan.do {name} --watch")),
            ),
        })
    }

    fn of_alarm(&self, alarm: &Condition) -> Step {
        let leader = self
            .0
            .leader()
            .filter(|it| it.has_started)
            .map(|it| &*it.name);
        match (&alarm.kind, &alarm.reason) {
            (ConditionType::Drifted, _) => step(
                "Take away what the database has beyond the manifest, or declare it.",
                None,
            ),
            (ConditionType::ContinuousArchiving, _) => step(
                "Find out why archiving fails, before the volume is full. The cause is in \
                 PostgreSQL's log, which Spilo keeps in pg_log.",
                leader.and_then(|pod| self.server_log(pod)),
            ),
            (ConditionType::LastBackupSucceeded, _) => step(
                "See why the logical backup does not succeed.",
                self.kubectl(&format!(
                    "describe cronjobs,jobs -l {}",
                    self.0.selector.rsplit(',').next().unwrap_or_default()
                )),
            ),
            (_, Reason::SlotHoldsWal) => step(
                "Start the slot's consumer, or remove the slot.",
                leader.and_then(|pod| {
                    self.exec(pod, "psql -U postgres -c 'TABLE pg_replication_slots'")
                }),
            ),
            (_, Reason::ClaimTerminating) => {
                step("Keep the claim's volume, before its Pod is replaced.", None)
            }
            (ConditionType::StorageHealthy, _) => {
                step("Free some space, or raise spec.volume.size.", None)
            }
            _ => step("Renew the certificate.", None),
        }
    }
}
