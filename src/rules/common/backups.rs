//! The rule about the schedules of backups.

use crate::rules::engine::prelude::*;
use crate::syntax::cron;

pub const BACKUP_SCHEDULE_INVALID: Rule = Rule {
    id: "backup-schedule-invalid",
    severity: Deny,
    modes: &[Operator, Crunchy],
    when: When::Always,
    why: "Kubernetes refuses the CronJob, so no backup is taken. Zalando's operator also stops \
          before it makes roles and databases.",
    remedy: "write a schedule such as \"30 0 * * 0\", where Sunday is 0",
    legitimate_if: None,
    examples: &[
        example(
            "spec.logicalBackupSchedule",
            "enableLogicalBackup: true, logicalBackupSchedule: '30 0 * * 7'",
            "enableLogicalBackup: true, logicalBackupSchedule: '30 00 * * 0'",
        ),
        example(
            "spec.backups.pgbackrest.repos[0].schedules.full",
            "backups: {pgbackrest: {repos: [{name: repo1, gcs: {}, schedules: {full: '0 1 * * \
             1-7'}}]}}",
            "backups: {pgbackrest: {repos: [{name: repo1, gcs: {}, schedules: {full: '0 1 ? \
             jan-DEC sun,1-6/2'}}]}}",
        )
        .crunchy(),
    ],
    check: backup_schedule_invalid,
};

fn backup_schedule_invalid<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
    let logical = subject
        .spec
        .get("enableLogicalBackup")
        .is_true()
        .then(|| subject.spec.get("logicalBackupSchedule"));
    let of_repos = repos(subject)
        .flat_map(|repo| repo.get("schedules").fields())
        .map(|(_, schedule)| schedule);
    for (node, schedule) in logical
        .into_iter()
        .chain(of_repos)
        .filter_map(|node| Some((node, node.filled()?)))
    {
        if cron::has_time_zone(schedule) {
            report
                .at(
                    node,
                    "Kubernetes refuses a time zone in the schedule of a new CronJob",
                )
                .remedy("leave it out")
                .only_warn_if(!subject.is_create());
        } else if let Err(fault) = cron::check(schedule) {
            report.at(node, format!("the schedule is invalid: {fault}"));
        }
    }
}

pub fn repos<'a>(subject: &Subject<'a>) -> impl Iterator<Item = Node<'a>> + use<'a> {
    subject
        .spec
        .get("backups")
        .get("pgbackrest")
        .get("repos")
        .items()
}
