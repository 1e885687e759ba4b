//! Rules about what runs as it is written, and endangers the data. That may be meant, so each
//! speaks only when the risk is introduced.

use crate::model::spilo::names_an_archive;
use crate::postgres::hba::{Line, Reach};
use crate::render::parameters::Parameter;
use crate::rules::engine::prelude::*;
use crate::rules::engine::subject::Operation;

const CORRUPTS: &str = "a crash of the node can corrupt the data beyond repair";
const HIDES_DAMAGE: &str = "PostgreSQL goes on past damaged data, which spreads it or loses it";
const WRAPS_AROUND: &str = "tables are vacuumed only to stave off a wraparound, so they swell";

/// Each with the value that is a risk.
const SWITCHES: [(&str, bool, &str); 9] = [
    ("fsync", false, CORRUPTS),
    ("full_page_writes", false, CORRUPTS),
    (
        "data_sync_retry",
        true,
        "a write that has failed can be lost without a word",
    ),
    ("zero_damaged_pages", true, HIDES_DAMAGE),
    ("ignore_checksum_failure", true, HIDES_DAMAGE),
    ("ignore_invalid_pages", true, HIDES_DAMAGE),
    ("autovacuum", false, WRAPS_AROUND),
    ("track_counts", false, WRAPS_AROUND),
    (
        "allow_system_table_mods",
        true,
        "a slip of a superuser can destroy the catalog",
    ),
];

rules!(
    /// The cluster runs as asked, until the day on which this setting would have saved its data.
    #[warn(Operator, Managed, Crunchy)]
    #[reads(Parameters, Patroni)]
    #[remedy("remove it, unless the data may be lost")]
    #[examples(
        example("spec.postgresql.parameters[fsync]", "postgresql: {parameters: {fsync: \
            'off'}}", "postgresql: {parameters: {fsync: 'on'}}"),
        example("spec.postgresql.parameters[full_page_writes]", "postgresql: {parameters: {fsync: \
            'off', full_page_writes: 'off'}}", "postgresql: {parameters: {fsync: 'off', work_mem: \
            8MB}}").after("postgresql: {parameters: {fsync: 'off'}}"),
    )]
    fn parameter_risks_data<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for parameter in subject.parameters().iter().filter(|_| is_applied(subject)) {
            let was_there = |old: &Subject<'_>| {
                old.parameter(&parameter.name)
                    .is_some_and(|it| risk(old, it).is_some())
            };
            if let Some(cause) =
                risk(subject, parameter).filter(|_| !subject.old().is_some_and(was_there))
            {
                report.at(parameter.node, cause);
            }
        }
    }

    /// From then on, nothing new can be restored.
    #[warn(Operator)]
    #[on(Update)]
    #[reads(Parameters, Schedules)]
    #[remedy("keep it, unless the cluster is backed up in another way")]
    #[examples(
        example("spec.enableLogicalBackup", "enableLogicalBackup: false", "enableLogicalBackup: \
            true").after("enableLogicalBackup: true"),
        example("spec.env", "env: []", "env: [{name: WAL_GS_BUCKET, value: a}]").after("env: \
            [{name: WAL_S3_BUCKET, value: a}]"),
    )]
    fn backups_turned_off<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let Some(old) = subject.old() else { return };
        let flag = subject.spec.get("enableLogicalBackup");
        if old.spec.get("enableLogicalBackup").is_true() && !flag.is_true() {
            report.at(flag, "the logical backups end with this change");
        }
        let names_archive = |it: &Subject<'_>| {
            it.has_variable(|name| name.starts_with("WAL") && names_an_archive(name))
        };
        if names_archive(old) && !names_archive(subject) && !subject.may_have_unseen_archive() {
            report.at(
                subject.spec.get("env"),
                "the archive is no longer named, so archiving and base backups end",
            );
        }
        // With an archive in the manifest, `archive-not-in-effect` says so.
        let is_off = |it: &Subject<'_>| {
            it.parameter("archive_mode")
                .is_some_and(|mode| mode.flag() == Some(false))
        };
        if let Some(mode) = subject.parameter("archive_mode")
            && is_off(subject)
            && !is_off(old)
            && !names_archive(subject)
            && subject.may_have_unseen_archive()
        {
            report.at(
                mode.node,
                "the WAL is no longer archived, so no base backup can be restored",
            );
        }
    }

    /// Whoever reaches the Pod is let in without a password, as any user that the line covers.
    #[warn(Operator, Managed)]
    #[reads(Patroni)]
    #[remedy("use the method scram-sha-256, or md5")]
    #[examples(example(
        "spec.patroni.pg_hba[1]",
        "numberOfInstances: 1, patroni: {pg_hba: [local all all trust, host all all 0.0.0.0/0 \
         trust]}",
        "numberOfInstances: 1, patroni: {pg_hba: [local all all trust, host all all 0.0.0.0/0 md5]}"
    ))]
    fn hba_trusts_everyone<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for (node, line) in subject
            .hba_lines()
            .into_iter()
            .flatten()
            .filter(|_| is_applied(subject))
        {
            let was_there =
                |old: &Subject<'_>| old.hba_list().items().any(|it| it.text() == node.text());
            if let Ok(Line::Entry(entry)) = line
                && entry.method == "trust"
                && entry.kind != "local"
                && !entry.asks_for_certificate
                && matches!(entry.reach, Reach::Everyone | Reach::Family)
                && !subject.old().is_some_and(was_there)
            {
                report.at(
                    *node,
                    "this admits anyone who can reach the Pod, without a password",
                );
            }
        }
    }
);

/// Not for a cluster that is only looked at.
fn is_applied(subject: &Subject<'_>) -> bool {
    matches!(subject.operation, Operation::Create | Operation::Update)
}

fn risk(subject: &Subject<'_>, parameter: &Parameter<'_>) -> Option<&'static str> {
    if parameter.name == "synchronous_commit" {
        let is_local = parameter.flag() == Some(false) || parameter.is("local");
        return (is_local && subject.patroni_flag("synchronous_mode"))
            .then_some("no commit waits for the synchronous replica, so a failover can lose some");
    }
    let switch = SWITCHES
        .iter()
        .find(|it| it.0 == parameter.name && parameter.flag() == Some(it.1));
    switch.map(|it| it.2)
}
