//! The cluster's name and team, from which other names and labels are made.

use super::prelude::*;
use crate::syntax::names::is_label_value;

const LONG_NAME: &str = "metadata: {name: a-name-of-fifty-three-characters-is-one-too-many-here}";

pub const RULES: &[Rule] = &[
    Rule {
        id: "name-not-dns-label",
        runners: EVERY_KIND,
        why: "The cluster's Services are named after it, and the name of a Service cannot hold a dot.",
        remedy: "use only lower-case letters, digits and hyphens, with no hyphen at either end",
        examples: &[
            example("metadata.name", "metadata: {name: shop.db}", "metadata: {name: shop-db}"),
            example("metadata.name", "metadata: {name: shop.db}", "metadata: {name: shop-db}").crunchy(),
        ],
        check: |subject, report| {
            let is_odd = |c: char| !c.is_ascii_lowercase() && !c.is_ascii_digit() && c != '-';
            if subject.name.contains(is_odd) || subject.name.starts_with('-') || subject.name.ends_with('-') {
                report.at(name(subject), format!("{} cannot be the name of a Service", Quoted(subject.name)));
            }
        },
        ..RULE
    },
    Rule {
        id: "name-starts-with-digit",
        severity: Warn,
        runners: EVERY_KIND,
        when: When::Create,
        why: "Kubernetes 1.34 refuses a Service whose name starts with a digit, and the cluster is never created. Later releases relax this.",
        remedy: "start it with a letter",
        examples: &[example("metadata.name", "metadata: {name: 1shop}", "metadata: {name: shop1}")],
        check: |subject, report| {
            if subject.name.starts_with(|c: char| c.is_ascii_digit()) {
                report.at(name(subject), "a name that starts with a digit is refused for a Service by all but the newest releases of Kubernetes");
            }
        },
        ..RULE
    },
    Rule {
        id: "name-too-long",
        runners: POSTGRESQL,
        why: "Each Pod gets a label of the name and a hash, which must fit in 63 characters. Otherwise the StatefulSet makes no Pod.",
        remedy: "shorten it to 52 characters",
        examples: &[example(
            "metadata.name",
            LONG_NAME,
            "metadata: {name: a-name-of-fifty-two-characters-is-just-short-enough2}",
        )],
        check: |subject, report| {
            if subject.name.len() > 52 {
                report.at(
                    name(subject),
                    format!("the name has {} characters, so the StatefulSet could make no Pod", subject.name.len()),
                );
            }
        },
        ..RULE
    },
    Rule {
        id: "name-too-long-for-replica-pooler",
        why: "The pooler is named NAME-pooler-repl, and from release 2.0 it has a volume whose name is two characters longer still.",
        remedy: "turn the replica pooler off, or use a name of at most 49 characters",
        examples: &[example(
            "spec.enableReplicaConnectionPooler",
            "metadata: {name: a-name-of-fifty-two-characters-is-just-short-enough2}, enableReplicaConnectionPooler: true",
            "metadata: {name: a-name-of-forty-nine-characters-suits-the-poolers}, enableReplicaConnectionPooler: true",
        )],
        check: |subject, report| {
            let (flag, length) = (subject.spec.get("enableReplicaConnectionPooler"), subject.name.len());
            if flag.is_true() && length > 49 {
                report
                    .at(flag, format!("with a name of {length} characters the replica pooler cannot be made"))
                    .only_warn_if(length <= 51);
            }
        },
        ..RULE
    },
    Rule {
        id: "name-backup-job-truncated",
        severity: Warn,
        why: "The name of the backup CronJob is cut to 52 characters. Two clusters whose names begin alike share one job, and only one is backed up.",
        remedy: "make sure that no other cluster in the namespace begins with them",
        examples: &[example(
            "metadata.name",
            "metadata: {name: a-name-of-thirty-eight-characters-long}, enableLogicalBackup: true",
            "metadata: {name: a-name-of-thirty-seven-characters-ok1}, enableLogicalBackup: true",
        )],
        check: |subject, report| {
            let room = 52usize.saturating_sub(subject.settings.logical_backup_job_prefix.len());
            if subject.spec.get("enableLogicalBackup").is_true() && subject.name.len() > room {
                report.at(name(subject), format!("the backup CronJob is named after only the first {room} characters"));
            }
        },
        ..RULE
    },
    Rule {
        id: "team-id-not-label-value",
        runners: POSTGRESQL,
        why: "It becomes the label `team` on every object, and Kubernetes refuses the first of them.",
        remedy: "use at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end",
        examples: &[example("spec.teamId", "teamId: Shop Team", "teamId: Shop_Team")],
        check: |subject, report| {
            let team = subject.spec.get("teamId");
            if let Some(text) = team.text().filter(|text| !is_label_value(text)) {
                report.at(team, format!("{} cannot be the value of a label", Quoted(text)));
            }
        },
        ..RULE
    },
];

fn name<'a>(subject: &Subject<'a>) -> Node<'a> {
    subject.metadata.get("name")
}
