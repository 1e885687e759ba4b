//! Decides the condition LastBackupSucceeded, from the CronJob of the logical backup and its Jobs.

use jiff::{SignedDuration, Timestamp};

use super::cause::of_companions;
use super::facts::Facts;
use crate::model::cluster::Cluster;
use crate::model::condition::{Condition, ConditionType, Truth};
use crate::model::reason::{Reason, Statement};
use crate::model::settings::OperatorSettings;
use crate::observe::{Backup, Job, Outcome, Workload};
use crate::render::ask_manifest;
use crate::syntax::cron::longest_pause;

/// For the backup itself, and for the change to or from summer time.
const SLACK: SignedDuration = SignedDuration::from_mins(90);
/// The watch of the Jobs may be behind that of the CronJob.
const WATCH_DELAY: SignedDuration = SignedDuration::from_secs(30);

/// The CronJob that the manifest asks for, and what is seen of it.
pub struct LastBackup<'a> {
    pub name: String,
    pub cron_job: Option<&'a Backup>,
    pub success: Option<Timestamp>,
    /// The one that began last.
    job: Option<(&'a String, &'a Job)>,
    earlier_job: Option<(&'a String, &'a Job)>,
}

/// `None` if the manifest asks for no logical backup.
pub fn last_backup<'a>(
    cluster: &Cluster,
    workload: &'a Workload,
    settings: &OperatorSettings,
) -> Option<LastBackup<'a>> {
    if cluster.is_managed() || cluster.stored_spec["enableLogicalBackup"] != true {
        return None;
    }
    let name = ask_manifest(cluster, settings, |it| it.render().cluster.backup_name());
    let companions = &workload.companions;
    let cron_job = companions.backups.as_ref().and_then(|all| all.get(&name));
    let is_its_own = |(own, job): &(&String, &Job)| match &job.cron_job {
        Some(owner) => *owner == name,
        None => own.starts_with(&name),
    };
    let mut jobs: Vec<_> = companions
        .jobs
        .iter()
        .flatten()
        .filter(is_its_own)
        .collect();
    jobs.sort_by_key(|(_, job)| job.started);
    let ends = jobs.iter().filter_map(|(_, job)| match job.outcome {
        Outcome::Succeeded(end) => Some(end),
        _ => None,
    });
    Some(LastBackup {
        success: ends.max().max(cron_job.and_then(|it| it.last_success)),
        job: jobs.pop(),
        earlier_job: jobs.pop(),
        name,
        cron_job,
    })
}

/// The condition, and when time alone may change it.
pub fn condition(facts: Facts<'_>) -> Option<(Condition, Option<Timestamp>)> {
    let backup = last_backup(facts.cluster, facts.workload, &facts.policy.operator)?;
    let (name, companions) = (&backup.name, &facts.workload.companions);
    let mut deadlines = Deadlines(facts.now, None);
    let (truth, statement) = match backup.cron_job {
        _ if companions.backups.is_none() || companions.jobs.is_none() => (
            Truth::Unknown,
            Reason::NotChecked.with("the CronJobs or the Jobs cannot be listed"),
        ),
        None => (
            Truth::False,
            Reason::BackupOverdue.with(format!(
                "no logical backup is made, since the CronJob {name} does not exist"
            )),
        ),
        Some(cron_job) => match backup.fault(cron_job, &mut deadlines, facts) {
            Some(statement) => (Truth::False, statement),
            None if backup.success.is_some() => (
                Truth::True,
                Reason::BackupSucceeded.with("the last logical backup has succeeded"),
            ),
            None => (
                Truth::Unknown,
                Reason::NoBackupYet.with("no logical backup has ended yet"),
            ),
        },
    };
    let condition = Condition::new(ConditionType::LastBackupSucceeded, truth, statement);
    Some((condition, deadlines.1))
}

/// The time, and the first deadline that was asked about and is still to come.
struct Deadlines(Timestamp, Option<Timestamp>);

impl Deadlines {
    fn has_passed(&mut self, start: Timestamp, time: Option<SignedDuration>) -> bool {
        let Some(deadline) = time.and_then(|time| start.checked_add(time).ok()) else {
            return false;
        };
        if deadline > self.0 {
            self.1 = Some(self.1.map_or(deadline, |other| other.min(deadline)));
        }
        deadline <= self.0
    }
}

impl LastBackup<'_> {
    fn fault(
        &self,
        cron_job: &Backup,
        deadlines: &mut Deadlines,
        facts: Facts<'_>,
    ) -> Option<Statement> {
        let limit = longest_pause(&cron_job.schedule).and_then(|pause| pause.checked_add(SLACK));
        let is_open = |(_, job): &(&String, &Job)| Some(job.started) > self.success;
        let failed = |job: &str| {
            Reason::BackupFailed.with(format!(
                "the logical backup has failed in the Job {job}; its Pods' logs have the cause"
            ))
        };
        if let Some((name, job)) = self.job.filter(is_open) {
            if job.outcome != Outcome::Running {
                return Some(failed(name));
            }
            let cause = of_companions(name, facts, |render| render.backup()).or_else(|| {
                let has_overrun = deadlines.has_passed(job.started, limit);
                has_overrun.then(|| "it runs past the time of the next".to_owned())
            });
            let stuck = cause.map(|cause| {
                Reason::BackupStuck.with(format!(
                    "the Job {name} of the logical backup is stuck, and no other starts: {cause}"
                ))
            });
            let earlier = self.earlier_job.filter(is_open);
            return stuck.or(earlier.map(|(name, _)| failed(name)));
        }
        // A Job is deleted a day after its end, and the CronJob keeps only these two times.
        if let Some(start) = cron_job.last_start.filter(|it| Some(*it) > self.success)
            && !cron_job.is_active
            && deadlines.has_passed(start, Some(WATCH_DELAY))
        {
            let message = "the last logical backup has not succeeded, and its Job is gone";
            return Some(Reason::BackupFailed.with(message));
        }
        let since = (self.success.max(cron_job.rescheduled)).unwrap_or(cron_job.created);
        deadlines.has_passed(since, limit).then(|| {
            let (name, is_suspended) = (&self.name, cron_job.is_suspended);
            let cause = if is_suspended {
                "is suspended"
            } else {
                "has started none"
            };
            Reason::BackupOverdue.with(format!(
                "a logical backup is overdue: the CronJob {name} {cause}"
            ))
        })
    }
}
