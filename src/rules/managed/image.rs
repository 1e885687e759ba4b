//! Rules about what a manifest expects of the Spilo image, whose own scripts managed mode does not
//! run.

use super::examples::managed;
use crate::model::managed::DEFAULT_IMAGE_VERSIONS;
use crate::rules::engine::prelude::*;

/// The starts of the variables by which Spilo's scripts set up backups, clones and standbys.
const READ_BY_SCRIPTS: [&str; 11] = [
    "WAL_",
    "USE_WALG",
    "USE_WALE",
    "BACKUP_SCHEDULE",
    "BACKUP_NUM_TO_RETAIN",
    "ENABLE_WAL_PATH_COMPAT",
    "CLONE_",
    "STANDBY_",
    "LOG_S3_",
    "LOG_BUCKET_",
    "LOGICAL_BACKUP_",
];
/// The starts of the variables that the archiving tools read themselves, if something runs them.
const READ_BY_TOOLS: [&str; 3] = ["WALG_", "WALE_", "AZURE_STORAGE_"];
/// Values of `archive_command` that archive nothing.
const IDLE_COMMANDS: [&str; 7] = [
    "",
    ":",
    "true",
    "/bin/true",
    "/usr/bin/true",
    "exit 0",
    "cd .",
];

rules!(
    /// Spilo's scripts read these variables, and managed mode does not run them. No backup is
    /// taken, and none is restored. With an archive_command of your own this is a warning.
    #[deny(Managed)]
    #[reads(Parameters)]
    #[remedy("remove it, or have Zalando's operator run this cluster")]
    #[legitimate_if("something of your own in the image reads it")]
    #[examples(
        example(
            "spec.env[0]",
            managed!("env: [{name: WAL_S3_BUCKET, value: a}]"),
            managed!(
                "env: [{name: USE_WALG_BACKUP, value: 'false'}, {name: AWS_REGION, value: a}]"
            ),
        ),
        example(
            "spec.env[0]",
            managed!(
                "env: [{name: WALG_S3_PREFIX, value: a}], postgresql: {parameters: {archive_mode: \
                 'on', archive_command: /bin/true}}"
            ),
            managed!(
                "env: [{name: WALG_S3_PREFIX, value: a}], postgresql: {parameters: {archive_mode: \
                 'on', archive_command: wal-g wal-push %p}}"
            ),
        ),
    )]
    fn managed_backup_unsupported<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let command = subject
            .parameter("archive_command")
            .filter(|command| !IDLE_COMMANDS.contains(&command.value.trim()));
        for variable in subject.spec.get("env").items() {
            let name = variable.get("name").text().unwrap_or_default();
            let is_among = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
            let value = variable.get("value").non_empty();
            let asks_for_something = variable.get("valueFrom").is_set()
                || value.is_some_and(|value| !value.eq_ignore_ascii_case("false"));
            let is_idle = match command {
                Some(command) => is_among(&READ_BY_SCRIPTS) && !command.value.contains(name),
                None => is_among(&READ_BY_SCRIPTS) || is_among(&READ_BY_TOOLS),
            };
            if asks_for_something && is_idle {
                let cause = format!(
                    "{} has no effect: managed mode takes and restores no backups",
                    Quoted(name)
                );
                report
                    .at(variable, cause)
                    .same_while(name)
                    .only_warn_if(command.is_some());
            }
        }
    }

    /// The default images hold no binaries of this version, so no Pod would start.
    #[deny(Managed)]
    #[remedy("set spec.dockerImage to an image that has it")]
    #[examples(example(
        "spec.postgresql.version",
        managed!("postgresql: {version: '19'}"),
        managed!("postgresql: {version: '19'}, dockerImage: example.com/spilo-19"),
    ))]
    fn managed_version_needs_image<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let is_lacking = subject
            .major()
            .is_some_and(|major| !DEFAULT_IMAGE_VERSIONS.contains(&major));
        if is_lacking && subject.spec.get("dockerImage").non_empty().is_none() {
            let (oldest, newest) = DEFAULT_IMAGE_VERSIONS.into_inner();
            let cause = format!("the default images have only PostgreSQL {oldest} to {newest}");
            report.at(subject.version_field(), cause);
        }
    }
);
