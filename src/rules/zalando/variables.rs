//! Rules about the variables by which Spilo sets up its archive. Where one is wrong or
//! missing, Spilo goes on without a word.

use crate::model::spilo::{ARCHIVE_VARIABLES, names_an_archive};
use crate::postgres::value::patroni_boolean;
use crate::rules::engine::prelude::*;
use crate::syntax::cron;

rules!(
    /// Spilo hands only the variables that it knows to WAL-G, and almost none to Patroni and
    /// PostgreSQL.
    #[warn(Operator)]
    #[remedy("remove it")]
    #[examples(
        example(
            "spec.env[0]",
            "env: [{name: WAL_S3_BUCKT, value: 'a'}]",
            "env: [{name: WAL_S3_BUCKET, value: 'a'}]",
        ),
        example(
            "spec.env[0]",
            "env: [{name: WALG_FILE_PREFIX, value: '/a'}]",
            "env: [{name: WALG_SSH_PREFIX, value: 'ssh://a/b'}]",
        ),
        example(
            "spec.env[0]",
            "env: [{name: PATRONI_LOG_LEVEL, value: 'DEBUG'}]",
            "dockerImage: ours, env: [{name: PATRONI_LOG_LEVEL, value: 'DEBUG'}]",
        )
    )]
    fn variable_unread<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let is_about_archives = |name: &str| {
            ["WAL", "USE_W", "BACKUP_"]
                .iter()
                .any(|start| name.starts_with(start))
        };
        for (name, entry) in subject.variables() {
            let is_for_patroni = name.starts_with("PATRONI_") && name != "PATRONI_CONFIGURATION";
            let name = plain(name);
            let is_suspect = is_for_patroni
                || name.starts_with("POSTGRES_")
                || (is_about_archives(name) && !is_known(name));
            if !is_suspect || subject.stock_image().is_none() {
                continue;
            }
            let is_used_as_text = || {
                subject.spec.get("env").items().take(200).any(|it| {
                    it.get("value")
                        .text()
                        .is_some_and(|text| text.contains(&format!("$({name})")))
                })
            };
            if is_for_patroni {
                report
                    .at(entry, "Spilo clears this variable before it starts Patroni")
                    .remedy("use spec.patroni, if it has a field for this");
            } else if ["POSTGRES_PASSWORD", "POSTGRES_USER", "POSTGRES_DB"].contains(&name)
                && !is_used_as_text()
            {
                report
                    .at(
                        entry,
                        "this is a variable of the postgres image, and Spilo does not read it",
                    )
                    .remedy(
                        "use spec.users and spec.databases, and the Secrets that the operator \
                         makes",
                    );
            } else if name == "WALG_FILE_PREFIX" {
                report
                    .at(entry, "Spilo does not archive to a folder")
                    .remedy("use object storage, or WALG_SSH_PREFIX");
            } else if let Some(near) = report
                .suggest(name, ARCHIVE_VARIABLES.split(' '))
                .filter(|_| is_about_archives(name))
            {
                report
                    .at(entry, "Spilo does not read this variable")
                    .or_suggest(Some(near));
            }
        }
    }

    /// Spilo takes any value that is not empty for true, so clients can log in without TLS.
    #[warn(Operator)]
    #[reads(Patroni)]
    #[remedy("remove the variable")]
    #[examples(example(
        "spec.env[0].value",
        "env: [{name: ALLOW_NOSSL, value: 'false'}]",
        "env: [{name: ALLOW_NOSSL, value: 'true'}]",
    ))]
    fn variable_cannot_be_false<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let Some(value) = subject.variable("ALLOW_NOSSL").map(|it| it.get("value")) else {
            return;
        };
        let is_off = value
            .text()
            .and_then(|it| patroni_boolean(&it.to_lowercase()))
            == Some(false);
        if is_off && !subject.hba_list().has_children() {
            report.at(
                value,
                "any value of ALLOW_NOSSL allows connections without TLS",
            );
        }
    }

    /// Spilo builds the archive's address from it. No WAL is archived and it piles up, or a clone
    /// or a standby finds nothing.
    #[warn(Operator)]
    #[remedy("correct it")]
    #[examples(
        example(
            "spec.env[0]",
            "env: [{name: WAL_S3_BUCKET, value: 's3://a'}]",
            "env: [{name: WAL_S3_BUCKET, value: 'a/b'}]",
        ),
        example(
            "spec.env[0]",
            "env: [{name: WALG_S3_PREFIX, value: 'a/b'}]",
            "env: [{name: WALG_S3_PREFIX, value: 's3://a/b'}]",
        ),
        example(
            "spec.standby.s3_wal_path",
            "standby: {s3_wal_path: a/wal}",
            "standby: {s3_wal_path: 's3://a/wal'}",
        ),
        example(
            "spec.standby.standby_host",
            "standby: {standby_host: 'a:5432'}",
            "standby: {standby_host: 'fd00::1'}",
        ),
        example(
            "spec.clone.s3_wal_path",
            "clone: {s3_wal_path: 's3://a/wal/17/basebackups_005'}",
            "clone: {s3_wal_path: 's3://a/wal/17'}",
        )
    )]
    fn archive_address_invalid<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let (clone, standby) = (subject.spec.get("clone"), subject.spec.get("standby"));
        let fields = [
            ("WALG_S3_PREFIX", clone.get("s3_wal_path")),
            ("WALG_S3_PREFIX", standby.get("s3_wal_path")),
            ("WALG_GS_PREFIX", standby.get("gs_wal_path")),
            ("HOST", standby.get("standby_host")),
        ];
        let fields = fields.into_iter().map(|(name, node)| (name, node, node));
        let variables = subject
            .variables()
            .map(|(name, entry)| (plain(name), entry, entry.get("value")));
        for (name, place, value) in
            fields.chain(variables.filter(|(name, ..)| name.starts_with("WAL")))
        {
            let Some(value) = value
                .non_empty()
                .filter(|value| !subject.is_filled_in(value))
            else {
                continue;
            };
            let scheme = [
                ("_S3_PREFIX", "s3://"),
                ("_GS_PREFIX", "gs://"),
                ("_AZ_PREFIX", "azure://"),
                ("_SSH_PREFIX", "ssh://"),
            ];
            let scheme = scheme
                .iter()
                .find(|(end, _)| name.ends_with(end))
                .map(|(_, scheme)| scheme);
            let is_inside = value
                .split('/')
                .any(|folder| matches!(folder, "basebackups_005" | "wal_005"));
            match scheme {
                Some(scheme) if !value.contains("://") || value.starts_with("http") => {
                    report
                        .at(place, "this is not the address of an archive")
                        .remedy(format!(
                            "write {scheme}BUCKET/PATH, and give a server of your own as the \
                             endpoint"
                        ));
                }
                Some(_) if is_inside => {
                    _ = report
                        .at(place, "this is a folder inside the archive")
                        .remedy("name the folder that holds basebackups_005 and wal_005")
                }
                None if name.ends_with("_BUCKET") && value.contains("://") => {
                    _ = report
                        .at(place, "Spilo puts the scheme before this itself")
                        .remedy("write the bucket's name alone")
                }
                None if name == "HOST"
                    && (value.matches(':').count() == 1 || value.contains("://")) =>
                {
                    report
                        .at(place, "this must be a host alone")
                        .remedy("put the port in standby_port");
                }
                _ => {}
            }
        }
    }

    /// The cluster runs, and takes no backups, or none from which it can be restored.
    #[warn(Operator)]
    #[reads(Parameters)]
    #[remedy("correct it")]
    #[examples(
        example(
            "spec.env[0]",
            "env: [{name: BACKUP_SCHEDULE, value: '0 1 * * *'}]",
            "env: [{name: BACKUP_SCHEDULE, value: '0 1 * * *'}, {name: WAL_S3_BUCKET, value: 'a'}]",
        )
        .under("wal_az_storage_account: a"),
        example(
            "spec.env[0]",
            "env: [{name: BACKUP_SCHEDULE, value: '0 1 * *'}, {name: WAL_S3_BUCKET, value: 'a'}]",
            "env: [{name: BACKUP_SCHEDULE, value: '0 1 * * 7'}, {name: WAL_S3_BUCKET, value: 'a'}]",
        ),
        example(
            "spec.postgresql.parameters[archive_mode]",
            "env: [{name: WAL_S3_BUCKET, value: 'a'}], postgresql: {parameters: {archive_mode: \
             'off'}}",
            "postgresql: {parameters: {archive_mode: 'off'}}",
        ),
        example(
            "spec.env[0]",
            "env: [{name: AZURE_STORAGE_ACCOUNT, value: a}]",
            "env: [{name: AZURE_STORAGE_ACCOUNT, value: a}, {name: WALG_AZ_PREFIX, value: \
             'azure://a'}]",
        ),
    )]
    fn archive_not_in_effect<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        if !subject.spec.get("env").has_children() {
            return;
        }
        let has_archive =
            subject.has_variable(|name| name.starts_with("WAL") && names_an_archive(name));
        let value = |name| {
            subject.variable(name).and_then(|entry| {
                Some((
                    entry,
                    entry
                        .get("value")
                        .non_empty()
                        .filter(|it| !subject.is_filled_in(it))?,
                ))
            })
        };
        let schedule = value("BACKUP_SCHEDULE");
        let asks = schedule.or(value("USE_WALG_BACKUP").filter(|(_, value)| *value == "true"));
        // Unless its settings have been read, the operator may well have a bucket.
        if let Some((entry, _)) = asks.filter(|_| {
            !has_archive && subject.settings.are_read && !subject.may_have_unseen_archive()
        }) {
            report
                .at(entry, "no archive is named, so no backup is taken")
                .remedy("set WAL_S3_BUCKET, or the like for your storage");
        }
        // No setting of the operator's stands for this one.
        if let Some(entry) = subject
            .variable("AZURE_STORAGE_ACCOUNT")
            .filter(|_| !has_archive && !subject.has_unseen_variables())
        {
            report
                .at(entry, "an account alone turns no archive on")
                .remedy("set WALG_AZ_PREFIX");
        }
        // Spilo's cron also takes 7 for Sunday.
        let is_no_schedule =
            |text: &str| !text.starts_with('@') && cron::check(&text.replace('7', "6")).is_err();
        if let Some((entry, _)) = schedule.filter(|(_, text)| is_no_schedule(text)) {
            report
                .at(entry, "this is not a schedule, so no backup is taken")
                .remedy("write five fields, such as \"0 1 * * *\"");
        }
        if let Some((entry, _)) =
            value("BACKUP_NUM_TO_RETAIN").filter(|(_, count)| count.trim().parse::<u32>().is_err())
        {
            report
                .at(entry, "this is not a number, so no backup is deleted")
                .remedy("write how many to keep");
        }
        let mode = subject
            .parameter("archive_mode")
            .filter(|mode| mode.flag() == Some(false));
        let command = || {
            subject
                .parameter("archive_command")
                .filter(|command| !command.value.contains("wal-") && command.value.len() < 16)
        };
        if let Some(parameter) = has_archive.then(|| mode.or_else(command)).flatten() {
            let cause = "this turns off the archive that spec.env names";
            report
                .at(parameter.node, cause)
                .remedy("remove one of the two");
        }
    }
);

/// The name without the prefix that makes it one about the source.
fn plain(name: &str) -> &str {
    name.strip_prefix("CLONE_")
        .or(name.strip_prefix("STANDBY_"))
        .unwrap_or(name)
}

fn is_known(name: &str) -> bool {
    ARCHIVE_VARIABLES.split(' ').any(|known| known == name)
}
