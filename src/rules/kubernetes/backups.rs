//! Rules about the schedules of backups.

use crate::render::crunchy::repos;
use crate::rules::engine::prelude::*;
use crate::syntax::cron;

rules!(
    /// Kubernetes refuses the CronJob, so no backup is taken. Zalando's operator also stops before
    /// it makes roles and databases.
    #[deny(Operator, Crunchy)]
    #[reads(Schedules)]
    #[remedy("write a schedule such as \"30 0 * * 0\", where Sunday is 0")]
    #[examples(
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
    )]
    fn backup_schedule_invalid<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let logical = subject
            .spec
            .get("enableLogicalBackup")
            .is_true()
            .then(|| subject.spec.get("logicalBackupSchedule"));
        let of_repos = repos(subject.spec)
            .flat_map(|repo| repo.get("schedules").fields())
            .map(|(_, schedule)| schedule);
        for (node, schedule) in logical
            .into_iter()
            .chain(of_repos)
            .filter_map(|node| Some((node, node.non_empty()?)))
        {
            if cron::has_time_zone(schedule) {
                let cause = "Kubernetes refuses a time zone in the schedule of a new CronJob";
                report
                    .at(node, cause)
                    .remedy("leave it out")
                    .only_warn_if(!subject.is_new);
            } else if let Err(fault) = cron::check(schedule) {
                report.at(node, format!("the schedule is invalid: {fault}"));
            }
        }
    }

    /// pgBackRest runs one backup of a repo at a time. The other Job fails on the lock, and is
    /// retried only a few times, so the full backup may be the one that is lost.
    #[warn(Crunchy)]
    #[remedy("move one of them to another minute")]
    #[examples(example(
        "spec.backups.pgbackrest.repos[0].schedules.incremental",
        "backups: {pgbackrest: {repos: [{name: repo1, gcs: {}, schedules: {full: '0 1 * * 0', \
         incremental: '0 */1 * * *'}}]}}",
        "backups: {pgbackrest: {repos: [{name: repo1, gcs: {}, schedules: {full: '0 1 * * 0', \
         incremental: '0 1 * * mon-sat'}}]}}",
    )
    .crunchy())]
    fn pgo_schedules_coincide<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for schedules in repos(subject.spec).map(|repo| repo.get("schedules")) {
            let Some(full) = schedules.get("full").text() else {
                continue;
            };
            let others = ["differential", "incremental"].map(|kind| schedules.get(kind));
            if let Some(node) = others
                .iter()
                .find(|it| it.text().is_some_and(|other| cron::coincide(full, other)))
            {
                report.at(
                    *node,
                    "at times this starts in the same minute as the full backup",
                );
            }
        }
    }
);
