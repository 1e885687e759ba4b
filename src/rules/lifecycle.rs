//! Versions, schedules and deletion.

use super::prelude::*;
use crate::model::metadata::{ALLOW_ANNOTATION, PROTECT_ANNOTATION};
use crate::syntax::{cron, window};

pub const RULES: &[Rule] = &[
    Rule {
        id: "version-not-major",
        runners: POSTGRESQL,
        why: "The version chooses a folder of binaries in the image. The image decides the minor version.",
        remedy: "write the major version alone, such as \"17\"",
        examples: &[example("spec.postgresql.version", "postgresql: {version: '17.2'}", "postgresql: {version: '17'}")],
        check: |subject, report| {
            if let Some(text) = version(subject).text().filter(|text| subject.major().is_none() && !text.starts_with("9.")) {
                report.at(version(subject), format!("{} is not a major version", Quoted(text)));
            }
        },
        ..RULE
    },
    Rule {
        id: "version-downgrade",
        when: When::Update,
        why: "PostgreSQL has no downgrade. Spilo goes on with the version of the data, and the manifest misstates it. Going back after a failed upgrade is let through.",
        remedy: "keep the old version",
        legitimate_if: Some("the upgrade has not run yet"),
        examples: &[
            example("spec.postgresql.version", "postgresql: {version: '16'}", "postgresql: {version: '18'}").after(""),
        ],
        check: |subject, report| {
            let Some(old) = subject.old().filter(|old| !old.annotation("last-major-upgrade-failure").is_set()) else { return };
            if let Some((from, to)) = old.major().zip(subject.major()).filter(|(from, to)| to < from) {
                let may_not_have_run = old.legacy_status() == "CreateFailed"
                    || old.is_standby()
                    || old.instances() == 0
                    || old.spec.get("maintenanceWindows").has_children()
                    || !subject.settings.maintenance_windows.is_empty()
                    || image_major(old).is_some_and(|newest| from > newest)
                    || subject.settings.major_version_upgrade_mode == "off";
                report.at(version(subject), format!("PostgreSQL cannot go back from {from} to {to}")).only_warn_if(may_not_have_run);
            }
        },
        ..RULE
    },
    Rule {
        id: "version-not-in-image",
        severity: Warn,
        runners: POSTGRESQL,
        why: "An image named spilo-N holds nothing newer than N, and starts a new cluster on N without a word. The name is only a hint.",
        remedy: "use a newer image, or that version",
        examples: &[example("spec.dockerImage", "dockerImage: 'ghcr.io/zalando/spilo-16:3.3-p3'", "dockerImage: 'ghcr.io/zalando/spilo-17:4.0-p3'")],
        check: |subject, report| {
            if let Some((newest, asked)) = image_major(subject).zip(subject.major()).filter(|(newest, asked)| asked > newest) {
                report.at(subject.spec.get("dockerImage"), format!("by its name this image stops at PostgreSQL {newest}, and the manifest asks for {asked}"));
            }
        },
        ..RULE
    },
    Rule {
        id: "maintenance-window-invalid",
        why: "The operator cannot decode the manifest, and leaves the whole cluster alone.",
        remedy: "write it as 01:00-06:00 or Sat:01:00-06:00, and split one that passes midnight in two",
        examples: &[
            example("spec.maintenanceWindows[0]", "maintenanceWindows: ['23:00-01:00']", "maintenanceWindows: ['23:00-23:59', 'Sun:0:00-01:00']"),
            example("spec.maintenanceWindows[0]", "maintenanceWindows: ['01:0-02:00']", "maintenanceWindows: ['01:00-01:00']"),
        ],
        check: |subject, report| {
            for node in subject.spec.get("maintenanceWindows").items() {
                if let Some((text, Err(fault))) = node.text().map(|text| (text, window::check(text))) {
                    report.at(node, format!("{} {fault}", Quoted(text)));
                }
            }
        },
        ..RULE
    },
    Rule {
        id: "backup-schedule-invalid",
        runners: OPERATOR | CRUNCHY,
        why: "Kubernetes refuses the CronJob, so no backup is taken. Zalando's operator also stops before it makes roles and databases.",
        remedy: "write a schedule such as \"30 0 * * 0\", where Sunday is 0",
        examples: &[
            example("spec.logicalBackupSchedule", "enableLogicalBackup: true, logicalBackupSchedule: '30 0 * * 7'", "enableLogicalBackup: true, logicalBackupSchedule: '30 00 * * 0'"),
            example(
                "spec.backups.pgbackrest.repos[0].schedules.full",
                "backups: {pgbackrest: {repos: [{name: repo1, gcs: {}, schedules: {full: '0 1 * * 1-7'}}]}}",
                "backups: {pgbackrest: {repos: [{name: repo1, gcs: {}, schedules: {full: '0 1 ? jan-DEC sun,1-6/2'}}]}}",
            )
            .crunchy(),
        ],
        check: |subject, report| {
            let logical = subject.spec.get("enableLogicalBackup").is_true().then(|| subject.spec.get("logicalBackupSchedule"));
            let of_repos = crate::rules::crunchy::repos(subject).flat_map(|repo| repo.get("schedules").fields()).map(|(_, schedule)| schedule);
            for (node, schedule) in logical.into_iter().chain(of_repos).filter_map(|node| Some((node, node.filled()?))) {
                if cron::has_time_zone(schedule) {
                    report.at(node, "Kubernetes refuses a time zone in the schedule of a new CronJob").remedy("leave it out").only_warn_if(!subject.is_create());
                } else if let Err(fault) = cron::check(schedule) {
                    report.at(node, format!("the schedule is invalid: {fault}"));
                }
            }
        },
        ..RULE
    },
    Rule {
        id: "delete-protected",
        runners: EVERY_KIND,
        when: When::Delete,
        why: "When the resource goes, the operator deletes the cluster's volumes and Secrets.",
        remedy: "to delete it, remove the annotation first",
        examples: &[
            example("metadata.annotations[pgwarden.dev/protect]", "metadata: {annotations: {pgwarden.dev/protect: 'true'}}", "metadata: {annotations: {pgwarden.dev/protect: 'false'}}"),
            example("metadata.annotations[pgwarden.dev/protect]", "metadata: {annotations: {pgwarden.dev/protect: 'true'}}", "").crunchy(),
        ],
        check: |subject, report| {
            if subject.annotation(PROTECT_ANNOTATION).text() == Some("true") {
                report.at(subject.annotation(PROTECT_ANNOTATION), "this cluster is protected from deletion");
            }
        },
        ..RULE
    },
    Rule {
        id: "protection-not-in-effect",
        severity: Warn,
        runners: EVERY_KIND,
        why: "Only the exact value \"true\" protects a cluster.",
        remedy: "write \"true\"",
        examples: &[example("metadata.annotations[pgwarden.dev/protect]", "metadata: {annotations: {pgwarden.dev/protect: 'yes'}}", "metadata: {annotations: {pgwarden.dev/protect: 'true'}}")],
        check: |subject, report| {
            if let Some(value) = subject.annotation(PROTECT_ANNOTATION).text().filter(|value| !matches!(*value, "true" | "false")) {
                report.at(subject.annotation(PROTECT_ANNOTATION), format!("{} does not protect the cluster", Quoted(value)));
            }
        },
        ..RULE
    },
    Rule {
        id: "allowed-rule-unknown",
        severity: Warn,
        runners: EVERY_KIND,
        why: "A misspelt id in the annotation allows nothing.",
        remedy: "use an id that pgwarden rules lists",
        examples: &[example("metadata.annotations[pgwarden.dev/allow]", "metadata: {annotations: {pgwarden.dev/allow: volume-shrinks}}", "metadata: {annotations: {pgwarden.dev/allow: 'volume-shrink, version-downgrade'}}")],
        check: |subject, report| {
            let node = subject.annotation(ALLOW_ANNOTATION);
            for id in node.text().unwrap_or_default().split(',').map(str::trim).filter(|id| !id.is_empty() && crate::rules::find(id).is_none()) {
                let suggestion = report.suggest(id, crate::rules::all().map(|rule| rule.id));
                report.at(node, format!("there is no rule {}", Quoted(id))).or_suggest(suggestion);
            }
        },
        ..RULE
    },
];

fn version<'a>(subject: &Subject<'a>) -> Node<'a> {
    subject.spec.get("postgresql").get("version")
}

/// The N of an image named `spilo-N` or `spilo-cdp-N`.
pub fn image_major(subject: &Subject<'_>) -> Option<u32> {
    let name = subject.image()?.rsplit('/').next()?.split([':', '@']).next()?.strip_prefix("spilo-")?;
    name.strip_prefix("cdp-").unwrap_or(name).parse().ok()
}
